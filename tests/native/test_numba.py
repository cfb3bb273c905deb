import copy
import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from skimage import data
from sklearn.pipeline import make_pipeline
from surfaces import inspector, parts, scratched

import lbpcore as lc
import pictures

numba = pytest.importorskip("numba")
lbn = lc.numba


def test_codes_and_histograms(photo):
    @numba.njit(nogil=True, parallel=True)
    def in_bands(plan, image, out):
        failed = 0
        for band in numba.prange(8):
            failed += lbn.codes(plan, image, out, 64 * band, 64 * band + 64)
        return failed

    plan = lbn.dropin_plan(8, 1, "uniform", threads=1)  # the threads must take turns
    gc.collect()
    out = np.zeros(lbn.output_shape(plan, 512, 512))
    assert in_bands(plan, photo.T, out) == 0
    np.testing.assert_array_equal(out, lc.local_binary_pattern(photo.T, 8, 1, "uniform"))

    plan, counts = lbn.plan(lc.BSIF(5, 5)), np.zeros(64, np.int64)
    assert (lbn.n_bins(plan), lbn.halo(plan)) == (32, 2)
    lbn.check(lbn.add_histogram(plan, photo, counts[:32]))
    np.testing.assert_array_equal(counts[:32], lc.BSIF(5, 5).histogram(photo))
    with pytest.raises(ValueError, match="stride"):
        lbn.check([0, lbn.add_histogram(plan, photo, counts[::2])])
    with pytest.raises(ValueError, match="dtype"):
        lbn.check(lbn.codes(plan, photo, out))
    with pytest.raises(numba.TypingError, match="int64"):
        lbn.add_histogram(plan, photo, np.zeros(32))
    with pytest.raises(numba.TypingError, match="read-only"):
        lbn.codes(plan, photo, pictures.laid_out(photo, "plain"))


