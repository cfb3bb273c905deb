"""Where a counter gets its pixels: a stack of images that is read a block at a time.

An array is one block, which threads share. A slide has many, and so has a chunk of a Dask array.
"""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lbpcore._regions import sharing
from lbpcore._util import inputs, threads
from lbpcore._util.inputs import MaskedStack
from lbpcore._util.types import Area, Array
from lbpcore._walk import Plan


class Span(NamedTuple):
    """A block along one axis: the ranges of the image that it reads, laid end to end."""

    ranges: list[tuple[int, int]]
    shift: int  # Adding this turns the image's coordinates into the block's.


def span(start: int, stop: int, length: int, reach: int, wraps: bool) -> Span:
    """Find what must be read of an axis of this length, to code the pixels from start to stop."""
    low = start - reach
    high = stop + reach
    if not wraps or (low >= 0 and high <= length):
        return Span([(max(low, 0), min(high, length))], -max(low, 0))
    if high - low >= length:
        return Span([(0, length)], 0)
    if low < 0:
        return Span([(0, high), (length + low, length)], 0)
    return Span([(0, high - length), (low, length)], high - length - low)


def joined(pieces: list[Array], axis: int) -> Array:
    """Concatenate arrays, and keep any masks that they have."""
    if len(pieces) == 1:
        return pieces[0]
    concatenate: Any = np.ma.concatenate if any(map(inputs.is_masked, pieces)) else np.concatenate
    return concatenate(pieces, axis)


class Block(NamedTuple):
    """The pixels that the codes of an area read, as a stack of images of its own.

    It keeps the true edges that it lies near and, under a wrapping border, gains the opposite ones.
    So every border reads there what it would on the whole image.
    """

    stack: MaskedStack
    rows: Span
    cols: Span

    def own(self, area: Area) -> Area:
        """Turn an area of the image into the block's coordinates."""
        top, bottom, left, right = area
        down = self.rows.shift
        across = self.cols.shift
        return top + down, bottom + down, left + across, right + across

    def read_labels(self, labels: Any) -> Array:
        """Read the labels that lie where the block's pixels do."""
        return inputs.as_labels(_read(labels, self.rows, self.cols))


def _read(array: Any, rows: Span, cols: Span) -> Array:
    bands = []
    for top, bottom in rows.ranges:
        pieces = [array[..., top:bottom, left:right] for left, right in cols.ranges]
        bands.append(joined(pieces, -1))
    return joined(bands, -2)


class Blocks:
    """A stack and its mask, which are read as ``pixels[..., rows, columns]``.

    A subclass says how an area is best cut.

    Attributes
    ----------
    count : int
        The number of images.
    whole, area : Area
        A whole image, and the part of it that is to be counted.
    has_no_data : bool
        Whether any of the pixels may be masked.
    counts_bytes : int
        So many bytes of counts repay one call of a counter.
    most_window_pixels : float
        A larger window is not read as one block.
    """

    counts_bytes = 1 << 21
    most_window_pixels = math.inf

    def __init__(self, pixels: Any, mask: Any = None) -> None:
        self.pixels = pixels
        self.mask = mask
        self.has_no_data = inputs.is_masked(pixels) or getattr(pixels, "is_masked", False)
        self.shape: tuple[int, ...] = pixels.shape
        self.count = math.prod(self.shape[:-2])
        self.whole = self.area = 0, self.shape[-2], 0, self.shape[-1]

    def areas(self, area: Area, workers: int, chooser: Any, copied_bytes: int = 0) -> list[Area]:
        """Cut an area into those that are each read as a block.

        What a mask or labels, the `chooser`, leave at 0 may be left out. `copied_bytes` is what
        each further area costs to clear and add.
        """
        top, bottom, left, right = area
        return [(*band, left, right) for band in sharing.bands(top, bottom, workers, copied_bytes)]

    def window_groups(
        self, tops: Array, lefts: Array, size: tuple[int, int], workers: int
    ) -> list[tuple[slice, slice]]:
        """Group rows and columns of windows into the rectangles that are each read as a block."""
        strips = threads.split_slices(len(lefts), workers)
        bands = threads.split_slices(len(tops), -(-workers // len(strips)))
        return list(product(bands, strips))

    def block(self, plan: Plan, area: Area) -> Block:
        """Read what a plan's codes in an area need."""
        top, bottom, left, right = area
        rows = span(top, bottom, self.shape[-2], plan.reaches[0], plan.wraps[0])
        cols = span(left, right, self.shape[-1], plan.reaches[1], plan.wraps[1])
        pixels = inputs.as_image(_read(self.pixels, rows, cols))
        mask = None
        if self.mask is not None:
            mask = inputs.as_mask("mask", _read(self.mask, rows, cols))
            mask = inputs.spread("mask", mask, pixels.shape)
        return Block(inputs.split_no_data(pixels, mask), rows, cols)


class ArrayBlocks(Blocks):
    """A stack in memory. It is the one block for every area, so nothing is copied."""

    def __init__(self, stack: MaskedStack) -> None:
        pixels = stack.pixels
        if stack.nodata is not None:
            pixels = np.ma.masked_array(pixels, stack.nodata)
        super().__init__(pixels, stack.mask)
        height, width = self.shape[-2:]
        self._block = Block(stack, Span([(0, height)], 0), Span([(0, width)], 0))

    def block(self, plan: Plan, area: Area) -> Block:
        return self._block


def area_of_windows(tops: Array, lefts: Array, size: tuple[int, int]) -> Area:
    """Find the area that some windows cover."""
    return int(tops[0]), int(tops[-1]) + size[0], int(lefts[0]), int(lefts[-1]) + size[1]
