"""HEALPix maps in FITS files."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..domains.sphere import Sphere, nside_of
from ..errors import InputError, report_repair
from ..memory import require_memory
from ..operators.sphere.missing import missing_values
from ..operators.sphere.rings import import_healpy

HEALPIX_SUFFIXES = (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz")


def load_healpix(
    path: str | os.PathLike[str],
    ordering: str | None = None,
    *,
    columns: str | Sequence[str] | None = None,
) -> Sphere:
    """A sphere in the file's own ordering, with each column of its table in ``signals``.

    Pixels that are UNSEEN, or that a partial-sky file leaves out, are masked. ``ordering`` is
    for files whose header does not state it. ``columns`` names the maps to read, in any case; by
    default they are all that hold any data.
    """
    try:
        grid, maps = _to_maps(*_read_table(Path(path)), ordering)
        maps = _filled(path, maps) if columns is None else _named(maps, columns)
        return Sphere(grid.nside, grid.ordering, signals=maps)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_table(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the numeric columns of the first table, with null values masked."""
    import_healpy()  # which brings astropy
    from astropy.io import fits

    try:
        # An open file, since astropy would fetch a name that looks like an address.
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),
            fits.open(file, memmap=False) as units,
        ):
            kinds = fits.BinTableHDU | fits.TableHDU
            table = next((unit for unit in units if isinstance(unit, kinds)), None)
            if table is None:
                raise InputError("it holds no table, so it is cut short or no HEALPix map")
            require_memory(4 * table.size, "the maps")
            header = table.header
            columns: dict[str, np.ndarray] = {}
            for column in table.columns:
                values = np.asarray(table.data[column.name]).ravel()
                if values.dtype.kind in "fiub":
                    null = header.get("BAD_DATA") if column.null is None else column.null
                    columns[column.name] = np.ma.masked_array(values, _is_null(values, null))
            return header, columns
    except InputError:
        raise
    except (OSError, EOFError, TypeError, ValueError, KeyError, fits.VerifyError) as error:
        cause = getattr(error, "strerror", None) or f"not a whole FITS file ({error})"
        raise InputError(f"cannot read: {' '.join(cause.split())}") from error


def _is_null(values: np.ndarray, null: Any) -> np.ndarray | bool:
    """Where the values equal a header's mark for gaps, which some programs write as text."""
    try:
        mark = float(null)
    except (TypeError, ValueError):
        return False
    return np.isnan(values) if np.isnan(mark) else values == mark


def _to_maps(
    header: Any, columns: dict[str, np.ndarray], ordering: str | None
) -> tuple[Sphere, dict[str, np.ndarray]]:
    """The grid, and each column of values on all its pixels."""

    def keyword(name: str) -> str:
        return str(header.get(name, "")).strip().upper()

    stated = keyword("ORDERING")
    if not (stated or ordering):
        raise InputError(
            "the header has no ORDERING; add it, or tell load_healpix: 'ring' or 'nested'"
        )
    if stated == "NUNIQ":
        raise InputError("it is a multi-order map; flatten it to one nside first")
    if stated and ordering and stated[:4] != ordering.upper()[:4]:
        raise InputError(f"the header states the ordering {stated}, not {ordering}")
    index = next((name for name in columns if name.upper() == "PIXEL"), None)
    scheme = keyword("INDXSCHM") or keyword("OBJECT")
    is_partial = index is not None or scheme in ("EXPLICIT", "PARTIAL")
    if len(columns) <= is_partial:
        raise InputError("its table has no column of values")
    first = next(iter(columns))
    nside = (
        header.get("NSIDE") if is_partial or "NSIDE" in header else nside_of(len(columns[first]))
    )
    if isinstance(nside, str | float) and str(nside).strip().removesuffix(".0").isdecimal():
        nside = int(float(nside))
    grid = Sphere(nside, stated or str(ordering))
    if is_partial:
        pixels = np.asarray(columns.pop(index or first))
        columns = {name: _spread(values, pixels, grid.n_points) for name, values in columns.items()}
    return grid, columns


def _filled(path: str | os.PathLike[str], maps: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The maps that hold any data: a blank Q or U would mask the whole sphere."""
    blank = [name for name, values in maps.items() if np.all(missing_values(values))]
    if not blank or len(blank) == len(maps):
        return maps
    report_repair(f"{path}: left out the columns without any data: {', '.join(blank)}")
    return {name: values for name, values in maps.items() if name not in blank}


def _named(maps: dict[str, np.ndarray], columns: str | Sequence[str]) -> dict[str, np.ndarray]:
    spellings = {name.upper(): name for name in maps}
    wanted = [columns] if isinstance(columns, str) else list(columns)
    names = [spellings.get(str(name).upper(), "") for name in wanted]
    if not (names and all(names)):
        raise InputError(f"columns must be among {', '.join(maps)}; got {columns!r}")
    return {name: maps[name] for name in names}


def _spread(values: np.ndarray, pixels: np.ndarray, n_pixels: int) -> np.ndarray:
    """A partial-sky column on the whole sphere, masked where it is not listed."""
    require_memory(20 * n_pixels, "the map on the whole sphere")
    is_valid = len(pixels) == len(values) and ((pixels >= 0) & (pixels < n_pixels)).all()
    if not is_valid or (pixels % 1).any() or len(np.unique(pixels)) < len(pixels):
        raise InputError(
            f"its column of pixel numbers must list distinct pixels from 0 to {n_pixels - 1}"
        )
    whole = np.ma.masked_array(np.zeros(n_pixels, values.dtype), True)
    whole[pixels.astype(np.int64)] = values
    return whole
