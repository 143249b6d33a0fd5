"""Compilation of CPU kernels with numba, cached on disk."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import FunctionType
from typing import Any

import numba

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_workqueue_lock = threading.Lock()
_importing_process = os.getpid()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial kernel, which Python and other kernels may call."""
    return numba.njit(**_OPTIONS)(function)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that allocates nothing, so that its array views are not reference counted.

    The counts are atomic, and threads that slice the same array would queue on them.
    """
    return numba.njit(_nrt=False, **_OPTIONS)(function)


def thread_count() -> int:
    """Threads that kernels use: torch's setting, so that one knob serves the whole library."""
    import torch

    # OpenMP does not survive a fork, which is how data loaders start their workers.
    if os.getpid() != _importing_process:
        return 1
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


class _Crowding:
    """Notices when other processes hold the cores.

    OpenMP's threads spin while they wait. If one of them has no core, each parallel loop costs a
    whole time slice, and a solver with hundreds of loops runs far slower than on one thread.
    """

    _STALL, _RECHECK_CLEAR, _RECHECK_CROWDED = 1e-3, 0.02, 0.25  # seconds

    def __init__(self) -> None:
        self._is_crowded, self._known_until = False, 0.0

    def __call__(self) -> bool:
        if time.perf_counter() > self._known_until:
            self._is_crowded = self._stalls() and self._stalls()  # the first may be a wake-up
            wait = self._RECHECK_CROWDED if self._is_crowded else self._RECHECK_CLEAR
            self._known_until = time.perf_counter() + wait
        return self._is_crowded

    def _stalls(self) -> bool:
        import torch

        # Just large enough for torch to share it among all threads.
        values = torch.empty(40_000 * torch.get_num_threads(), dtype=torch.uint8, device="cpu")
        start = time.perf_counter()
        values.fill_(1)
        return time.perf_counter() - start > self._STALL


_is_crowded = _Crowding()


@contextmanager
def one_thread_if_crowded() -> Iterator[None]:
    """For torch's LAPACK calls, each of which holds hundreds of parallel loops."""
    import torch

    chosen = torch.get_num_threads()
    if chosen == 1 or not _is_crowded():
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(chosen)


def _use_threads(threads: int) -> None:
    import torch

    chosen = torch.get_num_threads()
    numba.set_num_threads(1 if _is_crowded() else threads)
    # Starting numba's pool resets OpenMP's thread count, which is also torch's.
    if torch.get_num_threads() != chosen:
        torch.set_num_threads(chosen)


def parallel_kernel(function: Any) -> Callable[..., Any]:
    """Compile a kernel whose ``prange`` loops use :func:`thread_count` threads.

    Only Python may call it. It is safe in forked workers and from several Python threads.
    """
    only_explicit_loops = dict.fromkeys(
        ["comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"],
        False,
    )
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = f"{function.__qualname__}_serial"  # the disk cache is keyed by name
    serial = kernel(twin)
    parallel = numba.njit(
        parallel=numba.core.cpu_options.ParallelOptions(only_explicit_loops), **_OPTIONS
    )(function)

    @functools.wraps(function)
    def launch(*arguments: Any) -> Any:
        threads = thread_count()
        if threads == 1:
            return serial(*arguments)
        _use_threads(threads)
        # numba's fallback thread pool aborts the process when entered twice.
        with _workqueue_lock if numba.threading_layer() == "workqueue" else nullcontext():
            return parallel(*arguments)

    return launch
