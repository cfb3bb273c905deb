"""Distances between histograms, and between code images."""

from lbpcore._matching.distances import (
    PAIRWISE_METRICS,
    checked_totals,
    column_weights,
    distance_dtype,
    fill_binwise_distances,
    pairwise_distances,
)
from lbpcore._matching.hamming import hamming_distances
from lbpcore._matching.likelihoods import levelled_negative_logs
from lbpcore._matching.mahalanobis import add_by_class, fit_discriminant
from lbpcore._matching.scoring import (
    BINWISE_METRICS,
    BinwiseScorer,
    LikelihoodScorer,
    MahalanobisScorer,
    ProductScorer,
    Scorer,
)
