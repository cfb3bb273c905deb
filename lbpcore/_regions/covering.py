"""How much of each region is under the mask and has data."""

from itertools import product
from typing import Any

import numpy as np

from lbpcore._regions.blocks import Blocks
from lbpcore._regions.divisions import Cells, sum_ranges
from lbpcore._regions.streamed import BLOCK_SHAPE
from lbpcore._util import inputs, threads
from lbpcore._util.types import Array


def coverage(blocks: Blocks, rows: Cells, cols: Cells) -> Array:
    """Measure the share of each region that is under the mask, and has data in some channel."""
    if blocks.mask is None and not blocks.has_no_data:
        return np.ones((len(rows.starts), len(cols.starts)))
    tops = rows.first_pixels
    bottoms = rows.stop_pixels
    lefts = cols.first_pixels
    rights = cols.stop_pixels
    counts = np.zeros((len(tops), len(lefts)), np.int64)
    bands = _spans(tops[0], bottoms[-1], BLOCK_SHAPE[0])
    strips = _spans(lefts[0], rights[-1], BLOCK_SHAPE[1])
    for (top, bottom), (left, right) in product(bands, strips):
        usable = _usable(blocks, np.s_[..., top:bottom, left:right])
        if usable.any():
            down, in_rows = _sum_overhanging(usable, tops - top, bottoms - top, 0)
            across, in_regions = _sum_overhanging(in_rows, lefts - left, rights - left, 1)
            counts[down, across] += in_regions
    return counts / np.outer(bottoms - tops, rights - lefts)


def _usable(blocks: Blocks, area: Any) -> Array:
    """Mark the pixels of an area that are under the mask and have data."""
    usable: Any = True
    if blocks.mask is not None:
        usable = inputs.as_mask("mask", blocks.mask[area]) != 0
    if blocks.has_no_data and np.any(usable):
        usable = usable & ~np.ma.getmaskarray(blocks.pixels[area])
    return usable.any(axis=0) if usable.ndim == 3 else usable


def _spans(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    return [(start + low, start + high) for low, high in threads.blocks(stop - start, size)]


def _sum_overhanging(values: Array, starts: Array, stops: Array, axis: int) -> tuple[slice, Array]:
    """Sum sorted ranges that may overhang an array. Return which of them touch it, and the sums."""
    length = values.shape[axis]
    touching = slice(stops.searchsorted(0, "right"), starts.searchsorted(length))
    own_starts = starts[touching].clip(min=0)
    own_stops = stops[touching].clip(max=length)
    return touching, sum_ranges(values, own_starts, own_stops, axis, np.int32)
