"""The accuracy of the metrics on public data, and the time to train.

The command line names the tables to print: accuracy, training or both.
"""

import time
from collections.abc import Callable

import numpy as np
from PIL import Image

import lbpcore as lc
from common import Rows, data_folder, run_tables
from lbpcore._training import DEFAULT_DESCRIPTOR

CHOICES = {
    "`chi2`": {"metric": "chi2"},
    "`mahalanobis`": {"metric": "mahalanobis"},
    "`kernel`": {"metric": "kernel", "copies": False},
    "with copies": {"metric": "kernel"},
}


def paths_of(name: str) -> np.ndarray:
    """Give a row of paths for each class, in order of their names."""
    folders = sorted(path for path in data_folder(name).iterdir() if path.is_dir())
    return np.array([sorted(folder.iterdir()) for folder in folders])


def shrunk(path: object) -> np.ndarray:
    image = Image.fromarray(lc.read_image(path))
    return np.asarray(image.resize((102, 102), Image.Resampling.LANCZOS))


def scores(
    training: np.ndarray, tested: np.ndarray, read: Callable = lambda path: path, **options: object
) -> list[str]:
    classes = np.arange(len(training))
    probes = list(map(read, tested.ravel()))
    cells = []
    for choice in CHOICES.values():
        model = lc.train(training.ravel(), classes.repeat(training.shape[1]), **choice, **options)
        cells.append(f"{100 * model.score(probes, classes.repeat(tested.shape[1])):.1f}")
    return cells


def accuracy() -> Rows:
    yield "Data", list(CHOICES)
    outex = paths_of("outex-24")
    yield "Outex, one image a class", scores(outex[:, :1], outex[:, 1:])
    yield "five, tested at 0.8 of the size", scores(outex[:, :5], outex[:, 5:], shrunk)
    eurosat = paths_of("eurosat")
    halves = eurosat[:, ::2], eurosat[:, 1::2]
    yield "EuroSAT, 50 a class", scores(*halves)
    colour = {"descriptor": f"{DEFAULT_DESCRIPTOR}+intensity", "channel_axis": -1}
    yield "the same, with colour", scores(*halves, **colour)


def training() -> Rows:
    """Time one call of `train`, cross-validation included, on one thread."""
    yield "Data", ["default", "`mahalanobis`"]
    for name in "outex-24", "eurosat":
        paths = paths_of(name)
        classes = np.arange(len(paths)).repeat(paths.shape[1])
        cells = []
        for metric in None, "mahalanobis":
            start = time.perf_counter()
            lc.train(paths.ravel(), classes, metric=metric, workers=1)
            cells.append(f"{time.perf_counter() - start:.2g} s")
        yield f"`{name}`, {paths.size:,} images", cells


if __name__ == "__main__":
    run_tables(accuracy, training)
