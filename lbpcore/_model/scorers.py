"""Preparing what was learnt for a metric, once."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lbpcore._matching import (
    BINWISE_METRICS,
    BinwiseScorer,
    Discriminant,
    KernelRidge,
    KernelScorer,
    LikelihoodScorer,
    MahalanobisScorer,
    Scorer,
    discriminant_of,
    distance_dtype,
    fit_discriminant,
    fit_kernel_ridge,
    levelled_negative_logs,
)
from lbpcore._model.gallery import Gallery
from lbpcore._model.summary import Summary
from lbpcore._util.types import Array

# These learn one model for each class from all the rows. With the others, each row is a model.
FITTED_METRICS = ("mahalanobis", "kernel")
_MOST_KEPT_SHARES = 1 << 24  # bytes

Prepared = TypeVar("Prepared")


class Measure(NamedTuple):
    """What was learnt, under a metric with checked settings. `weights` has one for each column."""

    learnt: Gallery | Summary
    metric: str
    shrinkage: float
    weights: Array | None = None
    defect_offset: float | None = None

    @property
    def gallery(self) -> Gallery:
        """The rows, for a metric that needs them."""
        assert isinstance(self.learnt, Gallery)
        return self.learnt

    @property
    def n_models(self) -> int:
        return len(self.learnt.classes) if self.metric in FITTED_METRICS else self.gallery.n_rows

    @property
    def rank(self) -> int:
        """The number of rows or of columns, whichever is less."""
        if isinstance(self.learnt, Summary):
            return self.learnt.n_features
        return min(self.learnt.n_rows, self.learnt.n_features)

    def fitted(self) -> Discriminant | KernelRidge:
        """Fit one of the `FITTED_METRICS`, or reuse the last fit."""
        return self._prepared("fit", (self.metric, self.shrinkage), self._fit)

    def keep_fitted(self, fitted: Discriminant | KernelRidge) -> None:
        """Take a stored fit for what `fitted` would work out."""
        self._prepared("fit", (self.metric, self.shrinkage), lambda: fitted)

    def scorer(self, sample_dtype: Any) -> Scorer:
        """Prepare the models for samples of a dtype, or reuse the last such preparation."""
        is_binwise = self.metric in BINWISE_METRICS
        dtype = distance_dtype(sample_dtype if is_binwise else np.float32, self.learnt.dtype)
        weights = None if self.weights is None else self.weights.tobytes()
        key = self.metric, self.shrinkage, weights, self.defect_offset, dtype
        return self._prepared("scorer", key, lambda: self._new_scorer(dtype))

    def _prepared(self, name: str, key: Any, prepare: Callable[[], Prepared]) -> Prepared:
        kept = self.learnt.prepared.get(name)
        if kept is None or kept[0] != key:
            self.learnt.prepared.pop(name, None)  # so that the old and the new need not both fit
            del kept
            kept = self.learnt.prepared[name] = key, prepare()
        return kept[1]

    def _fit(self) -> Discriminant | KernelRidge:
        learnt = self.learnt
        if isinstance(learnt, Summary):
            return discriminant_of(learnt.moments(), self.shrinkage)
        fit = fit_kernel_ridge if self.metric == "kernel" else fit_discriminant
        return fit(learnt.matrices, learnt.totals, learnt.row_classes, self.shrinkage)

    def _new_scorer(self, dtype: type) -> Scorer:
        if self.metric in FITTED_METRICS:
            fitted = self.fitted()
            if isinstance(fitted, KernelRidge):
                return KernelScorer(fitted, dtype)
            handicaps = 0 if self.defect_offset is None else np.array([self.defect_offset, 0])
            return MahalanobisScorer(fitted, dtype, handicaps)

        gallery = self.gallery
        if self.metric == "log_likelihood":
            # It takes no more room than the histograms, unless those have under 4 bytes a bin.
            own_dtype = np.float64 if gallery.dtype.itemsize == 8 else np.float32
            negative_logs = levelled_negative_logs(
                gallery.matrices, gallery.totals, gallery.row_classes, own_dtype
            )
            return LikelihoodScorer(negative_logs, gallery.row_classes, self.weights)
        is_small = gallery.n_bytes <= _MOST_KEPT_SHARES and gallery.dtype == dtype
        return BinwiseScorer(
            self.metric,
            gallery.matrices,
            gallery.totals,
            gallery.row_classes,
            dtype,
            self.weights,
            keeps_shares=(is_small and gallery.n_features >= 64) or gallery.n_rows <= 256,
        )
