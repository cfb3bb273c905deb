"""Nearest-histogram classification for scikit-learn."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from lbpcore._matching import PAIRWISE_METRICS, Scorer, checked_totals, column_weights
from lbpcore._model.gallery import Gallery, TrainingWindows
from lbpcore._model.labels import common_dtype
from lbpcore._model.matcher import Matcher
from lbpcore._util import checks, threads
from lbpcore._util.public import Public
from lbpcore._util.types import Array, ArrayLike

METRICS = (*PAIRWISE_METRICS, "mahalanobis")
MODELS = ("auto", "sample", "class")
_LARGE_GALLERY = 1 << 22  # bins


class HistogramClassifier(ClassifierMixin, BaseEstimator, metaclass=Public):  # type: ignore[misc]
    """Give a histogram the class of its nearest models, as in Ojala et al. [1]_.

    Parameters
    ----------
    metric : {"log_likelihood", "chi2", "intersection", "mahalanobis"}
        For the first three, see `pairwise_distances`. Here the log-likelihood is the sum of
        ``a * log(a / b)``, which is comparable between samples, and models from far larger images
        are levelled to the smaller ones. ``"mahalanobis"`` is linear discriminant analysis on the
        square roots of the shares: it learns which differences occur within a class, and discounts
        them. It needs several rows a class, and takes no `weights` or further neighbours.
    models : {"auto", "sample", "class"}
        Every training histogram is a model, or each class has one. ``"auto"`` is ``"class"`` for
        ``"mahalanobis"``, and ``"sample"`` for the other metrics.
    n_neighbors : int
        How many of the nearest models vote.
    weights : array_like, optional
        As for `pairwise_distances`.
    shrinkage : float
        For ``"mahalanobis"``: ``shrinkage * trace(S) / n`` is added to the diagonal of S, the
        covariance within the classes over n rows. It must be above 0.
    max_distance : float, optional
        Where no model is this near, `predict` gives `unknown`. Take it from held-out images, and
        again after adding rows, since only ``"chi2"`` and ``"intersection"`` keep their scale.
    unknown : str or number, optional
        It must be set if `max_distance` is.
    workers : int, optional
        Threads, and -1 is all. None is one, but leaves the matrix products of
        ``"log_likelihood"`` and ``"mahalanobis"`` to NumPy's BLAS and its threads.

    Attributes
    ----------
    classes_ : (n_classes,) ndarray
    models_ : (n_models, n_features) ndarray
        The model histograms, grouped by class. For ``"mahalanobis"``, the training rows.
    model_classes_ : (n_models,) ndarray
        The index into `classes_` of each of those.
    window_ : (int, int) or None
        The rows and columns of the windows that ``lbpcore train --window`` made its samples of.

    References
    ----------
    .. [1] T. Ojala, M. Pietikainen and T. Maenpaa, "Gray scale and rotation invariant texture
       classification with local binary patterns", ECCV 2000.

    Examples
    --------
    >>> classifier = lc.HistogramClassifier("chi2", max_distance=0.2, unknown="?")
    >>> classifier.fit([[9, 1, 0], [2, 8, 0]], ["wood", "sand"]).predict([[7, 3, 0], [0, 1, 9]])
    array(['wood', '?'], dtype='<U4')
    """

    _gallery: Gallery

    def __init__(
        self,
        metric: str = "log_likelihood",
        *,
        models: str = "auto",
        n_neighbors: int = 1,
        weights: ArrayLike | None = None,
        shrinkage: float = 0.1,
        max_distance: float | None = None,
        unknown: Any = None,
        workers: int | None = None,
    ) -> None:
        self.metric = metric
        self.models = models
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.shrinkage = shrinkage
        self.max_distance = max_distance
        self.unknown = unknown
        self.workers = workers

    @property
    def models_(self) -> Array:
        gallery = self._gallery.compacted()
        return gallery.histograms()[gallery.class_order]

    @property
    def model_classes_(self) -> Array:
        gallery = self._gallery.compacted()
        return gallery.row_classes[gallery.class_order]

    @property
    def window_(self) -> tuple[int, ...] | None:
        windows = self._gallery.windows
        return None if windows is None else windows.size

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep histograms as the models.

        Parameters
        ----------
        X : (n, n_features) array_like
            Counts or shares.
        y : (n,) array_like
            Their classes.

        Returns
        -------
        HistogramClassifier
            Itself.

        Raises
        ------
        ValueError
            If the input or a parameter is bad. Any earlier fit is kept.
        """
        with self._all_or_nothing():
            self._use(self._gallery_of(X, y, is_first=True))
            n_models = matcher_of(self).n_models
            checks.integer("n_neighbors, given the models,", self.n_neighbors, 1, n_models)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add models, of new classes too, without going over those that it has.

        Parameters
        ----------
        X, y : array_like
            As for `fit`.
        classes : array_like, optional
            Ignored, since any call may bring new classes.

        Returns
        -------
        HistogramClassifier
            Itself, predicting as one `fit` on all the rows would.

        Raises
        ------
        ValueError
            If the rows have another length, or are bad. The models stay as they were.
        """
        is_first = not hasattr(self, "_gallery")
        with self._all_or_nothing():
            add_gallery(self, self._gallery_of(X, y, is_first))
        return self

    def forget(self, labels: ArrayLike) -> Self:
        """Remove classes and their models, of which nothing is then saved.

        Parameters
        ----------
        labels : label or array_like
            The classes. If no other is left, the classifier is no longer fitted.

        Returns
        -------
        HistogramClassifier
            Itself.

        Raises
        ------
        ValueError
            If one is not a class. The models stay as they were.
        """
        check_is_fitted(self)
        given: Any = list(labels) if isinstance(labels, set) else labels
        places = {label: index for index, label in enumerate(self.classes_.tolist())}
        is_kept = np.ones(len(places), bool)
        for label in np.array(given, object).ravel():
            if label not in places:
                raise ValueError(f"cannot forget {label!r}, which is not one of the classes")
            is_kept[places[label]] = False
        if is_kept.any():
            self._use(self._gallery.subset(is_kept[self._gallery.row_classes]))
        else:
            for name in [name for name in vars(self) if name.endswith("_") or name == "_gallery"]:
                delattr(self, name)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Find each row's best class.

        Parameters
        ----------
        X : (n, n_features) array_like
            Counts or shares. An all-zero row is near no model, and draws a warning.

        Returns
        -------
        (n,) ndarray
            A class, or `unknown`.

        Raises
        ------
        ValueError
            If the rows have another length than the models, or are no histograms.
        """
        samples = self._checked_samples(X)
        return class_labels(self)[matcher_of(self).best(samples).indices]

    def rank(self, X: ArrayLike) -> Array:
        """Order all the classes for each row: by votes, then by their nearest model.

        Parameters
        ----------
        X : (n, n_features) array_like
            As for `predict`.

        Returns
        -------
        (n, n_classes) ndarray
            The best comes first.

        Raises
        ------
        ValueError
            As `predict` does.
        """
        samples = self._checked_samples(X)
        return self.classes_[matcher_of(self).ranked(samples).indices]

    def class_distances(self, X: ArrayLike) -> Array:
        """Measure from each row to each class's nearest model.

        Parameters
        ----------
        X : (n, n_features) array_like
            As for `predict`.

        Returns
        -------
        (n, n_classes) ndarray
            In the order of `classes_`. From or to an all-zero histogram, it is infinite.

        Raises
        ------
        ValueError
            As `predict` does.
        """
        samples = self._checked_samples(X)
        return matcher_of(self).class_distances(samples)

    def decision_function(self, X: ArrayLike) -> Array:
        """Score each class, for ROC curves or `sklearn.calibration.CalibratedClassifierCV`.

        Parameters
        ----------
        X : (n, n_features) array_like
            As for `predict`.

        Returns
        -------
        (n, n_classes) or (n,) ndarray
            The winning class has the highest. With one neighbour they are minus `class_distances`,
            and with more, the votes less a fraction that grows with the distance. For two classes,
            it is the second's score less the first's.

        Raises
        ------
        ValueError
            As `predict` does.
        """
        samples = self._checked_samples(X)
        scores = matcher_of(self).scores(samples)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def kneighbors(self, X: ArrayLike, n_neighbors: int | None = None) -> tuple[Array, Array]:
        """Find each row's nearest models.

        Parameters
        ----------
        X : (n, n_features) array_like
            As for `predict`.
        n_neighbors : int, optional
            How many, if not the classifier's own number.

        Returns
        -------
        distances : (n, n_neighbors) ndarray
            The nearest first.
        numbers : (n, n_neighbors) ndarray
            The models' places in the order in which they were given, among those that are not
            forgotten. With a model for each class, they are indices into `classes_`.

        Raises
        ------
        ValueError
            If there are not so many models.
        """
        samples = self._checked_samples(X)
        matcher = matcher_of(self)
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        count = checks.integer("n_neighbors", wanted, 1, matcher.n_models)
        nearest = matcher.nearest_models(samples, count)
        return nearest.distances, nearest.indices

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Restore the attributes if the block fails."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _use(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self.classes_ = gallery.classes

    def _gallery_of(self, X: Any, y: Any, is_first: bool) -> Gallery:
        """Check training rows, and make a gallery that shares no memory with them."""
        histograms, labels = validate_data(self, X, y, reset=is_first)
        check_non_negative(histograms, "HistogramClassifier")
        check_labels(labels)
        if _pools_rows(self):
            return Gallery.of(histograms, labels).pooled()
        is_copy = isinstance(X, list)
        return Gallery.of(histograms if is_copy else np.array(histograms, order="C"), labels)

    def _checked_samples(self, X: Any) -> Array:
        check_is_fitted(self)
        samples = validate_data(self, X, reset=False)
        check_non_negative(samples, "HistogramClassifier")
        totals = checked_totals("X", samples)
        if not totals.all():
            rows = np.array2string(np.flatnonzero(totals == 0), separator=", ", threshold=20)[1:-1]
            warnings.warn(f"X is all zero in row {rows}, so every class ties there", stacklevel=3)
        return samples

    def __getstate__(self) -> dict[str, Any]:
        """Give the state as plain arrays, so that a pickle names nothing private."""
        state = dict(super().__getstate__())
        if "_gallery" in state:
            gallery = state.pop("_gallery").compacted()
            state["models_"] = gallery.histograms()
            state["model_classes_"] = gallery.row_classes
            state["is_pooled"] = gallery.is_pooled
            state["groups"] = gallery.groups
            state["windows"] = gallery.windows and tuple(gallery.windows)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = type(self)().get_params() | state  # earlier releases had fewer parameters
        state.pop("_prepared", None)
        histograms = state.pop("models_", None)
        row_classes = state.pop("model_classes_", None)
        is_pooled = state.pop("is_pooled", state["models"] == "class")
        groups = state.pop("groups", None)
        windows = state.pop("windows", None)
        super().__setstate__(state)
        if histograms is not None:
            self._gallery = replace(
                Gallery.of(histograms, self.classes_[row_classes]),
                is_pooled=is_pooled,
                groups=groups,
                windows=windows and TrainingWindows(*windows),
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, which are no histograms
        return tags


# The rest of the library reaches a classifier's models through these functions.


def gallery_of(classifier: HistogramClassifier) -> Gallery:
    """Give the rows that a fitted classifier keeps."""
    check_is_fitted(classifier)
    return classifier._gallery.compacted()


def add_gallery(classifier: HistogramClassifier, gallery: Gallery) -> None:
    """Add a gallery's rows to a classifier, fitted or not, without copying them."""
    if _pools_rows(classifier):
        gallery = gallery.pooled()
    if hasattr(classifier, "_gallery"):
        if gallery.is_pooled != classifier._gallery.is_pooled:
            raise ValueError("models has changed since the first fit: call fit instead")
        gallery = classifier._gallery.plus(gallery)
    classifier._use(gallery)
    classifier.n_features_in_ = gallery.shape[1]
    _checked_settings(classifier)


def matcher_of(classifier: HistogramClassifier) -> Matcher:
    """Pair a fitted classifier's models with its settings, which may have changed since the fit."""
    gallery = gallery_of(classifier)
    if classifier.metric == "mahalanobis" and gallery.is_pooled:
        raise ValueError("metric 'mahalanobis' needs the rows that were added up: call fit again")
    settings = _checked_settings(classifier)
    if _pools_rows(classifier):
        gallery = gallery.pooled()
    # Our threads share out only the samples, and BLAS's can share out a large gallery too.
    is_large = classifier.metric == "log_likelihood" and math.prod(gallery.shape) > _LARGE_GALLERY
    return Matcher(gallery, uses_blas=classifier.workers is None or is_large, **settings)


def scorer_of(classifier: HistogramClassifier) -> Scorer:
    """Prepare a fitted classifier for callers that hold no GIL."""
    matcher = matcher_of(classifier)
    return matcher.scorer(matcher.gallery.dtype)


def class_labels(classifier: HistogramClassifier) -> Array:
    """Give the label for each index that a matcher finds, with `unknown` at -1 if it can occur."""
    if classifier.max_distance is None:
        return classifier.classes_
    unknown = np.array([classifier.unknown])
    dtype = common_dtype(classifier.classes_, unknown)
    return np.concatenate([classifier.classes_.astype(dtype), unknown.astype(dtype)])


def check_labels(labels: Array) -> None:
    """Refuse labels that are no classes, such as fractions."""
    with warnings.catch_warnings():
        # One model a class is usual here, and no sign of a regression problem.
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(labels)


def _pools_rows(classifier: HistogramClassifier) -> bool:
    """Tell whether each class's rows are added up. A covariance needs them one by one."""
    models = checks.choice("models", classifier.models, MODELS)
    return models == "class" and classifier.metric != "mahalanobis"


def _checked_settings(classifier: HistogramClassifier) -> dict[str, Any]:
    """Check the parameters, and give them as `Matcher` takes them."""
    metric = checks.choice("metric", classifier.metric, METRICS)
    n_neighbors = checks.integer("n_neighbors", classifier.n_neighbors, 1)
    shrinkage = checks.real("shrinkage", classifier.shrinkage)
    if shrinkage <= 0:
        raise ValueError(f"shrinkage must be above 0, not {classifier.shrinkage}")
    if metric == "mahalanobis":
        if classifier.models == "sample":
            raise ValueError("models='sample' has no meaning for 'mahalanobis': use 'auto'")
        if n_neighbors > 1:
            raise ValueError("n_neighbors must be 1 for 'mahalanobis', which has one model a class")
        if classifier.weights is not None:
            raise ValueError("weights have no meaning for 'mahalanobis', which learns its own")
    if classifier.max_distance is not None:
        if classifier.max_distance != np.inf:
            checks.real("max_distance", classifier.max_distance, 0)
        if classifier.unknown is None or np.ndim(classifier.unknown):
            raise ValueError("max_distance needs unknown: the label to give where no model is near")
    return {
        "metric": metric,
        "shrinkage": shrinkage,
        "weights": column_weights(classifier.weights, classifier.n_features_in_),
        "n_neighbors": n_neighbors,
        "max_distance": classifier.max_distance,
        "workers": threads.resolve(classifier.workers),
    }
