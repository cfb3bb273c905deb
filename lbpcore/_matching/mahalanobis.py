"""Linear discriminant analysis as a distance, on the square roots of histograms' shares.

With S the covariance within the classes, over n rows, the distance is Mahalanobis's under
C = S + shrinkage * trace(S) / n * I.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbpcore._util import machine, threads
from lbpcore._util.interrupts import checkpoint
from lbpcore._util.types import Array

_BINS_AT_ONCE = 1 << 18
_ROUNDING = 1e-24  # the trace of S that the rounding of equal rows' mean stays below


class Discriminant(NamedTuple):
    """What the distances to the classes' means follow from.

    `matrix` has a row for each class, and then the rows of a projection P, such that the inverse of
    C is ``plain_factor * I + projected_factor * P' P``. For a sample's roots less the `centre`, v,
    the squared distance to class k is ``v' inverse(C) v - 2 * matrix[k] @ v + offsets[k]``.
    """

    centre: Array
    matrix: Array
    offsets: Array  # NaN for a class with only all-zero rows
    plain_factor: float
    projected_factor: float
    is_triangular: bool  # whether P is a lower triangle


def fit_discriminant(
    matrices: list[Array], totals: Array, row_classes: Array, shrinkage: float
) -> Discriminant:
    """Fit the rows of some matrices, given each row's sum and class. All-zero rows are ignored.

    It factorises the covariance or the rows' Gram matrix, whichever is smaller.
    """
    from scipy import linalg

    n_bins = matrices[0].shape[1]
    n_classes = int(row_classes.max()) + 1
    sizes = np.bincount(row_classes[totals > 0], minlength=n_classes)
    n_rows = int(sizes.sum())
    rank = min(n_rows, n_bins)
    machine.check_fits((n_classes + 2 * rank, n_bins), np.float64, "use fewer bins, or chi2")
    is_triangular = n_rows >= n_bins
    # Each block adds to the whole covariance, so for that it must have many rows.
    at_once = max(4 * _BINS_AT_ONCE, n_bins**2 // 4) if is_triangular else _BINS_AT_ONCE

    def root_blocks() -> Iterator[tuple[Array, Array]]:
        """Yield the classes and the roots of the shares of a few rows at a time."""
        for place, rows in threads.row_blocks(matrices, at_once):
            checkpoint()
            is_used = totals[place] > 0
            shares = (rows if is_used.all() else rows[is_used]) / totals[place][is_used, None]
            yield row_classes[place][is_used], np.sqrt(shares, out=shares)

    matrix = np.zeros((n_classes + rank, n_bins))
    means = matrix[:n_classes]
    projection = matrix[n_classes:]
    for classes, roots in root_blocks():
        add_by_class(means, classes, roots)
    centre = means.sum(axis=0) / max(n_rows, 1)
    means /= np.maximum(sizes, 1)[:, None]

    residual_blocks = (
        np.subtract(roots, means[classes], out=roots) for classes, roots in root_blocks()
    )
    scatter = _scatter(residual_blocks, projection, is_triangular)
    scatter /= max(n_rows, 1)
    means -= centre
    trace = float(np.trace(scatter))
    if trace < _ROUNDING:
        offsets = np.where(sizes, np.einsum("ij,ij->i", means, means), np.nan)
        return Discriminant(centre, means.copy(), offsets, 1, 0, False)

    ridge = shrinkage * trace / n_rows
    scatter.flat[:: rank + 1] += ridge
    try:
        factor = linalg.cholesky(scatter.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ValueError(f"shrinkage={shrinkage} is too small for these rows") from None
    if is_triangular:
        projection[:] = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        plain_factor = 0.0
        projected_factor = 1.0
    else:  # Woodbury's identity, with the residuals that `projection` holds
        projection.T[:] = linalg.blas.dtrsm(
            n_rows**-0.5, factor, projection.T, side=1, lower=True, trans_a=1, overwrite_b=True
        )
        plain_factor = 1 / ridge
        projected_factor = -1 / ridge

    offsets = np.full(n_classes, np.nan)
    for first, stop in threads.blocks(n_classes, 2 * _BINS_AT_ONCE // n_bins):
        some = means[first:stop]
        weighted = plain_factor * some + projected_factor * (some @ projection.T) @ projection
        np.copyto(offsets[first:stop], (weighted * some).sum(axis=1), where=sizes[first:stop] > 0)
        some[:] = weighted
    return Discriminant(centre, matrix, offsets, plain_factor, projected_factor, is_triangular)


def add_by_class(sums: Array, classes: Array, rows: Array) -> None:
    """Add each row to the row of `sums` that its class gives."""
    from scipy import sparse

    present, members = np.unique(classes, return_inverse=True)
    places = (members, np.arange(len(rows)))
    membership = sparse.csr_array(
        (np.ones(len(rows), sums.dtype), places), (len(present), len(rows))
    )
    sums[present] += membership @ rows.astype(sums.dtype, copy=False)


def _scatter(residual_blocks: Iterator[Array], room: Array, is_tall: bool) -> Array:
    """Give R' R for residuals R that are tall. Otherwise, copy them into `room`, and give R R'."""
    if is_tall:
        scatter = np.zeros(room.shape)
        for residuals in residual_blocks:
            scatter += np.matmul(residuals.T, residuals, out=room)
        return scatter
    n_done = 0
    for residuals in residual_blocks:
        room[n_done : n_done + len(residuals)] = residuals
        n_done += len(residuals)
    return room @ room.T
