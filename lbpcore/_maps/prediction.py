"""Classifying the windows of an image, a tile of the map at a time."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from lbpcore._estimators.classifier import matcher_of
from lbpcore._estimators.features import describer_of
from lbpcore._estimators.models import steps_of
from lbpcore._extraction import Describer
from lbpcore._maps.result import TextureMap
from lbpcore._maps.term_tables import TermTable, make_term_table
from lbpcore._model.matcher import Matcher, Matches
from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import MAX_PIXELS
from lbpcore._regions import (
    Cells,
    Counter,
    by_region,
    coverage,
    divide,
    normalised,
    region_histograms,
    result_dtype,
)
from lbpcore._sources import Page, source_of
from lbpcore._util import machine, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array

_TILE_BINS = 1 << 20  # in all the windows of a tile
_TILE_SIDE = 2048  # pixels
_STRIP_TILES = 4  # Tiles go down strips this wide, so that a file's cache holds what they share.


@public
def predict_map(
    model: Any,
    image: Any,
    *,
    window: int | tuple[int, int] | None = None,
    step: int | tuple[int, int] | None = None,
    mask: Any = None,
    min_coverage: float = 0.5,
    level: int = 0,
    progress: bool = False,
    workers: int | None = -1,
) -> TextureMap:
    """Classify the windows that cover an image, in bounded memory.

    They are the windows of ``histogram(..., centred=True)``, so the map has an entry for each
    `step` by `step` pixels, and at step 1 it has the image's shape.

    Parameters
    ----------
    model : sklearn.pipeline.Pipeline
        A fitted `TextureFeatures` without a grid, then a `HistogramClassifier`.
    image : array_like, path or other source
        One image, as `extract` takes it. It may be a slide of any size.
    window : int or (int, int), optional
        Defaults to the one that ``lbpcore train --window`` gave the model.
    step : int or (int, int), optional
        Defaults to the window, and may not exceed it.
    mask : array_like, path or other source, optional
        Only the pixels at which it is not 0 are counted.
    min_coverage : float
        The share of a window that must be under the mask and have data.
    level : int
        The level of a pyramid. The window and the step are in its pixels.
    progress : bool
        Whether to show a progress bar.
    workers : int, optional
        Threads. None is one, and -1 is all.

    Returns
    -------
    classes : numpy.ma.MaskedArray of int32
        Indices into ``model.classes_``, and -1 where no class is within its ``max_distance``.
    distances : numpy.ma.MaskedArray of float32
        To the nearest class. Both are masked where the coverage is too low, or nothing was counted.

    Raises
    ------
    ValueError, TypeError, OSError
        If the model has a grid, there is no window, the window or the step does not fit, or the
        image is bad or unlike the training images.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> flat, striped = np.zeros((16, 16)), np.tile([0, 1], (16, 8))
    >>> model = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier("chi2"))
    >>> model = model.fit([flat, striped], ["flat", "striped"])
    >>> lc.predict_map(model, np.hstack([flat, striped, flat]), window=16).classes.tolist()
    [[0, 1, 0]]
    """
    return map_source(
        model,
        image,
        mask,
        progress,
        workers,
        window,
        step=step,
        min_coverage=min_coverage,
        level=level,
    )


def map_source(
    model: Any,
    image: Any,
    mask: Any,
    progress: bool,
    workers: int | None,
    window: Any,
    max_pixels: float = MAX_PIXELS,
    **settings: Any,
) -> TextureMap:
    """Do `predict_map`, with a limit on the pixels of a file that cannot be streamed.

    `settings` are the step, the least coverage and the level.
    """
    features, classifier = steps_of(model)
    if features.grid is not None:
        raise ValueError("a model with a grid cannot make a map: train one without")
    if window is None:
        window = classifier.window_
    if window is None:
        raise ValueError("the model was not trained on windows, so a map needs a window size")
    describer = describer_of(features, max_pixels, window=window, **settings)
    describer.check_ready()
    matcher = matcher_of(classifier)
    n_threads = threads.resolve(workers)

    with describer.open(source_of(image, mask)) as opened:
        if opened.labels is not None:
            raise BadSource("a map takes no labels")
        page = opened.only_page()
        n_channels = math.prod(page.pixels.shape[:-2])
        if n_channels != features.n_channels_:
            raise BadSource(f"it has {n_channels} channels, and the model {features.n_channels_}")
        return _map_page(page, describer, matcher, progress, n_threads)


class _MapTile(NamedTuple):
    """A rectangle of the map's entries."""

    rows: slice
    cols: slice


