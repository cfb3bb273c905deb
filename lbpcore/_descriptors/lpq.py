"""Local phase quantisation."""

import math
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np

from lbpcore._descriptors.banks import BankDescriptor, largest_positive
from lbpcore._descriptors.base import check_border
from lbpcore._descriptors.value import Notation
from lbpcore._util import checks
from lbpcore._util.types import Array, Border
from lbpcore._walk import MAX_SIZE


class LPQ(BankDescriptor):
    """Local phase quantisation [1]_: the signs of four low Fourier coefficients of each window.

    Parameters
    ----------
    size : int
        The window's side: odd, from 3 to 255.
    decorrelate : bool
        Rotate the eight responses so that they are uncorrelated, if pixels correlate as
        ``0.9 ** distance``.
    border : str or (str, str)
        As for `LBP`.

    Raises
    ------
    ValueError
        If a setting is out of range.

    References
    ----------
    .. [1] V. Ojansivu and J. Heikkila, "Blur insensitive texture classification using local phase
       quantization", ICISP 2008.

    Examples
    --------
    >>> lc.LPQ(7).codes(np.zeros((10, 10))).shape
    (4, 4)
    """

    _notation = Notation("lpq:7", ("size",), "for blurred images")

    decorrelate: bool

    def __init__(
        self, size: int = 3, *, decorrelate: bool = True, border: Border = "valid"
    ) -> None:
        size = checks.odd("size", size, 3, MAX_SIZE)
        decorrelate = checks.boolean("decorrelate", decorrelate)
        settings = {"size": size, "decorrelate": decorrelate, "border": check_border(border)}
        self._define(settings, n_bins=256, halo=size // 2, filters=_filters(size, decorrelate))


@cache
def _filters(size: int, decorrelate: bool) -> Array:
    """Make LPQ's bank of eight filters."""
    y, x = np.indices((size, size)) - size // 2
    # Correlating with exp(+2 pi i f.x) is convolving with exp(-2 pi i f.x).
    waves = np.exp(2j * np.pi * np.array([x, y, y + x, y - x]) / size)
    filters = _rounded(np.stack([waves.real, waves.imag], axis=1).reshape(8, size, size))
    if decorrelate:
        covariance = _covariance(filters)
        scale = 1 + 1e-6 * np.arange(7, -1, -1)  # This separates the equal singular values.
        vectors = _eigenvectors(_rounded(covariance / covariance.max()) * np.outer(scale, scale))
        filters = _rounded(sum(vectors[:, k, None, None] * filters[k] for k in range(8)))
    filters = filters[::-1].copy()
    filters.flags.writeable = False
    return filters


def _rounded(values: Any) -> Array:
    """Drop the last bits, which vary between machines. Symmetric weights become exactly so."""
    return np.round(values * 2.0**38) / 2.0**38


def _eigenvectors(matrix: Array) -> Array:
    """Find eigenvectors as rows, largest eigenvalue first, each with its largest entry positive.

    Jacobi's rotations round the same everywhere. LAPACK's result varies with the CPU, and
    eigenvalues this close magnify that until it changes codes.
    """
    vectors = np.eye(len(matrix))
    for _sweep, (p, q) in product(range(12), combinations(range(len(matrix)), 2)):
        if abs(matrix[p, q]) > 1e-30:
            ratio = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
            tan = math.copysign(1, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1))
            cos = 1 / math.sqrt(tan * tan + 1)
            for rows in (matrix, matrix.T, vectors):
                rows[[p, q]] = cos * (rows[p] - tan * rows[q]), cos * (rows[q] + tan * rows[p])
    return largest_positive(vectors[np.argsort(-matrix.diagonal())])


def _covariance(filters: Array) -> Array:
    """Find the covariance of the filters' responses.

    That of two pixels depends only on their distance, so applying it to a filter is a blur.
    """
    size = filters.shape[-1]
    lags = np.abs(np.arange(-size, size))
    correlation = np.fft.ifftshift(0.9 ** np.hypot(lags[:, None], lags))
    spectra = np.fft.rfft2(filters, correlation.shape) * np.fft.rfft2(correlation)
    blurred = np.fft.irfft2(spectra)[:, :size, :size]
    return np.tensordot(filters, blurred, ((1, 2), (1, 2)))
