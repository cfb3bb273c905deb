"""Classifying through the native interface gives what the Python pipeline gives."""

import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from calling import STATUSES, Model, call, of, rewrite
from skimage import data
from sklearn.pipeline import make_pipeline

import lbpcore as lc
from lbpcore._model import Classifier, Gallery, load

STORED = Path(__file__).parents[1] / "stored"
METRICS = ["log_likelihood", "chi2", "intersection", "mahalanobis", "kernel"]

pytestmark = pytest.mark.filterwarnings("ignore:X is all zero")


def squares(image, side=48, count=12):
    return [image[i * 31 :][:side, i * 17 :][:, :side] for i in range(count)]


def textures():
    """Give squares of three textures, and their classes."""
    names = ["brick", "grass", "gravel"]
    return [each for name in names for each in squares(getattr(data, name)())], np.repeat(names, 12)


def saved(path, images, labels, features, classifier):
    lc.save_model(path, make_pipeline(features, classifier).fit(images, labels))
    return path


def assert_agrees(path, images, masks=None):
    """Compare native distances with Python's, and give them."""
    features, classifier = lc.load_model(path)
    settings = {name: getattr(features, name) for name in ("grid", "norm", "channel_axis")}
    rows = lc.extract(features.descriptor_, images, masks=masks, workers=1, **settings)
    if features.channel_axis:
        images = [np.moveaxis(image, features.channel_axis, -1) for image in images]
    found = np.array(list(map(Model(path).distances, images, masks or [None] * len(images))))
    np.testing.assert_allclose(found, classifier.class_distances(rows), rtol=1e-4, atol=2e-5)
    return found


@pytest.fixture(scope="module")
def grey_model(tmp_path_factory):
    features = lc.TextureFeatures(lc.Joint(lc.LBP(), lc.VAR(bins=4)))
    path = tmp_path_factory.mktemp("models") / "modèle.npz"
    return saved(path, *textures(), features, lc.HistogramClassifier("chi2"))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("grid", "norm"), [(None, "l1"), ((2, 3), None), (2, "l2"), ((1, 2), "hellinger")]
)
def test_every_metric_grid_and_norm_under_masks(tmp_path, metric, grid, norm):
    images, labels = textures()
    features = lc.TextureFeatures(lc.Concat(lc.CLBP(4), lc.LTP()), grid=grid, norm=norm)
    path = saved(
        tmp_path / "m.npz", images[::2], labels[::2], features, lc.HistogramClassifier(metric)
    )
    assert_agrees(path, images)
    corner = np.pad(np.ones((20, 20), bool), (0, 28))  # it leaves cells of a grid empty
    masks = [np.zeros((48, 48), bool), corner, *(image > image.mean() for image in images[2:])]
    found = assert_agrees(path, images, masks)
    assert np.isinf(found[0]).all()
    assert np.isfinite(found[1:]).all()


@pytest.mark.parametrize("metric", METRICS[:3])
@pytest.mark.parametrize("models", ["sample", "class"])
@pytest.mark.parametrize("weights", [None, np.arange(40) % 7])
def test_pooling_weights_and_empty_models(isa, tmp_path, metric, models, weights):
    images, labels = textures()
    features = lc.TextureFeatures(grid=2)
    classifier = lc.HistogramClassifier(metric, models=models, weights=weights)
    path = saved(tmp_path / "m.npz", images, labels, features, classifier)
    rows = features.transform(images[::2])
    rows[:7] = 0  # all of the first class, as release 0.3 allowed, and one of the second
    model = load(path)
    with_zeros = Classifier.of(model.classifier.parameters, Gallery.of(rows, labels[::2]))
    rewrite(path, model._replace(classifier=with_zeros))
    found = assert_agrees(path, images)
    assert np.isinf(found[:, 0]).all()
    assert np.isfinite(found[:, 1:]).all()


@pytest.mark.parametrize("channel_axis", [-1, -3])
def test_channels(tmp_path, channel_axis):
    photos = data.astronaut(), data.immunohistochemistry()
    images = [np.moveaxis(each, -1, channel_axis).copy() for p in photos for each in squares(p)]
    features = lc.TextureFeatures(lc.LETRIST(), grid=(2, 1), channel_axis=channel_axis)
    classifier = lc.HistogramClassifier("mahalanobis")
    path = saved(tmp_path / "m.npz", images[::2], np.repeat([7, 30], 6), features, classifier)
    assert_agrees(path, images, [np.tri(48, dtype=bool)] * len(images))

    model = Model(path)
    rgb = photos[0][:60, :70].copy()
    bgr = rgb[..., ::-1].copy()
    np.testing.assert_array_equal(model.distances(bgr[..., ::-1]), model.distances(rgb))
    assert call("lbp_n_channels", model.handle) == 3
    assert [call("lbp_class_name", model.handle, i) for i in range(2)] == [b"7", b"30"]
    out = np.zeros(2)
    assert model.status(rgb[..., 0], out) == "BAD_SIZE"
    assert model.status(rgb, out, col_stride=1) == "BAD_STRIDE"
    assert model.status(rgb, out, channel_stride=2**62) == "BAD_STRIDE"
    planes = np.zeros((3, 40, 40), np.uint8)
    assert model.status(np.moveaxis(planes, 0, -1), planes[2, 0, :16].view("f8")) == "OVERLAP"


