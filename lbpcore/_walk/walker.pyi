from typing import Any, Self, final

from lbpcore._util.types import Area, Array

from .counts import SharedCounts
from .plan import Plan

TOTAL_LENGTH: int

@final
class Walker:
    plan: Plan
    count: int
    height: int
    width: int
    def __new__(
        cls,
        plan: Plan,
        images: Array,
        mask: Array | None = None,
        nodata: Array | None = None,
        means: Array | None = None,
    ) -> Self: ...
    def store(
        self,
        out: Array,
        first: int,
        stop: int,
        area: Area,
        origin: tuple[int, int],
        what: str = "results",
    ) -> None: ...
    def count_cells(
        self, counts: Array, first: int, stop: int, rows: Array | int = 1, cols: Array | int = 1
    ) -> None: ...
    def count_windows(
        self, counts: Array, first: int, stop: int, tops: Array, lefts: Array, size: tuple[int, int]
    ) -> None: ...
    def count_labels(
        self,
        counts: Array,
        first: int,
        stop: int,
        labels: Array,
        area: Area,
        label_means: Array | None = None,
        first_label: int = 0,
        is_counted: Array | None = None,
    ) -> None: ...
    def count_shared_labels(
        self, counts: SharedCounts, index: int, labels: Array, area: Area
    ) -> None: ...
    def add_totals(self, totals: Array, first: int, stop: int, area: Area, kinds: int) -> None: ...
    def add_label_totals(
        self,
        totals: Array,
        first: int,
        stop: int,
        labels: Array,
        area: Area,
        first_label: int = 0,
        is_counted: Array | None = None,
    ) -> None: ...
    def find_label_extents(
        self, first: int, stop: int, labels: Array, n_labels: int
    ) -> Array | None: ...
    def count_compact_labels(
        self,
        out: Array,
        first: int,
        stop: int,
        labels: Array,
        area: Area,
        extents: Array,
        is_counted: Array,
        norm: str | None,
        first_label: int,
    ) -> None: ...
    def guess_tolerance(self, n_cells: int) -> float: ...
    def add_samples(self, totals: Array, index: int, area: Area) -> None: ...
    def count_provisionally(
        self, index: int, rows: Array, cols: Array, guesses: Array, tolerance: float
    ) -> ProvisionalCounts: ...

@final
class ProvisionalCounts:
    def totals(self) -> Array: ...
    def can_finish(self, means: Array) -> bool: ...
    def finish(self, means: Array, counts: Array) -> None: ...

def new_totals(plan: Plan, *shape: int) -> Array: ...
def means_of(plan: Plan, totals: Array) -> Array: ...
def count_listed(
    plan: Plan, images: list[Any], grid: tuple[int, ...], counts: Array
) -> list[int]: ...
