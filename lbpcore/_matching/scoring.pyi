from typing import Any, final

import numpy as np

from lbpcore._matching.kernel_ridge import KernelRidge
from lbpcore._matching.mahalanobis import Discriminant
from lbpcore._util.types import Array

BINWISE_METRICS: dict[str, int]

def row_totals(histograms: Array) -> Array: ...

class Scorer:
    n_features: int
    n_models: int
    n_classes: int
    scratch_bytes: int
    dtype: np.dtype[Any]
    def __init__(
        self, n_features: int, model_classes: Array, dtype: Any, weights: Array | None
    ) -> None: ...
    def score_row(self, row: Array) -> Array: ...
    def class_minima(self, distances: Array) -> Array: ...
    def nearest_classes(self, distances: Array) -> tuple[Array, Array]: ...

@final
class BinwiseScorer(Scorer):
    totals: Array
    def __init__(
        self,
        metric: str,
        matrices: list[Array],
        totals: Array | None,
        model_classes: Array,
        dtype: Any,
        weights: Array | None,
        keeps_shares: bool,
    ) -> None: ...
    def fill(self, samples: Array, first: int, stop: int, out: Array) -> None: ...

class ProductScorer(Scorer):
    matrix: Array
    def __init__(
        self, matrix: Array, model_classes: Array, weights: Array | None, is_triangular: bool
    ) -> None: ...
    def distances(self, samples: Array, uses_blas: bool) -> Array: ...

@final
class LikelihoodScorer(ProductScorer):
    def __init__(
        self, negative_logs: Array, model_classes: Array, weights: Array | None
    ) -> None: ...

@final
class MahalanobisScorer(ProductScorer):
    def __init__(self, discriminant: Discriminant, dtype: Any, handicaps: Any = 0) -> None: ...
    def nearest_linear(self, samples: Array) -> Array: ...

@final
class KernelScorer(ProductScorer):
    def __init__(self, ridge: KernelRidge, dtype: Any) -> None: ...
