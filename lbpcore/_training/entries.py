"""Samples that are the entries of a map, and that a second image gives their classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lbpcore._extraction import Rows, rows_of_one_source
from lbpcore._model import MapDescriber, Place, tiles_of
from lbpcore._readers import LazyImage, Role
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
            for place, labels in self._chosen(page, windows):
                found = windows.rows_at(place, workers)
                own = labels[found.is_covered]
                is_kept = own >= 0
                features = found.features if is_kept.all() else found.features[is_kept]
                yield rows_of_one_source(features, labels=own[is_kept].astype(np.int64))

    def _chosen(self, page: Page, windows: Windows) -> Iterator[tuple[Place, Array]]:
        """Yield rectangles of entries with their labels, in which -1 leaves an entry out."""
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
    """It takes the entries whose pixels hold exactly one label above 0."""

    def _chosen(self, page: Page, windows: Windows) -> Iterator[tuple[Place, Array]]:
        if page.labels is None:
            return
        for place in tiles_of(windows, self.settings.step):
            pixels = inputs.as_labels(self._pixels_of(page.labels, place))
            if pixels.max() <= 0:
                continue
            highest = self._of_each_entry(np.maximum, pixels)
            lowest = self._of_each_entry(np.minimum, np.where(pixels > 0, pixels, pixels.max()))
            labels = np.where(lowest == highest, highest.astype(np.int64), -1)
            yield from _cropped(place, labels)


class PartDescriber(_EntryDescriber):
    """It labels all of a good part's entries 0, or else those that touch an outline 1."""

    def open(self, source: Source) -> OpenSource:
        return _OutlinedSource(source, self.options)

    def _chosen(self, page: Page, windows: Windows) -> Iterator[tuple[Place, Array]]:
        tiles = tiles_of(windows, self.settings.step)
        is_good = True
        for place in tiles if page.labels is not None else ():
            outline = inputs.as_mask("outline", self._pixels_of(page.labels, place)) != 0
            if outline.any():
                is_good = False
                is_touched = self._of_each_entry(np.logical_or, outline)
                yield from _cropped(place, np.where(is_touched, 1, -1))
        for rows, cols in tiles if is_good else ():
            yield (rows, cols), np.zeros((rows.stop - rows.start, cols.stop - cols.start), np.int64)


class _OutlinedSource(OpenSource):
    """An outline is read as a mask is, so that it may have been saved in colour or with loss."""

    def _open_beside(self, given: Any, role: Role) -> LazyImage:
        return super()._open_beside(given, "mask")


def _cropped(place: Place, labels: Array) -> Iterator[tuple[Place, Array]]:
    """Yield the smallest rectangle that holds all the chosen entries, if there are any."""
    rows, cols = np.nonzero(labels >= 0)
    if not len(rows):
        return
    top, bottom = int(rows.min()), int(rows.max()) + 1
    left, right = int(cols.min()), int(cols.max()) + 1
    down = slice(place[0].start + top, place[0].start + bottom)
    across = slice(place[1].start + left, place[1].start + right)
    yield (down, across), labels[top:bottom, left:right]
