"""Choosing where a batch runs: here, on threads, in processes or on the user's executor."""

import math
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from lbpcore._scheduling import processes
from lbpcore._scheduling.budgets import Budget, Forecast
from lbpcore._sources.batch import Batch, bytes_held
from lbpcore._util import interrupts, threads

# Costs are in nanoseconds, as in `budgets`.
_LOCAL_BATCH_COST = 1e7
_REMOTE_BATCH_COST = 1.5e8
_WORTH_THREADS = 1e6
# Starting processes takes a large part of a second. Where threads scale well, it is repaid slowly.
_WORTH_PROCESSES = 5.5e8
_WORTH_PROCESSES_OVER_THREADS = 8e9

_LONGEST_BATCH = 4096
_RESULT_BYTES = 1 << 26  # This is for all the batches in flight.
_LARGEST_PIPED = 1 << 18  # With larger bytes, the pipe would hold up more cores than the GIL.
_SLIDE_PIXELS = 1 << 26


class Schedule(NamedTuple):
    """Where batches may run. An `executor` takes the place of our own threads and processes.

    `n_remote` is the number of the executor's workers, if that is known.
    """

    workers: int = 1
    progress: bool = False
    executor: Executor | None = None
    n_remote: int = 0
    may_use_processes: bool = True

    @classmethod
    def checked(cls, workers: int | None, progress: bool = False, executor: Any = None) -> Self:
        """Make a schedule from the arguments of a public function."""
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
        return cls(threads.resolve(workers), progress, executor)


class Workers(ExitStack):
    """The workers of one call. They start when they are first needed, and end with the context.

    Wherever a method takes or returns an executor, None stands for the caller's own thread.
    """

    def __init__(self, schedule: Schedule, forecast: Forecast, work: Any) -> None:
        super().__init__()
        self._schedule = schedule
        self._forecast = forecast
        self._work = work
        self._threads: Executor | None = None
        self._processes: processes.WorkerProcesses | None = None
        self._may_start_processes = schedule.may_use_processes
        if schedule.executor is None:
            self.max_in_flight = 2 * schedule.workers
            self._max_bytes = _RESULT_BYTES // min(max(self.max_in_flight, 4), 32)
        else:
            self.max_in_flight = 2 * max(schedule.n_remote or schedule.workers, 8)
            self._max_bytes = _RESULT_BYTES // 4

    @property
    def likeliest(self) -> Executor | None:
        """The executor that the next batch will probably go to."""
        return self._schedule.executor or self._processes or self._threads

    def choose(self, batch: Batch) -> Executor | None:
        """Return the executor for a batch."""
        schedule = self._schedule
        forecast = self._forecast
        if schedule.executor is not None and batch.can_be_sent():
            return schedule.executor
        is_short = forecast.count == 1 or forecast.cost_left < _WORTH_THREADS
        if schedule.workers == 1 or batch.is_fleeting or (is_short and not self._processes):
            return None
        if batch.holds_files() and batch.can_be_sent():
            if self._may_start_processes and self._repays_processes(batch):
                self._may_start_processes = False
                started = processes.start(schedule.workers, self._work)
                self._processes = started and self.enter_context(started)
            if self._processes is not None:
                return self._processes
        if not (forecast.suits_threads or forecast.is_waiting):
            return None
        self._threads = self._threads or self.enter_context(_Threads(schedule.workers))
        return self._threads

    def _repays_processes(self, batch: Batch) -> bool:
        forecast = self._forecast
        are_few = forecast.count is not None and forecast.count < 2 * self.max_in_flight
        if are_few or bytes_held(batch.images[0]) > _LARGEST_PIPED:
            return False
        least = _WORTH_PROCESSES_OVER_THREADS if forecast.suits_threads else _WORTH_PROCESSES
        return forecast.cost_left > least

    def _batch_cost(self, executor: Executor | None) -> float:
        return _LOCAL_BATCH_COST if executor in (None, self._threads) else _REMOTE_BATCH_COST

    def batch_length(self, executor: Executor | None) -> int:
        """Choose how many sources make a batch for an executor."""
        forecast = self._forecast
        length = forecast.n_within(self._batch_cost(executor), self._max_bytes / 4)
        length = min(length, _LONGEST_BATCH, forecast.count or math.inf)
        if executor is not None and forecast.count is not None:
            # Batches shrink toward the end, so that the workers finish together.
            share = (forecast.count - forecast.n_finished) / self.max_in_flight
            length = min(length, max(share, length / 32))
        return max(1, int(length))

    def budget(self, executor: Executor | None) -> Budget:
        """Make the budget of one batch on an executor."""
        forecast = self._forecast
        budget = Budget(forecast.latest.pixel_cost, 2 * self._batch_cost(executor), self._max_bytes)
        if executor is None:
            budget.threads = self._schedule.workers
        elif executor is self._schedule.executor:
            budget.max_slide_pixels = math.inf
        else:
            budget.max_slide_pixels = _SLIDE_PIXELS
            if executor is self._threads and forecast.count:
                budget.threads = max(1, self._schedule.workers // forecast.count)
        return budget

    def is_death(self, error: BaseException | None) -> bool:
        """Tell whether an error means that a worker died, and that another can take its place."""
        if self._processes is not None:
            return self._processes.is_death(error)
        return type(error).__name__ == "KilledWorker"  # Dask's scheduler raises this.

    def replace_the_dead(self) -> None:
        """Start our processes again. A cluster looks after its own."""
        if self._processes is not None:
            self._processes.restart()


class _Threads(ThreadPoolExecutor):
    """Threads that drop their work when their context ends."""

    def __init__(self, workers: int) -> None:
        self._stop = threading.Event()
        events = *interrupts.stop_events.get(), self._stop
        super().__init__(workers, initializer=interrupts.stop_events.set, initargs=(events,))

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self.shutdown(cancel_futures=True)
