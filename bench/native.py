"""The native entry points beside the Python call: the time for one `LBP(8, 1)` histogram.

A 3x3 image has one code, so its time is all overhead.
"""

import tempfile
from functools import partial

import numpy as np
import pyximport

import lbpcore as lc
import lbpcore.numba as lbn
from common import best_times, cut, describe_machine, duration, megapixel, print_table
from sweep import native_histograms

LBP = lc.LBP(8, 1)


def row(loops: object, side: int, number: int) -> list[str]:
    images = cut(np.tile(megapixel(), (6, 6)), side)[:number].copy()

    def compiled(raw_pointers: bool) -> np.ndarray:
        counts = np.zeros((number, LBP.n_bins), np.int64)
        loops.count(LBP, images, counts, raw_pointers)
        return counts

    calls = [
        lambda: [LBP.histogram(image) for image in images],
        partial(compiled, True),
        partial(compiled, False),
        partial(native_histograms, lbn.plan(LBP, 1), images),
    ]
    for call in calls:
        np.testing.assert_array_equal(call(), calls[0]())
    return [f"{side}x{side}", *(duration(time / number) for time in best_times(*calls))]


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        pyximport.install(build_dir=folder, language_level=3)
        import native_loops

        rows = (row(native_loops, *case) for case in [(3, 10_000), (32, 5000), (1024, 36)])
        print_table(["Image", "Python", "C", "Cython", "numba"], rows)


if __name__ == "__main__":
    main()
