"""Grids and windows over chunks: each counts its pieces of the cells, which are then summed."""

from functools import partial
from itertools import pairwise

import dask.array as da
import numpy as np

from lbpcore._dask import tasks
from lbpcore._dask.graphs import GraphBuilder
from lbpcore._regions import Cells, Division, result_dtype, sum_ranges


def lazy_regions(
    builder: GraphBuilder, down: Division, across: Division, norm: str | None
) -> da.Array:
    """Give a lazy histogram for each cell of a grid, or for each window."""
    if down.window and builder.plan.has_region_means:
        counts = builder.window_counts(down, across)
    else:
        rows = down.cells(np.array(builder.edges[0]))
        cols = across.cells(np.array(builder.edges[1]))
        counts = builder.cell_counts(rows.edges, cols.edges)
        counts = _sum_cells(counts, counts.ndim - 3, rows)
        counts = _sum_cells(counts, counts.ndim - 2, cols)
    meta = np.empty((0,) * counts.ndim, result_dtype(norm))
    return counts.map_blocks(partial(tasks.normalised, builder.descriptor, norm), meta=meta)


def _sum_cells(counts: da.Array, axis: int, cells: Cells) -> da.Array:
    """Sum cells into regions along an axis. Regions that start in one chunk share a chunk."""
    if cells.are_regions:
        return counts
    groups = np.unique(cells.starts.searchsorted(np.cumsum((0, *counts.chunks[axis]))))
    meta = np.empty((0,) * counts.ndim, np.int64)
    sums = []
    for first, stop in pairwise(groups.tolist()):
        starts = cells.starts[first:stop]
        stops = cells.stops[first:stop]
        index = (slice(None),) * axis + (slice(starts[0], max(stops[-1], starts[0] + 1)),)
        needed = counts[index].rechunk({axis: -1})
        ranges = {"starts": starts - starts[0], "stops": stops - starts[0]}
        add = partial(sum_ranges, **ranges, axis=axis, dtype=np.int64)
        chunks = (*needed.chunks[:axis], (stop - first,), *needed.chunks[axis + 1 :])
        sums.append(needed.map_blocks(add, chunks=chunks, meta=meta))
    return da.concatenate(sums, axis)
