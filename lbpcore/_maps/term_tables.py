"""A short way from the counts of very many windows to their distances.

All metrics but Mahalanobis's are sums of a term for each bin. Windows that are counted in full have
one total, so a term depends only on the bin, its count and the model, and can be looked up.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from lbpcore._maps import lookup
from lbpcore._matching import LikelihoodScorer
from lbpcore._model.matcher import Matcher
from lbpcore._util.types import Array

_MOST_BYTES = 1 << 24
_MOST_MODELS = 4 * lookup.GROUP
_WINDOWS_PER_COUNT = 64  # that repay the making of a table


class TermTable(NamedTuple):
    """The terms of the distances to a few models, for rows of counts that add up to `total`."""

    terms: Array  # as `lookup.sum_terms` takes them
    total: int
    n_models: int

    def distances(self, counts: Array) -> tuple[Array, Array]:
        """Give each row's distances to the models, and whether the table could tell them."""
        sums, is_done = lookup.sum_terms(self.terms, counts, self.total)
        return sums[:, : self.n_models], is_done


def make_term_table(
    matcher: Matcher, window_area: int, n_histograms: int, n_windows: int
) -> TermTable | None:
    """Tabulate the terms for rows of so many histograms side by side, if that will save time."""
    n_models, n_bins = matcher.gallery.shape
    if matcher.metric == "mahalanobis" or n_models > _MOST_MODELS:
        return None
    n_groups = -(-n_models // lookup.GROUP)
    n_counts = min(window_area + 1, _MOST_BYTES // (8 * n_groups * lookup.GROUP * n_bins))
    if n_windows < _WINDOWS_PER_COUNT * n_counts or 8 * n_counts < window_area:
        return None
    total = window_area * n_histograms
    terms = np.zeros((n_groups, n_bins, n_counts, lookup.GROUP))
    for model in range(n_models):
        group, place = divmod(model, lookup.GROUP)
        terms[group, :, :, place] = _terms(matcher, model, np.arange(n_counts) / total)
    if matcher.weights is not None:
        terms *= matcher.weights[:, None, None]
    return TermTable(terms, total, n_models)


def _terms(matcher: Matcher, model: int, shares: Array) -> Array:
    """Give the term for each bin of a model, and each of the shares that a sample may have."""
    scorer = matcher.scorer(np.float64)
    if isinstance(scorer, LikelihoodScorer):
        return xlogy(shares, shares) + shares * scorer.matrix[model, :, None]
    own = matcher.gallery.histograms()[model, :, None] / (matcher.gallery.totals[model] or np.nan)
    if matcher.metric == "intersection":
        return np.abs(shares - own) / 2
    return (shares - own) ** 2 / np.maximum(shares + own, np.finfo(float).tiny)