@pytest.mark.parametrize(
    ("name", "dtype"), [("model-1.npz", "u1"), ("model-2.npz", "u2"), ("pooled-2.npz", "u1")]
)
def test_models_of_earlier_releases(photo, name, dtype):
    images = [photo[top : top + 40, 200:250].astype(dtype) for top in (100, 200, 300)]
    if dtype == "u2":
        images = [16 * image for image in images]  # that model learnt from wider pixels
    assert_agrees(STORED / name, images)
    assert_agrees(STORED / name, images, [np.tri(40, 50, dtype=bool)] * 3)


@pytest.mark.parametrize("metric", METRICS)
def test_outex(data_folder, tmp_path, metric):
    paths = sorted(data_folder("outex-24").glob("*/*"))
    images = [lc.read_image(path) for path in paths]
    labels = [path.parent.name for path in paths]
    features = lc.TextureFeatures(lc.Concat(lc.CLBP(), lc.LBP(16, 2)))
    path = saved(
        tmp_path / "m.npz", images[::2], labels[::2], features, lc.HistogramClassifier(metric)
    )
    model = lc.load_model(path)
    found = assert_agrees(path, images[1::2])
    np.testing.assert_array_equal(model.classes_[found.argmin(axis=1)], model.predict(images[1::2]))


def test_names_and_the_limit(tmp_path, grey_model):
    images, _ = textures()
    classifier = lc.HistogramClassifier("chi2", max_distance=0.25, unknown="?")
    labels = np.array(["木", "é", "a b"], object)
    model = Model(saved(tmp_path / "m.npz", images[:3], labels, lc.TextureFeatures(), classifier))
    names = [call("lbp_class_name", model.handle, i) for i in range(-1, 4)]
    assert names == [None, b"a b", "é".encode(), "木".encode(), None]
    assert call("lbp_max_distance", model.handle) == 0.25
    assert call("lbp_bins", model.handle) == 10
    model = Model(grey_model)
    assert call("lbp_max_distance", model.handle) == np.inf


def test_threads_share_a_model(grey_model):
    images, _ = textures()
    model = Model(grey_model)

    def all_distances(_):
        own = c_void_p()
        call("lbp_workspace_new", model.handle, byref(own))
        found = [model.distances(image, workspace=own) for image in images]
        call("lbp_workspace_free", own)
        return found

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(all_distances, range(4)):
            np.testing.assert_array_equal(found, [model.distances(image) for image in images])


def test_bad_arguments_write_nothing(grey_model, photo):
    model = Model(grey_model)
    native = of(lc.LBP())
    out = np.full(3, 77.0)
    for expected, change in [
        ("NULL_POINTER", {"model": None}),
        ("NULL_POINTER", {"model": native.plan}),
        ("NULL_POINTER", {"workspace": None}),
        ("NULL_POINTER", {"data": None}),
        ("WRONG_WORKSPACE", {"workspace": native.workspace}),
        ("BAD_SIZE", {"n_classes": 2}),
        ("BAD_SIZE", {"n_channels": 3}),
        ("BAD_SIZE", {"height": 2}),
        ("BAD_STRIDE", {"row_stride": 100}),
        ("BAD_DTYPE", {"dtype": 12}),
    ]:
        assert model.status(photo, out, **change) == expected, change
    assert model.status(photo / 255, out) in ("BAD_DTYPE", "BAD_PIXELS")  # it learnt from 0 to 255
    assert (out == 77).all()
    assert call("lbp_n_classes", native.plan) == call("lbp_max_distance", None) == -1
    assert call("lbp_class_name", None, 0) is None


def test_a_model_that_cannot_be_loaded_gives_its_reason(tmp_path, grey_model, rng):
    (tmp_path / "cut.npz").write_bytes(grey_model.read_bytes()[:-100])
    volumes = rng.integers(0, 256, (2, 6, 9, 9), np.uint8)
    features = lc.TextureFeatures(lc.LBPTOP())
    saved(tmp_path / "volumes.npz", volumes, [0, 1], features, lc.HistogramClassifier())
    handle = c_void_p()
    for path, status, reason in [
        (tmp_path / "absent.npz", "BAD_PARAMETER", "No such file"),
        (tmp_path / "cut.npz", "BAD_PARAMETER", "cut.npz"),
        (STORED / "features-1.npz", "BAD_PARAMETER", "it is a features file"),
        (tmp_path / "volumes.npz", "UNSUPPORTED", "not volumes"),
    ]:
        assert STATUSES[call("lbp_model_load", os.fsencode(path), byref(handle))] == status
        assert reason in call("lbp_last_error").decode()
    assert not handle
