"""A whole model, and how it meets images."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from lbpcore._extraction import DescribeBatch, Describer, Rows, concatenate, describe
from lbpcore._model.classifier import Classifier
from lbpcore._model.features import Features
from lbpcore._model.matcher import Matcher
from lbpcore._model.pooling import pooled
from lbpcore._model.windowing import MapDescriber, tiles_of
from lbpcore._readers import MAX_PIXELS
from lbpcore._regions import Windows
from lbpcore._scheduling import Budget, Deferred, Schedule, ordered_map
from lbpcore._sources import Batch, Failure, OpenSource, Sources
from lbpcore._util import threads
from lbpcore._util.types import Array

_IMAGES_AT_ONCE = 256  # at least, since each query goes over the whole gallery


class Evidence(NamedTuple):
    """Some sources' numbers and names, and for each a row that `Model.judge` can take.

    That is an image's features or, where the model has a window, its distances to the classes.
    """

    numbers: Array
    names: list[str]
    rows: Array
    is_empty: Array  # whether nothing was counted

    def subset(self, is_kept: Array) -> "Evidence":
        names = list(compress(self.names, is_kept))
        return Evidence(self.numbers[is_kept], names, self.rows[is_kept], self.is_empty[is_kept])


def empty_error(name: str, has_windows: bool) -> ValueError:
    """Say why an image gave nothing to learn from, or to classify."""
    lack = "window with enough coverage" if has_windows else "pixel to count"
    return ValueError(f"{name}: it has no {lack}")


class Model(NamedTuple):
    """The two steps of a model, with the names that they have in a pipeline."""

    features: Features
    classifier: Classifier
    step_names: tuple[str, str] = ("texturefeatures", "histogramclassifier")

    def with_threshold(self, max_distance: float | None) -> "Model":
        """Put a `max_distance` in place of its own, if one is given."""
        return self._replace(classifier=self.classifier.with_threshold(max_distance))

    def judge(self, workers: int | None = None) -> Matcher:
        """Give what finds the classes of the rows of `evidence`."""
        matcher = self.classifier.matcher(workers)
        return matcher.of_class_distances() if self.classifier.windowing else matcher

    def evidence(
        self, sources: Sources, schedule: Schedule, max_pixels: float = MAX_PIXELS
    ) -> Generator[Evidence | Failure, None, None]:
        """Meet each source, whole or through the model's windows. A failure may come early."""
        if self.classifier.windowing:
            results = self._pooled_distances(sources, schedule, max_pixels)
        else:
            describer = Describer(self.features.descriptor, self.features.settings(), max_pixels)
            work = DescribeBatch(describer, takes_names=True)
            results = describe(work, sources, schedule, self.features.n_channels)
        blocks: list[Rows] = []
        n_images = 0
        with closing(results):
            for result in results:
                if isinstance(result, Failure):
                    yield result
                elif isinstance(result, Rows):
                    blocks.append(result)
                    n_images += len(result.numbers)
                if n_images >= _IMAGES_AT_ONCE:
                    yield self._as_evidence(concatenate(blocks))
                    blocks = []
                    n_images = 0
        if blocks:
            yield self._as_evidence(concatenate(blocks))

    def _as_evidence(self, rows: Rows) -> Evidence:
        is_counted = np.isfinite(rows.features) if self.classifier.windowing else rows.features
        return Evidence(
            rows.numbers, rows.names, rows.features, np.asarray(~is_counted.any(axis=1))
        )

    def _pooled_distances(
        self, sources: Sources, schedule: Schedule, max_pixels: float
    ) -> Generator[Any, None, None]:
        """Yield a row of distances for each source. Workers are threads, which share the scorer."""
        assert self.classifier.windowing
        settings = self.features.settings(**self.classifier.windowing.map_settings())
        describer = MapDescriber(self.features.descriptor, settings, max_pixels)
        describer.check_ready()
        matcher = self.classifier.matcher().for_tiles(describer.dtype)

        def measure(budget: Budget, opened: OpenSource, number: int) -> Iterator[Any]:
            if budget.defers(opened):
                yield Deferred(number)
                return
            windows = self.features.windows_of(describer, opened, budget.threads)
            distances = self._pool(windows, settings.step, matcher, budget.threads)
            budget.n_bytes += distances.nbytes
            yield Rows(distances[None], np.array([number]), np.ones(1, int), names=[opened.name])

        def work(batch: Batch, budget: Budget) -> Generator[Any, None, None]:
            return budget.each_source(batch, describer.open, partial(measure, budget))

        on_threads = schedule._replace(may_use_processes=False)
        with closing(ordered_map(work, sources, on_threads)) as results:
            for _, result in results:
                yield result

    def _pool(
        self, windows: Windows, step: tuple[int, ...], matcher: Matcher, workers: int
    ) -> Array:
        """Pool each tile's windows, and then the tiles in order, so that threads change nothing."""
        rule = self.classifier.pooling_rule
        tiles = tiles_of(windows, step)
        distances = np.full((len(tiles), len(self.classifier.classes)), np.inf)
        n_windows = np.zeros(len(tiles))

        def pool_tile(index: int, workers: int) -> None:
            rows = windows.rows_at(tiles[index], workers).features
            if len(rows):
                found = replace(matcher, workers=workers).class_distances(rows, np.float64)
                distances[index], n_windows[index] = pooled(rule, found)

        threads.share_out(pool_tile, range(len(tiles)), workers)
        return pooled(rule, distances, n_windows)[0]
