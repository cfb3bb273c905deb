"""A Dask array of features, whose chunks are batches of sources that the workers describe."""

import os
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from lbpcore._descriptors import Descriptor
from lbpcore._extraction import Describer, Settings, feature_matrix, matrix_dtype
from lbpcore._readers import SOURCE_ERRORS
from lbpcore._scheduling import Schedule, working_folder
from lbpcore._sources import Batch, Source, Sources
from lbpcore._util import threads
from lbpcore._util.types import Array

_CHUNKS_OF_ROWS = 64
_MOST_ROWS = 512
_ROW_BYTES = 1 << 25  # This is for one chunk.


def lazy_features(
    descriptor: Descriptor, settings: Settings, paths: Any, masks: Any, errors: str, workers: int
) -> da.Array:
    """Make the array of `lbpcore.dask.extract`, with a chunk for each batch of sources."""
    describer = Describer(descriptor, settings)
    describer.check_ready()
    dtype = matrix_dtype(describer, errors)
    kept = Sources(paths, masks, None, settings.channel_axis).kept()
    drawn = list(Batch.of(0, kept).under(working_folder()).sources())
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
