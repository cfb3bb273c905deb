from typing import TypeAlias

from lbpcore._util.types import Array

from .prefilter import PrefilterStage

_Window: TypeAlias = tuple[tuple[int, ...], tuple[str, str]]  # the halo and the border

class Operator:
    means_cover: str
    prefilters: tuple[PrefilterStage, ...]
    def __init__(self, window: _Window, n_bins: int, cost: float) -> None: ...
    @property
    def n_bins(self) -> int: ...

class Centre(Operator):
    def __init__(self, window: _Window) -> None: ...

class AboveMean(Operator):
    def __init__(self, values: Centre) -> None: ...

class Quantised(Operator):
    def __init__(self, values: Operator, cuts: Array) -> None: ...

class Logarithmic(Operator):
    def __init__(
        self,
        values: Operator,
        more_bits: int,
        low: int = -1023,
        high: int = 1025,
        is_signed: bool = False,
    ) -> None: ...
    def lower_edges(self, codes: Array) -> Array: ...

class ScaleCheck(Operator):
    WINDOW: _Window
    def __init__(
        self, ceiling: float, refuses_fractions: bool, refusals: tuple[str, ...]
    ) -> None: ...
