"""A chunk with the edges of its neighbours, seen as part of the whole image."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore._execution import inputs
from lbpcore._util.types import Area, Array


class Fragment(NamedTuple):
    top: int
    left: int
    pixels: Array


def rim(chunk: Array, top: int, left: int, reach: tuple[int, ...]) -> list[Fragment]:
    """All that a neighbour can need of a chunk. It is far less to send to another machine."""
    (height, width), (rows, cols) = chunk.shape[-2:], reach
    if height <= 2 * rows or width <= 2 * cols:
        return [Fragment(top, left, chunk)]
    middle = chunk[..., rows : height - rows, :]
    return [
        Fragment(top, left, chunk[..., :rows, :].copy()),
        Fragment(top + height - rows, left, chunk[..., height - rows :, :].copy()),
        Fragment(top + rows, left, middle[..., :cols].copy()),
        Fragment(top + rows, left + width - cols, middle[..., width - cols :].copy()),
    ]


class Mosaic:
    """An image of which some fragments are at hand. What lies within the first is not copied."""

    def __init__(self, size: tuple[int, ...], chunk: Fragment, rims: list[list[Fragment]]) -> None:
        self.fragments = [chunk, *(fragment for each in rims for fragment in each)]
        self.shape, self.dtype = (*chunk.pixels.shape[:-2], *size), chunk.pixels.dtype

    def __getitem__(self, index: Any) -> Array:
        _, rows, cols = index
        shape, out = (*self.shape[:-2], rows.stop - rows.start, cols.stop - cols.start), None
        for top, left, pixels in self.fragments:
            first_row, stop_row = max(rows.start, top), min(rows.stop, top + pixels.shape[-2])
            first_col, stop_col = max(cols.start, left), min(cols.stop, left + pixels.shape[-1])
            if first_row >= stop_row or first_col >= stop_col:
                continue
            piece = pixels[
                ..., first_row - top : stop_row - top, first_col - left : stop_col - left
            ]
            if out is None and piece.shape == shape:
                return piece
            out = np.empty(shape, self.dtype) if out is None else out
            out = np.ma.asarray(out) if inputs.is_masked(piece) else out
            down = slice(first_row - rows.start, stop_row - rows.start)
            out[..., down, first_col - cols.start : stop_col - cols.start] = piece
        assert out is not None
        return out


def frames(area: Area, inner: Area) -> list[Area]:
    """An area, as what of it lies in `inner` and as the strips around that."""
    top, bottom, left, right = area
    high, low = max(top, inner[0]), min(bottom, inner[1])
    first, last = max(left, inner[2]), min(right, inner[3])
    if high >= low or first >= last:
        return [area]
    around = (top, high, left, right), (low, bottom, left, right)
    beside = (high, low, left, first), (high, low, last, right)
    return [a for a in ((high, low, first, last), *around, *beside) if a[0] < a[1] and a[2] < a[3]]
