"""Finding the nearest models and classes of rows that are known to be histograms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbpcore._matching import (
    BinwiseScorer,
    MahalanobisScorer,
    ProductScorer,
    Scorer,
    distance_dtype,
    fill_binwise_distances,
)
from lbpcore._model.scorers import FITTED_METRICS, Measure
from lbpcore._util import threads
from lbpcore._util.types import Array

# Scores must be finite, so this stands for the distance of an all-zero sample from every model.
# An all-zero model is twice as far.
_FAR = 1e30
_VALUES_AT_ONCE = 1 << 17  # in a block of rows, which then stays in the cache
_ROWS_AT_ONCE = 256  # that make it worth reading a large matrix

# It makes its results of some rows' distances to the models.
Reduce = Callable[[Array, Scorer], tuple[Array, ...]]


class Matches(NamedTuple):
    """Indices of classes or models, and the distances to them."""

    indices: Array
    distances: Array


@dataclass(frozen=True, eq=False)
class Matcher:
    """A measure, with the checked settings that turn its distances into classes.

    `workers` is a number of threads. If it `uses_blas`, matrix products run on BLAS's instead.
    """

    measure: Measure
    n_neighbors: int = 1
    max_distance: float | None = None
    workers: int = 1
    uses_blas: bool = True

    def for_tiles(self, sample_dtype: Any) -> "Matcher":
        """Prepare for threads that each take a tile of a map, and should not each fit a scorer."""
        self.measure.scorer(sample_dtype)
        return replace(self, uses_blas=False)

    def of_class_distances(self) -> "Matcher":
        """Give a matcher whose samples are not histograms, but their distances to the classes."""
        return _MeasuredMatcher(self.measure, max_distance=self.max_distance)

    def best(self, samples: Array) -> Matches:
        """Give each row's best class and its least distance. The class is -1 if none is near."""

        def reduce(found: Array, scorer: Scorer) -> tuple[Array, ...]:
            winners, least = scorer.nearest_classes(found)
            if self.n_neighbors > 1:
                winners = np.where(winners < 0, -1, self._scores(found, scorer).argmax(axis=1))
            if self.max_distance is not None:
                winners[least > self.max_distance] = -1
            return winners, least

        return Matches(*self._query(samples, reduce))

    def best_classes(self, samples: Array) -> Matches:
        """Do as `best` does, but where that is quicker, give 0 for any finite distance."""
        scorer = self.measure.scorer(samples.dtype)
        if self.max_distance is not None or not isinstance(scorer, MahalanobisScorer):
            return self.best(samples)
        winners = scorer.nearest_linear(samples)
        return Matches(winners, np.where(winners < 0, np.inf, 0))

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
        return Matches(order, nearest.astype(self._result_dtype(samples), copy=False))

    def class_distances(self, samples: Array, dtype: Any = None) -> Array:
        """Measure from each row to each class."""
        (minima,) = self._query(samples, lambda found, scorer: (scorer.class_minima(found),))
        return minima.astype(dtype or self._result_dtype(samples), copy=False)

    def scores(self, samples: Array) -> Array:
        """Score each class for each row, as scikit-learn's `decision_function` does."""
        (scores,) = self._query(samples, lambda found, scorer: (self._scores(found, scorer),))
        if self.n_neighbors == 1:
            scores = scores.astype(self._result_dtype(samples), copy=False)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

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
        return Matches(numbers, nearest.astype(self._result_dtype(samples), copy=False))

    def _query(self, samples: Array, reduce: Reduce) -> tuple[Array, ...]:
        """Apply `reduce` to the distances to the models, some rows at a time, and join that."""
        scorer = self.measure.scorer(samples.dtype)
        longest = max(scorer.n_models, scorer.n_features)
        at_once = max(_VALUES_AT_ONCE // longest, min(_ROWS_AT_ONCE, self.measure.rank // 8))
        blocks = threads.slices(len(samples), at_once)
        results: list[tuple[Array, ...]] = [()] * len(blocks)

        def work(number: int, workers: int = 1) -> None:
            found = self._model_distances(scorer, samples[blocks[number]], workers)
            results[number] = reduce(found, scorer)

        if isinstance(scorer, ProductScorer):
            threads.run(work, range(len(blocks)), 1 if self.uses_blas else self.workers)
        else:
            threads.share_out(work, range(len(blocks)), self.workers)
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

    def _result_dtype(self, samples: Array) -> type:
        return distance_dtype(samples.dtype, self.measure.learnt.dtype)

    @cached_property
    def _has_only_zeros(self) -> Array:
        """Whether each class has only all-zero rows, which models of release 0.3 may have."""
        return self.measure.learnt.counts == 0

    @cached_property
    def _is_model_empty(self) -> Array:
        if self.measure.metric in FITTED_METRICS:
            return self._has_only_zeros
        return self.measure.gallery.totals == 0

    @staticmethod
    def _finite(found: Array, is_column_empty: Array) -> Array:
        """Replace the distances from or to all-zero rows by large numbers."""
        is_finite = np.isfinite(found)
        if is_finite.all():
            return found
        return np.where(is_finite, found, np.where(is_column_empty, 2 * _FAR, _FAR))

    def _votes(self, found: Array) -> Array:
        """Count each class's models among each row's nearest. An all-zero model has no vote."""
        gallery = self.measure.gallery
        order = gallery.class_order
        grouped = self._finite(found, self._is_model_empty)[:, order]
        is_voter = _is_among_smallest(grouped, min(self.n_neighbors, gallery.n_rows))
        is_voter &= ~self._is_model_empty[order]
        class_starts = np.flatnonzero(np.diff(gallery.row_classes[order], prepend=-1))
        return np.add.reduceat(is_voter, class_starts, axis=1, dtype=np.intp)

    def _scores(self, found: Array, scorer: Scorer) -> Array:
        nearest = self._finite(scorer.class_minima(found), self._has_only_zeros)
        if self.n_neighbors == 1:
            return -nearest
        tie_breaker = nearest / (2 + 2 * np.abs(nearest))  # less than half a vote either way
        return self._votes(found) - tie_breaker


class _MeasuredMatcher(Matcher):
    """Its samples are the distances themselves, to one model for each class."""

    def _query(self, samples: Array, reduce: Reduce) -> tuple[Array, ...]:
        return reduce(samples, Scorer(1, np.arange(samples.shape[1]), np.float64, None))

    def _result_dtype(self, samples: Array) -> type:
        return distance_dtype(np.float32, self.measure.learnt.dtype)


def _is_among_smallest(values: Array, count: int) -> Array:
    """Tell whether each value is among its row's `count` smallest. Of equals, the first are."""
    limit = np.partition(values, count - 1, axis=1)[:, count - 1 : count]
    is_below = values < limit
    is_tied = values == limit
    room = count - is_below.sum(axis=1, keepdims=True)
    if (is_tied.sum(axis=1, keepdims=True) > room).any():
        is_tied &= is_tied.cumsum(axis=1, dtype=np.int32) <= room
    return is_below | is_tied
