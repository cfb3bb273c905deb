"""Rows of features for the windows of one image, some at a time."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from lbpcore._regions.counter import Counter
from lbpcore._regions.covering import coverage
from lbpcore._regions.divisions import Cells
from lbpcore._regions.histograms import by_region, region_histograms, result_dtype
from lbpcore._util import threads
from lbpcore._util.types import Array

BAND_BYTES = 1 << 24


class WindowRows(NamedTuple):
    """A rectangle in the grid of windows, and a row of features for each covered window in it."""

    place: tuple[slice, slice]
    is_covered: Array
    features: Array


class Windows(NamedTuple):
    """The windows of an image, whose channels are the counter's stack."""

    counter: Counter
    rows: Cells
    cols: Cells
    norm: str | None
    min_coverage: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.starts), len(self.cols.starts)

    @property
    def n_features(self) -> int:
        return self.counter.count * self.counter.plan.n_bins

    def without_repeats(self) -> tuple["Windows", tuple[slice, slice]]:
        """Drop the outer windows that repeat their neighbours. Also give the place of the rest."""
        place = self.rows.distinct, self.cols.distinct
        return self._replace(rows=self.rows.part(place[0]), cols=self.cols.part(place[1])), place

    def rows_at(self, place: tuple[slice, slice], workers: int) -> WindowRows:
        """Describe the covered windows in a rectangle. If there are none, nothing is counted."""
        down = self.rows.part(place[0])
        across = self.cols.part(place[1])
        if self.min_coverage:
            is_covered = coverage(self.counter.blocks, down, across) >= self.min_coverage
        else:
            is_covered = np.ones((len(down.starts), len(across.starts)), bool)
        if not is_covered.any():
            features: Array = np.empty((0, self.n_features), result_dtype(self.norm))
            return WindowRows(place, is_covered, features)
        features = by_region(region_histograms(self.counter, down, across, self.norm, workers))
        features = features if is_covered.all() else features[is_covered.ravel()]
        return WindowRows(place, is_covered, features)

    def bands(self, workers: int) -> Iterator[WindowRows]:
        """Describe all the windows, in row-major order and in bounded memory."""
        height, width = self.shape
        at_once = BAND_BYTES // (np.dtype(result_dtype(self.norm)).itemsize * self.n_features)
        bands = threads.slices(height, at_once // width)
        for place in product(bands, threads.slices(width, at_once)):
            yield self.rows_at(place, workers)
