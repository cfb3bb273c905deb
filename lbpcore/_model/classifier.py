"""What a model knows of its classes, and the settings by which it tells them apart."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import MOST_KERNEL_CLASSES, PAIRWISE_METRICS, column_weights
from lbpcore._model.gallery import Gallery
from lbpcore._model.labels import with_unknown
from lbpcore._model.matcher import Matcher
from lbpcore._model.pooling import Rule
from lbpcore._model.scorers import FITTED_METRICS, Measure
from lbpcore._model.summary import Summary, joined
from lbpcore._model.windowing import Windowing
from lbpcore._util import checks, threads
from lbpcore._util.types import Array

METRICS = (*PAIRWISE_METRICS, *FITTED_METRICS)
MODELS = ("auto", "sample", "class")
GOOD = "good"
DEFECT = "defect"
UNKNOWN = "unknown"
_LARGE_GALLERY = 1 << 22  # bins


class Parameters(NamedTuple):
    """Those of `HistogramClassifier`, as they were given."""

    metric: str = "log_likelihood"
    models: str = "auto"
    n_neighbors: int = 1
    weights: Any = None
    shrinkage: float | None = None
    max_distance: float | None = None
    unknown: Any = None
    workers: int | None = None

    @property
    def pools_rows(self) -> bool:
        """Whether each class's rows are added up. A covariance needs them one by one."""
        models = checks.choice("models", self.models, MODELS)
        return models == "class" and self.metric not in FITTED_METRICS

    @property
    def shrinkage_in_use(self) -> float:
        default = 1 if self.metric == "kernel" else 0.1
        return float(default if self.shrinkage is None else self.shrinkage)

    def with_threshold(self, max_distance: float | None) -> "Parameters":
        """Set `max_distance`, if one is given, with a label for what lies beyond it."""
        if max_distance is None:
            return self
        unknown = UNKNOWN if self.unknown is None else self.unknown
        return self._replace(max_distance=max_distance, unknown=unknown).checked()

    def checked(self) -> "Parameters":
        """Refuse what would be wrong with any rows."""
        metric = checks.choice("metric", self.metric, METRICS)
        n_neighbors = checks.integer("n_neighbors", self.n_neighbors, 1)
        checks.choice("models", self.models, MODELS)
        threads.resolve(self.workers)
        if self.shrinkage is not None and checks.real("shrinkage", self.shrinkage) <= 0:
            raise ValueError(f"shrinkage must be above 0, not {self.shrinkage}")
        if metric in FITTED_METRICS:
            if self.models == "sample":
                raise ValueError(f"models='sample' has no meaning for {metric!r}: use 'auto'")
            if n_neighbors > 1:
                raise ValueError(
                    f"n_neighbors must be 1 for {metric!r}, which has one model a class"
                )
            if self.weights is not None:
                raise ValueError(f"weights have no meaning for {metric!r}, which learns its own")
        if self.max_distance is not None:
            if self.max_distance != np.inf:
                checks.real("max_distance", self.max_distance, 0)
            if self.unknown is None:
                raise ValueError(
                    "max_distance needs unknown: the label to give where no model is near"
                )
        if np.ndim(self.unknown):
            raise ValueError(f"unknown must be one label, not {self.unknown!r}")
        return self


