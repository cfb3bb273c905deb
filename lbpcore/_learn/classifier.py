"""Nearest-histogram classification for scikit-learn."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from lbpcore._matching.distances import METRICS, Models
from lbpcore._util import checks as _checks
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, ArrayLike

_DISTANCES_AT_ONCE = 1 << 20


class HistogramClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Give a histogram the class of its nearest models, as in Ojala et al. (2000).

    Parameters
    ----------
    metric : {"log_likelihood", "chi2", "intersection"}
        See `pairwise_distances`.
    models : {"sample", "class"}
        Every training histogram is a model, or each class's are added up into one.
    n_neighbors : int
        How many of the nearest models vote.
    workers : int, optional
        Threads. None is one, and -1 is all.

    Attributes
    ----------
    classes_ : (n_classes,) ndarray
    models_ : (n_models, n_features) ndarray
        The model histograms, grouped by class.
    model_classes_ : (n_models,) ndarray
        Each model's index into `classes_`.

    Examples
    --------
    >>> classifier = HistogramClassifier().fit([[9, 1], [2, 8]], ["wood", "sand"])
    >>> classifier.rank([[7, 3]]).tolist()
    [['wood', 'sand']]
    """

    def __init__(
        self,
        metric: str = "log_likelihood",
        *,
        models: str = "sample",
        n_neighbors: int = 1,
        workers: int | None = None,
    ) -> None:
        self.metric = metric
        self.models = models
        self.n_neighbors = n_neighbors
        self.workers = workers

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the histograms in the rows of X as models of the classes in y."""
        _checks.choice("metric", self.metric, METRICS)
        pooled = _checks.choice("models", self.models, ("sample", "class")) == "class"
        _workers.resolve(self.workers)
        histograms, labels = validate_data(self, X, y)
        check_non_negative(histograms, "HistogramClassifier")
        with warnings.catch_warnings():
            # One model a class is usual here, and no sign of a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        order = np.argsort(indices, kind="stable")
        histograms, indices = histograms[order], indices[order]
        if pooled:
            wide = np.float64 if histograms.dtype.kind == "f" else np.int64
            histograms = np.add.reduceat(histograms, _class_starts(indices), dtype=wide)
            indices = np.arange(len(classes))
        _checks.integer("n_neighbors, given the models,", self.n_neighbors, 1, len(histograms))
        self.classes_, self.models_, self.model_classes_ = classes, histograms, indices
        self._prepared = Models(histograms, self.metric, histograms.dtype)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The best class for each row of X."""
        return self._best(X, 1)[:, 0]

    def rank(self, X: ArrayLike) -> Array:
        """All the classes for each row of X, best first: by votes, then by their nearest model."""
        return self._best(X, None)

    def _best(self, X: ArrayLike, count: int | None) -> Array:
        check_is_fitted(self, "models_")
        samples = validate_data(self, X, reset=False)
        check_non_negative(samples, "HistogramClassifier")
        empty = ~samples.any(axis=1)
        if empty.any():
            rows = np.array2string(np.flatnonzero(empty), separator=", ", threshold=20)[1:-1]
            warnings.warn(f"X is all zero in row {rows}, so every class ties there", stacklevel=3)

        models = self._prepared
        if models.metric != self.metric:  # it was set after fitting
            metric = _checks.choice("metric", self.metric, METRICS)
            models = Models(self.models_, metric, self.models_.dtype)
        workers, best = _workers.resolve(self.workers), []
        for first, stop in _workers.blocks(
            len(samples), _DISTANCES_AT_ONCE * workers // max(self.models_.shape)
        ):
            distances = models.distances(samples[first:stop], workers)
            distances[empty[first:stop]] = 0
            distances[:, models.are_empty] = np.inf
            best.append(self._order(distances)[:, :count].copy())
        return self.classes_[np.concatenate(best)]

    def _order(self, distances: Array) -> Array:
        starts, k = _class_starts(self.model_classes_), int(self.n_neighbors)
        nearest = np.minimum.reduceat(distances, starts, axis=1)
        if k == 1:
            return np.argsort(nearest, axis=1, kind="stable")
        limit = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
        nearer, tied = distances < limit, (distances == limit) & (limit < np.inf)
        votes = nearer | tied & (tied.cumsum(axis=1) <= k - nearer.sum(axis=1, keepdims=True))
        return np.lexsort((nearest, -np.add.reduceat(votes, starts, axis=1, dtype=np.intp)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, which are no histograms
        return tags


def _class_starts(sorted_indices: Array) -> Array:
    return np.flatnonzero(np.diff(sorted_indices, prepend=-1))
