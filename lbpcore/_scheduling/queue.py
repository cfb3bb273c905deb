"""An ordered map over batches of sources, which survives the death of a worker."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lbpcore._scheduling import processes
from lbpcore._scheduling.budget import Budget, Work
from lbpcore._scheduling.pace import Pace
from lbpcore._scheduling.workers import Schedule, Workers
from lbpcore._sources import Batch, Failure, Sources
from lbpcore._util import threads

_INPUT_BYTES = 1 << 24  # This is the most that one worker is given at a time.
_SUSPECT_PARTS = 64

# Reuse cuts a batch into parts, each with its results from an earlier run, or None.
Reuse = Callable[[Batch], Iterable[tuple[Batch, list[Any] | None]]]


class Deferred(NamedTuple):
    """Work yields this for a source that the caller must do itself, because of its size."""

    number: int


def ordered_map(
    work: Work, sources: Sources, schedule: Schedule, reuse: Reuse | None = None
) -> Generator[tuple[Batch, Any], None, None]:
    """Yield the results of the work in the order of the sources, each with its batch.

    A source that kills its worker gives a `Failure`.
    """
    pace = Pace(sources.count, sources.n_drawn)
    with Workers(schedule, pace, work) as workers:
        queue = _BatchQueue(work, sources, workers, pace, reuse)
        if schedule.executor is not None:
            workers.callback(queue.cancel)
        bar = None
        if schedule.progress:
            from tqdm.auto import tqdm

            bar = workers.enter_context(tqdm(total=sources.count, unit="image"))
        while queue.fill():
            n_done = yield from queue.finish_first()
            pace.n_finished += n_done
            if bar is not None:
                bar.update(n_done)


def working_folder() -> str:
    """Return the present folder, or nothing if it has been deleted."""
    with suppress(OSError):
        return os.getcwd()
    return ""


class _Reply(NamedTuple):
    """What a worker sends back. Each warning is the first arguments of `warn_explicit`."""

    results: list[Any]
    used: Budget
    warnings: list[tuple[Warning | str, type[Warning], str, int]]


@dataclass(repr=False)
class _Request:
    """Work on one batch, as it is sent to a worker. `token` keeps Dask from reusing a result."""

    work: Work
    batch: Batch
    budget: Budget
    folder: str = field(default_factory=working_folder)
    caller: int = field(default_factory=os.getpid)
    token: bytes = field(default_factory=lambda: os.urandom(8))

    def __call__(self) -> _Reply:
        batch = self.batch if working_folder() == self.folder else self.batch.under(self.folder)
        # Catching warnings is safe only in a process that runs one batch at a time.
        if os.getpid() == self.caller or threading.current_thread() is not threading.main_thread():
            return _Reply(list(self.budget.spend(self.work, batch)), self.budget, [])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results = list(self.budget.spend(self.work, batch))
        raised = [(each.message, each.category, each.filename, each.lineno) for each in caught]
        return _Reply(results, self.budget, raised)


@dataclass
class _QueuedBatch:
    """A batch, with its results if they are known, or its future if it has been handed out.

    A suspect was in flight when a worker died, and is run alone.
    """

    batch: Batch
    results: list[Any] | None = None
    future: Future[Any] | None = None
    is_suspect: bool = False
    has_died_alone: bool = False


class _BatchQueue:
    """The batches that have been drawn and not yet finished, in order."""

    def __init__(
        self,
        work: Work,
        sources: Sources,
        workers: Workers,
        pace: Pace,
        reuse: Reuse | None,
    ) -> None:
        self._work = work
        self._sources = sources
        self._workers = workers
        self._pace = pace
        self._reuse = reuse
        self._queued = deque[_QueuedBatch]()
        self._drawing_error: Exception | None = None
        self._warnings_seen: dict[Any, Any] = {}

    def fill(self) -> bool:
        """Draw and hand out batches until the workers have enough. Tell whether any is left."""
        for position in range(self._workers.max_in_flight):
            if position == len(self._queued) and not self._draw():
                break
            queued = self._queued[position]
            if queued.is_suspect and position > 0:
                break
            if queued.results is None and queued.future is None and not self._hand_out(position):
                break
            if queued.is_suspect or queued.batch.must_be_read_now:
                break
        if self._drawing_error is not None and not self._queued:
            raise self._drawing_error
        return bool(self._queued)

    def finish_first(self) -> Generator[tuple[Batch, Any], None, int]:
        """Yield the results of the first batch, and return how many sources that finished."""
        queued = self._queued.popleft()
        batch = queued.batch
        if queued.results is not None:
            yield from ((batch, result) for result in queued.results)
            return len(batch)
        if queued.future is None:
            used = yield from self._run_here(batch)
        else:
            try:
                reply = processes.fetched(queued.future.result())
            except Exception as error:
                if not self._workers.is_death(error):
                    raise
                self._recover(queued)
                return 0
            used = yield from self._results_in(reply, batch)
        if used.n_sources < len(batch):
            rest = _QueuedBatch(batch.part(used.n_sources), is_suspect=queued.is_suspect)
            self._queued.appendleft(rest)
        self._pace.note(used)
        return used.n_sources

    def cancel(self) -> None:
        """Withdraw the batches from an executor that is not ours to shut down."""
        for queued in self._queued:
            if queued.future is not None:
                queued.future.cancel()

    def _draw(self) -> bool:
        """Queue a further batch, and tell whether there was one."""
        if self._drawing_error is not None:
            return False
        try:
            batch = self._sources.draw(self._workers.batch_length(self._workers.likeliest))
        except Exception as error:  # The batches before it are finished first.
            self._drawing_error = error
            return False
        if batch is None:
            return False
        parts = self._reuse(batch) if self._reuse else [(batch, None)]
        self._queued.extend(_QueuedBatch(part, results) for part, results in parts)
        return True

    def _hand_out(self, position: int) -> bool:
        """Submit the batch at a place in the queue, or as much of it as one worker should take.

        Return False if it is better run here, when its turn comes.
        """
        queued = self._queued[position]
        batch = queued.batch
        executor = self._workers.choose(batch)
        queued.batch = batch.part(0, self._workers.batch_length(executor))
        if executor is not None:
            queued.batch = queued.batch.within_bytes(_INPUT_BYTES)
        if len(queued.batch) < len(batch):
            rest = _QueuedBatch(batch.part(len(queued.batch)), is_suspect=queued.is_suspect)
            self._queued.insert(position + 1, rest)
        if executor is not None:
            request = _Request(self._work, queued.batch, self._workers.budget(executor))
            queued.future = executor.submit(request)
        return executor is not None

    def _run_here(self, batch: Batch) -> Generator[tuple[Batch, Any], None, Budget]:
        """Run a batch on this thread. Its results come as they are made, so any size will do."""
        budget = self._workers.budget(None)
        with closing(budget.spend(self._work, batch)) as results:
            for result in results:
                yield batch, result
        return budget

    def _results_in(
        self, reply: _Reply, batch: Batch
    ) -> Generator[tuple[Batch, Any], None, Budget]:
        """Yield a worker's results, with those of the sources that it deferred in their places."""
        for message, category, filename, line in reply.warnings:
            warnings.warn_explicit(message, category, filename, line, registry=self._warnings_seen)
        for result in reply.results:
            if isinstance(result, Deferred):
                index = result.number - batch.first
                yield from self._run_here(batch.part(index, index + 1))
            else:
                yield batch, result
        return reply.used

    def _recover(self, failed: _QueuedBatch) -> None:
        """Queue again what was in flight when a worker died, so as to find the source to blame.

        A batch that kills a worker while it runs alone is cut up, until one source is left. That
        is blamed only on a second death, since a worker can also be killed from outside.
        """
        self._workers.replace_the_dead()
        for queued in self._queued:
            future = queued.future
            if future and future.done() and self._workers.is_death(future.exception()):
                queued.future = None
                queued.is_suspect = True
        batch = failed.batch
        if failed.has_died_alone and len(batch) == 1:
            name = batch.name(0)
            error = OSError(f"{name}: it killed the worker process that was reading it")
            self._queued.appendleft(_QueuedBatch(batch, [Failure(batch.first, name, error)]))
            return
        spans = threads.split(0, len(batch), _SUSPECT_PARTS if failed.is_suspect else 1)
        for span in reversed(spans):
            part = _QueuedBatch(batch.part(*span), is_suspect=True)
            part.has_died_alone = failed.is_suspect
            self._queued.appendleft(part)
