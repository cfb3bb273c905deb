"""Choosing where a batch runs: here, on threads, in processes or on the user's executor."""

import math
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from lbpcore._scheduling import processes
from lbpcore._scheduling.budget import Budget, Work
from lbpcore._scheduling.pace import Pace
from lbpcore._sources import Batch, bytes_held
from lbpcore._util import interrupts, threads

_FIRST_BATCH_SECONDS = 0.001
_LOCAL_BATCH_SECONDS = 0.01
_REMOTE_BATCH_SECONDS = 0.15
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

    def __init__(self, schedule: Schedule, pace: Pace, work: Work) -> None:
        super().__init__()
        self._schedule = schedule
        self._pace = pace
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
        if schedule.executor is not None and batch.can_be_sent():
            return schedule.executor
        if schedule.workers == 1 or batch.must_be_read_now:
            return None
        wants_processes = self._may_start_processes and self._pace.suits_processes
        if (self._processes or wants_processes) and _can_be_piped(batch):
            if wants_processes:
                self._may_start_processes = False
                started = processes.start(schedule.workers, self._work)
                self._processes = started and self.enter_context(started)
            if self._processes is not None:
                return self._processes
        if not self._pace.suits_threads:
            return None
        self._threads = self._threads or self.enter_context(Threads(schedule.workers))
        return self._threads

    def _batch_seconds(self, executor: Executor | None) -> float:
        return _LOCAL_BATCH_SECONDS if executor in (None, self._threads) else _REMOTE_BATCH_SECONDS

    def batch_length(self, executor: Executor | None) -> int:
        """Choose how many sources make a batch for an executor."""
        pace = self._pace
        if pace.latest is None:  # Only the caller can stop in time, and share out the rest.
            return _LONGEST_BATCH if executor is None else 1
        length = pace.n_within(self._batch_seconds(executor), self._max_bytes / 4)
        length = min(length, _LONGEST_BATCH)
        if executor is not None and pace.count is not None:
            # Batches shrink toward the end, so that the workers finish together.
            length = min(length, max(pace.n_left / self.max_in_flight, length / 32))
        return max(1, int(length))

    def budget(self, executor: Executor | None) -> Budget:
        """Make the budget of one batch on an executor."""
        workers = self._schedule.workers
        budget = Budget(2 * self._batch_seconds(executor), self._max_bytes)
        if executor is None:
            budget.threads = workers
            if workers > 1 and self._pace.latest is None:
                budget.max_seconds = _FIRST_BATCH_SECONDS
        elif executor is self._schedule.executor:
            budget.max_slide_pixels = math.inf
        else:
            budget.max_slide_pixels = _SLIDE_PIXELS
            if executor is self._threads and self._pace.count:
                budget.threads = max(1, workers // self._pace.n_left)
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


def _can_be_piped(batch: Batch) -> bool:
    """Tell whether a batch is of files that our processes can be sent."""
    is_small = bytes_held(batch.images[0]) <= _LARGEST_PIPED
    return is_small and batch.holds_files() and batch.can_be_sent()


class Threads(ThreadPoolExecutor):
    """Threads that drop their work when their context ends."""

    def __init__(self, workers: int) -> None:
        self._stop = threading.Event()
        events = *interrupts.stop_events.get(), self._stop
        super().__init__(workers, initializer=interrupts.stop_events.set, initargs=(events,))

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self.shutdown(cancel_futures=True)
