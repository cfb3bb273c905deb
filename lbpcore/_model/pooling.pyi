from enum import IntEnum

from lbpcore._util.types import Array

class Rule(IntEnum):
    MEAN = 0
    WORST = 1
    OUTLINED = 2

def pooled(rule: Rule, distances: Array, n_windows: Array | None = None) -> tuple[Array, float]: ...
