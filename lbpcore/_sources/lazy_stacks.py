"""Taking the images of a Zarr, HDF5, Dask or xarray stack, with each chunk read about once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbpcore._readers import SOURCE_ERRORS, call_blaming_source, chunk_shape
from lbpcore._util import inputs, threads
from lbpcore._util.types import DType

_LEAST_BYTES = 1 << 24  # Each read has a fixed cost, which for Dask grows with the whole graph.
_MOST_BYTES = 1 << 27


@dataclass
class _ImageOfStack:
    """One image of a lazy stack, as a lazy array of its own."""

    stack: Any
    index: int
    shape: tuple[int, ...]
    dtype: DType
    chunks: tuple[int, ...]

    def __getitem__(self, area: tuple[slice, ...]) -> Any:
        return self.stack[(self.index, *area)]


def images_of(stack: Any) -> Iterator[Any]:
    """Yield each image along the first axis, or the error in reading it.

    Small images are read many at a time, and a large one is left to be streamed.
    """
    count, *shape = stack.shape
    depth, *chunk = chunk_shape(stack)
    image_bytes = max(1, math.prod(shape) * np.dtype(stack.dtype).itemsize)
    # Streaming would read a chunk again for each image in it, so it is the last resort for those.
    if image_bytes > (_LEAST_BYTES if depth == 1 else _MOST_BYTES) // 4:
        for index in range(count):
            yield _ImageOfStack(stack, index, tuple(shape), stack.dtype, tuple(chunk))
        return
    at_once = depth * max(1, _LEAST_BYTES // (depth * image_bytes))
    # A chunk is whole in memory anyway while it is read, but a layer of many may be too much.
    if tuple(chunk) != tuple(shape):
        at_once = min(at_once, _MOST_BYTES // image_bytes)
    for start, stop in threads.blocks(count, at_once):
        yield from _read(stack, start, stop, depth)


def _read(stack: Any, start: int, stop: int, depth: int) -> Iterator[Any]:
    """Yield a range of images. A damaged chunk, of this depth, fails only the images in it."""
    try:
        images = call_blaming_source(lambda: np.asanyarray(inputs.computed(stack[start:stop])))
    except SOURCE_ERRORS as error:
        if stop - start <= depth:
            yield from [error] * (stop - start)
        else:
            for first in range(start, stop, depth):
                yield from _read(stack, first, min(first + depth, stop), depth)
    else:
        yield from images
