"""Walking an image that is never whole in memory, a block at a time.

Each block is read with its halo as a small image of its own. It keeps the true edges that it lies
near and, under a wrapping border, gains the opposite ones. So every border reads there what it
would on the whole image.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any, NamedTuple, Protocol

import numpy as np

from lbpcore._engine.plan import Plan
from lbpcore._engine.walker import Walker, means_of
from lbpcore._execution import inputs, walks
from lbpcore._util.types import Area, Array, DType

_BLOCK_SHAPE = 256, 4096  # at least; it is a whole number of chunks
_STRIP_BLOCKS = 4  # blocks are taken down strips this wide, so that a cache can hold their halos


class Chunked(Protocol):
    """A stack whose pixels are read on demand, at best in whole chunks."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> DType: ...
    def __getitem__(self, index: Any) -> Array: ...


class Span(NamedTuple):
    """A block along one axis: the ranges of the image that it reads, laid end to end."""

    ranges: list[tuple[int, int]]
    shift: int  # from the image's coordinates to theirs


def span(start: int, stop: int, length: int, reach: int, wraps: bool) -> Span:
    low, high = start - reach, stop + reach
    if not wraps or (low >= 0 and high <= length):
        return Span([(max(low, 0), min(high, length))], -max(low, 0))
    if high - low >= length:
        return Span([(0, length)], 0)
    if low < 0:
        return Span([(0, high), (length + low, length)], 0)
    return Span([(0, high - length), (low, length)], high - length - low)


def joined(pieces: list[Array], axis: int) -> Array:
    if len(pieces) == 1:
        return pieces[0]
    concatenate: Any = np.ma.concatenate if any(map(inputs.is_masked, pieces)) else np.concatenate
    return concatenate(pieces, axis)


class Block:
    """A plan on one area of a stack. Its methods take the whole image's coordinates."""

    def __init__(
        self, plan: Plan, area: Area, pixels: Chunked, mask: Chunked | None, means: Array | None
    ) -> None:
        axes = area[:2], area[2:]
        self.spans = list(
            map(span, *zip(*axes, strict=True), pixels.shape[-2:], plan.reaches, plan.wraps)
        )
        down, across = self.shifts = [each.shift for each in self.spans]
        self.area = area[0] + down, area[1] + down, area[2] + across, area[3] + across
        own = inputs.as_image(self.read(pixels))
        self.shape = own.shape
        chosen = None if mask is None else self.beside(inputs.as_mask("mask", self.read(mask)))
        self.masked_stack = inputs.split_no_data(own, chosen)
        self.walker = Walker(plan, *self.masked_stack, means)

    def read(self, array: Chunked) -> Array:
        rows, cols = ([slice(*bounds) for bounds in each.ranges] for each in self.spans)
        return joined([joined([array[..., r, c] for c in cols], -1) for r in rows], -2)

    def beside(self, array: Array) -> Array:
        return array if array.shape == self.shape else np.broadcast_to(array, self.shape)

    def store(self, out: Array, top: int, left: int) -> None:
        inputs.without_no_data(self.masked_stack)
        origin = top + self.shifts[0], left + self.shifts[1]
        self.walker.store(out, 0, self.walker.count, self.area, origin)

    def add_totals(self, totals: Array) -> None:
        self.walker.add_totals(totals, 0, self.walker.count, self.area)

    def count_cells(self, counts: Array, first: int, stop: int, rows: Array, cols: Array) -> None:
        self.walker.count_cells(counts, first, stop, rows + self.shifts[0], cols + self.shifts[1])

    def count_labels(self, counts: Array, labels: Array) -> None:
        """`labels` are as `read` gives them."""
        self.walker.count_labels(counts, 0, self.walker.count, self.beside(labels), self.area)


def totals_in_blocks(
    reductions: Plan, areas: list[Area], pixels: Chunked, mask: Chunked | None, workers: int
) -> Array:
    totals = walks.new_totals(reductions, math.prod(pixels.shape[:-2]))
    walks.add_up(
        totals,
        lambda area: ...,
        lambda area, own: Block(reductions, area, pixels, mask, None).add_totals(own),
        areas,
        workers,
    )
    return totals


