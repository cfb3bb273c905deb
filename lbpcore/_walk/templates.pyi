from lbpcore._util.types import Array

def match_templates(
    a: Array,
    mask_a: Array,
    b: Array,
    mask_b: Array,
    bits: int,
    max_shift: int,
    least_overlap: float,
    distances: Array,
    shifts: Array | None,
) -> None: ...
