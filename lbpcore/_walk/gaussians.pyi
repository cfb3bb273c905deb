from typing import Never, final

from .operators import Operator, _Window
from .prefilter import PrefilterStage

SIGMAS: tuple[int, ...]

@final
class RootContrast(PrefilterStage):
    def __init__(self, *args: Never) -> None: ...

class Structure(Operator):
    def __init__(self, window: _Window, scale: int) -> None: ...

class Ratios(Operator):
    def __init__(self, window: _Window) -> None: ...
