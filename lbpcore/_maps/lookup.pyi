from lbpcore._util.types import Array

GROUP: int

def sum_terms(table: Array, counts: Array, total: int) -> tuple[Array, Array]: ...
