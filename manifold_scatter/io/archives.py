"""NumPy's ``.npz`` archives of plain arrays. Nothing in them is ever unpickled."""

import os
import zipfile
import zlib
from collections.abc import Collection, Mapping
from tokenize import TokenError
from typing import Any

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from .atomic import atomic_path

_DAMAGE = (
    ValueError, EOFError, RuntimeError, OverflowError, SyntaxError, TokenError, MemoryError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Store named arrays or tensors of numbers or text, atomically."""
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, value in arrays.items():
            array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
            if array.dtype.hasobject:
                raise InputError(f"{name!r} must be an array of numbers or of text")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_arrays(
    path: str | os.PathLike[str], names: Collection[str] | None = None
) -> dict[str, np.ndarray]:
    """All arrays of an archive, or those with these ``names``, which must be there."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            wanted = list(members if names is None else names)
            if absent := [name for name in wanted if name not in members]:
                raise InputError(f"{path}: has no array {absent[0]!r}")
            require_memory(sum(members[name].file_size for name in wanted), f"reading {path}")
            arrays = {}
            for name in wanted:
                with archive.open(members[name]) as member:
                    arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                    # The checksum is compared at the member's end.
                    if member.read(1):
                        raise ValueError
            return arrays
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from None
    except _DAMAGE:
        raise InputError(f"{path}: damaged, truncated, or not an .npz of plain arrays") from None
