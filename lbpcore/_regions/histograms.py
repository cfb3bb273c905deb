"""Histograms of a stack over regions, counted some at a time so that scratch memory stays small."""

import math
from itertools import product
from typing import Any

import numpy as np

from lbpcore._regions import sharing
from lbpcore._regions.blocks import ArrayBlocks
from lbpcore._regions.counter import ADVICE, Counter, check_takes
from lbpcore._regions.divisions import Cells, divide
from lbpcore._regions.labels import count_all, n_labels
from lbpcore._util import checks, machine, threads
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Array
from lbpcore._walk import NORMS, Plan, Slider, Walker, normalise

MOST_BINS = 1 << 24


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
    check_takes(plan, pixels.shape, pixels.dtype)
    if workers > 1:
        workers = threads.worthwhile(
            workers, plan.cost * pixels.size * _overlap(plan, window, step)
        )

    # The commonest calls take the shortest way: a small image leaves no time for more.
    if window is step is labels is None and centred is False and workers == 1:
        cells = () if grid is None else checks.sizes("grid", grid)
        shape = cells if pixels.ndim == 2 else pixels.shape[:-2] + cells
        if not shape or 0 < 8 * math.prod(shape) * plan.n_bins <= ArrayBlocks.counts_bytes:
            counts = np.zeros((*shape, plan.n_bins), np.int64)
            walker = Walker(plan, *masked_stack)
            walker.count_cells(counts, 0, walker.count, *cells)
            return counts if norm is None else normalised(plan, counts, norm)

    region_shape, divisions = divide(pixels.shape, grid, window, step, labels, centred)
    # Listing the edges of regions that could never fit would itself take too long.
    machine.check_fits((*pixels.shape[:-2], *region_shape, plan.n_bins), dtype, ADVICE)
    counter = Counter(plan, ArrayBlocks(masked_stack), workers)
    if labels is not None:
        found = _label_histograms(counter, labels, norm, workers)
        region_shape = found.shape[1:2]
    else:
        rows, cols = (division.cells() for division in divisions)
        found = region_histograms(counter, rows, cols, norm, workers)
    return found.reshape(*pixels.shape[:-2], *region_shape, plan.n_bins)


def _overlap(plan: Plan, window: Any, step: Any) -> float:
    """Find how many times a pixel is coded, which is once unless windows have their own means."""
    if window is None or step is None or not plan.has_region_means:
        return 1
    height, width = checks.sizes("window", window)
    down, across = checks.sizes("step", step)
    return height * width / (down * across)


def normalised(plan: Plan, counts: Array, norm: str | None, out: Array | None = None) -> Array:
    """Apply a norm to counts. `out`, if it is given, is contiguous."""
    if norm is None:
        if out is not None and out is not counts:
            out[...] = counts
        return counts
    out = np.empty(counts.shape, np.float32) if out is None else out
    normalise(plan, np.atleast_2d(np.ascontiguousarray(counts)), norm, np.atleast_2d(out))
    return out


def _groups_of_images(counter: Counter, bytes_each: int, workers: int) -> list[slice]:
    """Group the images so that one call can take a group's counts."""
    most_images = counter.blocks.counts_bytes // bytes_each
    return sharing.groups_of_images(counter.count, most_images, workers)


def _counts_for(part: Array, norm: str | None) -> Array:
    """Get zeroed counts for a contiguous part of the result. Without a norm, they are that part."""
    return part if norm is None else machine.allocate(part.shape, np.int64, ADVICE)


def _label_histograms(counter: Counter, labels: Array, norm: str | None, workers: int) -> Array:
    """Give `histograms[image, label, bin]`, for every label from 0 to the highest."""
    shape = counter.count, n_labels(labels), counter.plan.n_bins
    out = machine.allocate(shape, result_dtype(norm), ADVICE)

    def fill(images: slice, workers: int) -> None:
        count_all(counter, labels, out[images], images, workers, norm)

    if out.size:
        threads.share_out(fill, _groups_of_images(counter, 8 * out[0].size, workers), workers)
    return out


def region_histograms(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, workers: int
) -> Array:
    """Give `histograms[image, row, column, bin]`, for a grid's cells or for windows."""
    shape = counter.count, len(rows.starts), len(cols.starts), counter.plan.n_bins
    out = machine.allocate(shape, result_dtype(norm), ADVICE)
    if rows.window and counter.plan.has_region_means:
        _fill_separate_windows(counter, rows, cols, norm, out, workers)
    elif rows.are_regions and cols.are_regions:
        _fill_cells(counter, rows, cols, norm, out, workers)
    else:
        _fill_summed_windows(counter, rows, cols, norm, out, workers)
    return out


