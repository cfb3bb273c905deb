from lbpcore._util.types import Array

MAX_RADIUS: int

def circle_offsets(P: int, radii: tuple[float, float], skimage: bool = False) -> Array: ...

class Taps:
    @property
    def error(self) -> float: ...
    def __init__(self, offsets: Array, halo: tuple[int, int]) -> None: ...
