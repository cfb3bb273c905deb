"""How values are spread over a set of images, from one pass in bounded memory.

Values are counted by their exponent and a few more bits. So a quantile has a known relative error
whatever the scale, the order of the images or the number of threads.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from lbpcore._engine.operators import Logarithmic
from lbpcore._engine.plan import Plan
from lbpcore._execution.walks import Counter
from lbpcore._util import threads
from lbpcore._util.types import Array


class Sketch(NamedTuple):
    """The bins that hold any values, and how many."""

    operator: Logarithmic
    bins: Array
    counts: Array

    def quantiles(self, n_shares: int) -> Array:
        """The cuts between equal shares, rounded down."""
        at_or_below = np.cumsum(self.counts)
        ranks = np.arange(1, n_shares) * (at_or_below[-1] / n_shares)
        return self.operator.lower_edges(self.bins[np.searchsorted(at_or_below, ranks, "right")])

    def largest(self) -> float | None:
        """The largest size, rounded up, unless all are 0."""
        edge = float(self.operator.lower_edges(self.bins[-1:] + 1)[0])
        return min(edge, 1e300) if self.bins[-1] else None


class Sketcher:
    """Threads may add images at once."""

    def __init__(self, operators: list[Logarithmic]) -> None:
        self.operators, self.plan = operators, Plan([[operator] for operator in operators])
        self.idle_counts: list[Array] = []  # as many as there have been threads at once

    def add(self, counter: Counter, shape: tuple[int, ...], workers: int) -> None:
        rows, cols = np.array([[0, shape[-2]], [0, shape[-1]]], np.intp)
        # Each further thread has its own copy of the large sketches to clear and add.
        work = self.plan.cost * counter.count * shape[-2] * shape[-1]
        workers = threads.worthwhile(workers, work * min(1, 30_000 / self.plan.n_bins))
        try:
            counts = self.idle_counts.pop()
        except IndexError:
            counts = np.zeros((1, 1, 1, self.plan.n_bins), np.int64)
        try:
            counter.count_cells(counts, 0, counter.count, rows, cols, workers)
        finally:
            self.idle_counts.append(counts)

    def result(self) -> list[Sketch]:
        total, sketches = reduce(np.add, self.idle_counts).ravel(), []
        for operator, counts in zip(
            self.operators, np.split(total, self.plan.bin_edges[1:-1]), strict=True
        ):
            bins = np.flatnonzero(counts != 0)
            sketches.append(Sketch(operator, bins, counts[bins]))
        return sketches
