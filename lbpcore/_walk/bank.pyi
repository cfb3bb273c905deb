from lbpcore._util.types import Array

from .operators import Operator

MAX_SIZE: int

class FilterBank(Operator):
    @property
    def widest_paired(self) -> float: ...
    def __init__(self, filters: Array, border: tuple[str, str]) -> None: ...
