from typing import final

from .operators import Centre, Operator, _Window
from .prefilter import PrefilterStage

@final
class MedianFilter(PrefilterStage):
    def __init__(self, size: int) -> None: ...

class CentreMedian(Centre): ...

class Rings(Operator):
    def __init__(self, radius: int, window: _Window) -> None: ...
