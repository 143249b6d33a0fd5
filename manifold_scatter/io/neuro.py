"""GIFTI and FreeSurfer files, through nibabel: surfaces, and values on their vertices."""

import gzip
import os
import re
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..domains.arrays import usable_signals
from ..errors import InputError
from ..memory import require_memory
from .formats.contents import Contents, check_declared, checked_size, read_bytes, reading, truncated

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
VERTEX_DATA_SUFFIXES = (
    *GIFTI_SUFFIXES,
    *(".thickness", ".curv", ".curv.pial", ".avg_curv", ".sulc", ".avg_sulc", ".area"),
    *(".area.pial", ".area.mid", ".volume", ".jacobian_white"),
)
FREESURFER_MAGIC = b"\xff\xff\xfe"
MAX_GZIP_RATIO = 50

_MORPHOMETRY_MAGIC = b"\xff\xff\xff"
_POINTSET, _TRIANGLE, _NODE_INDEX = 1008, 1009, 2002


def read_vertex_data(path: str | os.PathLike[str]) -> np.ndarray:
    """``(n,)`` or ``(n, C)`` from a GIFTI file's data arrays or a FreeSurfer morphometry file."""
    with reading(path) as file:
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
        if file.read(3) != FREESURFER_MAGIC:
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
    nibabel, size = _nibabel(), checked_size(path)
    limit = max(MAX_GZIP_RATIO * size, 50_000_000)
    try:
        with (gzip.open if path.name.lower().endswith(".gz") else open)(path, "rb") as file:
            pieces: list[bytes] = []
            while piece := file.read(1 << 24):
                pieces.append(piece)
                if len(pieces) << 24 > limit + (1 << 24):
                    raise InputError(f"it unpacks to over {MAX_GZIP_RATIO} times its size")
                require_memory(4 * len(pieces) << 24, "reading the file")
        text = b"".join(pieces)
        # nibabel would count up to this number, however large.
        if re.search(rb"""Dimensionality\s*=\s*(?!\s*["'][1-6]["'])""", text):
            raise ValueError("an array's Dimensionality is not from 1 to 6")
        with warnings.catch_warnings(action="error", category=UserWarning):
            arrays = nibabel.GiftiImage.from_bytes(text).darrays
        if any(array.data is None or array.data.ndim == 0 for array in arrays):
            raise ValueError("an array has no data")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # nibabel passes on whatever its XML, zlib and NumPy calls raise
        raise InputError(f"the file is truncated, damaged or not GIFTI: {error!r:.150}") from None
    return arrays


def _nibabel() -> Any:
    try:
        import nibabel
    except ImportError:
        raise InputError(
            "GIFTI and FreeSurfer files need nibabel: pip install 'manifold-scatter[neuro]'"
        ) from None
    return nibabel
