from lbpcore._util.types import Array, DType

BORDERS: tuple[str, ...]
DTYPES: tuple[DType, ...]

def contiguous(array: Array) -> Array: ...
def luma(colours: Array) -> Array: ...