@pytest.mark.parametrize("descriptor", [lc.CLBP(4), lc.Concat(lc.LETRIST(), lc.CLBP(4))])
def test_more_labels_than_one_census_holds(rng, photo, descriptor):
    rows, cols = np.indices(photo.shape)
    labels = rng.permutation(50_000)[rows // 8 * 64 + cols // 8]
    labels[::50, ::60] = rng.choice(labels.ravel(), labels[::50, ::60].shape)  # not compact now
    mask = photo > 30
    expected = descriptor.histogram(photo, labels=labels, mask=mask)
    plan = lbn.plan(descriptor)
    counts = np.zeros_like(expected)
    lbn.check(lbn.add_labels(plan, photo, labels, counts, mask=mask))
    np.testing.assert_array_equal(counts, expected)
    lbn.check(lbn.add_labels(plan, photo, labels, counts, 0, 99, mask))
    lbn.check(lbn.add_labels(plan, photo, labels, counts, 99, 512, mask))
    np.testing.assert_array_equal(counts, 2 * expected)


def test_grids_labels_and_masks(photo):
    descriptor, labels, mask = lc.Prefiltered(lc.CLBP(4), lc.Median()), photo // 100, photo.T > 99
    plan, cells = lbn.plan(descriptor), np.zeros((2, 3, 72), np.int64)
    lbn.check(lbn.add_histogram(plan, photo, cells, mask=mask))
    np.testing.assert_array_equal(cells, descriptor.histogram(photo, grid=(2, 3), mask=mask))
    counts = np.zeros((3, 72), np.int64)
    lbn.check(lbn.add_labels(plan, photo, labels, counts, mask=mask))
    np.testing.assert_array_equal(counts, descriptor.histogram(photo, labels=labels, mask=mask))
    with pytest.raises(ValueError, match="size"):
        lbn.check(lbn.add_histogram(plan, photo, cells, mask=mask[1:]))
    with pytest.raises(ValueError, match="size"):
        lbn.check(lbn.add_labels(plan, photo, labels[1:], counts, mask=mask))


def test_a_copy_of_a_plan_outlives_it_and_a_damaged_one_is_refused(photo):
    plan = lbn.plan(lc.LBP(7, 1.25))
    copies = plan.copy(), copy.deepcopy(plan), pickle.loads(pickle.dumps(plan))
    del plan
    gc.collect()
    for same in copies:
        lbn.check(lbn.add_histogram(same, photo, counts := np.zeros(9, np.int64)))
        np.testing.assert_array_equal(counts, lc.LBP(7, 1.25).histogram(photo))
    for damaged in (same[:0], same[:3], same[::-1], np.zeros_like(same), np.roll(same, 1)):
        assert lbn.add_histogram(damaged, photo, counts) != 0


def test_a_plan_that_release_0_2_pickled_counts_as_it_did(photo):
    plan = np.load(Path(__file__).with_name("numba-plan-0.2.0.npy"))
    counts = np.zeros(lbn.n_bins(plan), np.int64)
    lbn.check(lbn.add_histogram(plan, photo, counts, mask=photo > 99))
    expected = lc.CLBP(4, means="image").histogram(photo, mask=photo > 99)
    np.testing.assert_array_equal(counts, expected)


def test_classifying(tmp_path):
    @numba.njit(nogil=True, parallel=True)
    def all_distances(model, images, mask):
        distances = np.zeros((len(images), lbn.n_classes(model)))
        failed = 0
        for i in numba.prange(len(images)):
            failed += lbn.class_distances(model, images[i], distances[i], mask)
        return distances, failed

    images = data.astronaut().reshape(16, 32, 512, 3)
    mask = np.tri(32, 512, 200, bool)
    features = lc.TextureFeatures(lc.CLBP(), grid=(1, 2), channel_axis=-1)
    classifier = lc.HistogramClassifier("mahalanobis", max_distance=9, unknown="?")
    pipeline = make_pipeline(features, classifier).fit(images[::2], ["a", "é"] * 4)
    lc.save_model(tmp_path / "m.npz", pipeline)
    model = pickle.loads(pickle.dumps(lbn.load_model(tmp_path / "m.npz")))
    (tmp_path / "m.npz").write_bytes(b"damaged")
    gc.collect()

    found, failed = all_distances(model, images, mask)
    rows = lc.extract(lc.CLBP(), images, grid=(1, 2), channel_axis=-1, masks=[mask] * 16)
    assert not failed
    np.testing.assert_allclose(found, classifier.class_distances(rows), rtol=1e-4)
    assert lbn.class_names(model) == ["a", "é"]
    assert lbn.max_distance(model) == 9

    with pytest.raises(ValueError, match="channels"):
        lbn.check(lbn.class_distances(model, images[0, :, :, 0], found[0]))
    with pytest.raises(ValueError, match="size"):
        lbn.check(lbn.class_distances(model, images[0], found[0], mask[1:].copy()))
    with pytest.raises(ValueError, match="load_model"):
        lbn.class_names(lbn.plan(lc.LBP()))
    with pytest.raises(ValueError, match=r"m\.npz"):
        lbn.load_model(tmp_path / "m.npz")


def test_mapping(tmp_path):
    @numba.njit(nogil=True, parallel=True)
    def all_maps(model, images, mask):
        rows, cols = lbn.map_shape(model, images.shape[1], images.shape[2])
        classes = np.empty((len(images), rows, cols), np.int32)
        distances = np.empty((len(images), rows, cols), np.float32)
        failed = 0
        for i in numba.prange(len(images)):
            failed += lbn.predict_map(model, images[i], classes[i], distances[i], mask)
        return classes, distances, failed

    pipeline = inspector()
    lc.save_model(tmp_path / "m.npz", pipeline)
    model = lbn.load_model(tmp_path / "m.npz")
    images = np.array([scratched(part, 70, 20)[0][:, :100] for part in parts()[:4]])
    mask = np.tri(128, 100, dtype=bool)
    classes, distances, failed = all_maps(model, images, mask)
    assert not failed
    assert set(classes.flat) == {-2, -1, 0}
    for i, image in enumerate(images):
        expected = lc.predict_map(pipeline, image, mask=mask)
        np.testing.assert_array_equal(classes[i], expected.classes.filled(-2))
        np.testing.assert_allclose(distances[i], expected.distances.filled(np.nan), rtol=1e-4)

    plan = lbn.plan(lc.LBP())
    assert lbn.window(model) == (32, 32)
    assert lbn.window(plan) == lbn.window(model[:0]) == (0, 0)
    assert lbn.map_shape(model, 31, 99) == lbn.map_shape(plan, 99, 99) == (0, 0)
    for arguments, problem in [
        ((images[0, :31], classes[0], distances[0], mask[:31]), "smaller than the model's window"),
        ((images[0], classes[0], distances[0, 1:], mask), "size"),
        ((images[0], classes[0], distances[0], mask[1:]), "size"),
        ((images[0], classes[0, ::-1], distances[0], mask), "stride"),
    ]:
        with pytest.raises(ValueError, match=problem):
            lbn.check(lbn.predict_map(model, *arguments))
    with pytest.raises(numba.TypingError, match="int32"):
        lbn.predict_map(model, images[0], distances[0], distances[1])


CACHED = """
import numba, numpy as np, lbpcore as lc, lbpcore.numba as lbn
PLAN = lbn.plan(lc.LBP(4, 1))

@numba.njit(cache=True)
def count(image):
    counts = np.zeros(lbn.n_bins(PLAN), np.int64)
    return lbn.add_histogram(PLAN, image, counts), counts[4]

print(*count(np.ones((9, 9))))
"""


def test_a_frozen_plan_in_a_cached_function_and_without_compiling(tmp_path):
    (script := tmp_path / "cached.py").write_text(CACHED)
    for is_disabled in "001":
        environment = os.environ | {"NUMBA_DISABLE_JIT": is_disabled}
        assert subprocess.check_output([sys.executable, script], env=environment).split() == [
            b"0",
            b"49",
        ]
