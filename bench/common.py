"""What the benchmarks share: images, timing in turn, and tables."""

import os
import platform
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from skimage import data

import lbpcore as lc

LBP_SETS = [(8, 1), (16, 2), (24, 3)]

# A table: its heading and its columns' names, then each row's name and its cells.
Rows = Iterator[tuple[str, Sequence[object]]]


def describe_machine() -> None:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    print(f"CPU: {model[1] if model else platform.processor()}")
    lc.show_config()
    print()


def megapixel() -> np.ndarray:
    """Return a photograph and three textures, as one image of 1024x1024."""
    return np.block([[data.camera(), data.brick()], [data.grass(), data.gravel()]])


def four_photographs() -> np.ndarray:
    """Return four colour photographs, as one image of 1021x1003, which suits no vector."""
    lower = [[data.retina()[400:912, 400:912]], [data.hubble_deep_field()[:512, :512]]]
    return np.block([[[data.astronaut()], [data.immunohistochemistry()]], lower])[:1021, :1003]


def cut(image: np.ndarray, size: int) -> np.ndarray:
    """Cut an image into disjoint squares, row by row."""
    rows = image.shape[0] // size
    cols = image.shape[1] // size
    squares = image[: rows * size, : cols * size].reshape(rows, size, cols, size)
    return squares.swapaxes(1, 2).reshape(-1, size, size)


def data_folder(name: str) -> Path:
    folder = Path(os.environ.get("LBPCORE_DATA", "")) / name
    if not folder.is_dir():
        sys.exit(f"set LBPCORE_DATA to a folder that holds {name}: see docs/papers.md")
    return folder


def best_times(*calls: Callable[[], object], rounds: int = 3, least: float = 0.08) -> list[float]:
    """Find each call's best time. They take turns, so that a noisy spell touches them all."""
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            deadline = time.perf_counter() + least
            while (start := time.perf_counter()) < deadline:
                call()
                best[i] = min(best[i], time.perf_counter() - start)
    return best


def duration(seconds: float) -> str:
    """Format a time with three digits and a unit."""
    for scale, unit in ((1e9, "ns"), (1e6, "µs")):
        if seconds * scale < 999:
            return f"{seconds * scale:.3g} {unit}"
    return f"{float(f'{seconds * 1e3:.3g}'):g} ms"


class Ratio(NamedTuple):
    """How we did against a peer."""

    times: float  # the peer's time over ours
    seconds: float  # ours, for a unit of the work

    def __str__(self) -> str:
        decimals = 0 if self.times >= 20 else 1 if self.times >= 3 else 2
        return f"{self.times:.{decimals}f}x ({duration(self.seconds)})"


def race(ours: Callable[[], object], peer: Callable[[], object], units: int) -> Ratio:
    """Time two calls that each do this many units of work."""
    our_time, peer_time = best_times(ours, peer)
    return Ratio(peer_time / our_time, our_time / units)


def run_tables(*tables: Callable[[], Rows]) -> None:
    """Print the tables that the command line names, or all. Other libraries get one thread."""
    import cv2
    import pandas as pd
    from threadpoolctl import threadpool_limits

    warnings.filterwarnings("ignore", "Applying `local_binary_pattern`")
    cv2.setNumThreads(1)
    pd.set_option("mode.max_threads", 1)
    describe_machine()
    with threadpool_limits(1):
        for table in tables:
            if table.__name__ in (sys.argv[1:] or [table.__name__]):
                rows = ([name, *cells] for name, cells in table())
                print_table(next(rows), rows)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time."""
    print("| " + " | ".join(map(str, header)) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
