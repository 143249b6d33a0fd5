"""Typed tables of points: XYZ, PTS and CSV."""

from pathlib import Path

import numpy as np

from ...errors import InputError
from ..tables import Table, read_table
from .contents import Contents, truncated

_SPATIAL_SUFFIXES = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc")
_AXES = [
    ("x", "easting", "points0", "xcoord", "posx", "positionx"),
    ("y", "northing", "points1", "ycoord", "posy", "positiony"),
    ("z", "elevation", "points2", "zcoord", "posz", "positionz"),
]
_ROW_NUMBERS = ("id", "index", "point", "pointid", "vertex", "row", "no")


def read(path: Path, decimal: str | None) -> Contents:
    words = {name for names in _AXES for name in names}
    is_spatial = path.suffix.lower() in _SPATIAL_SUFFIXES
    if is_spatial:
        _check_count_line(path)
    table = read_table(path, header_words=words, min_columns=2, decimal=decimal)
    numeric = [
        column
        for column in range(table.n_columns)
        if table.is_numeric(column) and not _numbers_the_rows(table, column)
    ]
    named = [table.find(*names) for names in _AXES]
    if named[0] is not None and named[1] is not None:
        axes = [column for column in named if column is not None]
    else:
        axes = numeric[:3] if is_spatial else numeric
    if len(axes) < 2:
        raise InputError(f"expected two or more columns of coordinates, and found {len(axes)}")
    signals = {}
    for column in numeric:
        if column not in axes:
            name = table.names[column] if table.names else ""
            name = name if name and name not in signals else f"column {column + 1}"
            signals[name] = table.numbers([column], missing=True)[:, 0]
    return Contents(table.numbers(axes), signals=signals)


def _numbers_the_rows(table: Table, column: int) -> bool:
    """Whether this is a column of ids, as spreadsheets and data frames put before the data."""
    if column == table.find(*_ROW_NUMBERS):
        return True
    if column > 0 or table.n_columns < 3:
        return False
    if table.names:
        return not table.names[0]
    counts_up = (np.diff(table.numbers([0], missing=True)[:, 0]) == 1).all()
    return bool(table.n_columns > 3 and counts_up and table.text(0)[0] in ("0", "1"))


def _check_count_line(path: Path) -> None:
    """PTS files and chemists' XYZ files begin with their number of points."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first = file.readline(100).strip()
        if first.isdecimal() and int(first) > (held := sum(not line.isspace() for line in file)):
            raise truncated(int(first), held, "points")
