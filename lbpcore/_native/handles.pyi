from collections.abc import Callable
from typing import final

from numpy.typing import DTypeLike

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
        grid: tuple[int, ...],
        window: tuple[int, ...] | None,
        step: tuple[int, ...] | None,
        n_channels: int,
        n_classes: int,
        class_names: list[str],
        max_distance: float,
        can_classify: bool,
        takes_votes: bool,
        new_judge: Callable[..., Judge],
    ) -> None: ...

class Judge: ...

@final
class NativeWorkspace(Handle):
    def __init__(self, owner: NativePlan) -> None: ...
