"""Cutting the work on a stack into pieces, and adding up what the threads find."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lbpcore._util import threads
from lbpcore._util.types import Array

Task = TypeVar("Task")

# Each thread takes several pieces, so that one that is held up leaves its share to the others.
PIECES_PER_WORKER = 8


class CellRange(NamedTuple):
    """The cells along an axis that overlap a range of pixels, and their edges cut to that range."""

    cells: slice
    edges: Array


def cells_within(edges: Array, start: int, stop: int) -> CellRange:
    if start == edges[0] and stop == edges[-1]:  # It is the usual case, and `clip` is slow.
        return CellRange(slice(0, len(edges) - 1), edges)
    low = edges.searchsorted(start, "right") - 1
    high = edges.searchsorted(stop)
    return CellRange(slice(low, high), edges[low : high + 1].clip(start, stop))


def add_up(
    shared: Array,
    index_of: Callable[[Task], Any],
    add: Callable[[Task, Array], None],
    tasks: Sequence[Task],
    workers: int,
) -> None:
    """Have each task add to its part of an array of int64, which may overlap the others' parts.

    Parameters
    ----------
    shared : ndarray
    index_of : callable
        Gives a task's index into `shared`.
    add : callable
        Does a task, and adds what it finds to the contiguous array that it is given. Unless that
        can be the part itself, it is an array of zeros, which is then added under a lock.
    """
    lock = threading.Lock()

    def do(task: Task) -> None:
        index = index_of(task)
        part = shared[index]
        is_view = part.flags.c_contiguous and np.may_share_memory(part, shared)
        if is_view and (workers == 1 or len(tasks) == 1):
            add(task, part)
            return
        own = np.zeros(part.shape, np.int64)
        add(task, own)
        with lock:
            shared[index] += own

    threads.run(do, tasks, workers)


def bands(top: int, bottom: int, workers: int, copied_bytes: int = 0) -> list[tuple[int, int]]:
    """Cut a range of rows into bands for the threads.

    A band is tall enough to repay its halo, and the `copied_bytes` that it has to clear and add.
    """
    if workers == 1 or copied_bytes > 1 << 18:
        return threads.split(top, bottom, workers)
    bands_each = min(PIECES_PER_WORKER, max(1, (bottom - top) // (64 * workers)))
    return threads.split(top, bottom, bands_each * workers)


def groups_of_images(n_images: int, most_images: int, workers: int) -> list[slice]:
    """Cut a stack into groups of whole images. If there are enough, every thread gets several."""
    if workers > 1 and n_images >= 4 * workers:
        most_images = min(most_images, n_images // (PIECES_PER_WORKER * workers))
    return threads.slices(n_images, most_images)
