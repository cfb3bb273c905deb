"""What an inspector with the default settings catches, on real surfaces, and how long it takes.

The command line names the tables to print: catches, speed or both.
"""

from functools import partial

import numpy as np
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import lbpcore as lc
from common import Rows, best_times, data_folder, duration, run_tables


def parts(name: str, folder: str) -> list[np.ndarray]:
    return [lc.read_image(path) for path in sorted((data_folder(name) / folder).iterdir())]


def spot(part: np.ndarray) -> np.ndarray:
    """Give weights that fall from 1 at the centre, over some 40 pixels."""
    rows, cols = np.indices(part.shape)
    radii = np.hypot(rows - part.shape[0] / 2, cols - part.shape[1] / 2)
    return np.exp(-((radii / 20) ** 4))


def smoothed(part: np.ndarray) -> np.ndarray:
    blurred = ndimage.gaussian_filter(part.astype(float), 1)
    return np.rint(part + spot(part) * (blurred - part)).astype(part.dtype)


def stained(part: np.ndarray) -> np.ndarray:
    return np.rint(part * (1 - 0.15 * ndimage.gaussian_filter(spot(part), 8))).astype(part.dtype)


def results(model: lc.TextureModel, good: list[np.ndarray], bad: list[np.ndarray]) -> list[str]:
    cells = [f"{np.sum(model.predict(each) != 'good')} of {len(each)}" for each in (good, bad)]
    if len(model.classes_) > 1:
        return [*cells, ""]
    is_bad = np.arange(len(good) + len(bad)) >= len(good)
    return [*cells, f"{roc_auc_score(is_bad, model.class_distances(good + bad)[:, 0]):.1%}"]


def catches() -> Rows:
    yield "Defects", ["good parts rejected", "bad ones caught", "area under the ROC curve"]
    model = lc.train_inspector(parts("solar-cells", "train/good"))
    tested = parts("solar-cells", "test/good"), parts("solar-cells", "test/bad")
    yield "in solar cells", results(model, *tested)

    training = parts("cracks", "train/good")
    good = parts("cracks", "test/good")
    bad = parts("cracks", "test/bad")
    model = lc.train_inspector(training)
    yield "cracks in roads", results(model, good, bad)
    outlined = lc.train_inspector(
        training + parts("cracks", "train/bad"),
        defects=[None] * len(training) + parts("cracks", "outlines/bad"),
    )
    yield "the same, with ten outlined", results(outlined, good, bad)
    yield "a simulated smooth patch on a road", results(model, good, list(map(smoothed, good)))
    yield "a simulated soft stain, 15% darker", results(model, good, list(map(stained, good)))


def speed() -> Rows:
    yield "A part of 256x256", ["`predict`", "one `histogram`"]
    model = lc.train_inspector(parts("solar-cells", "train/good"))
    part = parts("solar-cells", "test/good")[0]
    calls = partial(model.predict, [part]), partial(model[0].descriptor_.histogram, part)
    yield "time", list(map(duration, best_times(*calls)))


if __name__ == "__main__":
    run_tables(catches, speed)
