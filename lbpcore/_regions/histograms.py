"""Histograms of a stack over regions, counted in blocks so that scratch memory stays small."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from lbpcore._regions import sharing, walks
from lbpcore._regions.divisions import Cells, divide
from lbpcore._regions.walks import ArrayCounter, Counter
from lbpcore._util import checks, machine, threads
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Array
from lbpcore._walk.counts import NORMS, Slider, normalise
from lbpcore._walk.plan import Plan
from lbpcore._walk.walker import Walker

MOST_BINS = 1 << 24
ADVICE = "use fewer regions or bins, or fewer images at a time"
_WINDOW_ROWS_AT_ONCE = 64  # Windows above one another share their work, if they come in one call.


def check_bins(n_bins: int) -> None:
    if n_bins > MOST_BINS:
        raise ValueError(
            f"a histogram can have 2^24 bins, not {n_bins:,}: use a smaller P or another mapping"
        )


def result_dtype(norm: str | None) -> type:
    if norm is None:
        return np.int64
    checks.choice("norm", norm, NORMS)
    return np.float32


def histogram(
    plan: Plan,
    masked_stack: MaskedStack,
    grid: Any = None,
    window: Any = None,
    step: Any = None,
    labels: Array | None = None,
    norm: str | None = None,
    workers: int = 1,
    centred: Any = False,
) -> Array:
    """Do `Descriptor.histogram` on a checked stack. `labels` have the shape of the pixels."""
    dtype = result_dtype(norm)
    pixels = masked_stack.pixels
    walks.check(plan, pixels.shape, pixels.dtype)
    if workers > 1:
        workers = threads.worthwhile(
            workers, plan.cost * pixels.size * _overlap(plan, window, step)
        )

    # The commonest calls take the shortest way: a small image leaves no time for more.
    if window is step is labels is None and centred is False and pixels.ndim == 2 and workers == 1:
        cells = () if grid is None else checks.sizes("grid", grid)
        if not cells or 8 * cells[0] * cells[1] * plan.n_bins <= ArrayCounter.block_bytes:
            counts = np.zeros((*cells, plan.n_bins), np.int64)
            Walker(plan, *masked_stack).count_cells(counts, 0, 1, *cells)
            return counts if norm is None else normalised(plan, counts, norm)

    region_shape, divisions = divide(pixels.shape, grid, window, step, labels, centred)
    if labels is not None:
        region_shape = (n_labels(labels),)
    result = machine.allocate((*pixels.shape[:-2], *region_shape, plan.n_bins), dtype, ADVICE)
    if result.size == 0:
        return result
    counter = ArrayCounter(plan, masked_stack, workers)
    if labels is not None:
        _fill_labels(counter, labels, norm, result.reshape(counter.count, -1, plan.n_bins), workers)
    else:
        rows, cols = (division.cells() for division in divisions)
        out = result.reshape(counter.count, len(rows.starts), len(cols.starts), plan.n_bins)
        fill_regions(counter, rows, cols, norm, out, workers)
    return result


def _overlap(plan: Plan, window: Any, step: Any) -> float:
    """Find how many times a pixel is coded, which is once unless windows have their own means."""
    if window is None or step is None or not plan.has_region_means:
        return 1
    height, width = checks.sizes("window", window)
    down, across = checks.sizes("step", step)
    return height * width / (down * across)


def n_labels(labels: Array) -> int:
    """Count the labels from 0 to the highest. An axis that is broadcast is read only once."""
    distinct = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    return max(int(distinct.max()) + 1, 0)


def normalised(plan: Plan, counts: Array, norm: str | None, out: Array | None = None) -> Array:
    """Apply a norm to counts. `out`, if it is given, is contiguous."""
    if norm is None:
        if out is not None and out is not counts:
            out[...] = counts
        return counts
    out = np.empty(counts.shape, np.float32) if out is None else out
    # An array that Dask has sent over a socket need not be aligned.
    is_plain = counts.flags.c_contiguous and counts.flags.aligned
    normalise(plan, np.atleast_2d(counts if is_plain else counts.copy()), norm, np.atleast_2d(out))
    return out


def _share_out(fill: Callable[..., None], tasks: list[Any], workers: int) -> None:
    """Call `fill(*task, workers)`. Many tasks get a thread each, and a few get all in turn."""
    if len(tasks) >= 2 * workers:
        threads.run(lambda task: fill(*task, 1), tasks, workers)
    else:
        threads.run(lambda task: fill(*task, workers), tasks, 1)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(*bounds) for bounds in threads.blocks(count, size)]


def _groups_of_images(counter: Counter, bytes_each: int, workers: int) -> list[slice]:
    """Group the images so that a group's counts fit in a block, and every thread gets some."""
    size = counter.block_bytes // bytes_each
    if workers > 1 and sharing.has_images_for_each(counter.count, workers):
        size = min(size, counter.count // (sharing.PIECES_PER_WORKER * workers))
    return _slices(counter.count, size)


def _counts_for(part: Array, norm: str | None) -> Array:
    """Get zeroed counts for a contiguous part of the result. Without a norm, they are that part."""
    return part if norm is None else machine.allocate(part.shape, np.int64, ADVICE)


def _fill_labels(
    counter: ArrayCounter, labels: Array, norm: str | None, out: Array, workers: int
) -> None:
    """Fill `out[image, label, bin]`, which is contiguous and starts as zeros."""

    def fill(images: slice, workers: int) -> None:
        part = out[images]
        counts = _counts_for(part, norm)
        counter.count_labels(counts, images.start, images.stop, labels, workers)
        normalised(counter.plan, counts, norm, part)

    groups = _groups_of_images(counter, 8 * out[0].size, workers)
    _share_out(fill, [(images,) for images in groups], workers)


def fill_regions(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Fill `out[image, row, column, bin]`, which is contiguous and starts as zeros."""
    if rows.window and counter.plan.has_region_means:
        _fill_separate_windows(counter, rows, cols, norm, out, workers)
    elif rows.are_regions and cols.are_regions:
        _fill_cells(counter, rows, cols, norm, out, workers)
    else:
        _fill_summed_windows(counter, rows, cols, norm, out, workers)


def _fill_cells(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Do `fill_regions` where each region is one cell."""

    def fill(images: slice, band: slice, workers: int) -> None:
        part = out[images, band]
        counts = _counts_for(part, norm)
        edges = rows.edges[band.start : band.stop + 1]
        if edges[0] < edges[-1]:
            counter.count_cells(counts, images.start, images.stop, edges, cols.edges, workers)
        normalised(counter.plan, counts, norm, part)

    groups = _groups_of_images(counter, 8 * out[0].size, workers)
    bands = _slices(len(rows.starts), counter.block_bytes // (8 * out[0, 0].size))
    _share_out(fill, list(product(groups, bands)), workers)


def _fill_separate_windows(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Do `fill_regions` where each window has its own means, and so its own codes."""
    tops = rows.first_pixels
    lefts = cols.first_pixels
    size = rows.window, cols.window

    def fill(images: slice, band: slice, strip: slice, workers: int) -> None:
        part = out[images, band, strip]
        counts = machine.allocate(part.shape, np.int64, ADVICE)
        counter.count_windows(
            counts, images.start, images.stop, tops[band], lefts[strip], size, workers
        )
        part[...] = normalised(counter.plan, counts, norm)

    windows_at_once = max(1, counter.block_bytes // (8 * counter.plan.n_bins))
    rows_at_once = min(len(tops), _WINDOW_ROWS_AT_ONCE, windows_at_once)
    groups = _groups_of_images(counter, 8 * out[0].size, workers)
    bands = _slices(len(tops), rows_at_once)
    strips = _slices(len(lefts), windows_at_once // rows_at_once)
    _share_out(fill, list(product(groups, bands, strips)), workers)


def _fill_summed_windows(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Do `fill_regions` where all windows share one code image, so that each is a sum of cells."""
    n_bins = counter.plan.n_bins

    def fill(images: slice, band: slice, strip: slice, workers: int) -> None:
        down = rows.part(band.start, band.stop)
        across = cols.part(strip.start, strip.stop)
        slider = Slider(counter.plan, down, across, norm)
        n_cell_rows = len(down.edges) - 1
        row_length = (len(across.edges) - 1) * n_bins
        rows_at_once = min(n_cell_rows, max(1, counter.block_bytes // (8 * row_length)))
        shape = images.stop - images.start, rows_at_once, row_length
        cells = machine.allocate(shape, np.int64, ADVICE)
        for top, bottom in threads.blocks(n_cell_rows, rows_at_once):
            block = cells[:, : bottom - top]
            counts = block.reshape(*block.shape[:2], -1, n_bins)
            edges = down.edges[top : bottom + 1]
            counter.count_cells(counts, images.start, images.stop, edges, across.edges, workers)
            slider.feed(block, out[images, band, strip])

    # The sums that a slider keeps should stay in the cache. Strips and bands count their overlap
    # twice, so each is at least two windows across.
    row_bytes = 8 * (len(cols.edges) - 1) * n_bins
    cells_down = int(rows.stops[0])
    cells_across = int(cols.stops[0])
    groups = _groups_of_images(counter, (len(rows.edges) - 1) * row_bytes, workers)
    n_strips = -(-cells_down * row_bytes // counter.block_bytes)
    n_strips = min(n_strips, len(cols.edges) // (2 * cells_across))
    n_bands = min(2 * workers, len(rows.edges) // (2 * cells_down)) if workers > len(groups) else 1
    bands = [slice(*bounds) for bounds in threads.split(0, len(rows.starts), n_bands)]
    strips = [slice(*bounds) for bounds in threads.split(0, len(cols.starts), n_strips)]
    _share_out(fill, list(product(groups, bands, strips)), workers)
