"""Dask arrays whose chunks are read from image files, on the workers."""

import math
import os
from functools import partial
from itertools import product, repeat
from typing import Any

import dask
import dask.array as da
import numpy as np

from lbpcore._batch.describing import Describer, Settings
from lbpcore._batch.extract import matrix, tolerance
from lbpcore._batch.scheduling import Schedule
from lbpcore._batch.sources import FAILURES, Batch, Sources
from lbpcore._descriptors.base import Descriptor
from lbpcore._io.images import ReadOptions
from lbpcore._io.opening import open_file
from lbpcore._io.reading import check_read_options
from lbpcore._util import threads
from lbpcore._util.types import Array

_FEW_CHUNKS = 256  # each costs Dask about as long as a tile takes to decode
_LARGEST_SIDE = 4096
_ROW_BYTES = 1 << 25  # in a chunk


def _piece(
    path: str, request: ReadOptions, page: int, rows: slice, cols: slice, n_axes: int
) -> Array:
    with open_file(path, request) as file:
        return file.page(page)[..., rows, cols][(None,) * n_axes]


def _whole(path: str, request: ReadOptions) -> Array:
    with open_file(path, request) as file:
        return file.read()


def read_image(path: str, channel_axis: int | None, level: int) -> da.Array:
    request, name = check_read_options(channel_axis, level), f"lbpcore-image-{os.urandom(8).hex()}"
    with open_file(path, request) as file:
        first, stack, size, tile = file.page(0), file.stack, file.size, file.chunks
        has_pieces = tile is not None or file.has_separate_pages
    channels, origin = first.shape[:-2], (0,) * (len(first.shape) - 2)
    if not has_pieces:
        tasks = {(name, *[0] * len(stack), *origin, 0, 0): (partial(_whole, path, request),)}
        chunks: list[tuple[int, ...]] = [(n,) for n in (*stack, *channels, *size)]
    else:
        side = tile or size
        n_tiles = math.prod(-(-n // each) for n, each in zip(size, side, strict=True))
        together = math.ceil(math.sqrt(n_tiles / _FEW_CHUNKS))
        together = max(1, min(together, _LARGEST_SIDE // max(side)))
        spans = [threads.blocks(n, together * each) for n, each in zip(size, side, strict=True)]
        tasks = {
            (name, *index, *origin, i, j): (
                partial(_piece, path, request, page, slice(*rows), slice(*cols), len(stack)),
            )
            for page, index in enumerate(np.ndindex(stack))
            for (i, rows), (j, cols) in product(*map(enumerate, spans))
        }
        chunks = [(1,) * n for n in stack] + [(n,) for n in channels]
        chunks += [tuple(stop - start for start, stop in along) for along in spans]
    meta = np.empty((0,) * len(chunks), first.dtype)
    is_masked = isinstance(first, np.ma.MaskedArray) or getattr(first, "is_masked", False)
    pixels = da.Array(tasks, name, tuple(chunks), meta=np.ma.asarray(meta) if is_masked else meta)
    return pixels if channel_axis is None else da.moveaxis(pixels, -3, channel_axis)


def _rows(
    describer: Describer, batch: Batch, dtype: Any, n_channels: int, on_failure: Any, workers: int
) -> Array:
    sources = Sources(batch.images, batch.masks, None, describer.request.channel_axis)
    return matrix(describer, sources, Schedule(workers), on_failure, dtype, n_channels)


def _n_channels(describer: Describer, batch: Batch) -> int | None:
    for source in batch.sources():
        try:
            return describer.n_channels(source)
        except FAILURES:
            continue
    return None


def extract(
    descriptor: Descriptor, settings: Settings, paths: Any, masks: Any, errors: str, workers: int
) -> da.Array:
    describer = Describer(descriptor, settings)
    describer.check_ready()
    on_failure, dtype = tolerance(errors, describer)
    paths = list(paths) if hasattr(paths, "__next__") else paths
    sources = Sources(paths, masks, None, settings.channel_axis)
    size = min(-(-(sources.count or 1) // 64), 512, max(1, _ROW_BYTES // (8 * describer.width)))
    batches = [batch.with_absolute_paths() for batch in sources.batches(repeat(size))]

    n_channels = 1
    if settings.channel_axis is not None:
        found = (dask.delayed(partial(_n_channels, describer, b))().compute() for b in batches)
        n_channels = next(filter(None, found), 3)
    name, width = f"lbpcore-extract-{os.urandom(8).hex()}", n_channels * describer.width
    if not batches:
        return da.zeros((0, width), dtype=dtype)
    tasks = {
        (name, i, 0): (partial(_rows, describer, batch, dtype, n_channels, on_failure, workers),)
        for i, batch in enumerate(batches)
    }
    chunks = tuple(len(batch.images) for batch in batches), (width,)
    return da.Array(tasks, name, chunks, meta=np.empty((0, 0), dtype))
