from typing import final

from numpy.typing import DTypeLike

from lbpcore._matching.scoring import Scorer
from lbpcore._walk.plan import Plan

from .lifetime import Handle

LONGEST_SIDE: int

class NativePlan(Handle):
    def __init__(self, plan: Plan, out_dtype: DTypeLike) -> None: ...

@final
class NativeModel(NativePlan):
    def __init__(
        self,
        plan: Plan,
        out_dtype: DTypeLike,
        *,
        scorer: Scorer,
        grid: tuple[int, ...],
        norm: str | None,
        n_channels: int,
        class_names: list[str],
        max_distance: float,
    ) -> None: ...

@final
class NativeWorkspace(Handle):
    def __init__(self, owner: NativePlan) -> None: ...
