"""Images that are arrays: in memory, in Pillow, or in a store such as Zarr, HDF5 or Dask."""

import math
from functools import partial
from typing import Any

import numpy as np

from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.images import LazyImage, LazyPage, ReadOptions, without_ones
from lbpcore._readers.tiles import TileCache
from lbpcore._util import inputs
from lbpcore._util.types import Array

_LEAST_TILE_SIDE = 512  # Each read of a store takes about a millisecond, however small it is.


def is_lazy_array(source: Any) -> bool:
    """Tell whether a source is a Zarr, HDF5, Dask or xarray array, without importing those."""
    return type(source) is not np.ndarray and hasattr(source, "chunks") and hasattr(source, "dtype")


def chunk_shape(array: Any) -> tuple[int, ...]:
    """Return the shape of a lazy array's largest chunk. Without chunks, a row counts as one."""
    # An xarray array that does not use Dask keeps its file's chunks in its encoding.
    encoding = getattr(array, "encoding", {})
    chunks = array.chunks or encoding.get("chunks") or encoding.get("chunksizes")
    if not chunks or len(chunks) != len(array.shape):
        return (*[1] * (len(array.shape) - 1), array.shape[-1])
    return tuple(max(lengths) if isinstance(lengths, tuple) else lengths for lengths in chunks)


def open_array(source: Any, options: ReadOptions) -> LazyImage:
    """Open anything that NumPy takes for an array, and check its dtype and shape."""
    pixels = call_blaming_source(inputs.as_image, source, options.channel_axis)
    channel_axis = _check_shape(pixels.shape, options)
    if channel_axis is not None:
        pixels = np.moveaxis(pixels, channel_axis, -3)
    return wrap_pixels(pixels, options)


def as_mask_array(source: Any) -> Array:
    """Convert a mask or labels to an array of numbers, which keeps any mask of its own."""
    source = call_blaming_source(inputs.computed, source)
    values = call_blaming_source(inputs.numbers, "it", source)
    if values.ndim == 0 and values != values:
        raise BadSource("it is NaN, as a blank cell of a table is: pass None for no mask")
    return np.ma.masked_array(values, source.mask) if inputs.is_masked(source) else values


def wrap_pixels(pixels: Array, options: ReadOptions) -> LazyImage:
    """Present checked pixels, with any channels before the rows, as a lazy image."""
    n_leading = pixels.ndim - 2 - (options.channel_axis is not None)
    stack = _stack_of(pixels.shape[:n_leading], options)
    if len(stack) != n_leading:
        pixels = pixels.reshape(stack + pixels.shape[n_leading:])
    return LazyImage(stack, pixels.shape[-2:], lambda: pixels)


def _check_shape(shape: tuple[int, ...], options: ReadOptions) -> int | None:
    """Refuse a shape that is not an image's, and return the channel axis."""
    if options.role != "image":
        return None
    return call_blaming_source(inputs.check_shape, shape, options.channel_axis, options.n_axes)


def _stack_of(leading: tuple[int, ...], options: ReadOptions) -> tuple[int, ...]:
    """Drop the leading axes of length 1, except for a volume's axis of slices."""
    if options.n_axes == 3:
        return without_ones(leading[:-1]) + leading[-1:]
    return without_ones(leading)


class ChunkedImage(LazyImage):
    """A lazy array, which is read in whole chunks."""

    has_separate_pages = True
    chunks: tuple[int, ...]

    def __init__(self, array: Any, options: ReadOptions) -> None:
        shape = tuple(array.shape)
        if not all(isinstance(length, int | np.integer) for length in shape):
            raise BadSource(f"its shape, {shape}, is not known: call compute_chunk_sizes()")
        self._array = array
        self._dtype = call_blaming_source(inputs.numbers, "image", np.empty(0, array.dtype)).dtype
        channel_axis = _check_shape(shape, options)
        channel_axes = [] if channel_axis is None else [channel_axis % len(shape)]
        other_axes = [axis for axis in range(len(shape)) if axis not in channel_axes]
        self._stack_axes = other_axes[:-2]
        self._order = other_axes[:-2] + channel_axes + other_axes[-2:]
        self._page_shape = tuple(shape[axis] for axis in channel_axes + other_axes[-2:])
        self._leading = tuple(shape[axis] for axis in self._stack_axes)
        super().__init__(_stack_of(self._leading, options), self._page_shape[-2:], None)

        chunk = chunk_shape(array)
        self._pages_per_chunk = [chunk[axis] for axis in self._stack_axes]
        self.chunks = tuple(
            min(-(-_LEAST_TILE_SIDE // chunk[axis]) * chunk[axis], shape[axis])
            for axis in other_axes[-2:]
        )
        self._last_slab: tuple[list[slice], TileCache] | None = None

    def _read(self, pages: list[slice], rows: slice, columns: slice) -> Array:
        """Read a range along each stack axis, and put the channels before the rows."""
        index = [slice(None)] * len(self._order)
        axes = self._stack_axes + self._order[-2:]
        for axis, part in zip(axes, [*pages, rows, columns], strict=True):
            index[axis] = part
        pixels = call_blaming_source(lambda: inputs.as_image(self._array[tuple(index)]))
        return pixels.transpose(self._order)

    def _decode(self) -> Array:
        everything = slice(None)
        pixels = self._read([everything] * len(self._leading), everything, everything)
        return pixels.reshape(self.stack + self._page_shape)

    def _open_page(self, index: int) -> LazyPage:
        # Pages that lie in the same chunks form a slab, and share one cache.
        position = np.unravel_index(index, self._leading)
        within = tuple(int(i) % n for i, n in zip(position, self._pages_per_chunk, strict=True))
        slab = [
            slice(int(i) - offset, int(i) - offset + n)
            for i, offset, n in zip(position, within, self._pages_per_chunk, strict=True)
        ]
        last = self._last_slab
        if last is None or last[0] != slab:
            n_samples = math.prod((*self._pages_per_chunk, *self._page_shape[:-2]))
            n_bytes = n_samples * self._dtype.itemsize
            last = slab, TileCache(partial(self._read, slab), self.size, self.chunks, n_bytes)
            self._last_slab = last
        return LazyPage(self._page_shape, self._dtype, partial(last[1].read_area, index=within))
