from lbpcore._util.types import Array

def row_totals(histograms: Array) -> Array: ...
def distances(
    samples: Array,
    sample_totals: Array,
    models: Array,
    model_totals: Array,
    finds_totals: bool,
    weights: Array | None,
    metric: str,
    out: Array,
) -> None: ...
def pack(images: Array, bits: int, wrap: int, pitch: int, out: Array) -> None: ...
def best_shifts(
    a: Array, b: Array, n: int, n_shifts: int, least_overlap: float, out: Array, shifts: Array
) -> None: ...
