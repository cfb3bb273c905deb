from typing import Any

import numpy as np

from lbpcore._util.types import Array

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

class ProductScorer(Scorer):
    def distances(self, samples: Array, uses_blas: bool) -> Array: ...