def count_in_blocks(
    block_at: Callable[[Area], Block],
    areas: list[Area],
    counts: Array,
    images: tuple[int, int],
    rows: Array,
    cols: Array,
    workers: int,
) -> None:
    """Add areas to `counts[image, cell row, cell column, bin]`, for the cells between edges."""

    def count(task: Any, own: Array) -> None:
        area, down, across = task
        block_at(area).count_cells(own, *images, down[1], across[1])

    tasks = [(a, walks.cells_within(rows, *a[:2]), walks.cells_within(cols, *a[2:])) for a in areas]
    walks.add_up(counts, lambda task: np.s_[:, task[1][0], task[2][0]], count, tasks, workers)


class StreamedCounter:
    """A plan on a stack that lies in chunks of this shape. Those outside the mask are not read."""

    block_bytes = 1 << 25

    def __init__(
        self,
        plan: Plan,
        pixels: Chunked,
        chunk: tuple[int, ...],
        mask: Chunked | None,
        workers: int,
    ) -> None:
        walks.check(plan, pixels.shape, pixels.dtype)
        self.plan, self.pixels, self.chunk, self.mask = plan, pixels, chunk, mask
        self.count, self.means = math.prod(pixels.shape[:-2]), None
        self.whole = 0, pixels.shape[-2], 0, pixels.shape[-1]
        if reductions := plan.reductions:
            areas = self.areas(self.whole, mask if reductions.heeds_mask else None)
            self.means = means_of(plan, totals_in_blocks(reductions, areas, pixels, mask, workers))

    def block_at(self, area: Area) -> Block:
        return Block(self.plan, area, self.pixels, self.mask, self.means)

    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array, cols: Array, workers: int
    ) -> None:
        areas = self.areas((int(rows[0]), int(rows[-1]), int(cols[0]), int(cols[-1])), self.mask)
        count_in_blocks(self.block_at, areas, counts, (first, stop), rows, cols, workers)

    def areas(self, whole: Area, chooser: Chunked | None) -> list[Area]:
        """Blocks that cover an area or, given a mask or labels, what they choose of it."""
        height, width = (
            -(-least // n) * n for least, n in zip(_BLOCK_SHAPE, self.chunk, strict=True)
        )
        blocks = [
            (*rows, *cols)
            for strip in _cut(*whole[2:], _STRIP_BLOCKS * width)
            for rows, cols in product(_cut(*whole[:2], height), _cut(*strip, width))
        ]
        if chooser is None:
            return blocks
        return [area for block in blocks for area in self._chosen(block, chooser)]

    def _chosen(self, block: Area, chooser: Chunked) -> Iterator[Area]:
        top, bottom, left, right = block
        chosen = inputs.as_mask("mask", chooser[..., top:bottom, left:right])
        if chosen.ndim > 2:
            chosen = np.asarray(chosen.any(axis=tuple(range(chosen.ndim - 2))))
        for rows in _cut(top, bottom, self.chunk[0]):
            band = chosen[rows[0] - top : rows[1] - top]
            boxes: list[Area] = []
            for cols in _cut(left, right, self.chunk[1]):
                box = _bounding_box(band[:, cols[0] - left : cols[1] - left], rows[0], cols[0])
                if box and boxes and (*boxes[-1][:2], boxes[-1][3]) == box[:3]:
                    boxes[-1] = (*boxes[-1][:3], box[3])
                elif box:
                    boxes.append(box)
            yield from boxes


def _cut(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """A range, cut at the multiples of a size."""
    return list(pairwise([start, *range(start - start % size + size, stop, size), stop]))


def _bounding_box(chosen: Array, top: int, left: int) -> Area | None:
    rows = np.flatnonzero(chosen.any(axis=1))
    if not rows.size:
        return None
    cols = np.flatnonzero(chosen.any(axis=0))
    return (
        top + int(rows[0]),
        top + int(rows[-1]) + 1,
        left + int(cols[0]),
        left + int(cols[-1]) + 1,
    )
