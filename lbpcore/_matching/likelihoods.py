"""Minus the logarithms of models' shares, for the log-likelihood.

Only shares are used, so counts and normalised rows give the same result. A model's smallest share
stands for one count in its image.

An empty bin takes that share, since a tiny epsilon would let one unseen code outweigh the rest. It
takes less where the model's empty bins would add over a quarter.

A classifier also levels its models. Where some are noisy, one from a far larger image fits every
sample better than they do, whatever its class. So it gets the logarithms that an image of its
texture would have on average, if it were as small as the noisiest tenth of the images. A small
image does not count there if its class also has large ones: those already stand for the class, and
levelling them would only let the luckiest small models win.
"""

from functools import cache
from typing import Any

import numpy as np

from lbpcore._matching.rows import fill_negative_logs, smallest_and_fills
from lbpcore._util import threads
from lbpcore._util.types import Array

_BINS_AT_ONCE = 1 << 19  # A temporary array holds so many.
_FAR_LARGER = 4  # An image is far larger than another if it has so many times its pixels.
_LARGE_COUNT = 40  # Above this, the mean logarithm follows the logarithm of the mean.


def fill_cross_entropies(
    samples: Array, totals: Array, models: Array, weights: Array | None, out: Array
) -> Array:
    """Fill `out` with minus the sum of a log b, for each pair of a sample and a model alone.

    Give the models' `row_totals`, which are taken on the way.
    """
    n_bins = samples.shape[1]
    model_totals = np.empty(len(models))
    room = np.empty((min(len(models), max(_BINS_AT_ONCE // n_bins, 1)), n_bins), out.dtype)
    scale = 1.0 if weights is None else float(weights.max())  # which may be beyond float32
    for some in threads.slices(len(samples), 8 * _BINS_AT_ONCE // n_bins):
        weighted = _shares(samples[some], totals[some])
        if weights is not None:
            weighted *= weights / scale
        weighted = weighted.astype(out.dtype, copy=False)
        for place, rows in threads.row_blocks([models], _BINS_AT_ONCE):
            negative_logs = room[: len(rows)]
            model_totals[place] = fill_negative_logs(rows, np.inf, negative_logs)
            for few in threads.slices(len(weighted), 8 * _BINS_AT_ONCE // len(rows)):
                np.matmul(weighted[few], negative_logs.T, out=out[some, place][few])
    if weights is not None:
        out *= np.float64(scale)
    return model_totals


def levelled_negative_logs(
    matrices: list[Array], totals: Array, row_classes: Array, dtype: Any
) -> Array:
    """Give minus the logarithms of the rows of some matrices, levelled to the noisiest tenth."""
    smallest_shares = np.empty(len(totals))
    fills = np.empty(len(totals))
    is_noisy = np.empty(len(totals), bool)
    for place, rows in threads.row_blocks(matrices, _BINS_AT_ONCE):
        smallest, fills[place] = smallest_and_fills(rows, totals[place])
        smallest_shares[place] = smallest / _divisors(totals[place])
        is_noisy[place] = _has_single_counts(rows, smallest)

    out = np.full((len(totals), matrices[0].shape[1]), np.nan, dtype)
    if not totals.any():
        return out
    # The share of one count in the noisiest tenth, or 0 if fewer than a tenth are noisy.
    one_count = _noisiest_tenth(np.where(is_noisy, smallest_shares, 0)[totals > 0])
    if one_count:
        own_counts = _shares_of_one_count(matrices, totals, smallest_shares, is_noisy)
        best_of_class = np.full(row_classes.max() + 1, np.inf)
        np.fmin.at(best_of_class, row_classes, own_counts)
        has_larger = _FAR_LARGER * best_of_class[row_classes] < own_counts
        is_noisy &= ~has_larger
        one_count = _noisiest_tenth(np.where(is_noisy, smallest_shares, 0)[totals > 0])
    largest_fill = max(one_count, float(np.median(smallest_shares[totals > 0])))
    fills = np.minimum(fills, largest_fill)
    if one_count:
        is_at_level = is_noisy & (2 * smallest_shares >= one_count)
        empty_count = float(np.median(fills[is_at_level])) / one_count

    for place, rows in threads.row_blocks(matrices, _BINS_AT_ONCE):
        fill_negative_logs(rows, largest_fill, out[place])
        if not one_count:
            continue
        is_larger = _FAR_LARGER * own_counts[place] < one_count
        if is_larger.any():
            mean_counts = _shares(rows[is_larger], totals[place][is_larger]) / one_count
            out[place][is_larger] = _mean_negative_logs(mean_counts, empty_count)
    return out


def _shares_of_one_count(
    matrices: list[Array], totals: Array, smallest_shares: Array, is_noisy: Array
) -> Array:
    """Estimate the share that one count has in each row. In a noisy row, that is the smallest."""
    found = smallest_shares.copy()
    for place, rows in threads.row_blocks(matrices, _BINS_AT_ONCE):
        is_unsure = ~is_noisy[place]
        found[place][is_unsure] = _least_step(rows[is_unsure]) / _divisors(totals[place][is_unsure])
    return found


def _has_single_counts(rows: Array, smallest: Array) -> Array:
    """Tell whether each row's smallest entry is evidently one count.

    Some bin must hold twice as much. Either nothing lies between the two, or three bins hold the
    smallest, as where a grid's cells have unequal sizes. A regular pattern can pass those tests,
    but then it has no much larger bin.
    """
    column = smallest[:, None]
    n_up_to_one = _count(rows <= column)
    n_below_two = _count(rows < 1.999 * column)
    has_double = _count(rows < 2.001 * column) > n_below_two
    has_steps = (n_below_two == n_up_to_one) | (_count(rows == column) >= 3)
    return has_double & has_steps & (rows.max(axis=1) > 2.5 * smallest)


def _noisiest_tenth(smallest_shares: Array) -> float:
    """Give the share that a tenth of the models reach. One odd model among three cannot set it."""
    descending = np.sort(smallest_shares)[::-1]
    if len(descending) < 3:
        return float(descending[0])
    return float(descending[max(1, (len(descending) - 1) // 10)])


def _divisors(totals: Array) -> Array:
    return np.where(totals, totals, np.nan)


def _shares(rows: Array, totals: Array) -> Array:
    return rows / _divisors(totals)[:, None]


def _count(truths: Array) -> Array:
    return truths.view(np.uint8).sum(axis=1, dtype=np.uint32)


def _least_step(rows: Array) -> Array:
    """Give the least difference between a row's entries, which is one count or a few."""
    steps = np.diff(np.sort(rows), prepend=0.0)
    return steps.min(axis=1, where=steps > 0, initial=np.inf)


def _mean_negative_logs(mean_counts: Array, empty_count: float) -> Array:
    """Average minus the logs of the shares over images whose bins have these Poisson means.

    A bin that such an image leaves empty is taken to hold `empty_count`.
    """
    chance_of_empty = np.exp(-mean_counts)
    logs = np.interp(mean_counts, *_poisson_mean_logs())
    logs += np.log(np.maximum(mean_counts / _LARGE_COUNT, 1))
    totals = (mean_counts + empty_count * chance_of_empty).sum(axis=1, keepdims=True)
    return np.log(totals) - logs - chance_of_empty * np.log(empty_count)


@cache
def _poisson_mean_logs() -> tuple[Array, Array]:
    """Tabulate mean counts, and the mean logarithm of a Poisson count of each, with 0 as 1."""
    means = np.linspace(0, _LARGE_COUNT, 801)
    counts = np.arange(1, 3 * _LARGE_COUNT)
    chances = np.exp(-means)[:, None] * np.cumprod(means[:, None] / counts, axis=1)
    return means, chances @ np.log(counts)
