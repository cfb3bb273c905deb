"""What `numpy.linalg` lacks for triangular matrices, by halves, so that products do the work."""

import numpy as np

from lbpcore._util.types import Array

_SMALL = 64  # rows, up to which a general routine is as quick


def invert_lower(lower: Array) -> None:
    """Replace a lower triangle by its inverse."""
    if len(lower) <= _SMALL:
        lower[:] = np.tril(np.linalg.inv(lower))
        return
    half = len(lower) // 2
    invert_lower(lower[:half, :half])
    invert_lower(lower[half:, half:])
    lower[half:, :half] = -(lower[half:, half:] @ lower[half:, :half] @ lower[:half, :half])
