"""Nearest-histogram classification for scikit-learn."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    check_non_negative,
    column_or_1d,
    validate_data,
)

from lbpcore._matching import checked_totals
from lbpcore._model import (
    Classifier,
    Gallery,
    Parameters,
    Summary,
    Windowing,
    learnt_from_arrays,
    learnt_to_arrays,
)
from lbpcore._util import checks
from lbpcore._util.public import Public
from lbpcore._util.types import Array, ArrayLike

_NAMES_BEFORE_0_4 = {"models_": "histograms", "model_classes_": "model_classes", "groups": "groups"}


class HistogramClassifier(ClassifierMixin, BaseEstimator, metaclass=Public):  # type: ignore[misc]
    """Give a histogram the class of its nearest models, as in Ojala et al. [1]_.

    Parameters
    ----------
    metric : {"log_likelihood", "chi2", "intersection", "mahalanobis", "kernel"}
        For the first three, see `pairwise_distances`. Here the log-likelihood is the sum of
        ``a * log(a / b)``, which is comparable between samples, and models from far larger images
        are levelled to the smaller ones. ``"mahalanobis"`` is linear discriminant analysis on the
        square roots of the shares: it learns which differences occur within a class, and discounts
        them. It needs several rows a class. ``"kernel"`` is kernel ridge regression on rows that
        are whitened in that way, for 2 to 1,000 classes. Its distances are near 0 for a sure
        answer, and near ``1 - 1 / n_classes`` for a stranger. These two take no `weights` or
        further neighbours.
    models : {"auto", "sample", "class"}
        Every training histogram is a model, or each class has one. ``"auto"`` is ``"class"`` for
        ``"mahalanobis"`` and ``"kernel"``, and ``"sample"`` for the other metrics.
    n_neighbors : int
        How many of the nearest models vote.
    weights : array_like, optional
        As for `pairwise_distances`.
    shrinkage : float, optional
        ``shrinkage * trace(S) / n`` is added to the diagonal of S, the covariance within the
        classes over n rows. It defaults to 0.1 for ``"mahalanobis"``, and 1 for ``"kernel"``.
    max_distance : float, optional
        Where no model is this near, `predict` gives `unknown`. Take it from held-out images, and
        again after adding rows, since only ``"chi2"`` and ``"intersection"`` keep their scale.
    unknown : str or number, optional
        It must be set if `max_distance` is. An all-zero row gets it too.
    workers : int, optional
        Threads, and -1 is all. None is one, but leaves the matrix products of
        ``"log_likelihood"`` to NumPy's BLAS and its threads.

    Attributes
    ----------
    classes_ : (n_classes,) ndarray
    models_ : (n_models, n_features) ndarray
        The model histograms, grouped by class. For ``"mahalanobis"`` and ``"kernel"``, they are
        the training rows or, where only a summary of those was kept, one for each class.
    model_classes_ : (n_models,) ndarray
        The index into `classes_` of each of those.
    window_ : (int, int) or None
        The rows and columns of the windows that `train` made its samples of.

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

    _learnt: Gallery | Summary
    _windowing: Windowing | None

    def __init__(
        self,
        metric: str = "log_likelihood",
        *,
        models: str = "auto",
        n_neighbors: int = 1,
        weights: ArrayLike | None = None,
        shrinkage: float | None = None,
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
        gallery = self._learnt.compacted()
        return gallery.histograms()[gallery.class_order]

    @property
    def model_classes_(self) -> Array:
        gallery = self._learnt.compacted()
        return gallery.row_classes[gallery.class_order]

    @property
    def window_(self) -> tuple[int, ...] | None:
        return None if self._windowing is None else self._windowing.size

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
            If the input or a parameter is bad, or a class has only all-zero rows. Any earlier fit
            is kept.
        """
        with self._all_or_nothing():
            self._use(Classifier.of(self._parameters(), self._gallery_of(X, y, is_first=True)))
            n_models = classifier_of(self).measure().n_models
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
            Itself, predicting as one `fit` on all the rows would. An inspector loses its
            `max_distance`, which would be stale.

        Raises
        ------
        ValueError
            If the rows have another length, or are bad. The models stay as they were.
        """
        with self._all_or_nothing():
            if hasattr(self, "_learnt"):
                larger = classifier_of(self).plus(self._gallery_of(X, y, is_first=False))
            else:
                larger = Classifier.of(self._parameters(), self._gallery_of(X, y, is_first=True))
            larger.check(is_finished=False)
            self._use(larger)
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
            self._use(classifier_of(self).with_classes(is_kept))
            return self
        classifier_of(self).check_can_change()
        if classifier_of(self).is_inspector:
            self.max_distance = None
        for name in [*(name for name in vars(self) if name.endswith("_")), "_learnt", "_windowing"]:
            delattr(self, name)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Find each row's best class.

        Parameters
        ----------
        X : (n, n_features) array_like
            Counts or shares.

        Returns
        -------
        (n,) ndarray
            A class, or `unknown`.

        Raises
        ------
        ValueError
            If the rows have another length than the models, or are no histograms; or if one is all
            zero, and there is no `unknown` to give it.
        """
        samples, is_empty = self._checked_samples(X)
        self._check_can_answer(is_empty)
        classifier = classifier_of(self)
        return classifier.labels_at(classifier.matcher().best(samples).indices)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of the rows that `predict` gets right. An all-zero row is never right.

        Parameters
        ----------
        X, y : array_like
            As for `fit`.
        sample_weight : (n,) array_like, optional
            How much each row counts.

        Returns
        -------
        float

        Raises
        ------
        ValueError
            If the rows have another length than the models, or are no histograms.
        """
        samples, is_empty = self._checked_samples(X)
        classifier = classifier_of(self)
        indices = classifier.matcher().best(samples).indices
        return accuracy(classifier.labels_at(indices), is_empty, y, sample_weight)

    def rank(self, X: ArrayLike) -> Array:
        """Order all the classes for each row: by votes, then by their nearest model.

        Parameters
        ----------
        X : (n, n_features) array_like
            As for `predict`.

        Returns
        -------
        (n, n_classes) ndarray
            The best comes first. An all-zero row gets `unknown` throughout.

        Raises
        ------
        ValueError
            As `predict` does.
        """
        samples, is_empty = self._checked_samples(X)
        self._check_can_answer(is_empty)
        classifier = classifier_of(self)
        order = classifier.matcher().ranked(samples).indices
        if not is_empty.any():
            return self.classes_[order]
        return classifier.labels_at(np.where(is_empty[:, None], -1, order))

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
            If the rows have another length than the models, or are no histograms.
        """
        samples = self._samples_to_measure(X)
        return classifier_of(self).matcher().class_distances(samples)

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
            If the rows have another length than the models, or are no histograms.
        """
        samples = self._samples_to_measure(X)
        return classifier_of(self).matcher().scores(samples)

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
        samples = self._samples_to_measure(X)
        matcher = classifier_of(self).matcher()
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        count = checks.integer("n_neighbors", wanted, 1, matcher.measure.n_models)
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

    def _parameters(self) -> Parameters:
        return Parameters._make(getattr(self, name) for name in Parameters._fields)

    def _use(self, classifier: Classifier) -> None:
        self._learnt = classifier.learnt
        self._windowing = classifier.windowing
        self.classes_ = classifier.classes
        self.n_features_in_ = classifier.learnt.n_features
        self.max_distance = classifier.parameters.max_distance

    def _gallery_of(self, X: Any, y: Any, is_first: bool) -> Gallery:
        """Check training rows, and make a gallery that shares no memory with them."""
        histograms, labels = validate_data(self, X, y, reset=is_first)
        check_non_negative(histograms, "HistogramClassifier")
        with warnings.catch_warnings():
            # One model a class is usual here, and no sign of a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(labels)
        is_own = isinstance(X, list) or self._parameters().pools_rows  # Sums are new arrays.
        gallery = Gallery.of(histograms if is_own else np.array(histograms, order="C"), labels)
        for label in gallery.classes[gallery.counts == 0].tolist():
            if is_first or label not in self.classes_.tolist():
                raise ValueError(f"class {label!r} has only all-zero rows: nothing was counted")
        return gallery

    def _checked_samples(self, X: Any) -> tuple[Array, Array]:
        """Give rows that are histograms, and whether each is all zero."""
        check_is_fitted(self)
        samples = validate_data(self, X, reset=False)
        check_non_negative(samples, "HistogramClassifier")
        return samples, checked_totals("X", samples) == 0

    def _samples_to_measure(self, X: Any) -> Array:
        samples, is_empty = self._checked_samples(X)
        if is_empty.any():
            warnings.warn(f"{_all_zero(is_empty)}, so every class ties there", stacklevel=3)
        return samples

    def _check_can_answer(self, is_empty: Array) -> None:
        if self.unknown is None and is_empty.any():
            raise ValueError(
                f"{_all_zero(is_empty)}: nothing was counted, so there is no class. Set unknown to "
                "give such images a label"
            )

    def __getstate__(self) -> dict[str, Any]:
        """Give the state as plain arrays, so that a pickle names nothing private."""
        state = dict(super().__getstate__())
        if "_learnt" in state:
            learnt = state.pop("_learnt")
            windowing = state.pop("_windowing")
            state["learnt"] = learnt_to_arrays(learnt)
            state["is_pooled"] = learnt.is_pooled
            state["windows"] = windowing and tuple(windowing)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = type(self)().get_params() | state  # earlier releases had fewer parameters
        state.pop("_prepared", None)
        arrays = state.pop("learnt", {})
        for old_name, name in _NAMES_BEFORE_0_4.items():
            if (array := state.pop(old_name, None)) is not None:
                arrays[name] = array
        is_pooled = state.pop("is_pooled", state["models"] == "class")
        windows = state.pop("windows", None)
        super().__setstate__(state)
        if arrays:
            self._learnt = learnt_from_arrays(arrays, self.classes_, is_pooled)
            self._windowing = windows and Windowing(*windows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, which are no histograms
        return tags


def classifier_of(estimator: HistogramClassifier) -> Classifier:
    """Give what a fitted estimator stands for, under the parameters that it has now."""
    check_is_fitted(estimator)
    return Classifier(estimator._parameters(), estimator._learnt, estimator._windowing)


def estimator_of(classifier: Classifier) -> HistogramClassifier:
    """Make the fitted estimator that stands for a model's classifier."""
    estimator = HistogramClassifier(**classifier.parameters._asdict())
    estimator._use(classifier)
    return estimator


def accuracy(predicted: Array, is_empty: Array, y: Any, sample_weight: Any) -> float:
    """Give the share of right answers, of which no empty image has one."""
    true = column_or_1d(y)
    check_consistent_length(predicted, true, sample_weight)
    is_right = (predicted.astype(object) == true.astype(object)) & ~is_empty
    if predicted.dtype.kind != "O" and isinstance(true[0], str) != (predicted.dtype.kind == "U"):
        raise ValueError(f"y has {true[0]!r}, but the classes are like {predicted[0]!r}")
    return float(np.average(is_right, weights=sample_weight))


def _all_zero(is_empty: Array) -> str:
    rows = np.array2string(np.flatnonzero(is_empty), separator=", ", threshold=20)[1:-1]
    return f"X is all zero in row {rows}"
