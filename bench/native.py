"""The time for one call through each native entry point, beside the Python call."""

import os
import tempfile
from functools import partial
from types import ModuleType

import numba
import numpy as np
import pyximport
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import lbpcore as lc
import lbpcore.numba as lbn
from common import best_times, cut, describe_machine, duration, megapixel, print_table
from sweep import native_histograms

LBP = lc.LBP(8, 1)
TRAINS_DEFAULT = lc.Concat(lc.LETRIST(), lc.CLBP(8, 1), lc.CLBP(8, 2))
MAPS = [
    ("inspector", 256, 16),
    ("inspector", 1024, 16),
    ("letrist+clbp:8,1+clbp:8,2", 512, 8),
    ("lbp:8,1,u2", 512, 1),
]


def squares(side: int, number: int) -> np.ndarray:
    return cut(np.tile(megapixel(), (6, 6)), side)[:number].copy()


def histogram_times(loops: ModuleType, side: int, number: int) -> list[str]:
    """Time an `LBP(8, 1)` histogram. A 3x3 image has one code, so its time is all overhead."""
    images = squares(side, number)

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


@numba.njit(nogil=True)
def numba_distances(model: np.ndarray, images: np.ndarray) -> np.ndarray:
    distances = np.zeros((len(images), lbn.n_classes(model)))
    for i in range(len(images)):
        lbn.class_distances(model, images[i], distances[i])
    return distances


def classifying_times(loops: ModuleType, folder: str, metric: str, side: int) -> list[str]:
    """Time one image's distances to 10 classes of 20 training images, with `train`'s descriptor."""
    pipeline = make_pipeline(lc.TextureFeatures(TRAINS_DEFAULT), lc.HistogramClassifier(metric))
    features, classifier = pipeline.fit(squares(64, 200), np.arange(200) // 20)
    path = os.path.join(folder, "model.npz")
    lc.save_model(path, pipeline)
    images = squares(side, 20)[:, ::-1].copy()
    calls = [
        lambda: [classifier.class_distances(features.transform([image]))[0] for image in images],
        partial(loops.Model(os.fsencode(path)).class_distances, images),
        partial(numba_distances, lbn.load_model(path, 1), images),
    ]
    for call in calls:
        np.testing.assert_allclose(call(), calls[0](), rtol=1e-3)
    times = best_times(*calls)
    return [f"`{metric}`, {side}x{side}", *(duration(time / len(images)) for time in times)]


@numba.njit(nogil=True)
def numba_map(model: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = lbn.map_shape(model, *image.shape)
    classes = np.empty(shape, np.int32)
    distances = np.empty(shape, np.float32)
    lbn.predict_map(model, image, classes, distances)
    return classes, distances


def map_times(loops: ModuleType, folder: str, name: str, side: int, step: int) -> list[str]:
    """Time one image's map with windows of 32: by an inspector, or in four classes by a `-d`."""
    if name == "inspector":
        model = lc.train_inspector(squares(128, 8), step=step)
    else:
        settings = {"descriptor": name, "metric": "mahalanobis", "window": 32, "step": step}
        model = lc.train(cut(megapixel(), 512)[:, :96, :96], range(4), **settings)
    path = os.path.join(folder, "model.npz")
    lc.save_model(path, model)
    image = megapixel()[-side:, -side:].copy()
    calls = [
        partial(lc.predict_map, model, image, step=step, workers=1),
        partial(loops.Model(os.fsencode(path)).predict_map, image),
        partial(numba_map, lbn.load_model(path, 1), image),
    ]
    for call in calls:
        np.testing.assert_allclose(call()[1], calls[0]().distances, rtol=1e-3)
    return [f"{name}, {side}x{side}, step {step}", *map(duration, best_times(*calls))]


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        pyximport.install(build_dir=folder, language_level=3)
        import native_loops

        sizes = [(3, 10_000), (32, 5000), (1024, 36)]
        rows = (histogram_times(native_loops, *size) for size in sizes)
        print_table(["Histogram", "Python", "C", "Cython", "numba"], rows)

        metrics = ["log_likelihood", "chi2", "mahalanobis"]
        cases = [(metric, side) for side in (64, 512) for metric in metrics]
        rows = (classifying_times(native_loops, folder, *case) for case in cases)
        print_table(["Classifying", "Python", "C or Cython", "numba"], rows)

        rows = (map_times(native_loops, folder, *case) for case in MAPS)
        print_table(["Map", "Python", "C or Cython", "numba"], rows)


if __name__ == "__main__":
    main()
