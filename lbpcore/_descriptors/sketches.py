"""How values are spread over a set of images, from one pass in bounded memory.

Values are counted by their exponent and a few more bits. So a quantile has a known relative error
whatever the scale, the order of the images or the number of threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np

from lbpcore._regions import Counter
from lbpcore._util import threads
from lbpcore._util.types import Array
from lbpcore._walk import Logarithmic, Plan


def _count_whole_images(counter: Counter, counts: Array, images: slice, workers: int) -> None:
    """Add to `counts[image, bin]`, or pool the images if it has only one row."""
    height, width = counter.blocks.shape[-2:]
    # Each further thread has its own copy of the counts to clear and add.
    work = counter.plan.cost * (images.stop - images.start) * height * width
    workers = threads.worthwhile(workers, work * min(1, 30_000 / counter.plan.n_bins))
    rows, cols = np.array([[0, height], [0, width]], np.intp)
    counter.count_cells(counts[:, None, None], images, rows, cols, workers)


def counts_of_each(counter: Counter, workers: int) -> Iterator[Array]:
    """Yield `counts[image, bin]` for a few images of a stack at a time."""
    n_bins = counter.plan.n_bins
    for images in threads.slices(counter.count, counter.blocks.counts_bytes // (8 * n_bins)):
        counts = np.zeros((images.stop - images.start, n_bins), np.int64)
        _count_whole_images(counter, counts, images, workers)
        yield counts


class QuantileSketch:
    """Pools an operator's bins over many images. Threads may add images at once."""

    def __init__(self, operator: Logarithmic) -> None:
        self.operator = operator
        self.plan = Plan([[operator]])
        self.idle_counts: list[Array] = []  # There is one for each thread that has added at once.

    @contextmanager
    def _own_counts(self) -> Iterator[Array]:
        """Lend a thread some counts that no other thread is adding to."""
        try:
            counts = self.idle_counts.pop()
        except IndexError:
            counts = np.zeros(self.plan.n_bins, np.int64)
        try:
            yield counts
        finally:
            self.idle_counts.append(counts)

    def add(self, counter: Counter, workers: int) -> None:
        """Add a stack of images. `counter` counts this sketch's plan."""
        with self._own_counts() as counts:
            _count_whole_images(counter, counts[None], counter.images, workers)

    def counts(self) -> Array:
        return reduce(np.add, self.idle_counts) if self.idle_counts else np.zeros(0, np.int64)

    def add_counts(self, bins: Array, counts: Array) -> None:
        """Add some entries of another sketch's `counts()`."""
        with self._own_counts() as own:
            own[bins] += counts

    def quantiles(self, n_shares: int) -> Array:
        """Find the cuts between equal shares of the values, rounded down."""
        counts = self.counts()
        bins = np.flatnonzero(counts != 0)
        at_or_below = np.cumsum(counts[bins])
        ranks = np.arange(1, n_shares) * (at_or_below[-1] / n_shares)
        return self.operator.lower_edges(bins[np.searchsorted(at_or_below, ranks, "right")])
