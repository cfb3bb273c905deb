import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import lbpcore as lc
from lbpcore._matching import moments, whitening


def slow_distances(rows, y, samples, shrinkage=0.1):
    def roots(histograms):
        return np.sqrt(histograms / histograms.sum(axis=1, keepdims=True, dtype=float))

    classes, members = np.unique(y, return_inverse=True)
    means = np.array([roots(rows[y == label]).mean(axis=0) for label in classes])
    residuals = roots(rows) - means[members]
    scatter = residuals.T @ residuals / len(rows)
    covariance = scatter + shrinkage * np.trace(scatter) / len(rows) * np.eye(rows.shape[1])
    differences = roots(samples)[:, None] - means
    return np.sqrt((differences @ np.linalg.inv(covariance) * differences).sum(axis=2))


def fitted(rows, y, **settings):
    return lc.HistogramClassifier("mahalanobis", **settings).fit(rows, y)


@pytest.mark.parametrize("shape", [(9, 40), (40, 40), (41, 40), (300, 7), (450, 400)])
@pytest.mark.parametrize("n_classes", [1, 4])
@pytest.mark.parametrize("dtype", ["i8", "f4"])
def test_equals_the_formula(isa, rng, monkeypatch, shape, n_classes, dtype):
    monkeypatch.setattr(moments, "_BINS_AT_ONCE", 100)
    monkeypatch.setattr(whitening, "_BINS_AT_ONCE", 100)
    rows, samples = np.split(rng.poisson(3, (shape[0] + 5, shape[1])).astype(dtype), [-5])
    y = rng.permutation(len(rows)) % n_classes
    classifier = fitted(rows, y, shrinkage=0.3)
    expected = slow_distances(rows, y, samples, 0.3)
    found = classifier.class_distances(samples)
    np.testing.assert_allclose(found, expected, rtol=1e-5 if dtype == "f4" else 1e-9)
    np.testing.assert_array_equal(classifier.predict(samples), expected.argmin(axis=1))
    np.testing.assert_array_equal(classifier.rank(samples), expected.argsort(axis=1))
    np.testing.assert_array_equal(classifier.kneighbors(samples, n_classes)[1], expected.argsort())


@pytest.mark.parametrize("copies", [1, 3])
def test_without_any_spread_it_is_euclidean(copies):
    rows = np.repeat([[1, 2, 4], [7, 0, 0]], copies, axis=0)
    found = fitted(rows, np.repeat([0, 1], copies)).class_distances([[0, 0, 5], [1, 0, 0]])
    expected = [[np.sqrt(2 - 4 / 7**0.5), 2**0.5], [np.sqrt(2 - 2 / 7**0.5), 0]]
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("n_bins", [5, 50])
def test_all_zero_rows_are_ignored(rng, n_bins):
    rows = rng.integers(1, 20, (24, n_bins))
    y = np.arange(24) % 2
    padded = fitted(np.r_[np.zeros((2, n_bins)), rows], np.r_[0, 1, y])
    np.testing.assert_allclose(padded.class_distances(rows), slow_distances(rows, y, rows))

    state = padded.__getstate__()  # Release 0.3 let a class have no other rows.
    state["classes_"] = np.array([0, 1, 7])
    state["learnt"]["model_classes"][0] = 2
    padded.__setstate__(state)
    found = padded.class_distances(rows)
    assert np.isinf(found[:, 2]).all()
    np.testing.assert_allclose(found[:, :2], slow_distances(rows, y, rows))
    with pytest.raises(ValueError, match="all zero"):
        padded.predict(np.zeros((1, n_bins)))


def test_changes_and_files_equal_one_fit(rng, tmp_path):
    images = rng.integers(0, 256, (30, 16, 16), np.uint8)
    y = np.arange(30) % 3
    features = lc.TextureFeatures().fit(images)
    rows = features.transform(images)
    grown = lc.HistogramClassifier("mahalanobis", shrinkage=2, max_distance=2.5, unknown=-1)
    for some in np.split(np.arange(30), [1, 2, 17]):
        grown.partial_fit(rows[some], y[some]).predict(rows)
    lc.save_model(tmp_path / "model.npz", make_pipeline(features, grown.forget(1)))
    expected = slow_distances(rows[y != 1], y[y != 1], rows, 2)
    labels = np.where(expected.min(axis=1) > 2.5, -1, 2 * expected.argmin(axis=1))
    assert set(labels) == {-1, 0, 2}
    for same in (
        grown,
        pickle.loads(pickle.dumps(grown)),
        lc.load_model(tmp_path / "model.npz")[1],
    ):
        np.testing.assert_allclose(same.class_distances(rows), expected, rtol=1e-5)
        np.testing.assert_array_equal(same.predict(rows), labels)


@pytest.mark.parametrize(
    "setting",
    [
        {"models": "sample"},
        {"n_neighbors": 2},
        {"weights": [1, 2]},
        {"shrinkage": 0},
        {"shrinkage": np.nan},
    ],
    ids=str,
)
def test_a_setting_without_meaning_is_refused(setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))}"):
        fitted([[1, 2], [2, 1], [3, 1]], [0, 1, 1], **setting)


def test_the_metric_can_change_while_the_rows_are_kept(rng):
    rows = rng.integers(1, 20, (24, 6))
    y = np.arange(24) % 2
    changed = lc.HistogramClassifier("chi2").fit(rows, y)
    changed.predict(rows)
    for shrinkage in (0.1, 5):
        found = changed.set_params(metric="mahalanobis", shrinkage=shrinkage).class_distances(rows)
        np.testing.assert_allclose(found, slow_distances(rows, y, rows, shrinkage))
    pooled = lc.HistogramClassifier("chi2", models="class").fit(rows, y)
    found = fitted(rows, y, models="class").set_params(metric="chi2").class_distances(rows)
    np.testing.assert_array_equal(found, pooled.class_distances(rows))
    with pytest.raises(ValueError, match="call fit again"):
        pooled.set_params(metric="mahalanobis").predict(rows)


def test_satellite_patches(data_folder):
    folders = sorted(path for path in data_folder("eurosat").iterdir() if path.is_dir())
    paths = np.array([sorted(map(str, folder.glob("*.jpg"))) for folder in folders]).ravel()
    y = np.repeat(range(10), 100)
    rows = lc.extract(lc.Concat(lc.LETRIST(), lc.CLBP(8, 1), lc.CLBP(8, 2)), paths)
    classifier = fitted(rows[::2], y[::2])
    assert classifier.score(rows[1::2], y[1::2]) == pytest.approx(0.798, abs=0.003)
    probe = rows[[path.endswith("AnnualCrop_101.jpg") for path in paths]]
    found = classifier.class_distances(probe)[0, :3]
    np.testing.assert_allclose(found, [34.51, 34.75, 33.73], atol=0.02)
