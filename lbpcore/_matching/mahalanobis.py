"""Linear discriminant analysis as a distance, on the square roots of histograms' shares."""

from typing import NamedTuple

from lbpcore._matching.moments import Moments
from lbpcore._matching.whitening import Whitening, fit_whitening, whitening_of
from lbpcore._util.types import Array


class Discriminant(NamedTuple):
    """What the Mahalanobis distances to the classes' means follow from."""

    whitening: Whitening
    means: Array  # of each class's roots
    has_rows: Array  # False for a class with only all-zero rows, or none


def fit_discriminant(
    matrices: list[Array], totals: Array, row_classes: Array, shrinkage: float
) -> Discriminant:
    """Fit the rows of some matrices, given each row's sum and class. All-zero rows are ignored."""
    whitening, counts, means = fit_whitening(matrices, totals, row_classes, shrinkage)
    return Discriminant(whitening, means, counts > 0)


def discriminant_of(moments: Moments, shrinkage: float) -> Discriminant:
    """Fit the rows that some moments sum up."""
    return Discriminant(whitening_of(moments, shrinkage), moments.means, moments.counts > 0)
