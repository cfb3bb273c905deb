"""Sharing a pass over a stack between threads."""

import threading
from typing import Any

import numpy as np

from lbpcore._engine.plan import Plan
from lbpcore._engine.walker import Pass
from lbpcore._execution import inputs as _images
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array

# Each thread takes several pieces, so that one that is held up leaves its share to the others.
PIECES_PER_WORKER = 8


def coded_shape(plan: Plan, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of a stack's code images."""
    rows, cols = plan.margins
    height, width = shape[-2] - 2 * rows, shape[-1] - 2 * cols
    if height < 1 or width < 1:
        raise ValueError(
            f"image of {shape[-2]}x{shape[-1]} pixels is too small: with border='valid' it must be "
            f"at least {2 * rows + 1}x{2 * cols + 1}"
        )
    return (*shape[:-2], height, width)


def begin(
    plan: Plan, images: Array, workers: int, mask: Array | None = None, nodata: Array | None = None
) -> Pass:
    """A pass that is ready to run: any means that its operators need have been taken."""
    if plan.surveys is None:
        return Pass(plan, images, mask, nodata)
    means = _means(Pass(plan.surveys, images, mask, nodata), workers)
    return Pass(plan, images, mask, nodata, means)


def threads_for(walk: Pass, workers: int) -> int:
    return _workers.worthwhile(workers, walk.plan.cost * walk.count * walk.height * walk.width)


def bands(top: int, bottom: int, workers: int) -> list[tuple[int, int]]:
    """Rows for each thread, in pieces that are tall enough to repay their halo."""
    pieces = min(PIECES_PER_WORKER, max(1, (bottom - top) // (64 * workers)))
    return _workers.split(top, bottom, pieces * workers)


def _pieces(walk: Pass, workers: int) -> list[tuple[int, int, int, int]]:
    """Ranges of images, each with a range of their rows."""
    if workers == 1 or walk.count >= 4 * workers:
        stacks = _workers.split(0, walk.count, 1 if workers == 1 else PIECES_PER_WORKER * workers)
        return [(first, stop, 0, walk.height) for first, stop in stacks]
    return [(i, i + 1, *rows) for i in range(walk.count) for rows in bands(0, walk.height, workers)]


def _means(walk: Pass, workers: int) -> Array:
    """Each output's mean over each image. Summing by rows makes it the same on any threads."""
    summaries = np.zeros((walk.count, walk.height, walk.plan.n_outputs, 3))
    summaries[..., 2] = -np.inf
    workers = threads_for(walk, workers)
    _workers.run(lambda p: walk.summarise(summaries[p[0] :], *p), _pieces(walk, workers), workers)
    sums, counts, maxima = summaries.transpose(3, 0, 2, 1).copy()
    means = sums.sum(axis=-1) / np.maximum(counts.sum(axis=-1), 1)
    return np.minimum(means, maxima.max(axis=-1))  # rounding must not lift a flat image's mean


def store(
    plan: Plan, images: Array, dtype: np.dtype[Any], out: Array | None, workers: int
) -> Array:
    """The code or value images of a stack."""
    shape = coded_shape(plan, images.shape)
    if out is None:
        out = np.empty(shape, dtype)
    else:
        _images.check_out(out, shape, dtype, images)
    walk = begin(plan, images, workers)
    if workers == 1:
        walk.store(out, 0, walk.count, 0, walk.height)
    else:
        workers = threads_for(walk, workers)
        _workers.run(lambda piece: walk.store(out, *piece), _pieces(walk, workers), workers)
    return out


def count_cells(
    walk: Pass, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
) -> None:
    """Add to `counts[image, cell row, cell column, bin]`, for the cells between these edges."""
    if workers == 1:
        walk.count_cells(counts, first, stop, rows, cols)
        return
    lock = threading.Lock()

    def count_band(band: tuple[int, int]) -> None:
        low, high = np.searchsorted(rows, band[0], "right") - 1, np.searchsorted(rows, band[1])
        own = np.zeros(counts[:, low:high].shape, np.int64)
        walk.count_cells(own, first, stop, rows[low : high + 1].clip(*band), cols)
        with lock:
            counts[:, low:high] += own

    _workers.run(count_band, _counted_bands(rows[0], rows[-1], counts[:, 0], workers), workers)


def count_labels(
    walk: Pass,
    counts: Array,
    first: int,
    stop: int,
    labels: Array,
    area: tuple[int, ...],
    workers: int,
) -> None:
    """Add a (top, bottom, left, right) area to `counts[image, label, bin]`."""
    lock = threading.Lock()

    def count_band(band: tuple[int, int]) -> None:
        own = counts if workers == 1 else np.zeros(counts.shape, np.int64)
        walk.count_labels(own, first, stop, labels, (*band, *area[2:]))
        if own is not counts:
            with lock:
                np.add(counts, own, out=counts)

    _workers.run(count_band, _counted_bands(area[0], area[1], counts, workers), workers)


def _counted_bands(top: int, bottom: int, shared: Array, workers: int) -> list[tuple[int, int]]:
    """Each band makes its own copy of the counts it shares, so large counts get few bands."""
    if workers == 1 or shared.nbytes > 1 << 18:
        return _workers.split(top, bottom, workers)
    return bands(top, bottom, workers)
