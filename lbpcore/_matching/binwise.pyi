from typing import Any, final

from lbpcore._matching.scoring import Scorer
from lbpcore._util.types import Array

BINWISE_METRICS: dict[str, int]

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
