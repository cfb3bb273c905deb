"""From files to features: `extract` with `LBP(8, 1)`. Arguments pick tables by name.

Each cell is the other's time over ours, then our time for a file. Files are in the system's cache.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
from numpy.testing import assert_array_equal
from PIL import Image

import lbpcore as lc
import peers
from common import Rows, four_photographs, megapixel, race, run_tables

LBP = lc.LBP(8, 1)
EVERYDAY = ("png", "jpg", "tif")


@contextmanager
def saved(picture: np.ndarray, side: int, suffix: str) -> Iterator[list[str]]:
    corners = np.random.default_rng(0).integers(
        0, 1000 - side, (min(1000, 4 * 10**7 // side**2), 2)
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{i}.{suffix}" for i in range(len(corners) // picture[0, 0].size)]
        for path, (top, left) in zip(paths, corners, strict=False):
            Image.fromarray(picture[top : top + side, left : left + side]).save(path)
        grey = np.array([Image.open(path).convert("L") for path in paths[:9]])
        assert_array_equal(lc.extract(LBP, paths[:9], norm=None), LBP.histogram(grey))
        yield paths


def decode(paths: list[str]) -> None:
    for path in paths:
        cv2.imread(path, cv2.IMREAD_GRAYSCALE)


def usual_loop(paths: list[str]) -> list[np.ndarray]:
    return [peers.skimage_histogram(cv2.imread(path, cv2.IMREAD_GRAYSCALE), LBP) for path in paths]


def everyday() -> Rows:
    columns = (
        "`cv2.imread` alone",
        "`imread`, scikit-image and `bincount`",
        "two threads against one",
    )
    yield "Against", columns
    cases = [("grey", side, suffix) for side in (200, 64) for suffix in EVERYDAY]
    cases += [("colour", 200, suffix) for suffix in (*EVERYDAY, "bmp", "webp")]
    for kind, side, suffix in [*cases, ("grey", 200, "pgm"), ("colour", 900, "jpg")]:
        with saved(megapixel() if kind == "grey" else four_photographs(), side, suffix) as paths:
            one, two = (partial(lc.extract, LBP, paths, workers=n) for n in (1, 2))
            pairs = (one, partial(decode, paths)), (one, partial(usual_loop, paths)), (two, one)
            yield f"{side}x{side} {kind} {suffix}", [race(*pair, len(paths)) for pair in pairs]


def to_disk() -> Rows:
    yield "`extract_to` against `extract`", ["`.npz`", "`.csv`"]
    for side in (200, 64):
        with saved(megapixel(), side, "png") as paths, tempfile.TemporaryDirectory() as folder:
            write = partial(lc.extract_to, descriptor=LBP, sources=paths * 5, workers=1)
            in_memory = partial(lc.extract, LBP, paths * 5, workers=1)
            calls = (partial(write, f"{folder}/out.{suffix}") for suffix in ("npz", "csv"))
            yield f"{side}x{side} grey png", [race(c, in_memory, 5 * len(paths)) for c in calls]


if __name__ == "__main__":
    run_tables(everyday, to_disk)
