"""What `numpy.linalg` lacks for triangular matrices, in blocks, so that products do the work."""

import numpy as np

from lbpcore._util import threads
from lbpcore._util.interrupts import checkpoint
from lbpcore._util.types import Array

_SMALL = 64  # rows, up to which a general routine is as quick
_BAND = 192  # columns of a factor that are found at a time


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

    It takes under half the time of `numpy.linalg.solve`, which always works in float64.
    """
    factor = np.empty_like(system)  # but each block on its diagonal is inverted
    solution = right_side.astype(system.dtype)
    bands = threads.blocks(len(system), _BAND)
    for first, stop in bands:
        checkpoint()
        band = slice(first, stop)
        columns = system[first:, band] - factor[first:, :first] @ factor[band, :first].T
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
