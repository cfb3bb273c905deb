"""Grids and windows over chunks: each counts its pieces of the cells, which are then summed."""

from functools import partial
from itertools import pairwise

import dask.array as da
import numpy as np

from lbpcore._chunked.graphs import Chunks
from lbpcore._descriptors.base import Descriptor
from lbpcore._execution import histograms
from lbpcore._execution.regions import Cells, Division
from lbpcore._util.types import Array


def counted(chunks: Chunks, divisions: list[Division], norm: str | None) -> da.Array:
    cells = [d.cells(np.array(edges)) for d, edges in zip(divisions, chunks.edges, strict=True)]
    counts = chunks.cells([along.edges for along in cells])
    for axis, along in enumerate(cells, counts.ndim - 3):
        counts = counts if along.are_regions else _sum_pieces(counts, axis, along)
    meta = np.empty((0,) * counts.ndim, histograms.result_dtype(norm))
    return counts.map_blocks(partial(_normalised, chunks.descriptor, norm), meta=meta)


def _sum_pieces(counts: da.Array, axis: int, cells: Cells) -> da.Array:
    """Regions along an axis: a chunk of them for those that start in each chunk of the counts."""
    groups = np.unique(cells.starts.searchsorted(np.cumsum((0, *counts.chunks[axis]))))
    sums = []
    for first, stop in pairwise(groups.tolist()):
        starts, stops = cells.starts[first:stop], cells.stops[first:stop]
        index = (slice(None),) * axis + (slice(starts[0], max(stops[-1], starts[0] + 1)),)
        needed = counts[index].rechunk({axis: -1})
        add = partial(_sum_ranges, axis, starts - starts[0], stops - starts[0])
        chunks = (*needed.chunks[:axis], (stop - first,), *needed.chunks[axis + 1 :])
        sums.append(needed.map_blocks(add, chunks=chunks, meta=counts._meta))
    return da.concatenate(sums, axis)


def _sum_ranges(axis: int, starts: Array, stops: Array, cells: Array) -> Array:
    so_far = np.zeros((cells.shape[axis] + 1, *np.delete(cells.shape, axis)), np.int64)
    np.cumsum(np.moveaxis(cells, axis, 0), axis=0, out=so_far[1:])
    return np.ascontiguousarray(np.moveaxis(so_far[stops] - so_far[starts], 0, axis))


def _normalised(descriptor: Descriptor, norm: str | None, counts: Array) -> Array:
    return histograms.normalised(descriptor._plan, counts, norm)
