"""One job on many inputs: in this process, in several, or on a Dask cluster."""

import contextvars
import multiprocessing
import numbers
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from typing import Any

from ..errors import InputError, RepairWarning

_IDLE_SECONDS = 120
_CONNECT_SECONDS = 10
# Inputs in flight for each worker: enough to keep it busy, and few enough to bound the memory.
_BACKLOG = 3
_ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL")], "1"
)
_kept_executors: dict[tuple[int, int], Any] = {}


class Pool:
    """Runs ``job`` here and now. Subclasses run it elsewhere, with a few inputs in flight.

    Both methods yield ``(tag, result)`` for the inputs that have finished. The result is None for
    an input that kills its worker even when it runs alone.
    """

    def __init__(self, job: Callable[[Any], Any]) -> None:
        self.job = job

    def submit(self, tag: Any, payload: Any) -> Iterator[tuple[Any, Any]]:
        yield tag, self.job(payload)

    def drain(self) -> Iterator[tuple[Any, Any]]:
        yield from ()

    def close(self) -> None:
        """Abandon whatever still runs."""


class _Remote(Pool):
    _death: type[BaseException]

    def __init__(self, job: Callable[[Any], Any]) -> None:
        super().__init__(job)
        self._running: dict[Future[Any], tuple[Any, Any]] = {}

    def submit(self, tag: Any, payload: Any) -> Iterator[tuple[Any, Any]]:
        self._running[self._start(payload)] = tag, payload
        yield from self._collect(_BACKLOG * max(self._count_workers(), 1) - 1)

    def drain(self) -> Iterator[tuple[Any, Any]]:
        return self._collect(0)

    def _collect(self, allowed: int) -> Iterator[tuple[Any, Any]]:
        suspects: list[tuple[Any, Any]] = []
        while self._running:
            must_wait = len(self._running) > allowed or suspects
            done = wait(self._running, None if must_wait else 0, FIRST_COMPLETED).done
            if not done:
                return
            for future in done:
                tag, payload = self._running.pop(future)
                if (result := self._result(future)) is None:
                    suspects.append((tag, payload))
                else:
                    yield tag, result
        # A death takes bystanders with it, so each gets another turn on its own.
        for tag, payload in suspects:
            future = self._start(payload)
            self._running[future] = tag, payload
            result = self._result(future)
            del self._running[future]
            yield tag, result

    def _result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except self._death:
            return None

    def _start(self, payload: Any) -> Future[Any]:
        raise NotImplementedError

    def _count_workers(self) -> int:
        raise NotImplementedError


class _Processes(_Remote):
    """Workers of one thread each. They start when first needed; fresh interpreters are kept."""

    _death = BrokenExecutor

    def __init__(self, job: Callable[[Any], Any], count: int, fork: bool) -> None:
        super().__init__(job)
        self._count, self._fork, self._key = count, fork, (os.getpid(), count)
        self._executor = None if fork else _kept_executors.pop(self._key, None)

    def close(self) -> None:
        if self._executor is None:
            return
        if self._fork or self._running or self._key in _kept_executors:
            self._executor.shutdown(kill_workers=True)
        else:
            _kept_executors[self._key] = self._executor

    def _count_workers(self) -> int:
        return self._count

    def _start(self, payload: Any) -> Future[Any]:
        from joblib.externals.loky import ProcessPoolExecutor

        if self._executor is not None:
            try:
                return self._executor.submit(_run_quietly, self.job, payload)
            except BrokenExecutor:
                self._executor.shutdown()
        how: dict[str, Any] = {"timeout": _IDLE_SECONDS, "env": _ONE_THREAD}
        how = {"context": multiprocessing.get_context("fork")} if self._fork else how
        self._executor = ProcessPoolExecutor(self._count, initializer=_prepare_worker, **how)
        return self._executor.submit(_run_quietly, self.job, payload)


class _Cluster(_Remote):
    """The workers of a Dask scheduler. They are sent the data, and need no shared disk."""

    def __init__(self, job: Callable[[Any], Any], scheduler: Any) -> None:
        super().__init__(job)
        try:
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
        self._death, self._is_ours = distributed.KilledWorker, isinstance(scheduler, str)
        self._name = scheduler if self._is_ours else "the Dask cluster"
        if not (scheduler and (self._is_ours or isinstance(scheduler, distributed.Client))):
            raise InputError(f"scheduler must be an address or a Dask client, got {scheduler!r}")
        with self._blaming_cluster("cannot reach the scheduler"):
            self._client = (
                distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
                if self._is_ours
                else scheduler
            )
        self._executor = self._client.get_executor(pure=False)

    def close(self) -> None:
        for future in self._running:
            future.cancel()
        if self._is_ours:
            self._client.close()

    def _count_workers(self) -> int:
        with self._blaming_cluster("lost the scheduler"):
            return sum(self._client.nthreads().values())

    def _start(self, payload: Any) -> Future[Any]:
        with self._blaming_cluster("lost the scheduler"):
            return self._executor.submit(_run_quietly, self.job, payload)

    def _result(self, future: Future[Any]) -> Any:
        with self._blaming_cluster("the cluster failed; it needs this version of the library"):
            return super()._result(future)

    @contextmanager
    def _blaming_cluster(self, cause: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise InputError(f"{self._name}: {cause} ({error or type(error).__name__})") from error


def open_pool(
    job: Callable[[Any], Any], n_jobs: int | None, scheduler: Any = None, *, fork: bool = False
) -> Pool:
    """The pool for these settings. ``n_jobs`` counts as in joblib: −1 is every core.

    ``fork`` saves the workers their imports. It is safe only in a process whose threads are known.
    """
    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs != 0):
        raise InputError(f"n_jobs must be a whole number other than zero, got {n_jobs!r}")
    if scheduler is not None:
        return _Cluster(job, scheduler)
    from joblib import effective_n_jobs

    count = effective_n_jobs(n_jobs)
    return Pool(job) if count == 1 else _Processes(job, count, fork)


def _run_quietly(job: Callable[[Any], Any], payload: Any) -> Any:
    # A forked worker must not draw on its parent's progress bar.
    return contextvars.Context().run(job, payload)


def _prepare_worker() -> None:
    import threadpoolctl
    import torch

    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore", RepairWarning)  # the parent reports them
    threading.Thread(target=_exit_after, args=(os.getppid(),), daemon=True).start()


def _exit_after(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
