"""`predict_map` on 2 megapixels, on one thread, with five classes and windows of 32.

Each cell is the time of `histogram` and `class_distances` over that of `predict_map`, then the
latter's time for a window.
"""

from functools import partial

import numpy as np
from skimage import data
from sklearn.pipeline import Pipeline, make_pipeline

import lbpcore as lc
from common import Rows, cut, megapixel, race, run_tables
from lbpcore._cli.training import DEFAULT_DESCRIPTOR
from lbpcore._descriptors.naming import named

WINDOW = 32


def trained(descriptor: lc.Descriptor, metric: str) -> Pipeline:
    textures = data.camera(), data.brick(), data.grass(), data.gravel(), data.moon()
    patches = np.concatenate([cut(texture, WINDOW) for texture in textures])
    classifier = lc.HistogramClassifier(metric, models="class")
    model = make_pipeline(lc.TextureFeatures(descriptor), classifier)
    return model.fit(patches, np.arange(5).repeat(len(patches) // 5))


def in_two_steps(model: Pipeline, image: np.ndarray, step: int) -> None:
    rows = model[0].descriptor_.histogram(image, window=WINDOW, step=step, centred=True, norm="l1")
    model[1].class_distances(rows.reshape(-1, rows.shape[-1]))


def maps() -> Rows:
    metrics = ["log_likelihood", "chi2", "mahalanobis"]
    image = np.tile(megapixel(), 2)
    yield "`-d` and step", metrics
    for name, step in [("lbp:8,1,u2", 1), (DEFAULT_DESCRIPTOR, WINDOW)]:
        ratios = []
        for metric in metrics:
            model = trained(named(name).descriptor, metric)
            ours = partial(lc.predict_map, model, image, window=WINDOW, step=step, workers=1)
            n_windows = image.size // step**2
            ratios.append(race(ours, partial(in_two_steps, model, image, step), n_windows))
        yield f"`{name}`, {step}", ratios


if __name__ == "__main__":
    run_tables(maps)
