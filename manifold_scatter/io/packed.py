"""Files that may be packed with gzip."""

import gzip
import os
import zlib
from pathlib import Path

from ..errors import InputError
from ..memory import require_memory

MAX_GZIP_RATIO = 50

_ALWAYS_ALLOWED_BYTES = 50_000_000
_PIECE_BYTES = 1 << 24


def plain_suffix(path: str | os.PathLike[str]) -> str:
    """The extension in lower case, without a final ``.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_unpacked(path: Path, bytes_in_memory_per_byte: int) -> bytes:
    """A file's content, unpacked if its name says so and there is room to work on it."""
    if path.suffix.lower() not in (".gz", ".mgz"):
        return path.read_bytes()
    limit = max(MAX_GZIP_RATIO * path.stat().st_size, _ALWAYS_ALLOWED_BYTES)
    pieces, size = [], 0
    try:
        with gzip.open(path) as file:
            while piece := file.read(_PIECE_BYTES):
                pieces.append(piece)
                if (size := size + len(piece)) > limit:
                    raise InputError(f"it unpacks to over {MAX_GZIP_RATIO} times its size")
                require_memory(bytes_in_memory_per_byte * size, "reading the file")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("the file is truncated, damaged or not packed with gzip") from None
    return b"".join(pieces)
