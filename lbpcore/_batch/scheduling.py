"""An ordered map over batches of sources: here, on threads, in processes or on any executor."""

import math
import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from lbpcore._batch import processes
from lbpcore._batch.budgets import Budget, guess_use
from lbpcore._batch.drawing import Sources
from lbpcore._batch.rows import Failure
from lbpcore._batch.sources import Batch, bytes_held
from lbpcore._util import interrupts, threads

# Costs are in nanoseconds, as in `budgets`.
_LOCAL_BATCH_COST = 1e7
_REMOTE_BATCH_COST = 1.5e8
_WORTH_THREADS = 1e6
# Starting processes takes about half a second. Where threads scale well it is repaid only slowly.
_WORTH_PROCESSES = 1e9
_WORTH_PROCESSES_OVER_THREADS = 8e9

_LONGEST_BATCH = 4096
_INPUT_BYTES = 1 << 24  # This is for one batch.
_RESULT_BYTES = 1 << 26  # This is for all the batches in flight.
_LARGEST_PIPED = 1 << 18  # With larger bytes, the pipe would hold up more cores than the GIL.
_SLIDE_PIXELS = 1 << 26
_SUSPECT_PARTS = 64
# These give what `bytes_held` does, and are several times as quick.
_MEASURES = {bytes: len, np.ndarray: attrgetter("nbytes")}

# Work yields the results for a batch in the order of its sources, as far as the budget goes.
Work = Callable[[Batch, Budget], Iterable[Any]]
# Reuse cuts a batch into parts, each with its results from an earlier run, or None.
Reuse = Callable[[Batch], Iterable[tuple[Batch, list[Any] | None]]]


class Deferred(NamedTuple):
    """Work yields this for a source that the caller must do itself, because of its size."""

    number: int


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


def working_folder() -> str:
    """Return the present folder, or nothing if it has been deleted."""
    with suppress(OSError):
        return os.getcwd()
    return ""


class _Outcome(NamedTuple):
    results: list[Any]
    used: Budget
    warnings: list[tuple[Warning | str, type[Warning], str, int]]


@dataclass(repr=False)
class _Call:
    """Work on one batch, as it is sent to a worker. `token` keeps Dask from reusing a result."""

    work: Work
    batch: Batch
    budget: Budget
    folder: str = field(default_factory=working_folder)
    caller: int = field(default_factory=os.getpid)
    token: bytes = field(default_factory=lambda: os.urandom(8))

    def __call__(self) -> _Outcome:
        batch = self.batch if working_folder() == self.folder else self.batch.under(self.folder)
        # Catching warnings is safe only in a process that runs one batch at a time.
        if os.getpid() == self.caller or threading.current_thread() is not threading.main_thread():
            return _Outcome(list(self.work(batch, self.budget)), self.budget, [])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results = list(self.work(batch, self.budget))
        raised = [(each.message, each.category, each.filename, each.lineno) for each in caught]
        return _Outcome(results, self.budget, raised)


@dataclass
class _Task:
    """A batch in the queue. A suspect was in flight when a worker died, and is run alone."""

    batch: Batch
    results: list[Any] | None = None
    future: Future[Any] | None = None
    is_suspect: bool = False


def ordered_map(
    work: Work,
    sources: Sources,
    schedule: Schedule,
    pixel_cost: float,
    row_bytes: int = 0,
    reuse: Reuse | None = None,
) -> Generator[tuple[Batch, Any], None, None]:
    """Yield the results of the work in the order of the sources, each with its batch.

    A source that kills its worker gives a `Failure`. `pixel_cost` and `row_bytes` are the cost of
    a pixel and the least size of a source's results.
    """
    with ExitStack() as resources:
        bar = None
        if schedule.progress:
            from tqdm.auto import tqdm

            bar = resources.enter_context(tqdm(total=sources.count, unit="image"))
        queue = _Queue(work, sources, schedule, pixel_cost, row_bytes, reuse, resources)
        while queue.fill():
            n_done = yield from queue.finish_first()
            queue.n_finished += n_done
            if bar is not None:
                bar.update(n_done)


