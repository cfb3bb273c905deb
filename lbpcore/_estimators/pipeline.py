"""A trained model as a scikit-learn pipeline."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from lbpcore._estimators.classifier import (
    HistogramClassifier,
    accuracy,
    classifier_of,
    estimator_of,
)
from lbpcore._estimators.features import TextureFeatures, features_of, transformer_of
from lbpcore._model import Matcher, Model, empty_error
from lbpcore._scheduling import Schedule
from lbpcore._sources import Failure, Sources
from lbpcore._util.public import Public
from lbpcore._util.types import Array, ArrayLike


def _last_step_has(method: str) -> Callable[[Pipeline], bool]:
    return lambda pipeline: hasattr(pipeline.steps[-1][1], method)


class TextureModel(Pipeline, metaclass=Public):  # type: ignore[misc]
    """What `train`, `train_inspector` and `load_model` give: a pipeline that knows its windows.

    A model that was trained on windows meets every image through the windows of its own map. The
    image's distances are their mean or, for an inspector, its worst window's.

    Parameters
    ----------
    steps, transform_input, memory, verbose
        As for `sklearn.pipeline.Pipeline`. The steps are `TextureFeatures`, then
        `HistogramClassifier`.

    Attributes
    ----------
    report_ : sklearn.utils.Bunch or None
        What ``lbpcore train`` would print, or None unless it was just trained. It has the counts
        ``n_images``, ``n_windows``, ``n_classes``, ``n_outlined`` and ``n_passed_over``; the
        ``metric``; the cross-validated ``accuracy`` of ``n_scored`` samples, and the ``accuracies``
        of each metric that was tried; ``n_sampled``, if only so many were cross-validated; a
        ``guide`` for ``max_distance``; and an inspector's ``max_distance``, with the share of
        ``false_rejects`` to expect. What does not apply is None.

    Examples
    --------
    >>> model = lc.train([np.eye(32), np.tri(32)], ["line", "edge"], descriptor="lbp")
    >>> model.predict([np.eye(40)]).tolist(), model.report_.metric
    (['line'], 'kernel')
    """

    report_: Bunch | None = None

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step as a pipeline does: on whole images, and with no copies.

        Parameters
        ----------
        X : array_like or iterable of source
            The training images.
        y : (n,) array_like
            Their classes.
        **params
            As for a pipeline.

        Returns
        -------
        TextureModel
            Itself, with no window and no report.

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source, which the message names.
        """
        super().fit(X, y, **params)
        self.report_ = None
        return self

    @available_if(_last_step_has("predict"))  # type: ignore[untyped-decorator]
    def predict(self, X: Any, **params: Any) -> Array:
        """Find each image's class.

        Parameters
        ----------
        X : array_like or iterable of source
            Images of any sizes, though none smaller than the model's window.
        **params
            As for a pipeline.

        Returns
        -------
        (n,) ndarray
            A class, or the classifier's ``unknown``.

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source; for one in which nothing is counted, unless there is an ``unknown``;
            or if the model is an inspector without a ``max_distance``.
        """
        if params or not self._is_fitted_model():
            return super().predict(X, **params)
        return self._predicted(X, refuses_empty=self[-1].unknown is None)[0]

    @available_if(_last_step_has("score"))  # type: ignore[untyped-decorator]
    def score(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> float:
        """Give the share of the images that `predict` gets right.

        Parameters
        ----------
        X, y : array_like
            As for `fit`. An image in which nothing is counted is never right.
        sample_weight : (n,) array_like, optional
            How much each image counts.
        **params
            As for a pipeline.

        Returns
        -------
        float

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source, or if the model is an inspector without a ``max_distance``.
        """
        if params or not self._is_fitted_model():
            return super().score(X, y, sample_weight, **params)
        return accuracy(*self._predicted(X, refuses_empty=False), y, sample_weight)

    @available_if(_last_step_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, **params: Any) -> Array:
        """Score each class for each image, as `HistogramClassifier.decision_function` does.

        Parameters
        ----------
        X, **params
            As for `predict`.

        Returns
        -------
        (n, n_classes) or (n,) ndarray

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source, which the message names.
        """
        if params or not self._is_fitted_model():
            return super().decision_function(X, **params)
        return _judged(model_of(self), X, Matcher.scores)[0]

    def class_distances(self, sources: Any) -> Array:
        """Measure from each image to each class.

        Parameters
        ----------
        sources : array_like or iterable of source
            As for `predict`.

        Returns
        -------
        (n, n_classes) ndarray
            In the order of ``classes_``. They are infinite if nothing was counted.

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source, which the message names.
        """
        return _judged(model_of(self), sources, Matcher.class_distances)[0]

    def _is_fitted_model(self) -> bool:
        """Tell whether it still has its two steps. A slice of it, say, is an ordinary pipeline."""
        return _has_our_steps(self) and hasattr(self[-1], "classes_")

    def _predicted(self, X: Any, refuses_empty: bool) -> tuple[Array, Array]:
        model = model_of(self)
        model.classifier.check_can_classify("its classifier a max_distance and an unknown")
        indices, is_empty = _judged(model, X, _best_indices, refuses_empty)
        return model.classifier.labels_at(indices), is_empty


def _best_indices(judge: Matcher, rows: Array) -> Array:
    return judge.best(rows).indices


def _judged(
    model: Model, X: Any, ask: Callable[[Matcher, Array], Array], refuses_empty: bool = False
) -> tuple[Array, Array]:
    """Give the model's answers for some sources, and whether each had nothing to count."""
    parameters = model.features.parameters
    sources = Sources(X, channel_axis=parameters["channel_axis"])
    judge = model.judge()
    has_windows = model.classifier.windowing is not None
    answers = []
    is_empty = []
    with closing(model.evidence(sources, Schedule.checked(parameters["workers"]))) as results:
        for result in results:
            if isinstance(result, Failure):
                raise result.error
            if refuses_empty and result.is_empty.any():
                error = empty_error(result.names[result.is_empty.argmax()], has_windows)
                raise ValueError(f"{error}. Set the classifier's unknown to give it a label")
            answers.append(ask(judge, result.rows))
            is_empty.append(result.is_empty)
    if not answers:
        raise ValueError("there are no images")
    return np.concatenate(answers), np.concatenate(is_empty)


def _has_our_steps(pipeline: Any) -> bool:
    steps = getattr(pipeline, "steps", ())
    return [type(step) for _, step in steps] == [TextureFeatures, HistogramClassifier]


def model_of(pipeline: Pipeline) -> Model:
    """Give the model that a fitted pipeline stands for, or refuse one of any other steps."""
    if not _has_our_steps(pipeline):
        raise TypeError("pipeline must be a Pipeline of TextureFeatures, then HistogramClassifier")
    (first_name, transformer), (second_name, estimator) = pipeline.steps
    return Model(features_of(transformer), classifier_of(estimator), (first_name, second_name))


def pipeline_of(model: Model) -> TextureModel:
    """Make the fitted pipeline that stands for a model."""
    steps = transformer_of(model.features), estimator_of(model.classifier)
    return TextureModel(list(zip(model.step_names, steps, strict=True)))
