"""Counting the windows of a page, a band at a time."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from lbpcore._regions import histograms, walks
from lbpcore._regions.divisions import Cells
from lbpcore._sources.pages import Page
from lbpcore._util import machine, threads
from lbpcore._util.types import Array
from lbpcore._walk.plan import Plan

BAND_BYTES = 1 << 24


class WindowBand(NamedTuple):
    """A rectangle in the grid of windows, and a row of features for each covered window in it."""

    rows: slice
    cols: slice
    is_covered: Array
    features: Array


def window_bands(
    page: Page,
    plan: Plan,
    rows: Cells,
    cols: Cells,
    *,
    norm: str | None,
    min_coverage: float,
    workers: int,
) -> Iterator[WindowBand]:
    """Yield the windows in row-major order. A band in which none is covered is left out."""
    counter = page.counter(plan, workers)
    row_bytes = np.dtype(histograms.result_dtype(norm)).itemsize * counter.count * plan.n_bins
    at_once = BAND_BYTES // row_bytes
    bands = threads.blocks(len(rows.starts), at_once // len(cols.starts))
    for down, across in product(bands, threads.blocks(len(cols.starts), at_once)):
        own_rows = rows.part(*down)
        own_cols = cols.part(*across)
        if min_coverage:
            is_covered = page.coverage(own_rows, own_cols) >= min_coverage
        else:
            is_covered = np.ones((len(own_rows.starts), len(own_cols.starts)), bool)
        if is_covered.any():
            features = by_region(count_regions(counter, own_rows, own_cols, norm, workers))
            features = features if is_covered.all() else features[is_covered.ravel()]
            yield WindowBand(slice(*down), slice(*across), is_covered, features)


def count_regions(
    counter: walks.Counter, rows: Cells, cols: Cells, norm: str | None, workers: int
) -> Array:
    """Return the histograms of cells or windows, by channel, row and column."""
    shape = counter.count, len(rows.starts), len(cols.starts), counter.plan.n_bins
    out = machine.allocate(shape, histograms.result_dtype(norm), histograms.ADVICE)
    histograms.fill_regions(counter, rows, cols, norm, out, workers)
    return out


def by_region(found: Array) -> Array:
    """Turn histograms, whose first axis is the channels', into a row for each region."""
    n_regions = math.prod(found.shape[1:-1])
    return np.moveaxis(found, 0, -2).reshape(n_regions, len(found) * found.shape[-1])
