"""The time that `predict_map` takes for a window of 32, on one thread, with five classes."""

from functools import partial

import numpy as np
from skimage import data

import lbpcore as lc
from common import Rows, best_times, duration, four_photographs, run_tables
from lbpcore._training import DEFAULT_DESCRIPTOR

METRICS = ["mahalanobis", "kernel", "chi2"]


def maps() -> Rows:
    """Each model learns from 1,280 windows."""
    textures = [data.camera(), data.brick(), data.grass(), data.gravel(), data.moon()]
    image = four_photographs()[..., 1].copy()
    yield "`-d` and step", METRICS
    for descriptor, step in [("lbp:8,1,u2", 1), (DEFAULT_DESCRIPTOR, 8), (DEFAULT_DESCRIPTOR, 32)]:
        area = image[: 200 * step, : 200 * step]
        n_windows = np.prod(np.ceil(np.divide(area.shape, step)))
        calls = []
        for metric in METRICS:
            model = lc.train(textures, range(5), descriptor=descriptor, metric=metric, window=32)
            calls.append(partial(lc.predict_map, model, area, step=step, workers=1))
        yield f"`{descriptor}`, {step}", [duration(each / n_windows) for each in best_times(*calls)]


if __name__ == "__main__":
    run_tables(maps)
