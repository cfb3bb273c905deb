"""A small copy of an image of any size, to draw a map over."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lbpcore._readers import LazyImage, ReadOptions, is_content, is_path, open_image
from lbpcore._sources import Source
from lbpcore._util import inputs, threads
from lbpcore._util.types import Array

LONGEST_SIDE = 1600  # pixels that a figure can show
_BLOCK_SIDE = 2048


class Backdrop(NamedTuple):
    """Grey pixels, masked where there is no data, and the rows and columns that they stand for."""

    pixels: Array
    size: tuple[int, ...]


def read_backdrop(source: Any, options: ReadOptions, workers: int = -1) -> Backdrop:
    """Read every few pixels of a source, from the smallest level of a pyramid that has enough."""
    if isinstance(source, Source):
        source = source.image
    shape: Any = np.shape(source) if isinstance(source, list) else getattr(source, "shape", ())
    if is_path(source) or is_content(source) or isinstance(source, tuple):
        options = options._replace(channel_axis=-1)
    elif len(shape) == 3:
        options = options._replace(channel_axis=-1 if shape[-1] < shape[0] else -3)
    with open_image(source, options) as image:
        size = image.size
        levels = enumerate(image.level_sizes())
        large_levels = [level for level, sides in levels if LONGEST_SIDE <= max(sides) < max(size)]
        if large_levels:
            image.select_level(large_levels[-1])
        if image.stack:
            raise ValueError(f"image must be one image, not a stack of {image.stack}")
        return Backdrop(_subsampled(image, threads.resolve(workers)), size)


def _subsampled(image: LazyImage, workers: int) -> Array:
    """Take every few pixels of an image, and average any channels."""
    page = image.page(0)
    stride = -(-max(image.size) // LONGEST_SIDE)
    side = stride * max(_BLOCK_SIDE // stride, 1)
    out = np.empty([-(-length // stride) for length in image.size], np.float32)

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        block = page[..., top : top + side, left : left + side]
        block = block[..., ::stride, ::stride].astype(np.float32)
        if inputs.is_masked(block):
            block = block.filled(np.nan)
        grey = block.mean(axis=0) if block.ndim == 3 else block
        out[top // stride :, left // stride :][: grey.shape[0], : grey.shape[1]] = grey

    corners = product(range(0, image.size[0], side), range(0, image.size[1], side))
    threads.run(fill, list(corners), workers)
    return np.ma.masked_invalid(out)
