"""Distances between histograms."""

from typing import Any

import numpy as np

from lbpcore._engine import pairs
from lbpcore._engine.tile import aligned
from lbpcore._execution import inputs as _images
from lbpcore._util import checks as _checks
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, ArrayLike

METRICS = ("chi2", "log_likelihood", "intersection")
_BINS_PER_TASK = 1 << 25


def pairwise_distances(
    A: ArrayLike, B: ArrayLike | None = None, metric: str = "chi2", *, workers: int | None = None
) -> Array:
    """The distance from each row of A to each row of B, after scaling every row to sum 1.

    Parameters
    ----------
    A : (n, bins) array_like
    B : (m, bins) array_like, optional
        Defaults to A.
    metric : {"chi2", "log_likelihood", "intersection"}
        ``sum((a - b)**2 / (a + b))``, ``-sum(a * log(b))`` or ``1 - sum(minimum(a, b))``.
        The log-likelihood ranks the models in B for one sample, and is not 0 for equal rows. An
        empty model bin first takes one count: in float input, the smallest positive value in B.
    workers : int, optional
        Threads. None is one, and -1 is all. The log-likelihood uses NumPy's BLAS and its threads.

    Returns
    -------
    (n, m) ndarray
        float32 if both inputs are, otherwise float64. An all-zero row gives NaN.

    Examples
    --------
    >>> pairwise_distances([[1, 1], [4, 0]], [[0, 2]], "intersection")
    array([[0.5],
           [1. ]])
    """
    metric = _checks.choice("metric", metric, METRICS)
    samples = _histograms("A", A)
    models = samples if B is None else _histograms("B", B)
    if samples.shape[1] != models.shape[1]:
        raise ValueError(f"A has {samples.shape[1]} bins, but B has {models.shape[1]}")
    return Models(models, metric, samples.dtype).distances(samples, _workers.resolve(workers))


def _histograms(name: str, value: Any) -> Array:
    rows = np.atleast_2d(_images.numbers(name, value))
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{name} must have one histogram to a row, but its shape is {rows.shape}")
    if not np.isfinite([lowest := rows.min(initial=0), rows.max(initial=0)]).all():
        raise ValueError(f"{name} holds NaN or infinity")
    if lowest < 0:
        raise ValueError(f"{name} holds a negative entry, which no histogram has")
    return rows


class Models:
    """Checked histograms, made ready to be compared with many blocks of samples."""

    def __init__(self, histograms: Array, metric: str, sample_dtype: np.dtype[Any]) -> None:
        self.metric, self.are_empty = metric, ~histograms.any(axis=1)
        self.dtype = np.float32 if histograms.dtype == sample_dtype == np.float32 else np.float64
        if metric == "log_likelihood":
            self.rows = _surprisals(histograms)
        else:
            self.rows = self._kernel_rows(histograms)

    def distances(self, samples: Array, workers: int) -> Array:
        shape = len(samples), len(self.rows)
        out = _checks.allocate(shape, self.dtype, "compare fewer rows at a time")
        if self.metric == "log_likelihood":
            for first, stop in _workers.blocks(len(samples), (1 << 22) // max(self.rows.shape)):
                out[first:stop] = _shares(samples[first:stop], np.float64) @ self.rows.T
            return out

        rows, n_bins = self._kernel_rows(samples), self.rows.shape[1]
        height = max(1, min(len(rows), 128))
        tasks = [
            (slice(*down), slice(*across))
            for down in _workers.blocks(len(rows), height)
            for across in _workers.blocks(len(self.rows), _BINS_PER_TASK // (height * n_bins))
        ]
        _workers.run(
            lambda task: pairs.distances(rows[task[0]], self.rows[task[1]], self.metric, out[task]),
            tasks,
            workers,
        )
        return out

    def _kernel_rows(self, histograms: Array) -> Array:
        """Padded shares, lifted so that chi-squared never divides by 0, even two bins at once."""
        n_bins = histograms.shape[1]
        rows = aligned(len(histograms) * (n_bins + -n_bins % 32), self.dtype)
        rows = rows.reshape(-1, n_bins + -n_bins % 32)
        _shares(histograms, self.dtype, rows[:, :n_bins])
        rows += 1e-18 if self.dtype is np.float32 else 1e-150
        return rows


def _shares(histograms: Array, dtype: type, out: Array | None = None) -> Array:
    totals = histograms.sum(axis=1, keepdims=True, dtype=np.float64)
    return np.divide(histograms, np.where(totals, totals, np.nan), dtype=dtype, out=out)


def _surprisals(models: Array) -> Array:
    filled, used = models.astype(np.float64), models > 0
    one_count = filled.min(where=used, initial=np.inf) if models.dtype.kind == "f" else 1
    np.copyto(filled, one_count, where=~used & used.any(axis=1, keepdims=True))
    return -np.log(_shares(filled, np.float64, filled))
