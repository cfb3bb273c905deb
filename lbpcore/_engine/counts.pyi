from typing import final

from lbpcore._util.types import Array

from .plan import Plan

NORMS: dict[str, int]

def normalise(plan: Plan, counts: Array, norm: str, out: Array) -> None: ...

@final
class Slider:
    def __init__(
        self,
        plan: Plan,
        rows: tuple[Array, Array, Array],
        cols: tuple[Array, Array, Array],
        norm: str | None,
    ) -> None: ...
    def feed(self, cells: Array, out: Array) -> None: ...
