from lbpcore._util.types import Array

from .mapping import Mapper
from .operators import Operator, _Window

class Variance(Operator):
    def __init__(self, offsets: Array, window: _Window, *, skimage: bool = False) -> None: ...

class Pattern(Operator):
    def __init__(
        self,
        offsets: Array,
        window: _Window,
        mapper: Mapper,
        *,
        threshold: float = 0,
        side: str = "above",
        skimage: bool = False,
    ) -> None: ...

class SignAndMagnitude(Operator):
    def __init__(self, offsets: Array, window: _Window, mapper: Mapper) -> None: ...
