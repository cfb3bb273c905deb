"""Distances between histograms."""

from typing import Any

import numpy as np

from lbpcore._engine import pairs
from lbpcore._execution import inputs
from lbpcore._matching.likelihoods import Surprisals
from lbpcore._util import checks, machine, threads
from lbpcore._util.public import public
from lbpcore._util.types import Array, ArrayLike

METRICS = ("chi2", "log_likelihood", "intersection")
_BINS_PER_TASK = 1 << 24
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
        for equal rows. It evens out models from images of unequal sizes, as the manual's reference
        describes.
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
    metric, n_threads = checks.choice("metric", metric, METRICS), threads.resolve(workers)
    samples = _histograms("A", A)
    rows = samples if B is None else _histograms("B", B)
    if samples.shape[1] != rows.shape[1]:
        raise ValueError(f"A has {samples.shape[1]} bins, but B has {rows.shape[1]}")
    factors, totals = column_weights(weights, samples.shape[1]), checked_totals("A", samples)
    dtype = np.float32 if samples.dtype == rows.dtype == np.float32 else np.float64
    out = machine.allocate((len(samples), len(rows)), dtype, "compare fewer rows at a time")
    if metric == "log_likelihood" or not len(samples):
        likelihoods = Surprisals([rows], checked_totals("B", rows))
        likelihoods.compare(samples, totals, factors, out)
    else:  # B is read once: its totals are taken on the way
        compare(samples, totals, rows, None, metric, factors, out, n_threads)
    return out


def _histograms(name: str, value: Any) -> Array:
    if inputs.is_masked(value := inputs.computed(value)):
        raise ValueError(f"{name} is a masked array: fill it, or give those columns a weight of 0")
    rows = np.atleast_2d(inputs.numbers(name, value))
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must have one histogram to a row, but its shape is {rows.shape}")
    return rows


def checked_totals(name: str, rows: Array) -> Array:
    return _checked(name, pairs.row_totals(rows))


def _checked(name: str, totals: Array) -> Array:
    if not totals.min(initial=0) >= 0:
        if np.isnan(totals).any():
            raise ValueError(f"{name} holds NaN or infinity")
        raise ValueError(f"{name} holds a negative entry, which no histogram has")
    return totals


def column_weights(weights: Any, n_bins: int) -> Array | None:
    """A weight for each column."""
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


def compare(
    samples: Array,
    sample_totals: Array,
    models: Array,
    model_totals: Array | None,
    metric: str,
    weights: Array | None,
    out: Array,
    workers: int,
) -> None:
    """Fill `out` with chi-squared or intersection distances."""
    totals = np.empty(len(models)) if model_totals is None else model_totals
    # The kernel's products have little range to spare, so the weights' own scale comes after.
    heaviest = 1.0 if weights is None else float(weights.max())
    factors = None if weights is None else weights / heaviest
    n_bins = samples.shape[1]
    height = min(len(samples), max(1, min(256, _SAMPLE_BINS // n_bins)))
    workers = threads.worthwhile(workers, 0.05 * out.size * n_bins)
    width = min(_BINS_PER_TASK // (height * n_bins) + 32, -(-len(models) // workers))

    def work(task: tuple[slice, slice]) -> None:
        down, across = task
        some = samples[down], sample_totals[down], models[across], totals[across]
        pairs.distances(*some, model_totals is None, factors, metric, out[task])

    tasks = [
        (slice(*down), slice(*across))
        for down in threads.blocks(len(samples), height)
        for across in threads.blocks(len(models), width)
    ]
    threads.run(work, tasks, workers)
    if model_totals is None:
        _checked("B", totals)
    if heaviest != 1:
        out *= heaviest
