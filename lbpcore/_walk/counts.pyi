from typing import Protocol, Self, final

from lbpcore._util.types import Array

from .plan import Plan

NORMS: dict[str, int]

class _Cells(Protocol):
    @property
    def edges(self) -> Array: ...
    @property
    def starts(self) -> Array: ...
    @property
    def stops(self) -> Array: ...

def normalise(plan: Plan, counts: Array, norm: str, out: Array) -> None: ...

@final
class SharedCounts:
    def __new__(cls, counts: Array) -> Self: ...

@final
class Slider:
    def __init__(
        self,
        plan: Plan,
        rows: _Cells,
        cols: _Cells,
        norm: str | None,
    ) -> None: ...
    def feed(self, cells: Array, out: Array) -> None: ...
