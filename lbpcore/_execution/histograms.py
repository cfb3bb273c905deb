"""Histograms of a stack over regions, counted in blocks so that scratch memory stays small."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from lbpcore._engine.counts import NORMS, Slider, normalise
from lbpcore._engine.plan import Plan
from lbpcore._engine.walker import Walker
from lbpcore._execution import walks
from lbpcore._execution.inputs import MaskedStack
from lbpcore._execution.regions import Cells, divide
from lbpcore._execution.walks import ArrayCounter, Counter
from lbpcore._util import checks, machine, threads
from lbpcore._util.types import Array

MOST_BINS = 1 << 24
ADVICE = "use fewer regions or bins, or fewer images at a time"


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
) -> Array:
    """`labels` have the shape of the pixels."""
    dtype, pixels = result_dtype(norm), masked_stack.pixels
    walks.check(plan, pixels.shape, pixels.dtype)
    work = plan.cost * pixels.size
    workers = workers if workers == 1 else threads.worthwhile(workers, work)
    is_plain = window is step is labels is None and pixels.ndim == 2
    if is_plain and workers == 1 and work < walks.BRIEF:
        # The commonest calls take the shortest way: a small image leaves no time for more.
        cells = () if grid is None else checks.sizes("grid", grid)
        if not cells or 8 * cells[0] * cells[1] * plan.n_bins <= ArrayCounter.block_bytes:
            counts = np.zeros((*cells, plan.n_bins), np.int64)
            Walker(plan, *masked_stack).count_cells(counts, 0, 1, *cells)
            return counts if norm is None else normalised(plan, counts, norm)

    shape, divisions = divide(pixels.shape, grid, window, step, labels)
    if labels is not None:
        shape = (n_labels(labels),)
    result = machine.allocate((*pixels.shape[:-2], *shape, plan.n_bins), dtype, ADVICE)
    if result.size == 0:
        return result
    walk = ArrayCounter(plan, masked_stack, workers)
    if labels is not None:
        _fill_labels(walk, labels, norm, result.reshape(walk.count, -1, plan.n_bins), workers)
    else:
        rows, cols = (division.cells() for division in divisions)
        out = result.reshape(walk.count, len(rows.starts), len(cols.starts), plan.n_bins)
        fill_regions(walk, rows, cols, norm, out, workers)
    return result


def n_labels(labels: Array) -> int:
    distinct = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    return max(int(distinct.max()) + 1, 0)


def normalised(plan: Plan, counts: Array, norm: str | None, out: Array | None = None) -> Array:
    """Counts under a norm. `out`, if given, is contiguous."""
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
    outer, inner = (workers, 1) if len(tasks) >= 2 * workers else (1, workers)
    threads.run(lambda task: fill(*task, inner), tasks, outer)


def _image_blocks(counter: Counter, bytes_each: int, workers: int) -> list[tuple[int, int]]:
    size = counter.block_bytes // bytes_each
    if workers > 1 and counter.count >= 4 * workers:
        size = min(size, counter.count // (walks.PIECES_PER_WORKER * workers))
    return threads.blocks(counter.count, size)


def _fill_labels(
    walk: ArrayCounter, labels: Array, norm: str | None, out: Array, workers: int
) -> None:
    def fill(first: int, stop: int, workers: int) -> None:
        part = out[first:stop]
        counts = part if norm is None else machine.allocate(part.shape, np.int64, ADVICE)
        walk.count_labels(counts, first, stop, labels, workers)
        normalised(walk.plan, counts, norm, part)

    _share_out(fill, _image_blocks(walk, 8 * out[0].size, workers), workers)


def fill_regions(
    counter: Counter, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    """Fill `out[image, row, column, bin]`, which is contiguous and starts as zeros."""
    plan, n_rows, n_cols = counter.plan, len(rows.starts), len(cols.starts)
    row_bytes = 8 * (len(cols.edges) - 1) * plan.n_bins
    images = _image_blocks(counter, (len(rows.edges) - 1) * row_bytes, workers)

    def fill_cells(some: tuple[int, int], band: tuple[int, int], workers: int) -> None:
        part, edges = out[slice(*some), slice(*band)], rows.edges[band[0] : band[1] + 1]
        counts = part if norm is None else machine.allocate(part.shape, np.int64, ADVICE)
        if edges[0] < edges[-1]:
            counter.count_cells(counts, *some, edges, cols.edges, workers)
        normalised(plan, counts, norm, part)

    def fill_windows(
        some: tuple[int, int], band: tuple[int, int], strip: tuple[int, int], workers: int
    ) -> None:
        down, across = rows.part(*band), cols.part(*strip)
        slider, n_cells = Slider(plan, down, across, norm), len(down.edges) - 1
        width = (len(across.edges) - 1) * plan.n_bins
        height = min(n_cells, max(1, counter.block_bytes // (8 * width)))
        cells = machine.allocate((some[1] - some[0], height, width), np.int64, ADVICE)
        for top, bottom in threads.blocks(n_cells, height):
            block, edges = cells[:, : bottom - top], down.edges[top : bottom + 1]
            shaped = block.reshape(*block.shape[:2], -1, plan.n_bins)
            counter.count_cells(shaped, *some, edges, across.edges, workers)
            slider.feed(block, out[slice(*some), slice(*band), slice(*strip)])

    if rows.are_regions and cols.are_regions:
        bands = threads.blocks(n_rows, counter.block_bytes // row_bytes)
        _share_out(fill_cells, list(product(images, bands)), workers)
        return
    # The sums that a slider keeps should stay in the cache. Strips and bands count their overlap
    # twice, so they are at least two windows wide.
    tall, wide = int(rows.stops[0]), int(cols.stops[0])
    n_strips = min(-(-tall * row_bytes // counter.block_bytes), len(cols.edges) // (2 * wide))
    n_bands = min(2 * workers, len(rows.edges) // (2 * tall)) if workers > len(images) else 1
    bands, strips = threads.split(0, n_rows, n_bands), threads.split(0, n_cols, n_strips)
    _share_out(fill_windows, list(product(images, bands, strips)), workers)
