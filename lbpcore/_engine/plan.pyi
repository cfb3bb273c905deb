from collections.abc import Iterable
from typing import final

from lbpcore._util.types import DType

from .operators import Operator

@final
class Plan:
    operators: list[Operator]
    n_outputs: int
    n_bins: int
    margins: tuple[int, int]
    reaches: tuple[int, int]
    wraps: tuple[bool, bool]
    bin_edges: tuple[int, ...]
    cost: float
    reductions: Plan | None
    heeds_mask: bool
    def __init__(
        self,
        outputs: list[list[Operator]],
        *,
        checks: Iterable[Operator] = (),
        refusals: dict[DType, str] | None = None,
        is_strict: bool = True,
        n_unmasked: int = 0,
    ) -> None: ...
    def check_dtype(self, dtype: DType) -> None: ...
