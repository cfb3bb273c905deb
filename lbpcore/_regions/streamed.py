"""The blocks of an image that is never whole in memory, such as a slide."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np

from lbpcore._regions.blocks import Blocks, area_of_windows
from lbpcore._regions.divisions import sum_ranges
from lbpcore._util import inputs
from lbpcore._util.types import Area, Array

BLOCK_SHAPE = 256, 4096  # A block is at least this large, and is a whole number of chunks.
_STRIP_BLOCKS = 4  # Blocks are taken down strips this wide, so that a cache can hold their halos.


class StreamedBlocks(Blocks):
    """A stack that lies in chunks of some shape. Chunks that nothing chooses are not read."""

    counts_bytes = 1 << 25
    most_window_pixels = 1 << 22

    def __init__(self, pixels: Any, mask: Any, chunk: tuple[int, ...]) -> None:
        super().__init__(pixels, mask)
        self.chunk = chunk
        self.block_shape = [
            -(-least // size) * size for least, size in zip(BLOCK_SHAPE, chunk, strict=True)
        ]

    def areas(self, area: Area, workers: int, chooser: Any, copied_bytes: int = 0) -> list[Area]:
        top, bottom, left, right = area
        height, width = self.block_shape
        blocks = [
            (*rows, *cols)
            for strip in _cut(left, right, _STRIP_BLOCKS * width)
            for rows, cols in product(_cut(top, bottom, height), _cut(*strip, width))
        ]
        if chooser is None:
            return blocks
        return [area for block in blocks for area in self._chosen_areas(block, chooser)]

    def _chosen_areas(self, block: Area, chooser: Any) -> Iterator[Area]:
        """Find the bounding box of what is chosen in each chunk. Boxes that line up are merged."""
        top, bottom, left, right = block
        chosen = _chosen_in(chooser, block)
        for first_row, stop_row in _cut(top, bottom, self.chunk[0]):
            boxes: list[Area] = []
            for first_col, stop_col in _cut(left, right, self.chunk[1]):
                part = chosen[first_row - top : stop_row - top, first_col - left : stop_col - left]
                box = _bounding_box(part, first_row, first_col)
                if box and boxes and _continues(boxes[-1], box):
                    boxes[-1] = (*boxes[-1][:3], box[3])
                elif box:
                    boxes.append(box)
            yield from boxes

    def window_groups(
        self, tops: Array, lefts: Array, size: tuple[int, int], workers: int
    ) -> list[tuple[slice, slice]]:
        bands = _groups_by_block(tops, self.block_shape[0])
        strips = _groups_by_block(lefts, self.block_shape[1])
        return [
            group
            for cols, rows in product(strips, bands)
            for group in self._windows_under_mask(tops, lefts, size, rows, cols)
        ]

    def _windows_under_mask(
        self, tops: Array, lefts: Array, size: tuple[int, int], rows: slice, cols: slice
    ) -> Iterator[tuple[slice, slice]]:
        """Cut a block of windows down to the groups of columns that the mask touches."""
        if self.mask is None:
            yield rows, cols
            return
        top, bottom, left, right = area_of_windows(tops[rows], lefts[cols], size)
        chosen = _chosen_in(self.mask, (top, bottom, left, right))
        touched_rows = np.flatnonzero(_are_touched(chosen.any(axis=1), tops[rows] - top, size[0]))
        touched_cols = _are_touched(chosen.any(axis=0), lefts[cols] - left, size[1])
        changes = cols.start + np.flatnonzero(np.diff(touched_cols, prepend=False, append=False))
        for first, stop in changes.reshape(-1, 2) if touched_rows.size else ():
            band = slice(rows.start + touched_rows[0], rows.start + touched_rows[-1] + 1)
            yield band, slice(first, stop)


def _chosen_in(chooser: Any, area: Area) -> Array:
    """Flag the pixels of an area that a mask or labels choose in any image of the stack."""
    top, bottom, left, right = area
    chosen = inputs.as_mask("mask", chooser[..., top:bottom, left:right])
    return np.asarray(chosen.any(axis=tuple(range(chosen.ndim - 2)))) if chosen.ndim > 2 else chosen


def _are_touched(flags: Any, starts: Array, length: int) -> Array:
    """Tell for each of some ranges of one length whether any of its flags is set."""
    return sum_ranges(flags, starts, starts + length, 0, np.intp) > 0


def _groups_by_block(starts: Array, block_length: int) -> list[slice]:
    """Group the windows along an axis by the block in which they start."""
    firsts = np.flatnonzero(np.diff(starts // block_length, prepend=-1)).tolist()
    return [slice(first, stop) for first, stop in pairwise([*firsts, len(starts)])]


def _cut(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Cut a range at the multiples of a size."""
    return list(pairwise([start, *range(start - start % size + size, stop, size), stop]))


def _continues(left_box: Area, right_box: Area) -> bool:
    """Tell whether two boxes have the same rows, and the second starts where the first ends."""
    return left_box[:2] == right_box[:2] and left_box[3] == right_box[2]


def _bounding_box(chosen: Array, top: int, left: int) -> Area | None:
    """Find the box around the set flags of an array whose corner lies at (top, left)."""
    rows = top + np.flatnonzero(chosen.any(axis=1))
    if not rows.size:
        return None
    cols = left + np.flatnonzero(chosen.any(axis=0))
    return int(rows[0]), int(rows[-1]) + 1, int(cols[0]), int(cols[-1]) + 1
