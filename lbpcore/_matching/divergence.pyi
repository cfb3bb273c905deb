from typing import final

from lbpcore._matching.scoring import ProductScorer
from lbpcore._util.types import Array

@final
class LikelihoodScorer(ProductScorer):
    matrix: Array
    def __init__(
        self, negative_logs: Array, model_classes: Array, weights: Array | None
    ) -> None: ...
