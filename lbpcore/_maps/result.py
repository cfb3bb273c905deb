"""The result of `predict_map`."""

from typing import Any, NamedTuple

import numpy as np

from lbpcore._model import with_unknown
from lbpcore._util.public import Public

# It lies under the mask of a map's classes. As an index it is an error, and never some class.
MASKED = np.iinfo(np.int32).min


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

    def names(self, model: Any) -> np.ma.MaskedArray[Any, Any]:
        """Give the name of each entry's class.

        Parameters
        ----------
        model : sklearn.pipeline.Pipeline
            The one that made the map.

        Returns
        -------
        numpy.ma.MaskedArray
            Where `classes` is -1, it has the classifier's ``unknown``, or else None.

        Raises
        ------
        IndexError
            If the map has more classes than the model.
        """
        indices = self.classes.filled(0)
        labels = np.asarray(model.classes_)
        if indices.max() >= len(labels):
            raise IndexError(f"the map has class {indices.max()}, which the model lacks")
        if indices.min() < 0:
            labels = with_unknown(labels, getattr(model[-1], "unknown", None))
        is_masked = np.ma.getmaskarray(self.classes).copy()
        names = labels[indices]
        names[is_masked] = np.zeros((), labels.dtype)  # not the first class's name
        return np.ma.masked_array(names, is_masked)
