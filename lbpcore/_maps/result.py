"""The result of `predict_map`."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore._util.public import Public


class _Pair(NamedTuple):
    classes: np.ma.MaskedArray[Any, Any]
    distances: np.ma.MaskedArray[Any, Any]


class TextureMap(_Pair, metaclass=Public):
    """The named pair that `predict_map` returns, with an entry for each window.

    Entry (i, j) stands for the pixels from ``(i * step, j * step)`` up to the next entry's. Both
    arrays are masked where too little of a window was covered, or nothing was counted.

    Parameters
    ----------
    classes : numpy.ma.MaskedArray of int32
        Indices into the model's ``classes_``, and -1 for unknown.
    distances : numpy.ma.MaskedArray of float32
        To the nearest class.

    Attributes
    ----------
    step, image_size : (int, int)
        The rows and columns from one entry to the next, and those of the image that was mapped.

    Examples
    --------
    >>> classes, distances = lc.TextureMap(np.ma.array([[1, -1]]), np.ma.array([[0.2, 0.9]]))
    """

    step: tuple[int, ...]
    image_size: tuple[int, ...]
