"""Reading an area of an image from its tiles."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from itertools import product
from typing import NamedTuple

import numpy as np

from lbpcore._readers.images import paste
from lbpcore._util.types import Array

_CACHE_BYTES = 96 << 20


class Overlap(NamedTuple):
    """The part that a tile and an area share, along one axis."""

    number: int
    in_tile: slice
    in_area: slice


def find_overlaps(area: slice, tile_length: int) -> list[Overlap]:
    """List the tiles that an area touches along one axis."""
    overlaps = []
    for number in range(area.start // tile_length, -(-area.stop // tile_length)):
        origin = number * tile_length
        start = max(area.start, origin)
        stop = min(area.stop, origin + tile_length)
        in_tile = slice(start - origin, stop - origin)
        in_area = slice(start - area.start, stop - area.start)
        overlaps.append(Overlap(number, in_tile, in_area))
    return overlaps


class TileCache:
    """Reads areas of an image through the tiles that were used last, which threads share.

    `read_tile` decodes the given rows and columns, which are its result's last two axes.
    """

    def __init__(
        self,
        read_tile: Callable[[slice, slice], Array],
        size: tuple[int, ...],
        tile_size: tuple[int, ...],
        bytes_per_pixel: int,
    ) -> None:
        self._read_tile = read_tile
        self._size = size
        self._tile_size = tile_size
        self._capacity = max(_CACHE_BYTES // (bytes_per_pixel * tile_size[0] * tile_size[1]), 1)
        self._lock = threading.Lock()
        self._tiles: OrderedDict[tuple[int, int], Future[Array]] = OrderedDict()

    def read_area(self, rows: slice, columns: slice, index: tuple[int, ...] = ()) -> Array:
        """Return a copy of an area. `index` picks among the tiles' leading axes."""
        size = rows.stop - rows.start, columns.stop - columns.start
        downs = find_overlaps(rows, self._tile_size[0])
        acrosses = find_overlaps(columns, self._tile_size[1])
        needed = list(product(downs, acrosses))
        area = None
        # Tiles that another thread is decoding come last, so that both threads keep busy.
        for may_wait in (False, True):
            postponed = []
            for down, across in needed:
                tile = self._request(down.number, across.number)
                if not (may_wait or tile.done()):
                    postponed.append((down, across))
                    continue
                piece = tile.result()[index][..., down.in_tile, across.in_tile]
                if area is None:
                    area = np.empty((*piece.shape[:-2], *size), piece.dtype)
                area = paste(piece, area, (..., down.in_area, across.in_area))
            needed = postponed
        assert area is not None, "an area is never empty"
        return area

    def _request(self, row: int, column: int) -> Future[Array]:
        """Return a tile's future, after decoding the tile unless some thread has begun to."""
        with self._lock:
            if (row, column) in self._tiles:
                self._tiles.move_to_end((row, column))
                return self._tiles[row, column]
            tile = self._tiles[row, column] = Future()
            if len(self._tiles) > self._capacity:
                self._tiles.popitem(last=False)
        height, width = self._tile_size
        rows = slice(row * height, min((row + 1) * height, self._size[0]))
        columns = slice(column * width, min((column + 1) * width, self._size[1]))
        try:
            tile.set_result(self._read_tile(rows, columns))
        except Exception as error:
            tile.set_exception(error)
        finally:
            if not tile.done():  # Ctrl-C must leave no thread waiting.
                tile.cancel()
        return tile