@dataclass(frozen=True, eq=False)
class Classifier:
    """What was learnt, under some parameters. Each change makes another classifier."""

    parameters: Parameters
    learnt: Gallery | Summary
    windowing: Windowing | None = None

    @classmethod
    def of(
        cls, parameters: Parameters, learnt: Gallery | Summary, windowing: Windowing | None = None
    ) -> "Classifier":
        """Make a classifier of new rows, which are added up if the parameters say so."""
        if parameters.pools_rows and isinstance(learnt, Gallery):
            learnt = learnt.pooled()
        return cls(parameters, learnt, windowing)

    @property
    def classes(self) -> Array:
        return self.learnt.classes

    @property
    def has_rows(self) -> bool:
        return isinstance(self.learnt, Gallery)

    @property
    def has_outlines(self) -> bool:
        return self.windowing is not None and self.windowing.defect_offset is not None

    @property
    def is_from_strokes(self) -> bool:
        """Whether its classes are the labels of label images."""
        return self.windowing is not None and self.windowing.samples == "labels"

    @property
    def is_inspector(self) -> bool:
        """Whether an image is judged by its worst window."""
        if self.windowing is None or self.is_from_strokes:
            return False
        return self.has_outlines or len(self.classes) == 1

    @property
    def pooling_rule(self) -> Rule:
        if self.has_outlines:
            return Rule.OUTLINED
        return Rule.WORST if self.is_inspector else Rule.MEAN

    def labels_at(self, indices: Array) -> Array:
        """Give the labels for the indices that a matcher finds, with `unknown` or None for -1."""
        parameters = self.parameters
        may_be_unknown = parameters.max_distance is not None or indices.min(initial=0) < 0
        labels = with_unknown(self.classes, parameters.unknown) if may_be_unknown else self.classes
        return labels[indices]

    def with_threshold(self, max_distance: float | None) -> "Classifier":
        """Put a `max_distance` in place of its own, if one is given."""
        return replace(self, parameters=self.parameters.with_threshold(max_distance))

    def check_can_classify(self, option: str) -> None:
        """Refuse to call every part good. `option` is how the caller can give a threshold."""
        if self.is_inspector and self.parameters.max_distance is None:
            raise ValueError(
                "the inspector has no threshold, so it would pass every part: train it on two "
                f"good parts or more, or give {option}"
            )

    def check_can_change(self) -> None:
        if self.has_outlines:
            raise ValueError(
                "an inspector with outlined defects cannot be changed, since its two thresholds "
                "would be stale: train it again on all the parts"
            )

    def plus(self, added: Gallery | Summary) -> "Classifier":
        """Learn further rows, of new classes too."""
        self.check_can_change()
        if isinstance(self.learnt, Gallery) and isinstance(added, Gallery):
            if self.parameters.pools_rows != self.learnt.is_pooled:
                raise ValueError("models has changed since the first fit: call fit instead")
            added = added.pooled() if self.learnt.is_pooled else added
        return self._with_learnt(joined(self.learnt, added))

    def with_classes(self, is_kept: Array) -> "Classifier":
        """Forget all but some of the classes."""
        self.check_can_change()
        return self._with_learnt(self.learnt.with_classes(is_kept))

    def _with_learnt(self, learnt: Gallery | Summary) -> "Classifier":
        """Change the rows. An inspector's threshold would then be stale, and is dropped."""
        changed = replace(self, learnt=learnt)
        if self.is_inspector or changed.is_inspector:
            return replace(changed, parameters=self.parameters._replace(max_distance=None))
        return changed

    def check(self, is_finished: bool = True) -> None:
        """Refuse parameters that do not suit the rows. Unless it `is_finished`, more may come."""
        metric = self.parameters.checked().metric
        column_weights(self.parameters.weights, self.learnt.n_features)
        n_classes = len(self.classes)
        if metric == "kernel" and n_classes > MOST_KERNEL_CLASSES:
            raise ValueError(
                f"metric 'kernel' takes up to {MOST_KERNEL_CLASSES:,} classes, not {n_classes:,}: "
                "use 'mahalanobis' or 'chi2'"
            )
        if metric == "kernel" and n_classes == 1 and is_finished:
            raise ValueError("metric 'kernel' needs two classes or more, but there is one class")
        if self.has_outlines and metric != "mahalanobis":
            raise ValueError("an inspector with outlined defects needs the metric 'mahalanobis'")
        if isinstance(self.learnt, Summary):
            if self.learnt.parts and metric != "mahalanobis":
                raise ValueError(
                    f"metric {metric!r} needs the training rows, but this model kept only what "
                    "'mahalanobis' needs: train it again"
                )
        elif metric in FITTED_METRICS and self.learnt.is_pooled:
            raise ValueError(f"metric {metric!r} needs the rows that were added up: call fit again")

    def measure(self) -> Measure:
        """Pair what was learnt with the metric, which may have changed since the fit."""
        self.check()
        parameters = self.parameters
        learnt = self.learnt
        if isinstance(learnt, Gallery):
            learnt = learnt.pooled() if parameters.pools_rows else learnt.compacted()
        return Measure(
            learnt,
            parameters.metric,
            parameters.shrinkage_in_use,
            column_weights(parameters.weights, learnt.n_features),
            self.windowing.defect_offset if self.windowing else None,
        )

    def matcher(self, workers: int | None = None) -> Matcher:
        """Prepare to classify rows, on so many threads or else as the parameters say."""
        measure = self.measure()
        parameters = self.parameters
        workers = parameters.workers if workers is None else workers
        # Our threads share out only the samples, and BLAS's can share out a large gallery too.
        is_large = measure.n_models * self.learnt.n_features > _LARGE_GALLERY
        return Matcher(
            measure,
            parameters.n_neighbors,
            parameters.max_distance,
            threads.resolve(workers),
            uses_blas=workers is None or (is_large and parameters.metric == "log_likelihood"),
        )
