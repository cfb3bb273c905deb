"""The log-likelihood, with a fair hearing for models that come from images of unequal sizes.

Only shares are used, so counts and normalised rows give the same result.

- The median, over the models, of their smallest share stands for one count in a typical image.
- An empty bin takes that share: a tiny epsilon would let one unseen code outweigh the rest. It
  takes less where the model has a rarer bin, or where its empty bins would add over a quarter.
- If typical models are noisy, one from a far larger image fits every sample better than they do,
  whatever its class. So it gets the logarithms that a typical image of its texture would have on
  average.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from lbpcore._util import threads
from lbpcore._util.types import Array

_BINS_AT_ONCE = 1 << 19  # in a temporary array
_FAR_LARGER = 4
_MOST_FILLED = 0.25


def shares(rows: Array, totals: Array) -> Array:
    return rows / np.where(totals, totals, np.nan)[:, None]


@cache
def _mean_logarithms() -> tuple[Array, Array]:
    """Mean counts, and the mean logarithm of a Poisson count of each, with 0 taken as 1."""
    means, counts = np.linspace(0, 40, 801), np.arange(1, 120)
    chances = np.exp(-means)[:, None] * np.cumprod(means[:, None] / counts, axis=1)
    return means, chances @ np.log(counts)


def _as_if_typical(means: Array, fill: float) -> Array:
    """Surprisals, from each bin's mean count in a typical image. An empty one counts as `fill`."""
    large, chance_of_empty = np.maximum(means, 40), np.exp(-means)
    logarithms = np.interp(means, *_mean_logarithms()) + np.log(large / 40)
    total = (means + fill * chance_of_empty).sum(axis=1, keepdims=True)
    return np.log(total) - logarithms - chance_of_empty * np.log(fill)


class Surprisals:
    """Minus the logarithms of the models' shares, made a block at a time unless they are kept."""

    def __init__(self, pieces: list[Array], totals: Array, kept_as: type | None = None) -> None:
        """The models are the rows of all the pieces."""
        self.pieces, self.totals, self.kept = pieces, totals, None
        smallest, n_empty, n_smallest, is_varied = np.empty((4, len(totals)))
        for place, rows in self._blocks():
            least = np.where(rows > 0, rows, rows.max()).min(axis=1, keepdims=True)
            smallest[place] = shares(least, totals[place])[:, 0]
            n_empty[place], n_smallest[place] = (_count(rows == value) for value in (0, least))
            is_varied[place] = rows.max(axis=1) > 2.5 * least[:, 0]  # unlike a regular pattern

        def typical(values: Array) -> float:
            return float(np.median(values[totals > 0])) if totals.any() else 1

        self.one_count = typical(smallest)
        self.fills = np.minimum(smallest, _MOST_FILLED / n_empty.clip(1)).clip(max=self.one_count)
        self.typical_fill = typical(self.fills) / self.one_count

        # A smallest share is one count if several bins hold it.
        self.are_far_larger = np.zeros(len(totals), bool)
        if typical(n_smallest * is_varied) > 1:
            for place, rows in self._blocks():
                own_count, unsure = smallest[place], n_smallest[place] == 1
                own_count[unsure] = _least_step(rows[unsure]) / totals[place][unsure]
                self.are_far_larger[place] = _FAR_LARGER * own_count < self.one_count
        if kept_as:
            kept = np.empty((len(totals), pieces[0].shape[1]), kept_as)
            for place, surprisals in self._made():
                kept[place] = surprisals
            self.kept = kept

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        return threads.row_blocks(self.pieces, _BINS_AT_ONCE)

    def _made(self) -> Iterator[tuple[slice, Array]]:
        for place, rows in self._blocks():
            found, larger = shares(rows, self.totals[place]), self.are_far_larger[place]
            as_if_typical = _as_if_typical(found[larger] / self.one_count, self.typical_fill)
            np.maximum(found, self.fills[place, None], out=found)
            total = found.sum(axis=1, keepdims=True)
            np.subtract(np.log(total), np.log(found, out=found), out=found)
            found[larger] = as_if_typical
            yield place, found

    def compare(self, samples: Array, totals: Array, weights: Array | None, out: Array) -> None:
        """Fill `out` with minus the sum of a log b."""
        for first, stop in threads.blocks(len(samples), 8 * _BINS_AT_ONCE // samples.shape[1]):
            weighted = shares(samples[first:stop], totals[first:stop])
            if weights is not None:
                weighted *= weights
            if self.kept is not None:
                out[first:stop] = weighted.astype(self.kept.dtype, copy=False) @ self.kept.T
                continue
            for place, surprisals in self._made():
                for low, high in threads.blocks(stop - first, 8 * _BINS_AT_ONCE // len(surprisals)):
                    out[first + low : first + high, place] = weighted[low:high] @ surprisals.T


def _count(truths: Array) -> Array:
    return truths.view(np.uint8).sum(axis=1, dtype=np.uint32)


def _least_step(rows: Array) -> Array:
    steps = np.diff(np.sort(rows), prepend=0.0)
    return steps.min(axis=1, where=steps > 0, initial=np.inf)
