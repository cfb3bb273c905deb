"""The classes' means, and the scatter within them, of the square roots of histograms' shares."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lbpcore._util import machine, threads
from lbpcore._util.interrupts import checkpoint
from lbpcore._util.types import Array

_BINS_AT_ONCE = 1 << 20


class Moments(NamedTuple):
    """All that a Mahalanobis model needs to know of its rows. An empty class has a mean of 0."""

    counts: Array  # (classes,) int64
    means: Array  # (classes, bins)
    scatter: Array  # (bins, bins): the sum of r r' over the rows' residuals r from their means

    @classmethod
    def of(
        cls, matrices: list[Array], totals: Array, row_classes: Array, n_classes: int
    ) -> "Moments":
        """Sum up the rows of some matrices, given each one's sum and class, but not zero rows."""
        n_bins = matrices[0].shape[1]
        machine.check_fits((n_classes + 3 * n_bins, n_bins), np.float64, "use fewer bins, or chi2")
        counts, means = class_means(matrices, totals, row_classes, n_classes)
        scatter = np.zeros((n_bins, n_bins))
        # Each block adds to the whole scatter, so it must have many rows.
        at_once = max(_BINS_AT_ONCE, n_bins**2 // 4)
        for classes, roots in root_blocks(matrices, totals, row_classes, at_once):
            roots -= means[classes]
            scatter += roots.T @ roots
        return cls(counts, means, scatter)

    def plus(self, other: "Moments") -> "Moments":
        """Give the moments of both sets of rows, by Chan's rule. Their classes must be the same."""
        counts = self.counts + other.counts
        other_share = other.counts / np.maximum(counts, 1)
        gaps = other.means - self.means
        means = self.means + other_share[:, None] * gaps
        gaps *= np.sqrt(self.counts * other_share)[:, None]
        return Moments(counts, means, self.scatter + other.scatter + gaps.T @ gaps)


def class_means(
    matrices: list[Array], totals: Array, row_classes: Array, n_classes: int
) -> tuple[Array, Array]:
    """Count each class's rows that are not all zero, and average their roots."""
    counts = np.bincount(row_classes[totals > 0], minlength=n_classes).astype(np.int64)
    means = np.zeros((n_classes, matrices[0].shape[1]))
    for classes, roots in root_blocks(matrices, totals, row_classes, _BINS_AT_ONCE):
        add_by_class(means, classes, roots)
    means /= np.maximum(counts, 1)[:, None]
    return counts, means


def root_blocks(
    matrices: list[Array], totals: Array, row_classes: Array, most_bins: int
) -> Iterator[tuple[Array, Array]]:
    """Yield the classes and the roots of a few rows at a time, without the all-zero rows."""
    for place, rows in threads.row_blocks(matrices, most_bins):
        checkpoint()
        is_used = totals[place] > 0
        used: Any = slice(None) if is_used.all() else is_used
        yield row_classes[place][used], roots_of(rows[used], totals[place][used])


def roots_of(rows: Array, totals: Array) -> Array:
    """Give the square roots of the rows' shares, in float64."""
    shares = np.divide(rows, totals[:, None], dtype=np.float64, order="C")
    return np.sqrt(shares, out=shares)


def add_by_class(sums: Array, classes: Array, rows: Array) -> None:
    """Add each row to the row of `sums` that its class gives."""
    order = np.argsort(classes, kind="stable")
    present, starts = np.unique(classes[order], return_index=True)
    for number, members in zip(present, np.split(order, starts[1:]), strict=False):
        sums[number] += rows[members].sum(axis=0, dtype=sums.dtype)
