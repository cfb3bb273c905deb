"""Running tasks on threads, and cutting work into tasks."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TypeVar

from lbpcore._util import checks, machine
from lbpcore._util.interrupts import Stopped, checkpoint, stop_events
from lbpcore._util.types import Array

Task = TypeVar("Task")

# Starting a thread pays only if it has about this much to do, in nanoseconds.
LEAST_WORK = 300_000


def resolve(workers: int | None) -> int:
    """Turn `workers` into a number of threads: None is 1, -1 is all, and -2 is all but one."""
    if workers is None:
        return 1
    count = checks.integer("workers", workers, -math.inf)
    if count == 0:
        raise ValueError("workers must not be 0: use None for one thread, or -1 for all")
    return count if count > 0 else max(1, machine.usable_cpus() + 1 + count)


def worthwhile(workers: int, nanoseconds: float) -> int:
    """Find how many of the threads a job of this length can use."""
    return 1 if workers == 1 else max(1, min(workers, int(nanoseconds // LEAST_WORK)))


def split(start: int, stop: int, pieces: int) -> list[tuple[int, int]]:
    """Cut a range into at most this many even, non-empty ranges."""
    pieces = min(pieces, stop - start)
    if pieces <= 1:
        return [(start, stop)]
    return list(pairwise(start + i * (stop - start) // pieces for i in range(pieces + 1)))


def blocks(count: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(count)` into ranges of at most this size."""
    size = max(size, 1)
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def slices(count: int, size: int) -> list[slice]:
    """Do as `blocks` does, and give slices."""
    return [slice(*bounds) for bounds in blocks(count, size)]


def split_slices(count: int, pieces: int) -> list[slice]:
    """Cut `range(count)` into at most this many even slices."""
    return [slice(*bounds) for bounds in split(0, count, pieces)]


def row_blocks(pieces: list[Array], most_items: int) -> Iterator[tuple[slice, Array]]:
    """Yield the rows of several matrices a few at a time, after their place among all the rows."""
    start = 0
    for piece in pieces:
        for first, stop in blocks(len(piece), most_items // piece.shape[1]):
            yield slice(start + first, start + stop), piece[first:stop]
        start += len(piece)


def run(work: Callable[[Task], object], tasks: Sequence[Task], workers: int) -> None:
    """Do every task, on this thread and up to `workers - 1` others. A failure stops the rest.

    The threads live only for the call, so that there is no pool for a fork to break.
    """
    if workers == 1 or len(tasks) == 1:
        for task in tasks:
            checkpoint()
            work(task)
        return

    stop = threading.Event()
    remaining = iter(tasks)
    lock = threading.Lock()
    events = (*stop_events.get(), stop)
    errors: list[BaseException] = []

    def take_next() -> list[Task]:
        with lock:  # Without the GIL, an iterator can give two threads the same item.
            return list(islice(remaining, 1))

    def take_tasks() -> None:
        token = stop_events.set(events)
        try:
            while taken := take_next():
                checkpoint()
                work(*taken)
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            stop_events.reset(token)

    helpers = [threading.Thread(target=take_tasks) for _ in range(min(workers, len(tasks)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        take_tasks()
        for helper in helpers:
            helper.join()
    finally:
        stop.set()  # Ctrl-C may have come while we waited.
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Stopped))


def share_out(work: Callable[[Task, int], object], tasks: Sequence[Task], workers: int) -> None:
    """Call `work(task, n_threads)`. Many tasks get a thread each, and a few get all in turn."""
    if len(tasks) >= 2 * workers:
        run(lambda task: work(task, 1), tasks, workers)
    else:
        run(lambda task: work(task, workers), tasks, 1)
