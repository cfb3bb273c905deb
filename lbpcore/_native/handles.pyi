from typing import final

from numpy.typing import DTypeLike

from lbpcore._engine.plan import Plan

from .lifetime import Handle

LONGEST_SIDE: int

@final
class NativePlan(Handle):
    def __init__(self, plan: Plan, out_dtype: DTypeLike) -> None: ...

@final
class NativeWorkspace(Handle):
    def __init__(self, owner: NativePlan) -> None: ...
