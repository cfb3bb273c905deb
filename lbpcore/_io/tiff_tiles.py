"""Reading a TIFF's image a piece at a time."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import product
from typing import Any

import numpy as np

from lbpcore._util.types import Array

_CACHE_BYTES = 96 << 20


def pieces(start: int, stop: int, size: int) -> Iterator[tuple[int, slice, slice]]:
    """Each piece that a range touches: its number, the overlap within it, and within the range."""
    for number in range(start // size, -(-stop // size)):
        low, high = max(start, number * size), min(stop, (number + 1) * size)
        yield (
            number,
            slice(low - number * size, high - number * size),
            slice(low - start, high - start),
        )


def samples_in(page: Any, rows: slice, cols: slice, lock: threading.Lock) -> Array:
    """A page's (row, column, sample) array within an area, from the tiles or strips there."""
    layout, file = page.keyframe, page.parent.filehandle
    n_planes, _, height, width, n_together = layout.shaped
    size = (
        (layout.tilelength, layout.tilewidth) if layout.is_tiled else (layout.rowsperstrip, width)
    )
    down, across = -(-height // size[0]), -(-width // size[1])
    out = np.empty(
        (rows.stop - rows.start, cols.stop - cols.start, n_planes, n_together), layout.dtype
    )
    for plane, (i, own_rows, out_rows), (j, own_cols, out_cols) in product(
        range(n_planes),
        pieces(rows.start, rows.stop, size[0]),
        pieces(cols.start, cols.stop, size[1]),
    ):
        index = (plane * down + i) * across + j
        offset, length = page.dataoffsets[index], page.databytecounts[index]
        if not (offset and length):  # a sparse file leaves empty tiles out
            out[out_rows, out_cols, plane] = layout.nodata
            continue
        with lock:
            file.seek(offset)
            content = file.read(length)
            decode = layout.decode
        if len(content) < length:
            raise ValueError("it is cut short")
        shared = {"jpegtables": page.jpegtables, "jpegheader": layout.jpegheader}
        decoded = decode(content, index, **shared)[0]
        out[out_rows, out_cols, plane] = decoded[0, own_rows, own_cols]
    return out.reshape(*out.shape[:2], -1)


class Tiles:
    """An image to slice along its last two axes. Threads share the tiles that were used last."""

    def __init__(
        self,
        read: Callable[[slice, slice], Array],
        like: Array,
        size: tuple[int, ...],
        tile: tuple[int, int],
    ) -> None:
        """`like` is any piece of it."""
        self.read, self.tile, self.is_masked = read, tile, isinstance(like, np.ma.MaskedArray)
        self.shape, self.dtype = (*like.shape[:-2], *size), like.dtype
        tile_bytes = (like.itemsize + self.is_masked) * like[..., 0, 0].size * tile[0] * tile[1]
        self.capacity, self.lock = max(_CACHE_BYTES // tile_bytes, 1), threading.Lock()
        self.cache: OrderedDict[tuple[int, int], Future[Array]] = OrderedDict()
        self.renamed: Callable[[Exception], Exception] = lambda error: error

    def __getitem__(self, index: Any) -> Array:
        (top, bottom, _), (left, right, _) = map(slice.indices, index[-2:], self.shape[-2:])
        shape = (*self.shape[:-2], bottom - top, right - left)
        out = np.ma.masked_all(shape, self.dtype) if self.is_masked else np.empty(shape, self.dtype)
        needed = list(product(pieces(top, bottom, self.tile[0]), pieces(left, right, self.tile[1])))
        # Those that another thread is decoding come last, so that both keep busy.
        for may_wait in (False, True):
            waiting = []
            for down, across in needed:
                tile = self._tile(down[0], across[0])
                if may_wait or tile.done():
                    out[..., down[2], across[2]] = tile.result()[..., down[1], across[1]]
                else:
                    waiting.append((down, across))
            needed = waiting
        return out

    def _tile(self, i: int, j: int) -> Future[Array]:
        with self.lock:
            if (i, j) in self.cache:
                self.cache.move_to_end((i, j))
                return self.cache[i, j]
            tile = self.cache[i, j] = Future()
            if len(self.cache) > self.capacity:
                self.cache.popitem(last=False)
        rows, cols = (
            slice(k * size, min((k + 1) * size, length))
            for k, size, length in zip((i, j), self.tile, self.shape[-2:], strict=True)
        )
        try:
            tile.set_result(self.read(rows, cols))
        except Exception as error:
            tile.set_exception(self.renamed(error))
        finally:
            if not tile.done():  # Ctrl-C must leave nobody waiting
                tile.cancel()
        return tile
