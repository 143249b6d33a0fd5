"""Arrays whose memory is used again once nothing refers to them.

A training step allocates the same few megabytes as the step before. The C allocator hands them
back to the system in between, and touching the fresh pages takes as long as the arithmetic.
"""

import math
import weakref
from typing import Any

import numpy as np

from .blocks import aligned_empty

_SMALLEST_BYTES = 1 << 18
_MOST_SPARE_BYTES = 1 << 28

# Oldest first. Single dictionary operations are atomic, so threads need no lock.
_spare: dict[int, np.ndarray] = {}


def recycled_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An uninitialised array. At most 256 MB are held back for later calls."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not _SMALLEST_BYTES <= size <= _MOST_SPARE_BYTES // 4:
        return aligned_empty(shape, dtype)
    newest = reversed(_spare.copy().items())  # which may still be in the cache
    fitting = (_spare.pop(key, None) for key, old in newest if len(old) == size)
    memory = next((old for old in fitting if old is not None), None)
    memory = aligned_empty((size,), np.uint8) if memory is None else memory
    # Views of an array on a foreign buffer keep that array alive, not just the buffer's owner.
    owner = np.frombuffer(memory.data, dtype)
    weakref.finalize(owner, _keep, memory).atexit = False
    return owner.reshape(shape)


def _keep(memory: np.ndarray) -> None:
    _spare[id(memory)] = memory
    held = 0
    for key, old in reversed(_spare.copy().items()):
        held += len(old)
        if held > _MOST_SPARE_BYTES:
            _spare.pop(key, None)
