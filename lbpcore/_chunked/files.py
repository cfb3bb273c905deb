"""Dask arrays whose chunks are read from image files, on the workers."""

import math
import os
from functools import partial
from itertools import product
from typing import Any

import dask
import dask.array as da
import numpy as np

from lbpcore._batch.describing import Describer, Settings
from lbpcore._batch.drawing import Sources
from lbpcore._batch.extract import feature_matrix, matrix_dtype
from lbpcore._batch.scheduling import Schedule, working_folder
from lbpcore._batch.sources import Batch, Source
from lbpcore._descriptors.base import Descriptor
from lbpcore._io.errors import SOURCE_ERRORS
from lbpcore._io.images import LazyImage, ReadOptions, stack_arrays
from lbpcore._io.opening import open_file
from lbpcore._io.reading import check_read_options
from lbpcore._util import threads
from lbpcore._util.types import Array

# Each chunk opens the file again, which for a TIFF means a pass over all its pages. So the number
# of chunks must not grow with the pages, until they are too large for memory.
_CHUNKS_OF_PAGES = 16
_CHUNK_PIXELS = 1 << 25
_CHUNKS_OF_TILES = 256  # Each costs Dask about as long as a tile takes to decode.
_LARGEST_SIDE = 4096
_CHUNKS_OF_ROWS = 64
_MOST_ROWS = 512
_ROW_BYTES = 1 << 25  # This is for one chunk.

Spans = list[tuple[int, int]]


def read_image(path: str, channel_axis: int | None, level: int) -> da.Array:
    """Make the array of `lbpcore.dask.read_image`, for an absolute path."""
    options = check_read_options(channel_axis, level)
    with open_file(path, options) as image:
        first = image.page(0)
        stack_spans, size_spans = _spans(image)
    channel_spans = [[(0, n)] for n in first.shape[:-2]]
    spans = stack_spans + channel_spans + size_spans
    name = f"lbpcore-image-{os.urandom(8).hex()}"
    tasks = {}
    for numbered in product(*map(enumerate, spans)):
        key = name, *(number for number, _ in numbered)
        tasks[key] = (partial(_read_chunk, path, options, [slice(*each) for _, each in numbered]),)
    chunks = tuple(tuple(stop - start for start, stop in along) for along in spans)
    meta = np.empty((0,) * len(chunks), first.dtype)
    is_masked = isinstance(first, np.ma.MaskedArray) or getattr(first, "is_masked", False)
    pixels = da.Array(tasks, name, chunks, meta=np.ma.asarray(meta) if is_masked else meta)
    return pixels if channel_axis is None else da.moveaxis(pixels, -3, channel_axis)


def _spans(image: LazyImage) -> tuple[list[Spans], list[Spans]]:
    """Cut the axes of a file's stack, and its rows and columns, into chunks."""
    tile = image.chunks or image.size
    n_tiles = math.prod(-(-n // side) for n, side in zip(image.size, tile, strict=True))
    n_pages = math.prod(image.stack)
    tiles_wanted = _CHUNKS_OF_TILES if n_pages <= _CHUNKS_OF_PAGES else 1
    together = min(math.ceil(math.sqrt(n_tiles / tiles_wanted)), _LARGEST_SIDE // max(tile))
    sides = [min(n, max(together, 1) * side) for n, side in zip(image.size, tile, strict=True)]

    depth = n_pages
    if image.chunks or image.has_separate_pages:
        depth = min(-(-n_pages // _CHUNKS_OF_PAGES), _CHUNK_PIXELS // math.prod(sides))
    stack_spans: list[Spans] = []
    for length in reversed(image.stack):
        stack_spans.insert(0, threads.blocks(length, depth))
        depth //= length
    return stack_spans, list(map(threads.blocks, image.size, sides))


def _read_chunk(path: str, options: ReadOptions, area: list[slice]) -> Array:
    """Read a slice of every axis of a file's array."""
    with open_file(path, options) as image:
        if not (image.chunks or image.has_separate_pages):
            return image.read()
        numbers = np.arange(math.prod(image.stack)).reshape(image.stack)
        numbers = numbers[tuple(area[: len(image.stack)])]
        pages = [image.page(int(number))[..., area[-2], area[-1]] for number in numbers.flat]
    return stack_arrays(pages).reshape(numbers.shape + pages[0].shape)


def extract(
    descriptor: Descriptor, settings: Settings, paths: Any, masks: Any, errors: str, workers: int
) -> da.Array:
    """Make the array of `lbpcore.dask.extract`, with a chunk for each batch of sources."""
    describer = Describer(descriptor, settings)
    describer.check_ready()
    dtype = matrix_dtype(describer, errors)
    kept = Sources(paths, masks, None, settings.channel_axis).kept()
    absolute = Batch.of(0, kept).under(working_folder())
    drawn = list(map(absolute.source, range(len(kept))))
    size = min(-(-len(drawn) // _CHUNKS_OF_ROWS), _MOST_ROWS, _ROW_BYTES // (8 * describer.width))
    batches = [drawn[start:stop] for start, stop in threads.blocks(len(drawn), size)]

    n_channels = 1
    if describer.has_channels:
        found = (dask.delayed(partial(_n_channels, describer, b))().compute() for b in batches)
        n_channels = next(filter(None, found), 3)
    width = n_channels * describer.width
    if not batches:
        return da.zeros((0, width), dtype=dtype)
    name = f"lbpcore-extract-{os.urandom(8).hex()}"
    schedule = Schedule(workers, may_use_processes=False)
    tasks = {
        (name, i, 0): (partial(_rows, describer, batch, schedule, errors, n_channels),)
        for i, batch in enumerate(batches)
    }
    chunks = tuple(map(len, batches)), (width,)
    return da.Array(tasks, name, chunks, meta=np.empty((0, 0), dtype))


def _rows(
    describer: Describer, batch: list[Source], schedule: Schedule, errors: str, n_channels: int
) -> Array:
    sources = Sources(batch, channel_axis=describer.settings.channel_axis)
    return feature_matrix(describer, sources, schedule, errors, n_channels)


def _n_channels(describer: Describer, batch: list[Source]) -> int | None:
    """Count the channels of the first source that opens, if any does."""
    for source in batch:
        try:
            return describer.n_channels(source)
        except SOURCE_ERRORS:
            continue
    return None
