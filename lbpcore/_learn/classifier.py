"""Nearest-histogram classification for scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from lbpcore._learn.gallery import FAR, Gallery
from lbpcore._matching import distances
from lbpcore._util import checks, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike

_DISTANCES_AT_ONCE = 1 << 18  # at least; a large gallery has room for more


@public
class HistogramClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Give a histogram the class of its nearest models, as in Ojala et al. [1]_.

    Parameters
    ----------
    metric : {"log_likelihood", "chi2", "intersection"}
        See `pairwise_distances`. Here the log-likelihood is the sum of ``a * log(a / b)``, which
        ranks models alike and is comparable between samples. It shifts as the gallery changes,
        through the empty bins, so put thresholds on ``"chi2"``.
    models : {"sample", "class"}
        Every training histogram is a model, or each class's are added up into one.
    n_neighbors : int
        How many of the nearest models vote.
    weights : array_like, optional
        As for `pairwise_distances`.
    max_distance : float, optional
        Where no model is this near, `predict` gives `unknown`.
    unknown : str or number, optional
        It must be set if `max_distance` is.
    workers : int, optional
        Threads. None is one, and -1 is all.

    Attributes
    ----------
    classes_ : (n_classes,) ndarray
    models_ : (n_models, n_features) ndarray
        The model histograms, grouped by class.
    model_classes_ : (n_models,) ndarray
        The index into `classes_` of each of those.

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
        models: str = "sample",
        n_neighbors: int = 1,
        weights: ArrayLike | None = None,
        max_distance: float | None = None,
        unknown: Any = None,
        workers: int | None = None,
    ) -> None:
        self.metric = metric
        self.models = models
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.max_distance = max_distance
        self.unknown = unknown
        self.workers = workers

    @property
    def models_(self) -> Array:
        gallery = self._gallery.settled
        return gallery.histograms()[gallery.by_class]

    @property
    def model_classes_(self) -> Array:
        gallery = self._gallery.settled
        return gallery.owners[gallery.by_class]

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
            n_models = len(self._gallery.owners)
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
            added = self._gallery_of(X, y, is_first)
            if not is_first and added.is_pooled != self._gallery.is_pooled:
                raise ValueError("models has changed since the first fit: call fit instead")
            self._use(added if is_first else self._gallery.plus(added))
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
        given: Any = labels
        named = np.atleast_1d(np.array(list(given) if isinstance(given, set) else given, object))
        places = {label: index for index, label in enumerate(self.classes_.tolist())}
        if strangers := [label for label in named.ravel() if label not in places]:
            raise ValueError(f"cannot forget {strangers[0]!r}, which is not one of the classes")
        is_dropped = np.zeros(len(places), bool)
        is_dropped[[places[label] for label in named.ravel()]] = True
        if is_dropped.all():
            for name in [name for name in vars(self) if name.endswith("_") or name == "_gallery"]:
                delattr(self, name)
        else:
            self._use(self._gallery.without(is_dropped))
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

        def best(found: Array, gallery: Gallery) -> tuple[Array, ...]:
            scores, nearest = self._scores(found, gallery)
            return scores.argmax(axis=1), nearest.min(axis=1)

        winners, nearest = self._query(X, best)
        if self.max_distance is None:
            return self.classes_[winners]
        unknown = np.array([self.unknown])
        kinds = {self.classes_.dtype.kind, unknown.dtype.kind}
        are_alike = len(kinds) == 1 or kinds <= set("iuf")
        choices = np.concatenate([self.classes_, unknown], dtype=None if are_alike else object)
        return choices[np.where(nearest <= min(self.max_distance, FAR / 2), winners, -1)]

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
        return self.classes_[self._ranked(X, None)[0]]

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
        return self._query(X, lambda found, gallery: (_reported(_nearest(found, gallery)),))[0]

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
        (scores,) = self._query(X, lambda found, gallery: self._scores(found, gallery)[:1])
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
            forgotten. With ``models="class"``, they are indices into `classes_`.

        Raises
        ------
        ValueError
            If there are not so many models.
        """
        check_is_fitted(self)
        wanted = self.n_neighbors if n_neighbors is None else n_neighbors
        k = checks.integer("n_neighbors", wanted, 1, len(self._gallery.settled.owners))

        def nearest(found: Array, gallery: Gallery) -> tuple[Array, ...]:
            numbers = np.nonzero(_smallest(found, k))[1].reshape(-1, k)
            near = np.take_along_axis(found, numbers, 1)
            order = np.argsort(near, axis=1, kind="stable")
            near, numbers = (np.take_along_axis(each, order, 1) for each in (near, numbers))
            return _reported(near), numbers

        return self._query(X, nearest)  # type: ignore[return-value]

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _use(self, gallery: Gallery) -> None:
        self._gallery, self.classes_ = gallery, gallery.classes

    def _gallery_of(self, X: Any, y: Any, is_first: bool, may_keep: bool = False) -> Gallery:
        is_pooled = checks.choice("models", self.models, ("sample", "class")) == "class"
        histograms, labels = validate_data(self, X, y, reset=is_first)
        check_non_negative(histograms, "HistogramClassifier")
        with warnings.catch_warnings():
            # One model a class is usual here, and no sign of a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(labels)
        self._checked_weights()
        is_own = may_keep or is_pooled or isinstance(X, list)
        return Gallery.of(
            histograms if is_own else np.array(histograms, order="C"), labels, is_pooled
        )

    def _checked_weights(self) -> Array | None:
        """It checks the other parameters too, which can be set after fitting."""
        checks.choice("metric", self.metric, distances.METRICS)
        checks.integer("n_neighbors", self.n_neighbors, 1)
        threads.resolve(self.workers)
        if self.max_distance is not None:
            if self.max_distance != np.inf:
                checks.real("max_distance", self.max_distance, 0)
            if self.unknown is None or np.ndim(self.unknown):
                raise ValueError(
                    "max_distance needs unknown: the label to give where no model is near"
                )
        return distances.column_weights(self.weights, self.n_features_in_)

    def _query(
        self, X: Any, reduce: Callable[[Array, Gallery], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """What `reduce` makes of the distances to the models, a block of samples at a time."""
        check_is_fitted(self)
        samples = validate_data(self, X, reset=False)
        check_non_negative(samples, "HistogramClassifier")
        weights, totals = self._checked_weights(), distances.checked_totals("X", samples)
        if not totals.all():
            rows = np.array2string(np.flatnonzero(totals == 0), separator=", ", threshold=20)[1:-1]
            warnings.warn(f"X is all zero in row {rows}, so every class ties there", stacklevel=3)

        gallery, workers = self._gallery.settled, threads.resolve(self.workers)
        n_models, n_bins = gallery.shape
        at_once = max(_DISTANCES_AT_ONCE * workers, n_models * n_bins // 32) // max(gallery.shape)
        results = [
            reduce(
                gallery.distances(samples[a:b], totals[a:b], self.metric, weights, workers), gallery
            )
            for a, b in threads.blocks(len(samples), at_once)
        ]
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def _votes(self, found: Array, gallery: Gallery) -> Array:
        grouped = found[:, gallery.by_class]
        voters = _smallest(grouped, min(int(self.n_neighbors), found.shape[1]))
        voters &= grouped < 1.5 * FAR
        return np.add.reduceat(voters, gallery.class_starts, axis=1, dtype=np.intp)

    def _scores(self, found: Array, gallery: Gallery) -> tuple[Array, Array]:
        """And the distance of each class."""
        nearest = _nearest(found, gallery)
        if self.n_neighbors == 1:
            return -nearest, nearest
        lag = nearest / (2 + 2 * np.abs(nearest, dtype=np.float64))
        return self._votes(found, gallery) - lag, nearest

    def _ranked(self, X: Any, count: int | None) -> tuple[Array, ...]:
        """The indices of the best classes, and their distances."""

        def best(found: Array, gallery: Gallery) -> tuple[Array, ...]:
            nearest = _nearest(found, gallery)
            keys = (nearest,) if self.n_neighbors == 1 else (nearest, -self._votes(found, gallery))
            order = np.lexsort(keys)[:, :count].copy()
            return order, _reported(np.take_along_axis(nearest, order, 1))

        return self._query(X, best)

    def __getstate__(self) -> dict[str, Any]:
        """Plain arrays, so that a pickle names nothing private."""
        state = dict(super().__getstate__())
        if gallery := state.pop("_gallery", None):
            gallery = gallery.settled
            state |= {"models_": gallery.histograms(), "model_classes_": gallery.owners}
            state["is_pooled"] = gallery.is_pooled
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = type(self)().get_params() | state  # release 0.1.0 had fewer
        state.pop("_prepared", None)
        histograms, owners = state.pop("models_", None), state.pop("model_classes_", None)
        is_pooled = state.pop("is_pooled", state["models"] == "class")
        super().__setstate__(state)
        if histograms is not None:
            self._gallery = Gallery.of(histograms, self.classes_[owners], False)
            self._gallery.is_pooled = is_pooled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, which are no histograms
        return tags


def _nearest(found: Array, gallery: Gallery) -> Array:
    grouped = found[:, gallery.by_class]
    if len(gallery.classes) == len(gallery.owners):
        return grouped
    return np.minimum.reduceat(grouped, gallery.class_starts, axis=1)


def _smallest(found: Array, k: int) -> Array:
    """Whether each is among its row's k smallest. Of equals, the first are."""
    limit = np.partition(found, k - 1, axis=1)[:, k - 1 : k]
    nearer, tied = found < limit, found == limit
    room = k - nearer.sum(axis=1, keepdims=True)
    if (tied.sum(axis=1, keepdims=True) > room).any():
        tied &= tied.cumsum(axis=1, dtype=np.int32) <= room
    return nearer | tied


def _reported(found: Array) -> Array:
    return np.where(found < FAR / 2, found, np.inf)
