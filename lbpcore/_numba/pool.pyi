from enum import IntEnum

class Word(IntEnum):
    KEY = 0
    N_BINS = 2
    HALO = 3
    MARGIN_ROWS = 4
    MARGIN_COLS = 5
    DESCRIPTION = 6

BAD_SIZE: int
BAD_STRIDE: int

def prepare(description: bytes, n_threads: int) -> bytes: ...
def release(words: bytes) -> None: ...
def message(status: int) -> str: ...