def by_region(found: Array) -> Array:
    """Turn histograms, whose first axis is the channels', into a row for each region."""
    n_regions = math.prod(found.shape[1:-1])
    return np.moveaxis(found, 0, -2).reshape(n_regions, len(found) * found.shape[-1])


def _fill_cells(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Fill `out` where each region is one cell."""

    def fill(task: tuple[slice, slice], workers: int) -> None:
        images, band = task
        part = out[images, band]
        counts = _counts_for(part, norm)
        edges = rows.edges[band.start : band.stop + 1]
        if edges[0] < edges[-1]:
            counter.count_cells(counts, images, edges, cols.edges, workers)
        normalised(counter.plan, counts, norm, part)

    groups = _groups_of_images(counter, 8 * out[0].size, workers)
    bands = threads.slices(len(rows.starts), counter.blocks.counts_bytes // (8 * out[0, 0].size))
    threads.share_out(fill, list(product(groups, bands)), workers)


def _fill_separate_windows(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Fill `out` where each window has its own means, and so its own codes."""
    tops = rows.first_pixels
    lefts = cols.first_pixels
    size = rows.window, cols.window

    def fill(task: tuple[slice, slice, slice], workers: int) -> None:
        images, band, strip = task
        part = out[images, band, strip]
        counts = machine.allocate(part.shape, np.int64, ADVICE)
        counter.count_windows(counts, images, tops[band], lefts[strip], size, workers)
        if part.flags.c_contiguous:
            normalised(counter.plan, counts, norm, part)
            return
        for row in np.ndindex(part.shape[:2]):
            normalised(counter.plan, counts[row], norm, part[row])

    # Windows share their work if they come in one call, and a square of them shares the most.
    at_once = max(1, counter.blocks.counts_bytes // (8 * counter.plan.n_bins))
    rows_at_once = max(math.isqrt(at_once), at_once // len(lefts))
    groups = _groups_of_images(counter, 8 * out[0].size, workers)
    bands = threads.split_slices(len(tops), -(-len(tops) // rows_at_once))
    cols_at_once = at_once // -(-len(tops) // len(bands))
    strips = threads.split_slices(len(lefts), -(-len(lefts) // cols_at_once))
    threads.share_out(fill, list(product(groups, bands, strips)), workers)


def _fill_summed_windows(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Fill `out` where all windows share one code image, so that each is a sum of cells."""
    n_bins = counter.plan.n_bins

    def fill(task: tuple[slice, slice, slice], workers: int) -> None:
        images, band, strip = task
        down = rows.part(band)
        across = cols.part(strip)
        slider = Slider(counter.plan, down, across, norm)
        n_cell_rows = len(down.edges) - 1
        row_length = (len(across.edges) - 1) * n_bins
        rows_at_once = min(n_cell_rows, max(1, counter.blocks.counts_bytes // (8 * row_length)))
        shape = images.stop - images.start, rows_at_once, row_length
        cells = machine.allocate(shape, np.int64, ADVICE)
        for top, bottom in threads.blocks(n_cell_rows, rows_at_once):
            block = cells[:, : bottom - top]
            counts = block.reshape(*block.shape[:2], -1, n_bins)
            edges = down.edges[top : bottom + 1]
            counter.count_cells(counts, images, edges, across.edges, workers)
            slider.feed(block, out[images, band, strip])

    # The sums that a slider keeps should stay in the cache. Strips and bands count their overlap
    # twice, so each is at least two windows across.
    row_bytes = 8 * (len(cols.edges) - 1) * n_bins
    cells_down = int(rows.stops[0])
    cells_across = int(cols.stops[0])
    groups = _groups_of_images(counter, (len(rows.edges) - 1) * row_bytes, workers)
    n_strips = -(-cells_down * row_bytes // counter.blocks.counts_bytes)
    n_strips = min(n_strips, len(cols.edges) // (2 * cells_across))
    n_bands = min(2 * workers, len(rows.edges) // (2 * cells_down)) if workers > len(groups) else 1
    bands = threads.split_slices(len(rows.starts), n_bands)
    strips = threads.split_slices(len(cols.starts), n_strips)
    threads.share_out(fill, list(product(groups, bands, strips)), workers)
