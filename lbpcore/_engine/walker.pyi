from .._types import Array
from .plan import Plan

class Pass:
    plan: Plan
    count: int
    height: int
    width: int
    def __init__(
        self,
        plan: Plan,
        images: Array,
        mask: Array | None = None,
        nodata: Array | None = None,
        means: Array | None = None,
    ) -> None: ...
    def store(self, out: Array, first: int, stop: int, top: int, bottom: int) -> None: ...
    def count_cells(
        self,
        counts: Array,
        first: int,
        stop: int,
        row_edges: Array | None = None,
        col_edges: Array | None = None,
    ) -> None: ...
    def count_labels(
        self, counts: Array, first: int, stop: int, labels: Array, area: tuple[int, ...]
    ) -> None: ...
    def summarise(self, summaries: Array, first: int, stop: int, top: int, bottom: int) -> None: ...
