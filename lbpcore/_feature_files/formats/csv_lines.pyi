from lbpcore._util.types import Array

def format_lines(
    paths: bytes, path_edges: Array, owners: Array, places: Array, features: Array
) -> Array: ...
