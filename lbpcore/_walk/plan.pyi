from collections.abc import Iterable
from typing import final

from lbpcore._util.types import DType

from .operators import Operator

ALL_REDUCTIONS: int
CHEAP_REDUCTIONS: int
SHARED_REDUCTIONS: int
REGION_REDUCTIONS: int

@final
class Plan:
    operators: list[Operator]
    n_outputs: int
    n_reductions: int
    n_bins: int
    margins: tuple[int, int]
    reaches: tuple[int, int]
    wraps: tuple[bool, bool]
    bin_edges: tuple[int, ...]
    cost: float
    has_image_means: bool
    has_shared_reductions: bool
    has_region_means: bool
    can_guess_means: bool
    def __init__(
        self,
        outputs: list[list[Operator]],
        *,
        checks: Iterable[Operator] = (),
        refusals: dict[DType, str] | None = None,
        is_strict: bool = True,
    ) -> None: ...
    def check_dtype(self, dtype: DType) -> None: ...
