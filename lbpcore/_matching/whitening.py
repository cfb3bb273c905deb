"""The covariance within classes, in the form that measures the square roots of histograms' shares.

With S that covariance, over n rows, lengths and angles are taken under the inverse of
C = S + ridge * I, where the ridge is shrinkage * trace(S) / n. If S is zero, C is I.
"""

from typing import NamedTuple

import numpy as np

from lbpcore._matching.moments import Moments, class_means, root_blocks
from lbpcore._matching.triangles import invert_lower
from lbpcore._util import machine
from lbpcore._util.types import Array

_BINS_AT_ONCE = 1 << 18
_FEW_BINS = 1024  # Their triangle is quick to fit, and quicker to apply than a third as many rows.
_ROUNDING = 1e-24  # the trace of S that the rounding of equal rows' mean stays below


class Whitening(NamedTuple):
    """The inverse of C, through a projection P, and the point that roots are measured from.

    A square P is a lower triangle, and the inverse is P' P. With far fewer rows than bins, P has
    just as many, and the inverse is (I - P' P) / ridge, by Woodbury's identity.
    """

    centre: Array  # the mean of the classes' means
    projection: Array
    ridge: float

    @property
    def is_triangular(self) -> bool:
        return len(self.projection) == len(self.centre)

    def suits_float32(self) -> bool:
        """Tell whether rounding the roots to float32 moves a typical distance by under 1e-5 of it.

        Woodbury's form never does, since its two terms cancel.
        """
        if not self.is_triangular:
            return False
        gains = np.einsum("ij,ij->j", self.projection, self.projection)  # of a bin's variance
        squared_noise = np.finfo(np.float32).eps.item() ** 2 * np.mean(gains * self.centre**2)
        mean_square = len(gains) - self.ridge * gains.sum()  # from the rows to their own means
        return bool(squared_noise < 1e-10 * mean_square)

    def probes(self, vectors: Array) -> tuple[Array, Array]:
        """Give the form in which centred roots meet `targets`, and their squared lengths.

        The dot product of a probe and a target is that of their two vectors under C's inverse.
        """
        projected = vectors @ self.projection.astype(vectors.dtype, copy=False).T
        if self.is_triangular:
            return projected, _dots(projected, projected)
        return vectors, (_dots(vectors, vectors) - _dots(projected, projected)) / self.ridge

    def targets(self, vectors: Array) -> tuple[Array, Array]:
        """Give the form in which a model keeps centred roots, and their squared lengths."""
        if self.is_triangular:
            return self.probes(vectors)
        weighted = (vectors - vectors @ self.projection.T @ self.projection) / self.ridge
        return weighted, _dots(weighted, vectors)


def fit_whitening(
    matrices: list[Array], totals: Array, row_classes: Array, shrinkage: float
) -> tuple[Whitening, Array, Array]:
    """Fit the rows of some matrices. Also give each class's count and mean, as `Moments` has them.

    It factorises the covariance or, if that is far smaller, the rows' Gram matrix.
    """
    n_bins = matrices[0].shape[1]
    n_classes = int(row_classes.max()) + 1
    n_rows = int(np.count_nonzero(totals))
    if n_rows >= n_bins or n_bins <= min(3 * n_rows, _FEW_BINS):
        moments = Moments.of(matrices, totals, row_classes, n_classes)
        return whitening_of(moments, shrinkage), moments.counts, moments.means
    machine.check_fits((n_classes + 2 * n_rows, n_bins), np.float64, "use fewer bins, or chi2")
    counts, means = class_means(matrices, totals, row_classes, n_classes)
    residuals = np.empty((n_rows, n_bins))
    n_done = 0
    for classes, roots in root_blocks(matrices, totals, row_classes, _BINS_AT_ONCE):
        np.subtract(roots, means[classes], out=residuals[n_done : n_done + len(roots)])
        n_done += len(roots)
    inverse, ridge = _inverse_factor(residuals @ residuals.T, n_rows, shrinkage)
    projection = inverse / np.sqrt(max(n_rows, 1)) @ residuals
    return Whitening(_centre(counts, means), projection, ridge), counts, means


def whitening_of(moments: Moments, shrinkage: float) -> Whitening:
    """Fit the rows that some moments sum up."""
    inverse, ridge = _inverse_factor(moments.scatter, int(moments.counts.sum()), shrinkage)
    return Whitening(_centre(moments.counts, moments.means), inverse, ridge)


def _inverse_factor(scatter: Array, n_rows: int, shrinkage: float) -> tuple[Array, float]:
    """Invert the Cholesky factor of scatter / n_rows + ridge * I, and give the ridge too.

    Without any scatter, the inverse has no rows and the ridge is 1.
    """
    covariance = scatter / max(n_rows, 1)
    trace = float(np.trace(covariance))
    if trace < _ROUNDING:
        return np.empty((0, len(scatter))), 1.0
    ridge = shrinkage * trace / n_rows
    covariance.flat[:: len(covariance) + 1] += ridge
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise ValueError(f"shrinkage={shrinkage} is too small for these rows") from None
    invert_lower(factor)
    return factor, ridge


def _centre(counts: Array, means: Array) -> Array:
    return means.sum(axis=0, where=counts[:, None] > 0) / max(np.count_nonzero(counts), 1)


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)
