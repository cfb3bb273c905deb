"""Models with a window, through the native interface: maps, pooled distances and verdicts."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from calling import DTYPES, STATUSES, Model, call, of, rewrite
from skimage import data
from surfaces import inspector, parts, scratched

import lbpcore as lc
from lbpcore._model import load

STORED = Path(__file__).parents[1] / "stored"
METRICS = ["log_likelihood", "chi2", "intersection", "mahalanobis", "kernel"]
TEXTURES = [data.brick()[:96, :96], data.grass()[:96, :96], data.gravel()[:96, :96]]
SCENE = np.hstack([data.brick()[200:, :70], data.grass()[200:, :90], data.camera()[200:, :61]])


@pytest.fixture
def saved(tmp_path):
    def save(model):
        lc.save_model(tmp_path / "m.npz", model)
        return tmp_path / "m.npz"

    return save


def trained(images=TEXTURES, descriptor="lbp", metric="chi2", window=24, **settings):
    classes = np.arange(len(images))
    return lc.train(
        images, classes, descriptor=descriptor, metric=metric, window=window, workers=1, **settings
    )


def masks_for(shape):
    rows, cols = np.indices(shape[:2])
    speckles = np.random.default_rng(0).random(shape[:2]) < 0.5
    corner = (rows > shape[0] - 50) & (cols > shape[1] - 40)
    return [None, np.asfortranarray(rows < 2 * cols), speckles, corner, rows < 0]


def assert_agrees(path, image, mask=None):
    """Compare the native map and distances with Python's, and give the map's classes."""
    native = Model(path)
    model = lc.load_model(path)
    stored = load(path)
    settings = stored.classifier.windowing.map_settings()
    expected = lc.predict_map(model, image, mask=mask, workers=1, **settings)
    classes, distances = native.map(image, mask)
    np.testing.assert_array_equal(classes, expected.classes.filled(-2))
    np.testing.assert_allclose(distances, expected.distances.filled(np.nan), rtol=1e-4, atol=2e-5)
    pooled = model.class_distances([lc.Source(image, mask=mask)])[0]
    np.testing.assert_allclose(native.distances(image, mask), pooled, rtol=1e-4, atol=2e-5)
    return classes


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("descriptor", ["lbp", "clbp:4,1+ltp", "letrist:means=mask+lbp:8,1,u2"])
def test_every_metric_under_masks(saved, metric, descriptor):
    path = saved(trained(descriptor=descriptor, metric=metric, step=8))
    for mask in masks_for(SCENE.shape):
        assert_agrees(path, SCENE, mask)


@pytest.mark.parametrize(
    "descriptor",
    [
        lc.CLBP(4),
        lc.CLBP(4, means="image"),
        lc.Concat(lc.CLBP(4, means="mask"), lc.CLBP(4, 2)),
        lc.LBP(8, 3, "raw", border="wrap"),
        lc.Prefiltered(lc.LBP(8, 2, "raw", border="reflect"), lc.Median(5)),
        lc.Joint(lc.LBP(), lc.VAR(bins=4)),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("window", "step"), [(16, 2), ((21, 14), (4, 5)), (17, 17), (9, 30), ((96, 20), (50, 1))]
)
def test_means_and_halos_across_tiles(saved, descriptor, window, step):
    path = saved(trained(descriptor=descriptor, metric="mahalanobis", window=window, step=step))
    for mask in masks_for(SCENE.shape)[:2]:
        assert_agrees(path, SCENE, mask)


@pytest.mark.parametrize("shape", [(24, 24), (24, 900), (900, 25)])
@pytest.mark.parametrize("descriptor", ["lbp:16,2,raw", "lbp", "letrist"])
def test_narrow_images_and_long_rows(saved, shape, descriptor):
    path = saved(trained([each[:36, :36] for each in TEXTURES], descriptor, step=12))
    assert_agrees(path, np.tile(data.grass(), (2, 2))[: shape[0], : shape[1]])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("descriptor", ["clbp:4,1", "lbp"])
def test_every_pixel_type_and_any_strides(saved, dtype, descriptor):
    def converted(image):
        return image > 120 if dtype == "BOOL" else (image // 2).astype(dtype.lower())

    path = saved(trained(list(map(converted, TEXTURES)), descriptor, step=12))
    assert_agrees(path, converted(SCENE).T[::-1, ::2])


@pytest.mark.parametrize("descriptor", [lc.CLBP(), lc.CLBP(means="mask")], ids=str)
@pytest.mark.parametrize("norm", [None, "l1", "l2", "hellinger"])
def test_channels_and_norms(saved, descriptor, norm):
    photos = data.astronaut(), data.immunohistochemistry()
    path = saved(trained([p[:96, :96] for p in photos], descriptor, step=6, channel_axis=-1))
    model = load(path)
    parameters = model.features.parameters | {"norm": norm}
    rewrite(path, model._replace(features=model.features._replace(parameters=parameters)))
    image = np.hstack([photo[100:300, 100:180] for photo in photos])
    for mask in masks_for(image.shape)[:3]:
        assert_agrees(path, image, mask)


@pytest.mark.parametrize("min_coverage", [0, 0.25, 1])
def test_unknown_and_masked_windows(saved, min_coverage):
    model = trained(step=8, min_coverage=min_coverage)
    model[-1].set_params(max_distance=0.03, unknown=-1)
    classes = assert_agrees(saved(model), SCENE, masks_for(SCENE.shape)[1])
    assert {-2, -1, 1} <= set(classes.flat)


@pytest.mark.parametrize("name", ["windows-model-3.npz", "one-class-3.npz"])
def test_models_of_release_0_3(name):
    assert_agrees(STORED / name, SCENE)


@pytest.mark.parametrize("has_outlines", [False, True])
def test_inspectors(saved, rng, has_outlines):
    model = inspector(has_outlines)
    path = saved(model)
    native = Model(path)
    noise = rng.integers(0, 256, (100, 90), np.uint8)
    large = scratched(data.gravel()[:, ::-1], 400, 304)[0]  # It takes several tiles.
    images = [parts()[0], noise, large]
    for image, expected in zip(images, model.predict(images), strict=True):
        for mask in masks_for(image.shape)[:2]:
            assert_agrees(path, image, mask)
        verdict = native.verdict(image)
        assert [*model.classes_, "unknown"][verdict.class_index] == expected
        assert verdict.distance == native.distances(image).min()
    assert expected == ("defect" if has_outlines else "unknown")
    assert (verdict.worst_top + 16, verdict.worst_left + 16) == pytest.approx((408, 312), abs=16)


def test_an_image_in_which_nothing_is_counted_has_no_class(saved):
    native = Model(saved(inspector()))
    part = parts()[0]
    assert native.verdict(part).class_index == 0
    for mask in (part > 255, np.eye(len(part), dtype=bool)):
        verdict = native.verdict(part, mask)
        assert (verdict.class_index, verdict.worst_top, verdict.worst_left) == (-2, -1, -1)
        assert native.distances(part, mask).tolist() == [np.inf]


def test_an_inspector_without_a_threshold_passes_nothing(saved):
    for path in (STORED / "one-class-3.npz", saved(lc.train_inspector(parts()[:1]))):
        native = Model(path)
        assert native.classify_status(SCENE) == "NO_THRESHOLD"
        assert native.distances(SCENE)[0] > call("lbp_max_distance", native.handle) == -np.inf


def test_verdicts_of_models_that_are_no_inspectors(saved):
    for window in (24, None):
        native = Model(saved(trained(window=window)))
        verdict = native.verdict(TEXTURES[1])
        assert (verdict.class_index, verdict.worst_top, verdict.worst_left) == (1, -1, -1)


def test_votes_are_refused_where_they_would_change_a_class(saved):
    path = saved(trained())
    model = load(path)
    parameters = model.classifier.parameters._replace(n_neighbors=3)
    voting = replace(model.classifier, parameters=parameters)
    rewrite(path, model._replace(classifier=voting))
    assert Model(path).map_status(SCENE, *Model(path).new_maps(SCENE)) == "UNSUPPORTED"
    assert Model(path).classify_status(SCENE) == "OK"
    rewrite(path, model._replace(classifier=replace(voting, windowing=None)))
    assert Model(path).classify_status(SCENE) == "UNSUPPORTED"


def test_the_window_and_the_shape(saved):
    def ask(name, handle, *sizes):
        found = np.full(4 - len(sizes), 77)
        places = (found[i:].ctypes.data for i in range(len(found)))
        return STATUSES[call(name, handle, *sizes, *places)], found.tolist()

    native = Model(saved(trained(window=(24, 20), step=(8, 30))))
    assert ask("lbp_window", native.handle) == ("OK", [24, 20, 8, 20])
    assert ask("lbp_map_shape", native.handle, 25, 100) == ("OK", [4, 5])
    for size in [(23, 100), (100, 19), (-1, 100), (2**62, 100)]:
        assert ask("lbp_map_shape", native.handle, *size) == ("BAD_SIZE", [77, 77])
    assert STATUSES[call("lbp_window", native.handle, None, None, None, None)] == "NULL_POINTER"
    assert STATUSES[call("lbp_map_shape", native.handle, 99, 99, None, None)] == "NULL_POINTER"

    whole = Model(saved(trained(window=None)))
    plan = of(lc.LBP())
    for handle, status in [(whole.handle, "UNSUPPORTED"), (plan.plan, "NULL_POINTER")]:
        assert ask("lbp_window", handle)[0] == ask("lbp_map_shape", handle, 99, 99)[0] == status
        assert native.map_status(SCENE, *native.new_maps(SCENE), model=handle) == status


def test_bad_arguments_write_nothing(saved):
    native = Model(saved(trained(step=8)))
    plan = of(lc.LBP())
    classes, distances = native.new_maps(SCENE)
    for expected, change in [
        ("NULL_POINTER", {"model": None}),
        ("NULL_POINTER", {"workspace": None}),
        ("NULL_POINTER", {"data": None}),
        ("NULL_POINTER", {"class_map": None}),
        ("NULL_POINTER", {"distance_map": None}),
        ("WRONG_WORKSPACE", {"workspace": plan.workspace}),
        ("BAD_SIZE", {"map_height": 1}),
        ("BAD_SIZE", {"map_width": -1}),
        ("BAD_SIZE", {"n_channels": 3}),
        ("BAD_SIZE", {"height": 23, "map_height": 3}),
        ("BAD_STRIDE", {"row_stride": 100}),
        ("BAD_DTYPE", {"dtype": 12}),
        ("OVERLAP", {"class_map": SCENE.ctypes.data}),
        ("OVERLAP", {"distance_map": SCENE.ctypes.data}),
        ("OVERLAP", {"distance_map": classes.ctypes.data}),
    ]:
        assert native.map_status(SCENE, classes, distances, **change) == expected, change
    assert (classes == 77).all()
    assert (distances == 77).all()
    assert native.status(SCENE[:23], np.zeros(3)) == "BAD_SIZE"
    assert native.classify_status(SCENE[:, :23]) == "BAD_SIZE"
    assert native.classify_status(SCENE, verdict=None) == "NULL_POINTER"


@pytest.mark.parametrize("descriptor", ["lbp", "clbp:4,1"])
def test_a_bad_pixel_leaves_no_distances_and_no_trace(saved, descriptor):
    path = saved(trained([each / 255 for each in TEXTURES], descriptor, "mahalanobis", step=2))
    native = Model(path)
    image = SCENE / 255
    before = native.map(image)
    spoilt = image.copy()
    spoilt[-9, -9] = np.nan
    out = np.full(3, 77.0)
    assert native.status(spoilt, out) == "NOT_FINITE"
    assert (out == 77).all()
    assert native.map_status(spoilt, *native.new_maps(spoilt)) == "NOT_FINITE"
    np.testing.assert_array_equal(native.map(image), before)
    assert_agrees(path, spoilt, np.isfinite(spoilt))


def test_a_map_allocates_nothing(saved):
    native = Model(saved(inspector()))
    image = np.tile(data.gravel(), (2, 2))
    maps = native.new_maps(image)
    native.map_status(parts()[0], *native.new_maps(parts()[0]))
    tracemalloc.start()
    status = native.map_status(image, *maps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert status == "OK"
    assert peak < 10_000  # ctypes takes a little


def test_making_a_plan_does_not_import_models():
    script = "import sys, lbpcore.capi; lbpcore._native.of_name('lbp'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "lbpcore._walk" in modules
    assert "lbpcore._model" not in modules
