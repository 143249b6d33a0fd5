"""Refusal of jobs that cannot fit in memory, before they start."""

from contextlib import suppress
from pathlib import Path

import psutil

from .errors import InputError

_NEGLIGIBLE_BYTES = 64 << 20


def available_memory() -> int:
    """Bytes that this process can still allocate, within its container and address-space limits."""
    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # no container, or one without a limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - used.vms)
    return max(min(limits), 0)


def require_memory(n_bytes: float, job: str, remedy: str = "") -> None:
    """Raise :class:`InputError` unless ``n_bytes`` more can be allocated for ``job``."""
    if n_bytes > _NEGLIGIBLE_BYTES and n_bytes > (available := available_memory()):
        raise InputError(
            f"not enough memory for {job}: it needs about {n_bytes / 1e9:.3g} GB and "
            f"{available / 1e9:.3g} GB are available" + (f"; {remedy}" if remedy else "")
        )
