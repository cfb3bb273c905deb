"""Finding the nearest models and classes of rows that are known to be histograms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import (
    BINWISE_METRICS,
    BinwiseScorer,
    LikelihoodScorer,
    MahalanobisScorer,
    ProductScorer,
    Scorer,
    distance_dtype,
    fill_binwise_distances,
    fit_discriminant,
    levelled_negative_logs,
)
from lbpcore._model.gallery import Gallery
from lbpcore._util import threads
from lbpcore._util.types import Array

# Scores must be finite, so this stands for the distance of an all-zero sample from every model.
# An all-zero model is twice as far.
_FAR = 1e30
_VALUES_AT_ONCE = 1 << 17  # in a block of rows, which then stays in the cache
_ROWS_AT_ONCE = 256  # that make it worth reading a large matrix
_MOST_KEPT_SHARES = 1 << 24  # bytes


class Matches(NamedTuple):
    """Indices of classes or models, and the distances to them."""

    indices: Array
    distances: Array


@dataclass(frozen=True, eq=False)
class Matcher:
    """A gallery under checked settings, which are those of `HistogramClassifier`.

    `weights` has one entry for each column, and `workers` is a number of threads. If it
    `uses_blas`, matrix products run on BLAS's threads instead.
    """

    gallery: Gallery
    metric: str
    shrinkage: float = 0.1
    weights: Array | None = None
    n_neighbors: int = 1
    max_distance: float | None = None
    workers: int = 1
    uses_blas: bool = True

    @property
    def n_models(self) -> int:
        is_by_class = self.metric == "mahalanobis"
        return len(self.gallery.classes) if is_by_class else self.gallery.shape[0]

    def scorer(self, sample_dtype: Any) -> Scorer:
        """Prepare the models for samples of a dtype, or reuse the last such preparation."""
        is_binwise = self.metric in BINWISE_METRICS
        dtype = distance_dtype(sample_dtype, self.gallery.dtype) if is_binwise else None
        weights = None if self.weights is None else self.weights.tobytes()
        key = (self.metric, self.shrinkage, weights, dtype)
        scorer = self.gallery.scorers.get(key)
        if scorer is None:
            self.gallery.scorers.clear()
            scorer = self.gallery.scorers[key] = self._new_scorer(dtype)
        return scorer

    def best(self, samples: Array) -> Matches:
        """Give each row's best class, or -1 if none is near enough, and its least distance."""
        return Matches(*self._query(samples, self.best_from))

    def best_from(self, found: Array, scorer: Scorer) -> Matches:
        """Do as `best` does, given rows of distances to the models in the scorer's dtype."""
        winners, least = scorer.nearest_classes(found)
        if self.n_neighbors > 1 or winners.min() < 0:
            winners = self._scores(found, scorer).argmax(axis=1)
        if self.max_distance is not None:
            winners[least > min(self.max_distance, _FAR)] = -1
        return Matches(winners, least)

    def ranked(self, samples: Array, count: int | None = None) -> Matches:
        """Give each row's best classes, by votes and then by distance, and their distances."""

        def reduce(found: Array, scorer: Scorer) -> tuple[Array, ...]:
            minima = scorer.class_minima(found)
            keys = [self._finite(minima, self._has_only_zeros)]
            if self.n_neighbors > 1:
                keys.append(-self._votes(found))
            order = np.lexsort(keys)[:, :count].copy()
            return order, np.take_along_axis(minima, order, 1)

        order, nearest = self._query(samples, reduce)
        return Matches(order, self._in_result_dtype(nearest, samples))

    def class_distances(self, samples: Array) -> Array:
        """Measure from each row to each class."""
        (minima,) = self._query(samples, lambda found, scorer: (scorer.class_minima(found),))
        return self._in_result_dtype(minima, samples)

    def scores(self, samples: Array) -> Array:
        """Score each class for each row, so that the best has the highest score."""
        (scores,) = self._query(samples, lambda found, scorer: (self._scores(found, scorer),))
        return scores if self.n_neighbors > 1 else self._in_result_dtype(scores, samples)

    def nearest_models(self, samples: Array, count: int) -> Matches:
        """Give each row's nearest models, the nearest first."""

        def reduce(found: Array, scorer: Scorer) -> tuple[Array, ...]:
            found = self._finite(found, self._is_model_empty)
            numbers = np.nonzero(_is_among_smallest(found, count))[1].reshape(-1, count)
            order = np.argsort(np.take_along_axis(found, numbers, 1), axis=1, kind="stable")
            numbers = np.take_along_axis(numbers, order, 1)
            nearest = np.take_along_axis(found, numbers, 1)
            return numbers, np.where(nearest < _FAR / 2, nearest, np.inf)

        numbers, nearest = self._query(samples, reduce)
        return Matches(numbers, self._in_result_dtype(nearest, samples))

    def _new_scorer(self, binwise_dtype: Any) -> Scorer:
        gallery = self.gallery
        if self.metric == "mahalanobis":
            return MahalanobisScorer(
                fit_discriminant(
                    gallery.matrices, gallery.totals, gallery.row_classes, self.shrinkage
                ),
                gallery.dtype,
            )
        # Either copy takes no more room than the histograms, unless those have under 4 bytes a bin.
        own_dtype = np.float64 if gallery.dtype.itemsize == 8 else np.float32
        if self.metric == "log_likelihood":
            negative_logs = levelled_negative_logs(
                gallery.matrices, gallery.totals, gallery.row_classes, own_dtype
            )
            return LikelihoodScorer(negative_logs, gallery.row_classes, self.weights)
        n_bytes = sum(matrix.nbytes for matrix in gallery.matrices)
        is_small = n_bytes <= _MOST_KEPT_SHARES and gallery.dtype == binwise_dtype
        return BinwiseScorer(
            self.metric,
            gallery.matrices,
            gallery.totals,
            gallery.row_classes,
            binwise_dtype,
            self.weights,
            keeps_shares=(is_small and gallery.shape[1] >= 64) or gallery.shape[0] <= 256,
        )

    def _query(
        self, samples: Array, reduce: Callable[[Array, Scorer], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Apply `reduce` to the distances to the models, a block of rows at a time, and join that.

        Many blocks get a thread each, and a few get all the threads in turn where they can.
        """
        scorer = self.scorer(samples.dtype)
        longest = max(scorer.n_models, scorer.n_features)
        at_once = max(_VALUES_AT_ONCE // longest, min(_ROWS_AT_ONCE, min(self.gallery.shape) // 8))
        blocks = threads.blocks(len(samples), at_once)
        shares_blocks = len(blocks) >= 2 * self.workers
        if isinstance(scorer, ProductScorer):
            shares_blocks = not self.uses_blas
        results: list[tuple[Array, ...]] = [()] * len(blocks)

        def work(number: int) -> None:
            rows = samples[slice(*blocks[number])]
            found = self._model_distances(scorer, rows, 1 if shares_blocks else self.workers)
            results[number] = reduce(found, scorer)

        threads.run(work, range(len(blocks)), self.workers if shares_blocks else 1)
        if len(results) == 1:
            return results[0]
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def _model_distances(self, scorer: Scorer, samples: Array, workers: int) -> Array:
        if isinstance(scorer, ProductScorer):
            return scorer.distances(samples, self.uses_blas)
        assert isinstance(scorer, BinwiseScorer)
        out = np.empty((len(samples), scorer.n_models), scorer.dtype)
        fill_binwise_distances(scorer, samples, out, workers)
        return out

    def _in_result_dtype(self, values: Array, samples: Array) -> Array:
        dtype = distance_dtype(samples.dtype, self.gallery.dtype)
        return values.astype(dtype, copy=False)

    @cached_property
    def _has_only_zeros(self) -> Array:
        """Whether each class has only all-zero rows."""
        return np.bincount(self.gallery.row_classes, self.gallery.totals > 0) == 0

    @cached_property
    def _is_model_empty(self) -> Array:
        return self._has_only_zeros if self.metric == "mahalanobis" else self.gallery.totals == 0

    @staticmethod
    def _finite(found: Array, is_column_empty: Array) -> Array:
        """Replace the distances from or to all-zero rows by large numbers."""
        is_finite = np.isfinite(found)
        if is_finite.all():
            return found
        return np.where(is_finite, found, np.where(is_column_empty, 2 * _FAR, _FAR))

    def _votes(self, found: Array) -> Array:
        """Count each class's models among each row's nearest. An all-zero model has no vote."""
        order = self.gallery.class_order
        grouped = self._finite(found, self._is_model_empty)[:, order]
        is_voter = _is_among_smallest(grouped, min(self.n_neighbors, self.n_models))
        is_voter &= ~self._is_model_empty[order]
        class_starts = np.flatnonzero(np.diff(self.gallery.row_classes[order], prepend=-1))
        return np.add.reduceat(is_voter, class_starts, axis=1, dtype=np.intp)

    def _scores(self, found: Array, scorer: Scorer) -> Array:
        nearest = self._finite(scorer.class_minima(found), self._has_only_zeros)
        if self.n_neighbors == 1:
            return -nearest
        tie_breaker = nearest / (2 + 2 * np.abs(nearest))  # less than half a vote either way
        return self._votes(found) - tie_breaker


def _is_among_smallest(values: Array, count: int) -> Array:
    """Tell whether each value is among its row's `count` smallest. Of equals, the first are."""
    limit = np.partition(values, count - 1, axis=1)[:, count - 1 : count]
    is_below = values < limit
    is_tied = values == limit
    room = count - is_below.sum(axis=1, keepdims=True)
    if (is_tied.sum(axis=1, keepdims=True) > room).any():
        is_tied &= is_tied.cumsum(axis=1, dtype=np.int32) <= room
    return is_below | is_tied
