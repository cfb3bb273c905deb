from .._types import Array

LABELLINGS: dict[str, int]

def label_table(P: int, name: str) -> Array: ...
