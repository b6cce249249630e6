"""The one way to be parallel: tasks on an executor, with BLAS held to one thread."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from coquorum.core import InputError

_Shared = TypeVar("_Shared")
_Task = TypeVar("_Task")
_Out = TypeVar("_Out")

_SECONDS_BEFORE_A_BAR = 1
_MAX_BATCHES = 32


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on ``n_jobs`` threads, or on an executor or Dask client of the user's."""

    n_jobs: int | None = None
    executor: Any = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, int | np.integer) or self.n_jobs == 0):
            raise InputError(f"`n_jobs` must be a number of threads, or -1 for all cores, not {self.n_jobs!r}.")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError("`executor` must be a concurrent.futures executor or a Dask Client.")

    @property
    def local(self) -> "Workers":
        """Threads of this process, for work on data that is not worth sending."""
        return Workers(self.n_jobs)

    def map(
        self, function: Callable[[_Shared, _Task], _Out], shared: _Shared, tasks: Sequence[_Task], what: str
    ) -> list[_Out]:
        """Return ``function(shared, task)`` for each task, in order, under a progress bar named ``what``."""
        with ExitStack() as stack:
            stack.enter_context(serial_blas())
            results = self._start(stack, function, shared, tasks)
            watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
            if not watched:
                return list(results)
            return list(tqdm(results, what, len(tasks), leave=False, delay=_SECONDS_BEFORE_A_BAR))

    def compute(self, lazy: Any) -> Any:
        """Compute a Dask array: on the user's Dask client, or else as Dask would. A pool cannot take its graph."""
        return lazy.compute(scheduler=self.executor if self._is_dask else None, num_workers=self.n_threads)

    @property
    def _is_dask(self) -> bool:
        return hasattr(self.executor, "scatter")

    def _start(
        self, stack: ExitStack, function: Callable[[_Shared, _Task], _Out], shared: _Shared, tasks: Sequence[_Task]
    ) -> Iterator[_Out]:
        if self.executor is None:
            n_threads = min(self.n_threads, len(tasks))
            if n_threads <= 1:
                return (function(shared, task) for task in tasks)
            # OpenMP's limit is per thread.
            pool = ThreadPoolExecutor(n_threads, "coquorum", initializer=threadpool_limits, initargs=(1, "openmp"))
            stack.callback(pool.shutdown, cancel_futures=True)
            started = [pool.submit(function, shared, task) for task in tasks]
            return (future.result() for future in started)
        # The data goes to each worker once. An adaptive cluster starts workers only for a task, and not for data.
        if self._is_dask:
            if not self.executor.nthreads():
                self.executor.submit(int, pure=False).result()
            [shared] = self.executor.scatter([shared], broadcast=True, hash=False)
        futures = [self.executor.submit(_alone, function, shared, batch) for batch in _batches(tasks)]
        stack.callback(lambda: [future.cancel() for future in futures if not future.done()])
        return (result for future in futures for result in future.result())

    @property
    def n_threads(self) -> int:
        """The number of threads to use in this process."""
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        # As in joblib, -1 is all cores and -2 all but one.
        return max(int(joblib.cpu_count()) + 1 + (self.n_jobs or -1), 1)


class _Limit:
    """A limit on the whole process, which the first caller to enter sets and the last to leave lifts."""

    lock = threading.Lock()
    callers = 0
    limits: Any = None


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: tasks then do not oversubscribe the cores, and round alike on any machine size."""
    with _Limit.lock:
        if not _Limit.callers:
            _Limit.limits = threadpool_limits(1)
        _Limit.callers += 1
    try:
        yield
    finally:
        with _Limit.lock:
            _Limit.callers -= 1
            if not _Limit.callers:
                _Limit.limits.restore_original_limits()


def _batches(tasks: Sequence[_Task]) -> list[Sequence[_Task]]:
    """Group tasks for another process, where each batch pays for the data and for all that is derived from it."""
    size = math.ceil(len(tasks) / _MAX_BATCHES)
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def _alone(function: Callable[[_Shared, _Task], _Out], shared: _Shared, tasks: Sequence[_Task]) -> list[_Out]:
    with serial_blas():
        return [function(shared, task) for task in tasks]
