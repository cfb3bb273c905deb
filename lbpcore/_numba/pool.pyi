from enum import IntEnum

from lbpcore._native.handles import NativePlan

class Word(IntEnum):
    KEY = 0
    N_BINS = 2
    HALO = 3
    MARGIN_ROWS = 4
    MARGIN_COLS = 5
    DESCRIPTION = 6

MODEL_TAG: bytes
BAD_SIZE: int
BAD_STRIDE: int

def prepare(plan: NativePlan, description: bytes, n_threads: int) -> bytes: ...
def release(words: bytes) -> None: ...
def names_of_classes(words: bytes) -> list[str]: ...
def message(status: int) -> str: ...
