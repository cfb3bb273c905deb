"""What `numpy.linalg` lacks for triangular matrices, in blocks, so that products do the work."""

import numpy as np

from lbpcore._util import threads
from lbpcore._util.interrupts import checkpoint
from lbpcore._util.types import Array

_SMALL = 64  # rows, up to which a general routine is as quick
_BAND = 192  # columns of a factor that are found at a time


def row_products(a: Array, b: Array) -> Array:
    """Give `a @ b.T`, but never as the product of one array with itself.

    NumPy would hand that to SYRK, which OpenBLAS has got wrong in float32 on Arm CPUs with SME,
    such as Apple's M4.
    """
    return a @ (b.copy("K") if np.may_share_memory(a, b) else b).T


def add_column_products(lower: Array, matrix: Array) -> None:
    """Add `matrix.T @ matrix` to a lower triangle. What lies above it ends up with no meaning."""
    columns = matrix.T
    for first, stop in threads.blocks(len(lower), 2 * _BAND):
        checkpoint()
        lower[first:, first:stop] += row_products(columns[first:], columns[first:stop])


def invert_lower(lower: Array) -> None:
    """Replace a lower triangle by its inverse."""
    if len(lower) <= _SMALL:
        lower[:] = np.tril(np.linalg.inv(lower))
        return
    half = len(lower) // 2
    invert_lower(lower[:half, :half])
    invert_lower(lower[half:, half:])
    lower[half:, :half] = -(lower[half:, half:] @ lower[half:, :half] @ lower[:half, :half])


def solve_positive(system: Array, right_side: Array) -> Array:
    """Solve by Cholesky's factor, in the system's dtype. Raise LinAlgError if there is none.

    It reads only the lower triangle, and takes under half the time of `numpy.linalg.solve`, which
    always works in float64.
    """
    factor = np.empty_like(system)  # but each block on its diagonal is inverted
    solution = right_side.astype(system.dtype)
    bands = threads.blocks(len(system), _BAND)
    for first, stop in bands:
        checkpoint()
        band = slice(first, stop)
        known = row_products(factor[first:, :first], factor[band, :first])
        columns = system[first:, band] - known
        inverse = np.linalg.cholesky(columns[: stop - first])
        invert_lower(inverse)
        factor[band, band] = inverse
        factor[stop:, band] = columns[stop - first :] @ inverse.T
        solution[band] = inverse @ (solution[band] - factor[band, :first] @ solution[:first])
    for first, stop in reversed(bands):
        band = slice(first, stop)
        rest = solution[band] - factor[stop:, band].T @ solution[stop:]
        solution[band] = factor[band, band].T @ rest
    return solution
