"""A Dask array of an image file, whose chunks are decoded on the workers."""

import math
import os
import threading
import weakref
from functools import partial
from itertools import product
from typing import Any

import dask.array as da
import numpy as np

from lbpcore._readers import LazyImage, ReadOptions, check_read_options, open_file
from lbpcore._util import threads
from lbpcore._util.types import Array

_CHUNKS_OF_TILES = 256  # Each costs Dask about as long as a tile takes to decode.
_LARGEST_SIDE = 4096


class _SharedFile:
    """An image file that one process's chunks share, and that is closed when Dask lets go of it.

    Opening a TIFF takes a pass over all its pages, so a chunk for each page cannot open it anew.
    """

    def __init__(self, path: str, options: ReadOptions) -> None:
        self._path = path
        self._options = options
        self._lock = threading.Lock()
        self._image: LazyImage | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _SharedFile, (self._path, self._options)

    def image(self) -> LazyImage:
        """Open the file, unless that has been done."""
        with self._lock:
            if self._image is None:
                self._image = open_file(self._path, self._options)
                weakref.finalize(self, self._image.close)
            return self._image


def lazy_image(path: str, channel_axis: int | None, level: int) -> da.Array:
    """Make the array of `lbpcore.dask.read_image`, for an absolute path."""
    options = check_read_options(channel_axis, level)
    with open_file(path, options) as image:
        first = image.page(0)
    channels = first.shape[:-2]
    name = f"lbpcore-image-{os.urandom(8).hex()}"
    file_key = f"open-{name}"
    tasks: dict[Any, Any] = {file_key: (partial(_SharedFile, path, options),)}
    chunks: list[tuple[int, ...]]
    if image.chunks or image.has_separate_pages:
        spans = _spans(image.size, image.chunks or image.size)
        for page, index in enumerate(np.ndindex(image.stack)):
            for (i, rows), (j, cols) in product(*map(enumerate, spans)):
                read = partial(_read_area, page, slice(*rows), slice(*cols), len(index))
                tasks[name, *index, *[0] * len(channels), i, j] = read, file_key
        chunks = [(1,) * n for n in image.stack] + [(n,) for n in channels]
        chunks += [tuple(stop - start for start, stop in along) for along in spans]
    else:
        chunks = [(n,) for n in (*image.stack, *channels, *image.size)]
        tasks[name, *[0] * len(chunks)] = _read_whole, file_key
    meta = np.empty((0,) * len(chunks), first.dtype)
    is_masked = isinstance(first, np.ma.MaskedArray) or getattr(first, "is_masked", False)
    pixels = da.Array(tasks, name, tuple(chunks), meta=np.ma.asarray(meta) if is_masked else meta)
    return pixels if channel_axis is None else da.moveaxis(pixels, -3, channel_axis)


def _spans(size: tuple[int, ...], tile: tuple[int, ...]) -> list[list[tuple[int, int]]]:
    """Cut a page's rows and its columns into chunks of whole tiles."""
    n_tiles = math.prod(-(-n // side) for n, side in zip(size, tile, strict=True))
    together = min(math.ceil(math.sqrt(n_tiles / _CHUNKS_OF_TILES)), _LARGEST_SIDE // max(tile))
    return [threads.blocks(n, max(together, 1) * side) for n, side in zip(size, tile, strict=True)]


def _read_area(page: int, rows: slice, cols: slice, n_stack_axes: int, file: _SharedFile) -> Array:
    return file.image().page(page)[..., rows, cols][(None,) * n_stack_axes]


def _read_whole(file: _SharedFile) -> Array:
    return file.image().read()
