"""Histograms of a stack over regions, counted in blocks so that scratch memory stays small."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lbpcore._engine.counts import NORMS, normalise, slide
from lbpcore._engine.plan import Plan
from lbpcore._engine.walker import Pass
from lbpcore._execution import walks as _passes
from lbpcore._execution.regions import Cells, divide, even_edges
from lbpcore._util import checks as _checks
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array

MOST_BINS = 1 << 24
BLOCK_BYTES = 1 << 21
_ADVICE = "use fewer regions or bins, or fewer images at a time"


def check_bins(n_bins: int) -> None:
    if n_bins > MOST_BINS:
        raise ValueError(
            f"a histogram can have 2^24 bins, not {n_bins:,}: use a smaller P or another mapping"
        )


def result_dtype(norm: str | None) -> type:
    if norm is None:
        return np.int64
    _checks.choice("norm", norm, NORMS)
    return np.float32


def histogram(
    plan: Plan,
    images: Array,
    *,
    grid: Any = None,
    window: Any = None,
    step: Any = None,
    labels: Array | None = None,
    mask: Array | None = None,
    nodata: Array | None = None,
    norm: str | None = None,
    workers: int = 1,
) -> Array:
    """`labels`, `mask` and `nodata` have the shape of `images`."""
    dtype = result_dtype(norm)
    _passes.coded_shape(plan, images.shape)
    if workers > 1:
        workers = _workers.worthwhile(workers, plan.cost * images.size)
    if window is step is labels is None and images.ndim == 2 and workers == 1:
        # The commonest calls take the shortest way: a small image leaves no time for more.
        if grid is None:
            counts = np.zeros((1, plan.n_bins), np.int64)
            _passes.begin(plan, images, 1, mask, nodata).count_cells(counts, 0, 1)
            return normalised(plan, counts, norm)[0]
        down, across = _checks.sizes("grid", grid)
        if 8 * down * across * plan.n_bins <= BLOCK_BYTES:
            counts = np.zeros((down, across, plan.n_bins), np.int64)
            edges = even_edges(images.shape[0], down), even_edges(images.shape[1], across)
            _passes.begin(plan, images, 1, mask, nodata).count_cells(counts, 0, 1, *edges)
            return normalised(plan, counts, norm)

    shape, divisions = divide(images.shape, grid, window, step, labels)
    if labels is not None:
        shape = (n_labels(labels),)
    result = _checks.allocate((*images.shape[:-2], *shape, plan.n_bins), dtype, _ADVICE)
    if result.size == 0:
        return result
    walk = _passes.begin(plan, images, workers, mask, nodata)
    if labels is not None:
        _fill_labels(walk, labels, norm, result.reshape(walk.count, -1, plan.n_bins), workers)
    else:
        rows, cols = (division.cells() for division in divisions)
        out = result.reshape(walk.count, len(rows.starts), len(cols.starts), plan.n_bins)
        _fill_cells(walk, rows, cols, norm, out, workers)
    return result


def n_labels(labels: Any) -> int:
    distinct = labels[tuple(slice(None if stride else 1) for stride in labels.strides)]
    return max(int(distinct.max()) + 1, 0)


def normalised(plan: Plan, counts: Array, norm: str | None, out: Array | None = None) -> Array:
    """Counts under a norm. `out`, if given, is contiguous."""
    if norm is None:
        if out is not None and out is not counts:
            out[...] = counts
        return counts
    out = np.empty(counts.shape, np.float32) if out is None else out
    rows = _plain(counts).reshape(-1, plan.n_bins)
    normalise(rows, plan.bin_edges, norm, out.reshape(rows.shape))
    return out


def sum_cells(cells: Array, axis: int, starts: Array, stops: Array) -> Array:
    """Sums of ranges of cells along an axis."""
    before, after = cells.shape[:axis], cells.shape[axis + 1 :]
    sums = np.empty((math.prod(before), len(starts), math.prod(after)), np.int64)
    cells = cells.reshape(len(sums), cells.shape[axis], sums.shape[2])
    slide(_plain(cells), _plain(starts), _plain(stops), sums)
    return sums.reshape(*before, len(starts), *after)


def _plain(array: Array) -> Array:
    """Contiguous and aligned, which an array that Dask has sent over a socket need not be."""
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _by_images(
    walk: Pass, fill: Callable[[int, int, int], None], bytes_each: int, workers: int
) -> None:
    """Call `fill(first, stop, workers)` on blocks of images. Many images get a thread a block."""
    outer, inner = (workers, 1) if walk.count >= 4 * workers else (1, workers)
    size = BLOCK_BYTES // bytes_each
    if outer > 1:
        size = min(size, walk.count // (_passes.PIECES_PER_WORKER * outer))
    _workers.run(lambda block: fill(*block, inner), _workers.blocks(walk.count, size), outer)


def _fill_labels(walk: Pass, labels: Array, norm: str | None, out: Array, workers: int) -> None:
    def fill(first: int, stop: int, workers: int) -> None:
        part = out[first:stop]
        counts = part if norm is None else _checks.allocate(part.shape, np.int64, _ADVICE)
        _passes.count_labels(
            walk, counts, first, stop, labels, (0, walk.height, 0, walk.width), workers
        )
        normalised(walk.plan, counts, norm, part)

    _by_images(walk, fill, 8 * out[0].size, workers)


def _fill_cells(
    walk: Pass, rows: Cells, cols: Cells, norm: str | None, out: Array, workers: int
) -> None:
    plan, n_cell_rows = walk.plan, len(rows.edges) - 1
    row_bytes = 8 * (len(cols.edges) - 1) * plan.n_bins
    in_place = norm is None and rows.are_regions and cols.are_regions
    # A block is at least as tall as a window, so the rows that it hands on are copied few times.
    cells_per_region = -(-n_cell_rows // len(rows.starts))
    block_height = max(BLOCK_BYTES // row_bytes, int(rows.stops[0])) // cells_per_region
    if n_cell_rows * row_bytes <= BLOCK_BYTES:
        block_height = len(rows.starts)

    def count(first: int, stop: int, top: int, bottom: int, workers: int, part: Array) -> Array:
        """Rows of cells, summed into the regions' columns."""
        shape = (stop - first, bottom - top, len(cols.edges) - 1, plan.n_bins)
        cells = part if in_place else _checks.allocate(shape, np.int64, _ADVICE)
        edges = rows.edges[top : bottom + 1]
        if edges[0] < edges[-1]:
            _passes.count_cells(walk, cells, first, stop, edges, cols.edges, workers)
        return cells if cols.are_regions else sum_cells(cells, 2, cols.starts, cols.stops)

    def fill(first: int, stop: int, workers: int) -> None:
        counted, still_open = 0, None
        for low, high in _workers.blocks(len(rows.starts), block_height):
            part = out[first:stop, low:high]
            bottom = n_cell_rows if high == len(rows.starts) else int(rows.stops[high - 1])
            counts = count(first, stop, counted, bottom, workers, part)
            counted = bottom
            if not rows.are_regions:
                if still_open is not None:
                    counts = np.concatenate([still_open, counts], axis=1)
                top = bottom - counts.shape[1]
                if high < len(rows.starts):
                    still_open = counts[:, rows.starts[high] - top :]
                counts = sum_cells(
                    counts, 1, rows.starts[low:high] - top, rows.stops[low:high] - top
                )
            normalised(plan, counts, norm, part)

    _by_images(walk, fill, n_cell_rows * row_bytes, workers)