@dataclass
class _MapFiller:
    """Fills tiles of `classes` and `distances`, which start as -1 and NaN."""

    page: Page
    counter: Counter
    rows: Cells
    cols: Cells
    norm: str | None
    min_coverage: float
    matcher: Matcher
    table: TermTable | None
    classes: Array
    distances: Array

    def fill(self, tile: _MapTile) -> None:
        down = self.rows.part(tile.rows)
        across = self.cols.part(tile.cols)
        is_covered = coverage(self.counter.blocks, down, across) >= self.min_coverage
        if not is_covered.any():
            return
        norm = None if self.table else self.norm
        rows = by_region(region_histograms(self.counter, down, across, norm, self.matcher.workers))
        if not is_covered.all():
            rows = rows[is_covered.ravel()]
        best = self._look_up(self.table, rows) if self.table else self.matcher.best(rows)

        # Only a row with no finite distance can be empty, so that few rows are read again.
        is_empty = np.isinf(best.distances)
        is_empty[is_empty] = ~rows[is_empty].any(axis=1)
        best.indices[is_empty] = -1
        best.distances[is_empty] = np.nan
        self.classes[tile][is_covered] = best.indices
        self.distances[tile][is_covered] = best.distances

    def _look_up(self, table: TermTable, counts: Array) -> Matches:
        """Classify counts by the table, and those that it cannot tell by the usual way."""
        found, is_done = table.distances(counts)
        scorer = self.matcher.scorer(result_dtype(self.norm))
        best = self.matcher.best_from(found.astype(scorer.dtype, copy=False), scorer)
        if not is_done.all():
            by_channel = counts[~is_done].reshape(-1, self.counter.plan.n_bins)
            rows = normalised(self.counter.plan, by_channel, self.norm)
            rest = self.matcher.best(rows.reshape(-1, counts.shape[1]))
            best.indices[~is_done] = rest.indices
            best.distances[~is_done] = rest.distances
        return best


def _map_page(
    page: Page, describer: Describer, matcher: Matcher, progress: bool, workers: int
) -> TextureMap:
    settings = describer.settings
    shape, divisions = divide(page.size, None, settings.window, settings.step, None, centred=True)
    machine.check_fits((*shape, 10), np.uint8, "take a larger step, or a smaller level")
    counter = describer.counter(page, workers)
    tiles = list(_tiles(shape, settings.step, counter.count * describer.width))
    has_many_tiles = len(tiles) >= 2 * workers  # a few tiles get all the threads in turn
    matcher = replace(matcher, workers=1 if has_many_tiles else workers, uses_blas=False)
    matcher.scorer(describer.dtype)  # which each thread would otherwise prepare for itself
    table = None
    if settings.norm in (None, "l1"):
        n_histograms = counter.count * describer.plan.n_outputs
        table = make_term_table(matcher, math.prod(settings.window), n_histograms, math.prod(shape))
    filler = _MapFiller(
        page=page,
        counter=counter,
        rows=divisions[0].cells(),
        cols=divisions[1].cells(),
        norm=settings.norm,
        min_coverage=settings.min_coverage,
        matcher=matcher,
        table=table,
        classes=np.full(shape, -1, np.int32),
        distances=np.full(shape, np.nan, np.float32),
    )

    lock = threading.Lock()
    with tqdm(
        total=math.prod(shape), unit=" windows", unit_scale=True, disable=not progress
    ) as bar:

        def fill(tile: _MapTile) -> None:
            filler.fill(tile)
            with lock:
                bar.update(filler.classes[tile].size)

        threads.run(fill, tiles, workers if has_many_tiles else 1)

    is_masked = np.isnan(filler.distances)
    result = TextureMap(
        np.ma.masked_array(filler.classes, is_masked, fill_value=-1),
        np.ma.masked_array(filler.distances, is_masked.copy(), fill_value=np.nan),
    )
    result.step = settings.step
    result.image_size = page.size
    return result


def _tiles(shape: tuple[int, ...], step: tuple[int, ...], n_bins: int) -> Iterator[_MapTile]:
    """Cut a map into tiles whose windows take little memory, and little time."""
    n_windows = max(_TILE_BINS // n_bins, 1)
    width = min(math.isqrt(n_windows), max(_TILE_SIDE // step[1], 1), shape[1])
    height = min(n_windows // width, max(_TILE_SIDE // step[0], 1))
    columns = threads.blocks(shape[1], width)
    for first, stop in threads.blocks(len(columns), _STRIP_TILES):
        for rows in threads.blocks(shape[0], height):
            for cols in columns[first:stop]:
                yield _MapTile(slice(*rows), slice(*cols))
