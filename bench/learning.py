"""The accuracy of `lbpcore train`'s choices on satellite patches, and the time to train.

The command line names the tables to print: accuracy, training or both.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

import lbpcore as lc
from common import Rows, data_folder, run_tables
from lbpcore._cli.training import DEFAULT_DESCRIPTOR
from lbpcore._descriptors.naming import named
from lbpcore._model.gallery import Gallery
from lbpcore._training.choosing import train_classifier

METRICS = ["log_likelihood", "chi2", "mahalanobis"]


def accuracy() -> Rows:
    """In order of their names, every other image of each class trains, and the rest are tested."""
    paths = np.array(sorted(data_folder("eurosat").glob("*/*.jpg"), key=str))
    classes = np.array([path.parent.name for path in paths])
    yield "`-d`", METRICS
    for name, channel_axis in [
        ("lbp:8,1", None),
        (DEFAULT_DESCRIPTOR, None),
        (f"{DEFAULT_DESCRIPTOR}+intensity", -1),
    ]:
        features = lc.TextureFeatures(named(name).descriptor, channel_axis=channel_axis)
        rows = features.fit(paths[::2]).transform(paths)
        fitted = [lc.HistogramClassifier(metric).fit(rows[::2], classes[::2]) for metric in METRICS]
        scores = [classifier.score(rows[1::2], classes[1::2]) for classifier in fitted]
        option = "" if channel_axis is None else " --channels"
        yield f"`{name}{option}`", [f"{100 * score:.1f}" for score in scores]


def seconds(call: Callable[[], object]) -> str:
    """Give the CPU time of one call."""
    start = time.process_time()
    call()
    return f"{time.process_time() - start:.2g} s"


def fit_and_predict(rows: np.ndarray, classes: np.ndarray) -> None:
    """Fit and classify one row, since the first query prepares the model."""
    lc.HistogramClassifier("mahalanobis").fit(rows, classes).predict(rows[:1])


def training() -> Rows:
    """Time random float32 rows, on one thread."""
    yield "Rows", ["fit `mahalanobis`", "cross-validate it", "cross-validate `chi2`"]
    for n_rows, n_bins, n_classes in [(100_000, 813, 20), (400, 16_384, 40)]:
        rows = np.random.default_rng(0).random((n_rows, n_bins), np.float32)
        classes = np.arange(n_rows) % n_classes
        train = partial(train_classifier, Gallery.of(rows, classes), models="auto", workers=1)
        calls = [
            partial(fit_and_predict, rows, classes),
            partial(train, "mahalanobis"),
            partial(train, "chi2"),
        ]
        yield f"{n_rows:,} x {n_bins:,}, {n_classes} classes", list(map(seconds, calls))


if __name__ == "__main__":
    run_tables(accuracy, training)
