"""Sharing the walks over a stack between threads."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from lbpcore._engine.plan import Plan
from lbpcore._engine.walker import TOTAL_LENGTH, Walker, means_of
from lbpcore._execution import inputs
from lbpcore._execution.inputs import MaskedStack
from lbpcore._util import machine, threads
from lbpcore._util.types import Area, Array, DType

Task = TypeVar("Task")

# Each thread takes several pieces, so that one that is held up leaves its share to the others.
PIECES_PER_WORKER = 8
# Work, in nanoseconds, that need not be interruptible or shared.
BRIEF = 2e7


class Counter(Protocol):
    """A plan on a stack of images, wherever their pixels are."""

    plan: Plan
    count: int
    block_bytes: int  # of counts, which repays one call

    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
    ) -> None:
        """Add to `counts[image - first, cell row, cell column, bin]`, between these edges."""


def check(plan: Plan, shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    """Check that a plan takes a stack, and return the shape of its code images."""
    plan.check_dtype(dtype)
    rows, cols = plan.margins
    height, width = shape[-2] - 2 * rows, shape[-1] - 2 * cols
    if height < 1 or width < 1:
        raise ValueError(
            f"image of {shape[-2]}x{shape[-1]} pixels is too small: with border='valid' it must be "
            f"at least {2 * rows + 1}x{2 * cols + 1}"
        )
    return shape[:-2] + (height, width)  # noqa: RUF005 (twice as quick as unpacking)


def add_up(
    shared: Array,
    place: Callable[[Task], Any],
    add: Callable[[Task, Array], None],
    tasks: Sequence[Task],
    workers: int,
) -> None:
    """Have each task `add` to `shared[place(task)]`, which may overlap the others' places.

    Unless it can count in place, a task counts into zeros of its own, which are added under a lock.
    """
    lock = threading.Lock()

    def do(task: Task) -> None:
        target = shared[index := place(task)]
        is_view = target.flags.c_contiguous and np.may_share_memory(target, shared)
        if is_view and (workers == 1 or len(tasks) == 1):
            add(task, target)
            return
        add(task, own := np.zeros(target.shape, np.int64))
        with lock:
            shared[index] += own

    threads.run(do, tasks, workers)


def cells_within(edges: Array, start: int, stop: int) -> tuple[slice, Array]:
    """The cells that overlap a range, and their edges cut to it."""
    low, high = edges.searchsorted(start, "right") - 1, edges.searchsorted(stop)
    return slice(low, high), edges[low : high + 1].clip(start, stop)


def new_totals(plan: Plan, count: int) -> Array:
    """For a plan of reductions."""
    return np.zeros((count, plan.n_outputs, TOTAL_LENGTH), np.int64)


def _bands(top: int, bottom: int, workers: int, shared_bytes: int = 0) -> list[tuple[int, int]]:
    """Rows for each thread, in pieces that repay their halo and their copy of what they share."""
    if workers == 1 or shared_bytes > 1 << 18:
        return threads.split(top, bottom, workers)
    pieces = min(PIECES_PER_WORKER, max(1, (bottom - top) // (64 * workers)))
    return threads.split(top, bottom, pieces * workers)


def _pieces(walker: Walker, workers: int, most: int) -> list[tuple[int, int, Area]]:
    """Ranges of at most this many images, each with an area of them."""
    count, height, width = walker.count, walker.height, walker.width
    if workers == 1 or count >= 4 * workers:
        size = min(most, count if workers == 1 else -(-count // (PIECES_PER_WORKER * workers)))
        return [(*some, (0, height, 0, width)) for some in threads.blocks(count, size)]
    bands = _bands(0, height, workers)
    return [(i, i + 1, (*rows, 0, width)) for i in range(count) for rows in bands]


def take_means(plan: Plan, masked_stack: MaskedStack, workers: int) -> Array | None:
    """What the plan's reductions come to on each image."""
    if plan.reductions is None:
        return None
    reductions = plan.reductions
    walker, means = Walker(reductions, *masked_stack), []
    workers = threads.worthwhile(workers, reductions.cost * masked_stack.pixels.size)
    if walker.count < 4 * workers:
        totals = new_totals(reductions, walker.count)
        add_up(
            totals,
            lambda piece: slice(*piece[:2]),
            lambda piece, own: walker.add_totals(own, *piece),
            _pieces(walker, workers, walker.count),
            workers,
        )
        return means_of(plan, totals)

    def reduce_images(piece: tuple[int, int, Area]) -> None:  # totals are larger than small images
        walker.add_totals(totals := new_totals(reductions, piece[1] - piece[0]), *piece)
        means.append((piece[0], means_of(plan, totals)))

    threads.run(reduce_images, _pieces(walker, workers, 256), workers)
    return np.concatenate([found for _, found in sorted(means, key=lambda pair: pair[0])])


class ArrayCounter:
    """A plan on a stack in memory, whose reductions have been taken."""

    block_bytes = 1 << 21

    def __init__(self, plan: Plan, masked_stack: MaskedStack, workers: int) -> None:
        self.plan, self.walker = (
            plan,
            Walker(plan, *masked_stack, take_means(plan, masked_stack, workers)),
        )
        self.count = self.walker.count

    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
    ) -> None:
        if workers == 1:
            self.walker.count_cells(counts, first, stop, rows, cols)
            return
        bands = _bands(rows[0], rows[-1], workers, counts[:, 0].nbytes)
        add_up(
            counts,
            lambda cells: np.s_[:, cells[0]],
            lambda cells, own: self.walker.count_cells(own, first, stop, cells[1], cols),
            [cells_within(rows, *band) for band in bands],
            workers,
        )

    def count_labels(
        self, counts: Array, first: int, stop: int, labels: Array, workers: int
    ) -> None:
        """Add to `counts[image - first, label, bin]`."""
        width = self.walker.width
        add_up(
            counts,
            lambda band: ...,
            lambda band, own: self.walker.count_labels(own, first, stop, labels, (*band, 0, width)),
            _bands(0, self.walker.height, workers, counts.nbytes),
            workers,
        )


def store(
    plan: Plan, pixels: Array, dtype: DType, out: Array | None, workers: int, what: str = "results"
) -> Array:
    """The code or value images of a stack."""
    shape = check(plan, pixels.shape, pixels.dtype)
    if out is None:
        if pixels.size > 1 << 20:
            machine.check_fits(shape, dtype, "take a histogram, or part of the image at a time")
        out = np.empty(shape, dtype)
    else:
        inputs.check_out(out, shape, dtype, pixels)
    if workers == 1 and plan.reductions is None:
        walker = Walker(plan, pixels)
        walker.store(out, 0, walker.count, (0, walker.height, 0, walker.width), plan.margins, what)
        return out
    walker = ArrayCounter(plan, MaskedStack(pixels), workers).walker
    workers = threads.worthwhile(workers, plan.cost * pixels.size)
    threads.run(
        lambda piece: walker.store(out, *piece, plan.margins, what),
        _pieces(walker, workers, walker.count),
        workers,
    )
    return out
