from typing import Any, final

from lbpcore._matching.kernel_ridge import KernelRidge
from lbpcore._matching.mahalanobis import Discriminant
from lbpcore._matching.scoring import ProductScorer
from lbpcore._util.types import Array

@final
class MahalanobisScorer(ProductScorer):
    def __init__(self, discriminant: Discriminant, dtype: Any, handicaps: Any = 0) -> None: ...
    def nearest_linear(self, samples: Array) -> Array: ...

@final
class KernelScorer(ProductScorer):
    def __init__(self, ridge: KernelRidge, dtype: Any) -> None: ...
