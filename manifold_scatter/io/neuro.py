"""GIFTI and FreeSurfer files, through nibabel: surfaces, and values on their vertices."""

import math
import os
import re
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..domains.arrays import usable_signals
from ..errors import InputError
from .formats.contents import Contents, check_declared, checked_size, read_bytes, reading, truncated
from .packed import read_unpacked

GIFTI_SUFFIXES = (".gii", ".gii.gz")
FREESURFER_SUFFIXES = (
    *(".pial", ".pial.t1", ".pial.t2", ".white", ".white.preaparc", ".inflated", ".sphere"),
    *(
        ".sphere.reg",
        ".qsphere",
        ".orig",
        ".smoothwm",
        ".nofix",
        ".midthickness",
        ".graymid",
        ".surf",
    ),
)

_MGH_SUFFIXES = (".mgh", ".mgz", ".mgh.gz")
_SURFACE_MAGIC, _MORPHOMETRY_MAGIC = b"\xff\xff\xfe", b"\xff\xff\xff"
_MGH_HEADER_BYTES, _MGH_VALUE_BYTES = 284, {0: 1, 1: 4, 3: 4, 4: 2}
_POINTSET, _TRIANGLE, _NODE_INDEX = 1008, 1009, 2002


def is_freesurfer_surface(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins like a FreeSurfer surface, which may have any name."""
    return _first_bytes(path) == _SURFACE_MAGIC


def is_vertex_data(path: str | os.PathLike[str]) -> bool:
    """Whether a file is GIFTI or MGH by its name, or morphometry, which may have any name."""
    is_named = Path(path).name.lower().endswith(GIFTI_SUFFIXES + _MGH_SUFFIXES)
    return is_named or _first_bytes(path) == _MORPHOMETRY_MAGIC


def read_vertex_data(path: str | os.PathLike[str]) -> np.ndarray:
    """``(n,)`` or ``(n, C)`` from GIFTI's data arrays, an MGH overlay or FreeSurfer morphometry."""
    with reading(path) as file:
        if file.name.lower().endswith(_MGH_SUFFIXES):
            return _overlay(file)
        if not file.name.lower().endswith(GIFTI_SUFFIXES):
            return _morphometry(file)
        arrays = _gifti_arrays(file)
        values = [array.data for array in arrays if _is_signal(array)]
        if not values or len({len(array) for array in values}) > 1:
            raise InputError("expected one or more data arrays with a value for each vertex")
        for array in arrays:
            if array.intent == _NODE_INDEX and (array.data != np.arange(len(array.data))).any():
                raise InputError("sparse GIFTI data, for some vertices only, is not supported")
        table = np.hstack([array.reshape(len(array), -1) for array in values]).astype(np.float64)
        return table[:, 0] if table.shape[1] == 1 else table


def read_gifti(path: Path) -> Contents:
    """Coordinates as stored: the transforms that a file lists are not applied."""
    arrays = _gifti_arrays(path)
    points, faces = (
        [array.data for array in arrays if array.intent == intent]
        for intent in (_POINTSET, _TRIANGLE)
    )
    if len(points) != 1 or len(faces) > 1:
        raise InputError(
            f"expected one surface, and found {len(points)} arrays of coordinates; "
            "a file of values for each vertex is a signal"
        )
    named: dict[str, np.ndarray] = {}
    for number, array in enumerate(filter(_is_signal, arrays), 1):
        name = array.meta.get("Name") or f"signal {number}"
        named[f"{name} {number}" if name in named else name] = array.data
    return Contents(points[0], *faces, signals=usable_signals(named, len(points[0])))  # type: ignore[misc]


def read_freesurfer(path: Path) -> Contents:
    size = checked_size(path)
    with path.open("rb") as file:
        if file.read(3) != _SURFACE_MAGIC:
            raise InputError("not a FreeSurfer triangle surface: the first bytes are wrong")
        file.readline(), file.readline()
        counts, n_rows = file.read(8), (size - file.tell()) // 12
    if len(counts) < 8:
        raise InputError("the file is truncated: it ends within the header")
    n_points, n_faces = struct.unpack(">ii", counts)
    check_declared(n_points, n_faces)
    if n_points + n_faces > n_rows:
        raise truncated(n_points + n_faces, n_rows, "vertices and faces")
    try:
        with np.errstate(invalid="ignore"):
            return Contents(*_nibabel().freesurfer.read_geometry(path))
    except UnicodeDecodeError:
        raise InputError("the file is damaged: its creation stamp is not text") from None


def _first_bytes(path: str | os.PathLike[str]) -> bytes:
    with reading(path) as file:
        if not file.is_file():
            return b""
        with file.open("rb") as opened:
            return opened.read(3)


def _overlay(path: Path) -> np.ndarray:
    """A column per frame. Long overlays are folded into a volume, with the first axis fastest."""
    checked_size(path)
    data = read_unpacked(path, 16)
    version, *shape, kind = struct.unpack(">6i", data[:24].ljust(24, b"\0"))
    if version != 1 or min(shape) < 1 or kind not in _MGH_VALUE_BYTES:
        raise InputError("the file is truncated, or is not MGH")
    held = max(len(data) - _MGH_HEADER_BYTES, 0) // _MGH_VALUE_BYTES[kind]
    if math.prod(shape) > held:
        raise truncated(math.prod(shape), held, "values")
    with np.errstate(all="ignore"):
        values = _nibabel().MGHImage.from_bytes(data).get_fdata()
    return values.reshape(-1, shape[3], order="F")


def _morphometry(path: Path) -> np.ndarray:
    data = read_bytes(path)
    if not data.startswith(_MORPHOMETRY_MAGIC) or len(data) < 15:
        raise InputError("the file is truncated, or is not FreeSurfer morphometry")
    declared, held = int.from_bytes(data[3:7], "big"), (len(data) - 15) // 4
    if declared > held:
        raise truncated(declared, held, "values")
    return _nibabel().freesurfer.read_morph_data(path).astype(np.float64)


def _is_signal(array: Any) -> bool:
    return array.intent not in (_POINTSET, _TRIANGLE, _NODE_INDEX)


def _gifti_arrays(path: Path) -> list[Any]:
    """Read from memory, where nibabel refuses to follow a reference to another file."""
    checked_size(path)
    nibabel, text = _nibabel(), read_unpacked(path, 4)
    try:
        # nibabel would count up to this number, however large.
        if re.search(rb"""Dimensionality\s*=\s*(?!\s*["'][1-6]["'])""", text):
            raise ValueError("an array's Dimensionality is not from 1 to 6")
        with warnings.catch_warnings(action="error", category=UserWarning):
            arrays = nibabel.GiftiImage.from_bytes(text).darrays
        if any(array.data is None or array.data.ndim == 0 for array in arrays):
            raise ValueError("an array has no data")
    except MemoryError:
        raise
    except Exception as error:  # nibabel passes on whatever its XML, zlib and NumPy calls raise
        raise InputError(f"the file is truncated, damaged or not GIFTI: {error!r:.150}") from None
    return arrays


def _nibabel() -> Any:
    try:
        import nibabel
    except ImportError:
        raise InputError("GIFTI and FreeSurfer files need nibabel: pip install nibabel") from None
    return nibabel
