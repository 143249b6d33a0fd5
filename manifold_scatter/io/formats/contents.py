"""What the readers share: their result, and the bytes that they start from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...domains.arrays import MAX_FACES, MAX_POINTS, check_count
from ...domains.repairs import naming
from ...errors import InputError
from ...memory import require_memory

MAX_FILE_BYTES = 4_000_000_000

_BYTES_IN_MEMORY_PER_BYTE = 8


@dataclass
class Contents:
    """A file's geometry, not yet checked."""

    points: np.ndarray
    faces: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    signals: dict[str, np.ndarray] = field(default_factory=dict)
    # The format keeps no vertex numbering: equal positions are one vertex.
    needs_welding: bool = False
    # The format marks a missing measurement with NaN coordinates.
    has_gaps: bool = False


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Whatever goes wrong with this file becomes an :class:`InputError` that names it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file, got {type(path).__name__}")
    with naming(os.fspath(path)):
        try:
            yield Path(path)
        except OSError as error:
            raise InputError(f"cannot read: {error.strerror or error}") from None
        except MemoryError:
            raise InputError("not enough memory to read the file") from None


def checked_size(path: Path) -> int:
    """The length of a file that exists, is not empty, and is small enough to read."""
    if not path.is_file():
        raise InputError("not a regular file" if path.exists() else "no such file")
    size = path.stat().st_size
    if size == 0:
        raise InputError("the file is empty")
    check_count(size, MAX_FILE_BYTES, "bytes")
    require_memory(_BYTES_IN_MEMORY_PER_BYTE * size, "reading the file")
    return size


def read_bytes(path: Path) -> bytes:
    checked_size(path)
    return path.read_bytes()


def check_declared(n_points: int, n_faces: int = 0) -> None:
    """Refuse a header's counts if they are negative or past the limits."""
    if n_points < 0 or n_faces < 0:
        raise InputError("the header declares a negative count")
    check_count(n_points, MAX_POINTS, "declared points")
    check_count(n_faces, MAX_FACES, "declared faces")


def truncated(declared: int, complete: int, what: str) -> InputError:
    return InputError(
        f"the file is truncated: it declares {declared:,} {what} and holds {complete:,}"
    )


def surplus(what: str) -> InputError:
    return InputError(f"the file holds more data than the {what} that its header declares")


def color_signals(colors: np.ndarray) -> dict[str, np.ndarray]:
    """Columns named as in PLY files."""
    return dict(zip(("red", "green", "blue", "alpha"), colors.T, strict=False))
