"""Fail if a kernel has fallen below its floor against a peer. Run it before you commit one.

A floor is about two thirds of what the slower of GCC and Clang reaches with AVX2.
"""

import sys

import lbpcore as lc
import speed
from common import Rows, run_tables
from speed import FLOAT, IMAGE

FLOORS = {
    "drop-in (16, 2)": (lambda: speed.dropin(IMAGE, "uniform", 16, 2), 60),
    "LBP (8, 1)": (lambda: speed.histogram(IMAGE, lc.LBP(), 8, 1), 180),
    "LBP (8, 1), u2": (lambda: speed.histogram(IMAGE, lc.LBP(mapping="u2"), 8, 1), 115),
    "LBP (16, 2), floats": (lambda: speed.codes(FLOAT, "riu2", 16, 2), 40),
    "LBP (24, 3)": (lambda: speed.histogram(IMAGE, lc.LBP(), 24, 3), 60),
    "VAR (8, 1)": (lambda: speed.histogram(IMAGE, lc.VAR(), 8, 1), 55),
    "3x3 square": (speed.square, 8),
    "BSIF (3, 8)": (lambda: speed.bank(lc.BSIF(3, 8)), 1.4),
    "BSIF (7, 8)": (lambda: speed.bank(lc.BSIF(7, 8)), 1.8),
    "LETRIST": (speed.letrist, 2.9),
    "MRELBP": (speed.mrelbp, 5.2),
    "chi2": (speed.chi2, 10),
    "Hamming": (speed.hamming, 37),
}


def floors() -> Rows:
    yield "Kernel", ["Against its peer", "Floor"]
    fallen = []
    for name, (measure, floor) in FLOORS.items():
        ratio = measure()
        fallen += [name] * (ratio.times < floor)
        yield name, [ratio, f"{floor}x"]
    if fallen:
        sys.exit(f"below the floor: {'; '.join(fallen)}")


if __name__ == "__main__":
    run_tables(floors)
