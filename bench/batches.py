"""Batches of small files, on one core and on two. Arguments pick tables by name.

The files are copies of EuroSAT's 64x64 colour JPEGs, and lie in the system's cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import lbpcore as lc
import peers
from common import Rows, data_folder, four_photographs, race, run_tables

N_FILES = 100_000
LBP = lc.LBP(8, 1)
SCRATCH = tempfile.TemporaryDirectory()

# This prints the CPU time of the call that does the work, in the caller and in its workers.
TIMED_COMMAND = """
import os
from lbpcore._cli import extracting, main

def timed(*arguments, write=extracting.write_features, **options):
    before = os.times()
    shape = write(*arguments, **options)
    user, system, *workers, _ = (now - then for now, then in zip(os.times(), before))
    print(user + system, sum(workers))
    return shape

extracting.write_features = timed
raise SystemExit(main())
"""


@cache
def small_files() -> list[str]:
    """Make the files, a thousand to a folder. All but the first thousand are hard links."""
    originals = sorted(data_folder("eurosat").glob("*/*.jpg"))
    paths = [f"{SCRATCH.name}/files/{i // 1000}/{i}.jpg" for i in range(N_FILES)]
    for i, path in enumerate(paths):
        if i % 1000 == 0:
            os.makedirs(os.path.dirname(path))
        if i < len(originals):
            Path(path).write_bytes(originals[i].read_bytes())
        else:
            os.link(paths[i % len(originals)], path)
    return paths


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def scaling_cells(one: float, two: float, caller: float, workers: float) -> list[str]:
    return [f"{one:.1f} s", f"{one / two:.2f}x", f"{caller / (caller + workers):.1%}"]


SCALING_COLUMNS = "one worker", "two against one", "the caller's share of the CPU time"


def library() -> Rows:
    yield f"{N_FILES:,} files", SCALING_COLUMNS
    for name, descriptor in ("LBP()", LBP), ("LETRIST()", lc.LETRIST()):
        extract = partial(lc.extract, descriptor, small_files())
        one = seconds(partial(extract, workers=1))
        before = os.times()
        two = seconds(partial(extract, workers=2))
        user, system, *workers, _ = np.subtract(os.times(), before)
        yield f"`extract`, `{name}`", scaling_cells(one, two, user + system, sum(workers))


def command() -> Rows:
    yield f"{N_FILES:,} files", SCALING_COLUMNS
    small_files()
    for name in "lbp", "letrist":
        line = ["extract", f"{SCRATCH.name}/files", f"-o{SCRATCH.name}/{name}.npz", f"-d{name}"]
        times = []
        for workers in "12":
            start = time.perf_counter()
            arguments = [sys.executable, "-c", TIMED_COMMAND, *line, "--workers", workers]
            printed = subprocess.check_output(arguments, stderr=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
        yield f"`lbpcore extract -d {name}`", scaling_cells(*times, *map(float, printed.split()))


def outputs() -> Rows:
    suffixes = "npz", "parquet", "csv"
    yield "944 features", [f"`.{suffix}`" for suffix in suffixes]
    job = {"descriptor": lc.LBP(8, 1, "u2"), "sources": small_files(), "grid": 4}
    in_memory = seconds(partial(lc.extract, **job, workers=1))
    paths = (f"{SCRATCH.name}/wide.{suffix}" for suffix in suffixes)
    times = (seconds(partial(lc.extract_to, path, **job, workers=2)) for path in paths)
    ratios = [f"{in_memory / each:.2f}x" for each in times]
    yield "`extract_to` with two workers, against `extract` with one", ratios


def usual_loop(paths: list[str]) -> list[np.ndarray]:
    return [peers.skimage_histogram(cv2.imread(path, cv2.IMREAD_GRAYSCALE), LBP) for path in paths]


def short_batches() -> Rows:
    yield "`extract`, `LBP()`", ("one worker against the usual loop", "default workers against one")
    small = sorted(map(str, data_folder("eurosat").glob("*/*.jpg"))) * 3
    Image.fromarray(four_photographs()).save(large := f"{SCRATCH.name}/large.jpg")
    batches = {f"{n:,} small files": small[:n] for n in (10, 300, 3000)}
    batches["300 small files, then 100 of a megapixel"] = small[:300] + [large] * 100
    for name, paths in batches.items():
        one = partial(lc.extract, LBP, paths, workers=1)
        default = partial(lc.extract, LBP, paths)
        usual = race(one, partial(usual_loop, paths), len(paths)) if len(paths) == 300 else ""
        yield name, [usual, race(default, one, len(paths))]


if __name__ == "__main__":
    with SCRATCH:
        run_tables(library, command, outputs, short_batches)
