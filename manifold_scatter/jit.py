"""Compilation of CPU kernels with numba, cached on disk."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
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


def _use_threads(threads: int) -> None:
    import torch

    chosen = torch.get_num_threads()
    numba.set_num_threads(threads)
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
