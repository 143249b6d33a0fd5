"""Tables of points: XYZ, PTS, CSV and NPY."""

import re
from pathlib import Path

import numpy as np

from ...errors import InputError, report_repair
from ..npy import read_npy
from ..packed import plain_suffix
from ..tables import Table, read_table
from .contents import Contents, truncated

SPATIAL_SUFFIXES = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc")
_SPELLINGS = (
    "{}",
    "{}coord",
    "{}pos",
    "pos{}",
    "position{}",
    "{}m",
    "{}cm",
    "{}mm",
    "{}um",
    "{}nm",
)
_AXES = [
    (*(spelling.format(axis) for spelling in _SPELLINGS), *others)
    for axis, others in {
        "x": ("easting", "points0"),
        "y": ("northing", "points1"),
        "z": ("points2", "elevation", "altitude", "height"),
    }.items()
]
_ROW_NUMBERS = ("id", "index", "point", "pointid", "vertex", "row", "no")
# A scanner writes a few measurements after x, y and z; more columns are a space of their own.
_FEW_COLUMNS, _WIDEST_SCAN = 5, 12
_REMEDY = (
    "name x, y and z in a header, or say how many are coordinates (coordinates= or --coordinates)"
)


def read(path: Path, decimal: str | None, coordinates: int | None) -> Contents:
    words = {name for names in _AXES for name in names}
    is_spatial = plain_suffix(path) in SPATIAL_SUFFIXES
    if is_spatial:
        _check_count_line(path)
    table = read_table(path, header_words=words, min_columns=2, decimal=decimal)
    numeric = [
        column
        for column in range(table.n_columns)
        if table.is_numeric(column) and not _numbers_the_rows(table, column)
    ]
    named = [table.find(*names) for names in _AXES]
    if coordinates is not None:
        axes = numeric[: _checked_count(coordinates, len(numeric))]
    elif named[0] is not None and named[1] is not None:
        axes = [column for column in named if column is not None]
    elif is_spatial or len(numeric) <= 3:
        axes = numeric[:3]
    else:
        axes = numeric[: _count_coordinates(path, table, numeric)]
    if len(axes) < 2:
        raise InputError(f"expected two or more columns of coordinates, and found {len(axes)}")
    signals = {}
    for column in numeric:
        if column not in axes:
            name = table.names[column] if table.names else ""
            name = name if name and name not in signals else f"column {column + 1}"
            signals[name] = table.numbers([column], missing=True)[:, 0]
    return Contents(table.numbers(axes), signals=signals)


def read_array(path: Path, coordinates: int | None) -> Contents:
    array = read_npy(path)
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
        return Contents(array)  # for the cloud to refuse
    width = array.shape[1]
    if coordinates is None:
        count = 3 if _is_scan(path, array) else width
    else:
        count = _checked_count(coordinates, width)
    signals = {f"column {column + 1}": array[:, column] for column in range(count, width)}
    return Contents(array[:, :count], signals=signals)


def _checked_count(coordinates: int, width: int) -> int:
    if not isinstance(coordinates, int | np.integer) or not 2 <= coordinates <= width:
        raise InputError(f"coordinates must be a number from 2 to {width}, got {coordinates!r}")
    return coordinates


def _count_coordinates(path: Path, table: Table, columns: list[int]) -> int:
    """How many of more than three columns, which are not named x, y and z, are coordinates."""
    if _is_scan(path, table.numbers(columns, missing=True)):
        return 3
    if table.names and len({re.sub(r"\d+", "#", table.names[c]) for c in columns}) == 1:
        return len(columns)  # numbered alike, as PC1, PC2, ...
    if len(columns) <= _FEW_COLUMNS:
        raise InputError(
            f"the {len(columns)} columns are ambiguous: all coordinates, or points in space with "
            f"signals; {_REMEDY}"
        )
    report_repair(f"{path}: took all {len(columns)} columns as coordinates; otherwise {_REMEDY}")
    return len(columns)


def _is_scan(path: Path, values: np.ndarray) -> bool:
    """Whether three measured columns come before unit normals, colour bytes or whole numbers."""
    if not 3 < values.shape[1] <= _WIDEST_SCAN:
        return False
    sample = values[:: len(values) // 10_000 + 1].astype(np.float64)
    sample = sample[(abs(sample) < 1e100).all(axis=1)]
    is_whole, rest = (sample == np.round(sample)).all(axis=0), sample[:, 3:]
    if is_whole[:3].all():
        return False
    # Constant columns only pad an embedding.
    is_counted = is_whole[3:] & (np.ptp(rest, axis=0) > 0)
    has_normals = any(
        (abs(np.linalg.norm(rest[:, first : first + 3], axis=1) - 1) < 0.02).mean() > 0.95
        for first in range(rest.shape[1] - 2)
    )
    has_colours = any(is_counted[first : first + 3].all() for first in range(rest.shape[1] - 2))
    if is_scan := has_normals or has_colours or bool(is_whole[3:].all() and rest.any()):
        report_repair(
            f"{path}: took the first three columns as x, y and z, and the rest as signals"
        )
    return is_scan


def _numbers_the_rows(table: Table, column: int) -> bool:
    """Whether this is a column of ids, as spreadsheets and data frames put before the data."""
    if column == table.find(*_ROW_NUMBERS):
        return True
    if table.n_columns < 3:
        return False
    if table.names and not any(table.names[: column + 1]):
        return True
    if column > 0 or table.n_columns == 3:
        return False
    ids = table.numbers([0], missing=True)[:, 0]
    return bool((np.diff(ids) > 0).all() and not (ids % 1).any())


def _check_count_line(path: Path) -> None:
    """PTS files and chemists' XYZ files begin with their number of points."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.readline(100).strip()
        if first.isdecimal() and int(first) > (held := sum(not line.isspace() for line in file)):
            raise truncated(int(first), held, "points")