class _Queue:
    """The batches that have been drawn and not yet finished, in order."""

    def __init__(
        self,
        work: Work,
        sources: Sources,
        schedule: Schedule,
        pixel_cost: float,
        row_bytes: int,
        reuse: Reuse | None,
        resources: ExitStack,
    ) -> None:
        self.work = work
        self.sources = sources
        self.schedule = schedule
        self.reuse = reuse
        self.resources = resources
        self.pixel_cost = pixel_cost
        self.tasks = deque[_Task]()
        self.drawing_error: Exception | None = None
        self.n_finished = sources.n_drawn
        self.start = time.monotonic()
        self.warnings_seen: dict[Any, Any] = {}
        self.threads: Executor | None = None
        self.processes: processes.WorkerProcesses | None = None
        self.may_start_processes = schedule.may_use_processes
        if schedule.executor is None:
            self.max_in_flight = 2 * schedule.workers
            self.max_bytes = max(_RESULT_BYTES // max(self.max_in_flight, 4), _RESULT_BYTES // 32)
        else:
            self.max_in_flight = 2 * max(schedule.n_remote or schedule.workers, 8)
            self.max_bytes = _RESULT_BYTES // 4
        # This is what the latest batch used, by which the next ones are judged.
        self.latest = guess_use(sources.peek(), pixel_cost, row_bytes)
        resources.callback(self._cancel)

    def fill(self) -> bool:
        """Draw and hand out batches until the workers have enough. Tell whether any is left."""
        for position in range(self.max_in_flight):
            if position == len(self.tasks) and not self._draw():
                break
            task = self.tasks[position]
            if task.is_suspect and position > 0:
                break
            if task.results is None and task.future is None and not self._hand_out(position):
                break
            if task.is_suspect or task.batch.is_fleeting:
                break
        if self.drawing_error is not None and not self.tasks:
            raise self.drawing_error
        return bool(self.tasks)

    def finish_first(self) -> Generator[tuple[Batch, Any], None, int]:
        """Yield the results of the first batch, and return how many sources that finished."""
        task = self.tasks.popleft()
        batch = task.batch
        if task.results is not None:
            yield from ((batch, result) for result in task.results)
            return len(batch)
        if task.future is None:
            used = yield from self._run_here(batch)
        else:
            try:
                outcome = processes.fetched(task.future.result())
            except Exception as error:
                if not self._is_death(error):
                    raise
                self._recover(task)
                return 0
            used = yield from self._results_of(outcome, batch)
        if used.n_sources < len(batch):
            self.tasks.appendleft(_Task(batch.part(used.n_sources), is_suspect=task.is_suspect))
        self.latest = used
        return used.n_sources

    def _draw(self) -> bool:
        if self.drawing_error is not None:
            return False
        is_remote = self.processes is not None or self.schedule.executor is not None
        try:
            batch = self.sources.draw(self._batch_length(is_remote))
        except Exception as error:  # The batches before it are finished first.
            self.drawing_error = error
            return False
        if batch is None:
            return False
        parts = self.reuse(batch) if self.reuse else [(batch, None)]
        self.tasks.extend(_Task(part, results) for part, results in parts)
        return True

    def _batch_length(self, is_remote: bool) -> int:
        """Choose how many sources like the latest make a batch."""
        latest = self.latest
        cost = _REMOTE_BATCH_COST if is_remote else _LOCAL_BATCH_COST
        n_like_latest = min(cost / max(latest.cost, 1), self.max_bytes / 4 / max(latest.n_bytes, 1))
        length = min(n_like_latest * latest.n_sources, _LONGEST_BATCH)
        if self.sources.count and self.max_in_flight > 2 and self._cost_left() > _WORTH_THREADS:
            # Batches shrink toward the end, so that the workers finish together.
            share = (self.sources.count - self.n_finished) / self.max_in_flight
            length = min(length, max(share, min(length, self.sources.count) / 32))
        return max(1, int(length))

    def _cost_left(self) -> float:
        """Estimate the cost of the sources to come. An iterator may have as many again."""
        count = self.sources.count
        n_left = self.sources.n_drawn if count is None else count - self.n_finished
        return n_left * self.latest.cost / self.latest.n_sources

    def _hand_out(self, position: int) -> bool:
        """Submit the batch at a place in the queue, or as much as one worker should take.

        Return False if it is better run here, when its turn comes.
        """
        task = self.tasks[position]
        executor = self._executor_for(task.batch)
        is_remote = executor is not None and executor is not self.threads
        length = min(self._batch_length(is_remote), len(task.batch))
        if executor is not None:
            length = _n_within_bytes(task.batch.part(0, length))
        if length < len(task.batch):
            rest = _Task(task.batch.part(length), is_suspect=task.is_suspect)
            self.tasks.insert(position + 1, rest)
            task.batch = task.batch.part(0, length)
        if executor is None:
            return False
        max_cost = 3 * (_REMOTE_BATCH_COST if is_remote else _LOCAL_BATCH_COST)
        budget = Budget(self.pixel_cost, max_cost, self.max_bytes)
        budget.max_slide_pixels = math.inf if executor is self.schedule.executor else _SLIDE_PIXELS
        if not is_remote and self.sources.count:
            budget.threads = max(1, self.schedule.workers // self.sources.count)
        task.future = executor.submit(_Call(self.work, task.batch, budget))
        return True

    def _executor_for(self, batch: Batch) -> Executor | None:
        """Choose where a batch runs, and start those workers if need be. None means here."""
        schedule = self.schedule
        if schedule.executor is not None and batch.can_be_sent():
            return schedule.executor
        is_short = self.sources.count == 1 or self._cost_left() < _WORTH_THREADS
        if schedule.workers == 1 or batch.is_fleeting or (is_short and not self.processes):
            return None
        # Where much of the work holds the GIL, threads only wait for each other.
        suits_threads = self.latest.native_cost > 3 * self.latest.python_cost
        if batch.holds_files() and batch.can_be_sent():
            if self.may_start_processes and self._repays_processes(batch, suits_threads):
                self.may_start_processes = False
                self.processes = processes.start(schedule.workers, self.work)
                if self.processes is not None:
                    self.resources.enter_context(self.processes)
            if self.processes is not None:
                return self.processes
        if not (suits_threads or self._is_slow()):
            return None
        if self.threads is None:
            self.threads = self.resources.enter_context(_Threads(schedule.workers))
        return self.threads

    def _repays_processes(self, batch: Batch, suits_threads: bool) -> bool:
        """Tell whether the work that is left, judged by this batch, is worth starting processes."""
        if bytes_held(batch.images[0]) > _LARGEST_PIPED:
            return False
        if self.sources.count is not None and self.sources.count < 2 * self.max_in_flight:
            return False
        least = _WORTH_PROCESSES_OVER_THREADS if suits_threads else _WORTH_PROCESSES
        return self._cost_left() > least

    def _is_slow(self) -> bool:
        """Tell whether the sources take far longer than their sizes explain, as over a network."""
        elapsed = 1e9 * (time.monotonic() - self.start)
        expected = self.n_finished * self.latest.cost / self.latest.n_sources
        return elapsed > _WORTH_PROCESSES + 10 * expected

    def _run_here(self, batch: Batch) -> Generator[tuple[Batch, Any], None, Budget]:
        """Run a batch on this thread. Its results come as they are made, so any size will do."""
        workers = self.schedule.workers
        budget = Budget(self.pixel_cost, 3 * _LOCAL_BATCH_COST, self.max_bytes, workers)
        results = iter(self.work(batch, budget))
        try:
            for result in results:
                yield batch, result
        finally:
            if isinstance(results, Generator):
                results.close()
        return budget

    def _results_of(
        self, outcome: _Outcome, batch: Batch
    ) -> Generator[tuple[Batch, Any], None, Budget]:
        for message, category, filename, line in outcome.warnings:
            warnings.warn_explicit(message, category, filename, line, registry=self.warnings_seen)
        for result in outcome.results:
            if isinstance(result, Deferred):
                index = result.number - batch.first
                yield from self._run_here(batch.part(index, index + 1))
            else:
                yield batch, result
        return outcome.used

    def _is_death(self, error: BaseException | None) -> bool:
        """Tell whether an error means that a worker died, and that others will take its place."""
        if self.processes is not None:
            return self.processes.is_death(error)
        return type(error).__name__ == "KilledWorker"  # Dask's scheduler raises this.

    def _recover(self, failed: _Task) -> None:
        """Queue again what was in flight when a worker died, so as to find the source to blame."""
        if self.processes is not None:
            self.processes.restart()
        for task in self.tasks:
            if task.future and task.future.done() and self._is_death(task.future.exception()):
                task.future = None
                task.is_suspect = True
        batch = failed.batch
        if not failed.is_suspect:
            self.tasks.appendleft(_Task(batch, is_suspect=True))
        elif len(batch) > 1:
            spans = reversed(threads.split(0, len(batch), _SUSPECT_PARTS))
            self.tasks.extendleft(_Task(batch.part(*span), is_suspect=True) for span in spans)
        else:
            name = batch.name(0)
            error = OSError(f"{name}: it killed the worker process that was reading it")
            self.tasks.appendleft(_Task(batch, [Failure(batch.first, name, error)]))

    def _cancel(self) -> None:
        """Withdraw the batches from an executor that is not ours to shut down."""
        for task in self.tasks if self.schedule.executor is not None else ():
            if task.future is not None:
                task.future.cancel()


def _n_within_bytes(batch: Batch) -> int:
    """Count the first sources whose arrays and bytes are not too much for one batch."""
    sizes = np.zeros(len(batch), np.int64)
    for column in batch.columns():
        types = set() if isinstance(column, np.ndarray) else set(map(type, column))
        if isinstance(column, np.ndarray):
            sizes += column[0].nbytes
        elif not all(issubclass(kind, (str, os.PathLike)) for kind in types):
            measure: Any = _MEASURES.get(types.pop(), bytes_held) if len(types) == 1 else bytes_held
            sizes += np.fromiter(map(measure, column), np.int64, len(column))
    return max(1, int(sizes.cumsum().searchsorted(_INPUT_BYTES, "right")))


class _Threads(ThreadPoolExecutor):
    """Threads that live for one call, and drop their work when it ends."""

    def __init__(self, workers: int) -> None:
        self.stop = threading.Event()
        events = *interrupts.stop_events.get(), self.stop
        super().__init__(workers, initializer=interrupts.stop_events.set, initargs=(events,))

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        self.shutdown(cancel_futures=True)
