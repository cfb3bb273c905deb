"""Memory and import time."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, repeat
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from sklearn.pipeline import make_pipeline

import lbpcore as lc
from common import cut, describe_machine, four_photographs, megapixel, print_table


def scratch(call: Callable[[], np.ndarray]) -> str:
    """Measure the most that a call allocates at once, beyond its result."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{(peak - result.nbytes) / 1e6:.1f} MB"


def import_time() -> float:
    code = "import numpy, time; t = time.time(); from lbpcore import LBP; print(time.time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9))


def command(*arguments: object) -> list[str]:
    """Measure `lbpcore extract` in a fresh process, without its workers. This needs Linux."""
    code = (
        "import lbpcore._cli; assert not lbpcore._cli.main(); "
        "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    )
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", code, "extract", *map(str, arguments)])
    return [f"{int(peak) / 977:.0f} MB", f"{time.perf_counter() - start:.1f} s"]


def commands(folder: Path) -> Iterator[list[str]]:
    (folder / "files").mkdir()
    for i, square in zip(range(100_000), cycle(cut(megapixel(), 64))):
        (folder / f"files/{i}.png").write_bytes(imagecodecs.png_encode(square, level=1))
    out = f"-o{folder}/out.npz"
    yield [
        "100,000 files, 944 features",
        *command(folder / "files", out, "-dlbp:8,1,u2", "--grid=4"),
    ]

    colour = four_photographs()[:512, :512].copy()
    slide = folder / "slide.tif"
    side = 60_000
    tiles = repeat(imagecodecs.jpeg8_encode(colour), (side // 512 + 1) ** 2)
    layout = {"shape": (side, side, 3), "dtype": "u1", "tile": (512, 512), "compression": "jpeg"}
    tifffile.imwrite(slide, tiles, photometric="ycbcr", bigtiff=True, **layout)
    windows = "-dlbp:8,1,u2", "--window=128", "--step=64"
    yield ["a 60,000 x 60,000 JPEG slide, 876,096 windows", *command(slide, out, *windows)]


def models() -> Iterator[list[str]]:
    rows = np.random.default_rng(0).random((20_000, 4096), np.float32)
    features = lc.TextureFeatures(lc.LBP(12, 2, "raw")).fit([np.eye(9)])
    for metric in ("chi2", "log_likelihood"):
        with tempfile.TemporaryDirectory() as folder:
            tracemalloc.start()
            classifier = lc.HistogramClassifier(metric).fit(rows, np.arange(len(rows)) % 999)
            classifier.predict(rows[:200])
            lc.save_model(f"{folder}/model.npz", make_pipeline(features, classifier))
            del classifier
            lc.load_model(f"{folder}/model.npz")[1].predict(rows[:200])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        yield [
            f"20,000 x 4096, {metric}: fit, use, save, load and use",
            f"{peak / rows.nbytes:.2f}x",
        ]


def main() -> None:
    describe_machine()
    image = np.tile(megapixel(), (30, 30))[:30_000, :30_000]
    labels = np.arange(10**6, dtype=np.int32).reshape(1000, 1000).repeat(30, 0).repeat(30, 1)
    cases = {
        "`LBP(8, 1)`": (lc.LBP(), {}),
        "`LBP(8, 1)`, masked, grid 100x100": (lc.LBP(), {"mask": image > 50, "grid": 100}),
        "`LBP(8, 1, 'u2')`, window 256, step 64, l1": (
            lc.LBP(8, 1, "u2"),
            {"window": 256, "step": 64, "norm": "l1"},
        ),
        "`LBP(8, 1, 'u2')`, a million labels, l1, two workers": (
            lc.LBP(8, 1, "u2"),
            {"labels": labels, "norm": "l1", "workers": 2},
        ),
        "`CLBP(8, 1)`": (lc.CLBP(), {}),
        "`BSIF(7, 8)`": (lc.BSIF(), {}),
        "`Prefiltered(LETRIST(), Median(3))`": (lc.Prefiltered(lc.LETRIST(), lc.Median(3)), {}),
        "`MRELBP()`": (lc.MRELBP(), {}),
        "`LBP(4, 512)`": (lc.LBP(4, 512), {}),
    }
    rows = (
        [name, scratch(partial(d.histogram, image, **regions))]
        for name, (d, regions) in cases.items()
    )
    print_table(["Histogram of 30,000 x 30,000 pixels", "beyond the result"], rows)

    del image, labels, cases
    with tempfile.TemporaryDirectory() as folder:
        print_table(["`lbpcore extract`", "peak of the process", "time"], commands(Path(folder)))
    print_table(["Model, against its histograms' size", "peak"], models())
    print(f"`from lbpcore import LBP` after NumPy: {1e3 * import_time():.0f} ms")


if __name__ == "__main__":
    main()
