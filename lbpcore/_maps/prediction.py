"""Classifying the windows of an image, a tile of the map at a time."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lbpcore._maps.result import MASKED, TextureMap
from lbpcore._model import Features, MapDescriber, Matcher, Matches, Model, Place, tiles_of
from lbpcore._readers import MAX_PIXELS
from lbpcore._regions import result_dtype
from lbpcore._sources import Source
from lbpcore._util import checks, machine, threads
from lbpcore._util.types import Array

_MIN_COVERAGE = 0.5

# It takes rows and a number of threads. A row in which nothing was counted is infinitely far.
Classify = Callable[[Array, int], Matches]


class MapSettings(NamedTuple):
    """What the user chose for a map. None stands for a default."""

    window: Any = None
    step: Any = None
    min_coverage: float | None = None
    level: int = 0
    max_pixels: float = MAX_PIXELS  # of a file that cannot be streamed


class MapMaker:
    """Makes the maps of any number of images, with settings that are checked once."""

    def __init__(self, features: Features, settings: MapSettings, classify: Classify) -> None:
        if features.settings().grid is not None:
            raise ValueError("a model with a grid cannot make a map: train one without")
        if settings.window is None:
            raise ValueError("the model was not trained on windows, so a map needs a window size")
        chosen = features.settings(
            window=settings.window,
            step=settings.step,
            min_coverage=_MIN_COVERAGE if settings.min_coverage is None else settings.min_coverage,
            level=settings.level,
        )
        self._describer = MapDescriber(features.descriptor, chosen, settings.max_pixels)
        self._describer.check_ready()
        self._features = features
        self._classify = classify

    @classmethod
    def of_model(
        cls,
        model: Model,
        settings: MapSettings,
        max_distance: float | None = None,
        needs_distances: bool = True,
    ) -> "MapMaker":
        """Map with a model, whose own settings fill the gaps, and whose threshold may give way."""
        if model.classifier.windowing:
            settings = _with_defaults(settings, model, has_threshold=max_distance is not None)
        matcher = model.with_threshold(max_distance).classifier.matcher()
        matcher = matcher.for_tiles(result_dtype(model.features.settings().norm))
        ask = Matcher.best if needs_distances else Matcher.best_classes

        def classify(rows: Array, workers: int) -> Matches:
            return ask(replace(matcher, workers=workers), rows)

        return cls(model.features, settings, classify)

    def map(self, source: Source, workers: int, progress: bool = False) -> TextureMap:
        """Classify the windows of one image."""
        from tqdm.auto import tqdm

        step = self._describer.settings.step
        with self._describer.open(source) as opened:
            shape = self._describer.map_shape(opened.image.size)
            machine.check_fits((*shape, 10), np.uint8, "take a larger step, or a smaller level")
            windows = self._features.windows_of(self._describer, opened, workers)
            windows, inner = windows.without_repeats()
            classes = np.full(shape, MASKED, np.int32)
            distances = np.full(shape, np.nan, np.float32)
            lock = threading.Lock()

            def fill(place: Place, workers: int) -> None:
                _, is_covered, rows = windows.rows_at(place, workers)
                if len(rows):
                    best = self._classify(rows, workers)
                    is_empty = np.isinf(best.distances)
                    classes[inner][place][is_covered] = np.where(is_empty, MASKED, best.indices)
                    found = np.where(is_empty, np.nan, best.distances)
                    distances[inner][place][is_covered] = found
                with lock:
                    bar.update(is_covered.size)

            total = math.prod(windows.shape)
            with tqdm(total=total, unit=" windows", unit_scale=True, disable=not progress) as bar:
                threads.share_out(fill, tiles_of(windows, step), workers)

        _repeat_edges(classes, inner)
        _repeat_edges(distances, inner)
        is_masked = np.isnan(distances)
        result = TextureMap(
            np.ma.masked_array(classes, is_masked, fill_value=MASKED),
            np.ma.masked_array(distances, is_masked.copy(), fill_value=np.nan),
        )
        result.step = step
        result.image_size = opened.image.size
        return result


def _repeat_edges(entries: Array, inner: Place) -> None:
    """Give each entry outside a rectangle the value of the nearest inside."""
    for lines, kept in zip((entries, entries.T), inner, strict=True):
        lines[: kept.start] = lines[kept.start].copy()
        lines[kept.stop :] = lines[kept.stop - 1].copy()


def _with_defaults(settings: MapSettings, model: Model, has_threshold: bool) -> MapSettings:
    """Fill in the settings of a model with a window."""
    windowing = model.classifier.windowing
    assert windowing is not None
    if settings.window is not None and checks.sizes("window", settings.window) != windowing.size:
        if model.classifier.parameters.max_distance is not None and not has_threshold:
            raise ValueError(
                "the model's threshold holds only for windows of {}x{}: for another size, give a "
                "max_distance too (--max-distance)".format(*windowing.size)
            )
        return settings
    if windowing.samples == "tiles":
        return settings._replace(window=windowing.size)
    coverage = settings.min_coverage
    return settings._replace(
        window=windowing.size,
        step=windowing.map_step if settings.step is None else settings.step,
        min_coverage=windowing.min_coverage if coverage is None else coverage,
    )
