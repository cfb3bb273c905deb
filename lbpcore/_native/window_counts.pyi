from typing import Any, final

from lbpcore._walk.plan import Plan

@final
class WindowCounter:
    def __init__(
        self, plan: Plan, workspace: Any, down: Any, across: Any, most_windows: int
    ) -> None: ...
