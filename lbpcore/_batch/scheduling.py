"""Running batches of sources in order: on this thread, on others, or on other machines."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lbpcore._batch.sources import Batch, Sources
from lbpcore._util import interrupts

Result = TypeVar("Result")

# Below this many seconds a source, most of the time is Python's, which threads only fight over.
LIGHT = 150e-6
_BATCH_SECONDS = 0.003
_REMOTE_BATCH_SECONDS = 0.2
_LONGEST_BATCH = 1024
_BATCH_BYTES = 1 << 22  # of rows


class Cluster(NamedTuple):
    """Other machines. `collect` gives a future's result, or what stands for a lost batch."""

    submit: Callable[..., Any]
    collect: Callable[[Any, Callable[..., Any], Batch], Any]
    n_threads: int


class Schedule(NamedTuple):
    workers: int = 1
    progress: bool = False
    cluster: Cluster | None = None

    def threads_for_each(self, sources: Sources) -> int:
        """Fewer images than threads share them out."""
        is_known = sources.count is not None and self.cluster is None
        return max(1, self.workers // max(sources.count or 1, 1)) if is_known else 1

    @property
    def in_flight(self) -> int:
        return 2 * (self.cluster.n_threads if self.cluster else self.workers)


@dataclass(frozen=True)
class _Timed:
    """Work that also gives its seconds for a source."""

    work: Callable[[Batch], Any]
    clock: Callable[[], float]

    def __call__(self, batch: Batch) -> tuple[Any, float]:
        start = self.clock()
        return self.work(batch), (self.clock() - start) / max(len(batch.images), 1)


@contextmanager
def _thread_pool(workers: int) -> Iterator[Executor]:
    """Its threads start on first use, and live only for the call."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=interrupts.stop_events.set, initargs=((stop,),))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def run(
    work: Callable[[Batch], Result],
    sources: Sources,
    schedule: Schedule,
    row_bytes: int = 1,
    pick: Callable[[Batch], Batch] = lambda batch: batch,
    must_wait: Callable[[], bool] = lambda: False,
) -> Generator[tuple[Batch, Batch, Result], None, None]:
    """Each batch, what `pick` left of it to do, and what `work` made of that.

    Batches grow until each takes a few milliseconds. While `must_wait`, one is done at a time.
    """
    cluster, waiting = schedule.cluster, deque[tuple[Batch, Batch, Any]]()
    seconds = _BATCH_SECONDS if sources.first_is_large() else 0.0  # for a source, lately
    # A thread's own clock leaves out its waits for the GIL. This thread's counts those for a disk.
    here, there = _Timed(work, time.perf_counter), _Timed(work, time.thread_time)

    def sizes() -> Iterator[int]:
        size, longest = 1, min(_LONGEST_BATCH, _BATCH_BYTES // row_bytes)
        target = _REMOTE_BATCH_SECONDS if cluster else _BATCH_SECONDS
        while True:
            yield size
            if seconds:
                size = max(1, min(int(target / seconds), 8 * size, longest))

    def is_heavy(batch: Batch) -> bool:
        # Plain arrays are counted many to a call, without the GIL.
        are_plain = type(batch.images[0]) is np.ndarray and batch.images[0].ndim == 2
        n_together = len(batch.images) / 4 if are_plain and len(sources.columns) == 1 else 1
        return seconds * max(n_together, 1) > LIGHT

    def start(batch: Batch) -> Any:
        nonlocal seconds
        if batch.images and cluster:
            return cluster.submit(here, batch)
        if batch.images and schedule.workers > 1 and is_heavy(batch) and not must_wait():
            return pool.submit(there, batch)
        result, taken = here(batch)
        seconds = taken if batch.images else seconds or 1e-9
        return (result,)

    def finish() -> Iterator[tuple[Batch, Batch, Result]]:
        nonlocal seconds
        batch, picked, future = waiting.popleft()
        if isinstance(future, tuple):
            (result,) = future
        else:
            result, taken = cluster.collect(future, here, picked) if cluster else future.result()
            seconds = taken or 1e-9
        yield batch, picked, result
        bar.update(len(batch.images))

    with _thread_pool(schedule.workers) as pool, _progress(sources, schedule.progress) as bar:
        for batch in sources.batches(sizes()):
            picked = pick(batch)
            waiting.append((batch, picked, start(picked)))
            while waiting and (len(waiting) > schedule.in_flight or _is_done(waiting[0][2])):
                yield from finish()
        while waiting:
            yield from finish()


def _is_done(future: Future[Any] | tuple[Any]) -> bool:
    return isinstance(future, tuple) or future.done()


class _NoBar:
    def update(self, count: int) -> None:
        pass


@contextmanager
def _progress(sources: Sources, is_shown: bool) -> Iterator[Any]:
    if not is_shown:
        yield _NoBar()
        return
    from tqdm.auto import tqdm

    with tqdm(total=sources.count, unit="image") as bar:
        yield bar
