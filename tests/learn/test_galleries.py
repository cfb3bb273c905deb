"""Scores, open sets, and galleries that change."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import lbpcore as lc
from lbpcore._estimators.classifier import classifier_of

each_metric = pytest.mark.parametrize("metric", ["chi2", "log_likelihood", "intersection"])


@pytest.fixture
def gallery(rng):
    """Models, their classes, and probes."""
    rows = rng.integers(0, 99, (55, 12)) * (rng.random((55, 12)) < 0.9)
    return rows[:30], rng.choice(["e", "bb", "d", "a", "ccc"], 30), rows[30:]


@each_metric
@pytest.mark.parametrize("weights", [None, [1, 0, 2.5]])
def test_distances(gallery, metric, weights):
    models, y, X = gallery
    models = models + 100 * (metric == "log_likelihood")  # leaves nothing to fill or to level
    classifier = lc.HistogramClassifier(metric, weights=weights, workers=2).fit(models, y)
    expected = lc.pairwise_distances(X, models, metric, weights=weights)
    if metric == "log_likelihood":
        shares = X / X.sum(axis=1, keepdims=True)
        terms = shares * np.log(np.where(shares, shares, 1)) * np.repeat(weights or [1] * 3, 4)
        expected += terms.sum(axis=1, keepdims=True)
    nearest = np.transpose([expected[:, y == label].min(axis=1) for label in classifier.classes_])
    np.testing.assert_allclose(classifier.class_distances(X), nearest)
    np.testing.assert_allclose(classifier.decision_function(X), -nearest)
    found, numbers = classifier.kneighbors(X, 7)
    np.testing.assert_array_equal(numbers, expected.argsort(axis=1)[:, :7])
    np.testing.assert_allclose(found, np.sort(expected)[:, :7])


@pytest.mark.parametrize("k", [1, 2, 5])
def test_the_highest_score_wins(gallery, k):
    models, y, X = gallery
    classifier = lc.HistogramClassifier(n_neighbors=k).fit(models, y)
    winners = classifier.classes_[classifier.decision_function(X).argmax(axis=1)]
    np.testing.assert_array_equal(winners, classifier.predict(X))
    classifier.fit(models, y < "c")
    np.testing.assert_array_equal(classifier.decision_function(X) > 0, classifier.predict(X))


@pytest.mark.parametrize(
    ("labels", "unknown"), [(["a", "b"], "nobody"), ([3, 4], -1), ([3, 4], "?")]
)
def test_unknown(labels, unknown):
    classifier = lc.HistogramClassifier("intersection", max_distance=0.25, unknown=unknown)
    found = classifier.fit([[4, 0], [0, 4]], labels).predict([[3, 1], [2, 2], [0, 1]])
    assert found.tolist() == [labels[0], unknown, labels[1]]


@pytest.mark.parametrize(
    ("labels", "unknown"),
    [
        (np.array([2**63 + 1, 2**63 + 3], np.uint64), -1),
        (np.array([2**53 + 1, 2**53 + 3], np.uint64), -1),
        (np.array([2**53 + 1, 2**53 + 3]), 0.5),
        (np.array([2**53 + 1, 2**53 + 3]), 2**64 - 1),
        (np.array([3, 255], np.uint8), -1),
        (np.array([False, True]), -1),
    ],
)
def test_unknown_changes_no_label(labels, unknown):
    classifier = lc.HistogramClassifier("intersection", max_distance=0.25, unknown=unknown)
    found = classifier.fit([[4, 0], [0, 4]], labels).predict([[3, 1], [0, 1], [2, 2]]).tolist()
    assert found == [*labels.tolist(), unknown]
    assert type(found[0]) is type(labels.tolist()[0])


def test_adding_labels_of_another_dtype_changes_none():
    large = np.array([2**53 + 1, 2**53 + 3], np.uint64)
    classifier = lc.HistogramClassifier().fit([[4, 1], [1, 4]], large).partial_fit([[2, 2]], [-1])
    assert classifier.classes_.tolist() == [-1, *large.tolist()]
    with pytest.raises(ValueError, match="no one dtype"):
        classifier.partial_fit([[1, 2]], np.array([2**64 - 1], np.uint64))


@pytest.mark.parametrize("metric", ["chi2", "log_likelihood", "intersection", "mahalanobis"])
@pytest.mark.parametrize("dtype", ["i8", "f4", "f8", "u1"])
@pytest.mark.parametrize("shape", [(20, 37), (600, 21), (500, 230)])
def test_one_row_without_the_gil_equals_a_batch(isa, rng, metric, dtype, shape):
    rows = rng.integers(0, 50, (shape[0] + 4, shape[1])).astype(dtype)
    rows[[0, -1]] = 0
    y = np.r_[9, rng.integers(0, 4, shape[0] - 1)]
    for weights in [None, rng.random(shape[1]) * 7][: 1 if metric == "mahalanobis" else 2]:
        classifier = lc.HistogramClassifier(metric, weights=weights).fit(rows[:-4], y)
        with pytest.warns(UserWarning, match="all zero"):
            expected = classifier.class_distances(rows[-4:])
        assert np.isfinite(expected).sum(axis=1).tolist() == [4, 4, 4, 0]
        scorer = classifier_of(classifier).measure().scorer(rows.dtype)
        found = [scorer.score_row(row) for row in rows[-4:]]
        np.testing.assert_allclose(found, expected, rtol=1e-9 if dtype[1] == "8" else 1e-4)
        with pytest.warns(UserWarning, match="all zero"):  # given workers, it does without BLAS
            threaded = classifier.set_params(workers=2).class_distances(rows[-5:])[1:]
        np.testing.assert_allclose(threaded, expected, rtol=1e-9 if dtype[1] == "8" else 1e-4)


@each_metric
@pytest.mark.parametrize("models", ["sample", "class"])
def test_adding_and_forgetting_equal_one_fit(gallery, metric, models):
    rows, y, X = gallery
    grown, whole = (lc.HistogramClassifier(metric, models=models) for _ in range(2))
    for some in np.split(np.arange(30), [1, 2, 9, 20]):
        grown.partial_fit(rows[some], y[some].tolist()).predict(X)
    for kept in (y == y, (y != "bb") & (y != "e")):
        whole.fit(rows[kept], y[kept])
        for same in (grown.forget(set(y[~kept])), pickle.loads(pickle.dumps(grown))):
            np.testing.assert_array_equal(same.classes_, whole.classes_)
            np.testing.assert_array_equal(same.models_, whole.models_)
            np.testing.assert_array_equal(same.kneighbors(X, 3), whole.kneighbors(X, 3))
    with pytest.raises(NotFittedError):
        grown.forget(["a", "ccc", "d"]).predict(X)


def test_the_callers_rows_may_change_afterwards(gallery):
    models, y, X = gallery
    classifier = (
        lc.HistogramClassifier("chi2").fit(models[:9], y[:9]).partial_fit(models[9:], y[9:])
    )
    expected, models[:] = classifier.class_distances(X), 1
    np.testing.assert_array_equal(classifier.class_distances(X), expected)


def test_mistakes_leave_the_model_as_it_was(gallery):
    models, y, X = gallery
    classifier = lc.HistogramClassifier().fit(models, y)
    expected, good = classifier.class_distances(X), classifier.get_params()
    for changes, call, message in [
        ({}, lambda: classifier.forget(["a", "z"]), "'z'"),
        ({}, lambda: classifier.partial_fit(models[:, :9], y), "9 features"),
        ({}, lambda: classifier.partial_fit(-models, y), "Negative"),
        ({}, lambda: classifier.partial_fit(models, range(30)), "text and numbers"),
        ({"weights": [1] * 4}, lambda: classifier.fit(models[:, :9], y), "weights"),
        ({"max_distance": 1}, lambda: classifier.fit(models[:3], y[:3]), "needs unknown"),
        ({"max_distance": -1, "unknown": "?"}, lambda: classifier.predict(X), "max_distance"),
    ]:
        classifier.set_params(**changes)
        with pytest.raises(ValueError, match=message):
            call()
        np.testing.assert_array_equal(classifier.set_params(**good).class_distances(X), expected)


@pytest.fixture(scope="module")
def textures():
    """24 patches of each of three."""
    stack = np.array([texture()[:128, :192] for texture in (data.brick, data.grass, data.gravel)])
    patches = stack.reshape(3, 4, 32, 6, 32).swapaxes(2, 3).reshape(-1, 32, 32)
    return patches, np.repeat(range(3), 24)


def test_probabilities_and_roc_curves(textures):
    model = make_pipeline(lc.TextureFeatures(lc.CLBP(4)), lc.HistogramClassifier("chi2"))
    images, y = textures
    scores = cross_val_predict(model, images, y == 1, method="decision_function")
    assert roc_auc_score(y == 1, scores) > 0.95
    probabilities = CalibratedClassifierCV(model, cv=3).fit(images, y).predict_proba(images)
    assert (probabilities.argmax(axis=1) == y).mean() > 0.9


@pytest.mark.parametrize("descriptor", [lc.LBP(), lc.LBP(16, 2, "u2"), lc.BSIF(7, 12)], ids=repr)
@pytest.mark.parametrize("side", [6, 128, 2048])
def test_an_image_of_another_size_does_no_harm(textures, descriptor, side):
    """It is of one of the three textures, so that it would take that third if size counted."""
    (images, y), odd = textures, np.tile(data.gravel()[256:], (8, 4))[:side, :side].T ** 1.2

    def predicted(training, labels, norm):
        model = make_pipeline(lc.TextureFeatures(descriptor, norm=norm), lc.HistogramClassifier())
        return model.fit(training, labels).predict(images[1::2])

    before = predicted(images[::2], y[::2], "l1")
    counts, shares = (predicted([*images[::2], odd], [*y[::2], 3], norm) for norm in (None, "l1"))
    np.testing.assert_array_equal(counts, shares)
    assert (shares == y[1::2]).mean() >= (before == y[1::2]).mean() - 0.1


@pytest.mark.parametrize(
    "descriptor", [lc.LBP(8, 1, "u2"), lc.LBP(16, 2, "u2"), lc.BSIF(7, 12)], ids=repr
)
@pytest.mark.parametrize("side", [16, 32, 64])
def test_an_odd_size_costs_other_classes_little(data_folder, descriptor, side):
    paths = sorted(data_folder("outex-24").glob("*/*.png"))
    rows = descriptor.histogram([lc.read_image(path)[:side, :side] for path in paths])
    y = np.array([path.parent.name for path in paths])
    alone = lc.HistogramClassifier().fit(rows[::2], y[::2]).score(rows[1::2], y[1::2])
    for odd in (data.gravel(), data.camera(), data.gravel()[:12, :12]):
        mixed = lc.HistogramClassifier().fit(rows[::2], y[::2])
        mixed.partial_fit([descriptor.histogram(odd)], ["odd"])
        assert mixed.score(rows[1::2], y[1::2]) >= alone - 0.03


@pytest.mark.parametrize("n_small_classes", [1, 2, 4])
def test_large_training_images_do_not_take_over(rng, n_small_classes):
    blurs = [(0.7, 0.7), (0, 0), (2, 2), (0.4, 1.3), (1.3, 0.4)]

    def rows(blur, side, count):
        images = ndimage.gaussian_filter(rng.normal(size=(count, side, side)), (0, *blur))
        return lc.BSIF(7, 12).histogram(images)

    def recall(sides):
        training = [rows(blur, side, 5) for blur, side in zip(blurs, sides, strict=True)]
        classifier = lc.HistogramClassifier().fit(np.concatenate(training), np.repeat(range(5), 5))
        return np.mean(classifier.predict(probes) == 0)

    probes = rows(blurs[0], 40, 100)
    mixed = [40] * n_small_classes + [200] * (5 - n_small_classes)
    assert recall(mixed) > 0.6 * recall([40] * 5) > 0.15


@pytest.mark.parametrize("descriptor", [lc.LBP(), lc.LBP(8, 1, "u2"), lc.BSIF()], ids=repr)
@pytest.mark.parametrize("side", [8, 32])
def test_small_crops_beside_each_class_s_large_images_do_no_harm(rng, descriptor, side):
    blurs = np.linspace(0.6, 1.3, 8)
    noise = rng.normal(size=(8, 10, 128, 128))
    images = np.array(list(map(ndimage.gaussian_filter, noise, [(0, b, b) for b in blurs])))
    rows = descriptor.histogram(images)
    probes, y = np.concatenate(rows[:, 5:]), np.repeat(range(8), 5)
    classifier = lc.HistogramClassifier().fit(np.concatenate(rows[:, :5]), y)
    alone = classifier.score(probes, y)
    crops = descriptor.histogram(images[:, :2, :side, :side])
    classifier.partial_fit(np.concatenate(crops), np.repeat(range(8), 2))
    assert classifier.score(probes, y) >= alone - 0.05 > 0.5


def test_a_class_of_one_large_image_is_still_recognised(textures):
    images, y = textures
    model = make_pipeline(lc.TextureFeatures(lc.BSIF()), lc.HistogramClassifier())
    model.fit([images[0], images[24], data.gravel()[256:]], [0, 1, 2])
    assert (model.predict(images[y == 2]) == 2).mean() > 0.9


@pytest.mark.parametrize("grid", [None, 4])
@pytest.mark.parametrize("mapping", ["riu2", "raw"])
def test_regular_patterns_are_recognised(rng, grid, mapping):
    """Their smallest shares are far above one count."""
    y, x = np.indices((66, 66))
    images = [0 * x, x % 2, (x + y) % 4, rng.integers(0, 99, x.shape), data.grass()[:66, :66]]
    features = lc.TextureFeatures(lc.LBP(8, 1, mapping, border="valid"), grid=grid)
    model = make_pipeline(features, lc.HistogramClassifier()).fit(images, range(5))
    assert model.predict(images).tolist() == list(range(5))


@each_metric
def test_a_model_takes_little_more_than_its_histograms(rng, tmp_path, metric):
    rows = rng.random((2000, 4096), np.float32)
    features = lc.TextureFeatures(lc.LBP(12, 2, "raw")).fit([np.eye(9)])
    tracemalloc.start()
    classifier = lc.HistogramClassifier(metric).fit(rows[:1500], np.arange(1500) % 7)
    classifier.partial_fit(rows[1500:], np.arange(500)).predict(rows[:100])
    lc.save_model(tmp_path / "model.npz", make_pipeline(features, classifier))
    del classifier
    lc.load_model(tmp_path / "model.npz")[1].predict(rows[:100])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * rows.nbytes
