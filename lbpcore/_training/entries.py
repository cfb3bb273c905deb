"""Samples that are the entries of a map, and that a second image gives their classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lbpcore._extraction import Rows, rows_of_one_source
from lbpcore._model import MapDescriber, Place, tiles_of
from lbpcore._readers import BadSource, LazyImage, Role
from lbpcore._regions import Windows
from lbpcore._sources import OpenSource, Page, Source
from lbpcore._util import inputs
from lbpcore._util.types import Array


class _EntryDescriber(MapDescriber):
    """It gives a row for each chosen entry, with its label. Each counts its whole window."""

    def rows_of(self, opened: OpenSource, workers: int) -> Iterator[Rows]:
        for page in opened.pages():
            windows = self.windows(page, workers)
            no_rows = np.empty((0, windows.n_features), self.dtype)  # There may be no entry.
            yield rows_of_one_source(no_rows, labels=np.empty(0, np.int64))
            yield from self._rows_of_entries(page, windows, workers)

    def _rows_of_entries(self, page: Page, windows: Windows, workers: int) -> Iterator[Rows]:
        raise NotImplementedError

    def _pixels_of(self, image: Any, place: Place) -> Any:
        """Read the pixels that some entries stand for."""
        down, across = self.settings.step
        rows, cols = place
        own_rows = slice(rows.start * down, rows.stop * down)
        own_cols = slice(cols.start * across, cols.stop * across)
        return image[..., own_rows, own_cols]

    def _of_each_entry(self, reduce: np.ufunc, pixels: Array) -> Array:
        """Reduce each `step` by `step` pixels to one value."""
        for axis, step in enumerate(self.settings.step):
            pixels = reduce.reduceat(pixels, np.arange(0, pixels.shape[axis], step), axis)
        return pixels


class StrokeDescriber(_EntryDescriber):
    """It takes the entries whose pixels hold exactly one label above 0.

    Each label that was painted also gets an all-zero row, which shows it even if no entry does.
    """

    def _rows_of_entries(self, page: Page, windows: Windows, workers: int) -> Iterator[Rows]:
        painted: set[int] = set()
        for place in tiles_of(windows, self.settings.step) if page.labels is not None else ():
            pixels = inputs.as_labels(np.ma.filled(self._pixels_of(page.labels, place), 0))
            if pixels.min() < 0:
                raise BadSource(f"it has the label {pixels.min()}: use 0 for unlabelled pixels")
            if not pixels.any():
                continue
            painted.update(np.unique(pixels[pixels > 0]).tolist())
            highest = self._of_each_entry(np.maximum, pixels)
            lowest = self._of_each_entry(np.minimum, np.where(pixels > 0, pixels, pixels.max()))
            labels = np.where(lowest == highest, highest.astype(np.int64), -1)
            yield from _chosen_rows(windows, place, labels, workers)
        zeros = np.zeros((len(painted), windows.n_features), self.dtype)
        yield rows_of_one_source(zeros, labels=np.array(sorted(painted), np.int64))


class PartDescriber(_EntryDescriber):
    """It labels all of a good part's entries 0, or else those that touch an outline 1."""

    def open(self, source: Source) -> OpenSource:
        return _OutlinedSource(source, self.options)

    def _rows_of_entries(self, page: Page, windows: Windows, workers: int) -> Iterator[Rows]:
        tiles = tiles_of(windows, self.settings.step)
        is_good = True
        for place in tiles if page.labels is not None else ():
            outline = inputs.as_mask("outline", self._pixels_of(page.labels, place)) != 0
            if outline.any():
                is_good = False
                is_touched = self._of_each_entry(np.logical_or, outline)
                yield from _chosen_rows(windows, place, np.where(is_touched, 1, -1), workers)
        for place in tiles if is_good else ():
            features = windows.rows_at(place, workers).features
            yield rows_of_one_source(features, labels=np.zeros(len(features), np.int64))


class _OutlinedSource(OpenSource):
    """An outline is read as a mask is, so that it may have been saved in colour or with loss."""

    def _open_beside(self, given: Any, role: Role) -> LazyImage:
        return super()._open_beside(given, "mask")


def _chosen_rows(windows: Windows, place: Place, labels: Array, workers: int) -> Iterator[Rows]:
    """Describe a tile's entries whose label is not -1, in the least rectangle that holds them."""
    rows, cols = np.nonzero(labels >= 0)
    if not len(rows):
        return
    top, bottom = int(rows.min()), int(rows.max()) + 1
    left, right = int(cols.min()), int(cols.max()) + 1
    down = slice(place[0].start + top, place[0].start + bottom)
    across = slice(place[1].start + left, place[1].start + right)
    found = windows.rows_at((down, across), workers)
    own = labels[top:bottom, left:right][found.is_covered]
    yield rows_of_one_source(found.features[own >= 0], labels=own[own >= 0].astype(np.int64))
