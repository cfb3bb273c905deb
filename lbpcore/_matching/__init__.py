"""Distances between histograms, and between code images."""

from lbpcore._matching.binwise import BINWISE_METRICS, BinwiseScorer
from lbpcore._matching.distances import (
    PAIRWISE_METRICS,
    checked_totals,
    column_weights,
    distance_dtype,
    fill_binwise_distances,
    pairwise_distances,
)
from lbpcore._matching.divergence import LikelihoodScorer
from lbpcore._matching.hamming import hamming_distances
from lbpcore._matching.kernel_ridge import MOST_KERNEL_CLASSES, KernelRidge, fit_kernel_ridge
from lbpcore._matching.likelihoods import levelled_negative_logs
from lbpcore._matching.mahalanobis import Discriminant, discriminant_of, fit_discriminant
from lbpcore._matching.moments import Moments, add_by_class
from lbpcore._matching.scoring import ProductScorer, Scorer
from lbpcore._matching.stored import fitted_from_arrays, fitted_to_arrays
from lbpcore._matching.whitened import KernelScorer, MahalanobisScorer
