"""Distances between histograms."""

from typing import Any

import numpy as np

from lbpcore._matching.binwise import BinwiseScorer
from lbpcore._matching.likelihoods import fill_cross_entropies
from lbpcore._matching.rows import row_totals
from lbpcore._util import checks, inputs, machine, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike

PAIRWISE_METRICS = ("chi2", "log_likelihood", "intersection")
_BINS_PER_TASK = 1 << 26
_SAMPLE_BINS = 1 << 21  # that are scaled at a time


@public
def pairwise_distances(
    A: ArrayLike,
    B: ArrayLike | None = None,
    metric: str = "chi2",
    *,
    weights: ArrayLike | None = None,
    workers: int | None = None,
) -> Array:
    """Give the distance from each row of A to each row of B, after scaling every row to sum 1.

    Parameters
    ----------
    A : (n, bins) array_like
        The samples.
    B : (m, bins) array_like, optional
        The models, which are not copied. Defaults to A.
    metric : {"chi2", "log_likelihood", "intersection"}
        The sum of ``(a - b)**2 / (a + b)``, of ``-a * log(b)``, or of ``abs(a - b) / 2``, which is
        ``1 - sum(minimum(a, b))``. The log-likelihood ranks the models for one sample, and is not 0
        for equal rows. In it, a model's empty bins take that model's smallest share. Every distance
        depends on its two rows alone.
    weights : array_like, optional
        What each column's term is multiplied by: one for each column, or for each of equal runs of
        columns, such as a grid's cells.
    workers : int, optional
        Threads. None is one, and -1 is all. The log-likelihood uses NumPy's BLAS and its threads.

    Returns
    -------
    (n, m) ndarray
        float32 if both inputs are, otherwise float64. An all-zero row gives NaN.

    Raises
    ------
    ValueError
        If an entry or a weight is negative or not finite, or the lengths do not fit.

    Examples
    --------
    >>> lc.pairwise_distances([[1, 1], [4, 0]], [[0, 2]], "intersection")
    array([[0.5],
           [1. ]])
    """
    if metric == "mahalanobis":
        raise ValueError("metric 'mahalanobis' is learnt from classes: use HistogramClassifier")
    checks.choice("metric", metric, PAIRWISE_METRICS)
    n_threads = threads.resolve(workers)
    samples = _histograms("A", A)
    models = samples if B is None else _histograms("B", B)
    if samples.shape[1] != models.shape[1]:
        raise ValueError(f"A has {samples.shape[1]} bins, but B has {models.shape[1]}")
    factors = column_weights(weights, samples.shape[1])
    totals = checked_totals("A", samples)
    dtype = distance_dtype(samples.dtype, models.dtype)
    out = machine.allocate((len(samples), len(models)), dtype, "compare fewer rows at a time")
    if not out.size:
        checked_totals("B", models)
        return out
    # B is read only once, since its totals are taken on the way.
    if metric == "log_likelihood":
        _check_totals("B", fill_cross_entropies(samples, totals, models, factors, out))
        return out
    one_class = np.zeros(len(models), np.intp)
    scorer = BinwiseScorer(metric, [models], None, one_class, dtype, factors, keeps_shares=False)
    fill_binwise_distances(scorer, samples, out, n_threads)
    _check_totals("B", scorer.totals)
    return out


def _histograms(name: str, value: Any) -> Array:
    value = inputs.computed(value)
    if inputs.is_masked(value):
        raise ValueError(f"{name} is a masked array: fill it, or give those columns a weight of 0")
    rows = np.atleast_2d(inputs.numbers(name, value))
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must have one histogram to a row, but its shape is {rows.shape}")
    return rows


def distance_dtype(sample_dtype: Any, model_dtype: Any) -> type:
    """Give the dtype of distances: float32 if the samples and the models both are."""
    return np.float32 if sample_dtype == model_dtype == np.float32 else np.float64


def checked_totals(name: str, rows: Array) -> Array:
    """Sum each row, and refuse entries that no histogram has."""
    totals = row_totals(rows)
    _check_totals(name, totals)
    return totals


def _check_totals(name: str, totals: Array) -> None:
    if np.isnan(totals).any():
        raise ValueError(f"{name} holds NaN or infinity")
    if totals.min(initial=0) < 0:
        raise ValueError(f"{name} holds a negative entry, which no histogram has")


def column_weights(weights: Any, n_bins: int) -> Array | None:
    """Check the user's weights, and give one for each column."""
    if weights is None:
        return None
    given = inputs.numbers("weights", weights).astype(np.float64).ravel()
    if np.ndim(weights) == 0 or not given.size or n_bins % given.size:
        raise ValueError(
            f"weights must have an entry for each of the {n_bins} columns, or for each of equal "
            f"runs of them, but its shape is {np.shape(weights)}"
        )
    if not (given.min() >= 0 and 0 < given.max() < np.inf):
        raise ValueError("weights must be finite and not negative, and one must be above 0")
    return given.repeat(n_bins // given.size)


def fill_binwise_distances(scorer: BinwiseScorer, samples: Array, out: Array, workers: int) -> None:
    """Fill `out` with the distance from each sample to each model, in blocks that threads share."""
    n_bins = samples.shape[1]
    workers = threads.worthwhile(workers, 0.05 * out.size * n_bins)
    height = min(len(samples), max(1, min(256, _SAMPLE_BINS // n_bins)))
    width = min(_BINS_PER_TASK // (height * n_bins) + 32, -(-scorer.n_models // workers))

    def fill(task: tuple[slice, tuple[int, int]]) -> None:
        rows, (first_model, stop_model) = task
        scorer.fill(samples[rows], first_model, stop_model, out[rows])

    tasks = [
        (slice(*rows), models)
        for rows in threads.blocks(len(samples), height)
        for models in threads.blocks(scorer.n_models, width)
    ]
    threads.run(fill, tasks, workers)
