"""A chunk with pieces of its neighbours, seen as part of the whole image."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lbpcore._regions import Blocks
from lbpcore._util import inputs
from lbpcore._util.types import Area, Array
from lbpcore._walk import Plan

_COPIED_PIXELS = 1 << 18  # A smaller chunk is quicker to copy than to walk in five parts.


class Fragment(NamedTuple):
    """Some pixels, and where their corner lies in the image."""

    top: int
    left: int
    pixels: Array

    def cropped(self, area: Area) -> "Fragment | None":
        """Keep what lies in an area of the image, if anything does."""
        top = max(area[0], self.top)
        bottom = min(area[1], self.top + self.pixels.shape[-2])
        left = max(area[2], self.left)
        right = min(area[3], self.left + self.pixels.shape[-1])
        if top >= bottom or left >= right:
            return None
        rows = slice(top - self.top, bottom - self.top)
        cols = slice(left - self.left, right - self.left)
        return Fragment(top, left, self.pixels[..., rows, cols])


def outer_strips(chunk: Array, top: int, left: int, reach: tuple[int, int]) -> list[Fragment]:
    """Copy all that can lie in a neighbour's halo. That is far less to send to another machine."""
    height, width = chunk.shape[-2:]
    rows, cols = reach
    if height <= 2 * rows or width <= 2 * cols:
        return [Fragment(top, left, chunk)]
    middle = chunk[..., rows : height - rows, :]
    return [
        Fragment(top, left, chunk[..., :rows, :].copy()),
        Fragment(top + height - rows, left, chunk[..., height - rows :, :].copy()),
        Fragment(top + rows, left, middle[..., :cols].copy()),
        Fragment(top + rows, left + width - cols, middle[..., width - cols :].copy()),
    ]


def parts_within(
    chunk: Array, top: int, left: int, rows: list[tuple[int, int]], cols: list[tuple[int, int]]
) -> list[Fragment]:
    """Cut out of a chunk what lies in some ranges of the image's rows and columns."""
    whole = Fragment(top, left, chunk)
    parts = (whole.cropped((*down, *across)) for down, across in product(rows, cols))
    return [part for part in parts if part]


class Mosaic:
    """An image of which some fragments are at hand. What lies within the first is not copied."""

    def __init__(self, size: tuple[int, ...], fragments: list[Fragment]) -> None:
        self.fragments = fragments
        self.shape = (*fragments[0].pixels.shape[:-2], *size)
        self.dtype = fragments[0].pixels.dtype

    def __getitem__(self, index: Any) -> Array:
        _, rows, cols = index
        shape = (*self.shape[:-2], rows.stop - rows.start, cols.stop - cols.start)
        area = rows.start, rows.stop, cols.start, cols.stop
        parts = [part for fragment in self.fragments if (part := fragment.cropped(area))]
        if parts[0].pixels.shape == shape:
            return parts[0].pixels
        out = np.empty(shape, self.dtype)
        if any(inputs.is_masked(part.pixels) for part in parts):
            out = np.ma.asarray(out)
        for top, left, pixels in parts:
            down = slice(top - rows.start, top - rows.start + pixels.shape[-2])
            across = slice(left - cols.start, left - cols.start + pixels.shape[-1])
            out[..., down, across] = pixels
        return out


class ChunkBlocks(Blocks):
    """The blocks of one chunk of an image of some size.

    Each array is given as a list: the chunk itself, then a list of fragments for each neighbour.
    """

    def __init__(
        self, plan: Plan, size: tuple[int, ...], chunk: Area, pixels: list[Any], mask: Any
    ) -> None:
        self.plan = plan
        self.size = size
        self.corner = chunk[0], chunk[2]
        super().__init__(self.mosaic(pixels), mask and self.mosaic(mask))
        self.area = chunk

    def mosaic(self, pieces: list[Any]) -> Mosaic:
        """Put together an array's pieces."""
        own = Fragment(*self.corner, pieces[0])
        return Mosaic(self.size, [own, *(each for fragments in pieces[1:] for each in fragments)])

    def areas(self, area: Area, workers: int, chooser: Any, copied_bytes: int = 0) -> list[Area]:
        """Split an area so that most is walked where it lies, and only its edges are copied."""
        if (area[1] - area[0]) * (area[3] - area[2]) < _COPIED_PIXELS:
            return [area]
        inner: Any = []
        for axis, (start, stop) in enumerate((self.area[:2], self.area[2:])):
            reach = self.plan.reaches[axis]
            wraps = self.plan.wraps[axis]
            inner.append(start + reach if wraps or start > 0 else start)
            inner.append(stop - reach if wraps or stop < self.size[axis] else stop)
        middle, *edges = _split_around(area, inner)
        return super().areas(middle, workers, chooser, copied_bytes) + edges


def _split_around(area: Area, inner: Area) -> list[Area]:
    """Split an area into what lies within `inner`, and then the strips around that."""
    top, bottom, left, right = area
    inner_top = max(top, inner[0])
    inner_bottom = min(bottom, inner[1])
    inner_left = max(left, inner[2])
    inner_right = min(right, inner[3])
    if inner_top >= inner_bottom or inner_left >= inner_right:
        return [area]
    parts = [
        (inner_top, inner_bottom, inner_left, inner_right),
        (top, inner_top, left, right),
        (inner_bottom, bottom, left, right),
        (inner_top, inner_bottom, left, inner_left),
        (inner_top, inner_bottom, inner_right, right),
    ]
    return [part for part in parts if part[0] < part[1] and part[2] < part[3]]
