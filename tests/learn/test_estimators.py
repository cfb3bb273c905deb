import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage import data
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted, validate_data

import lbpcore as lc
from lbpcore._model import matcher


class RowsAsImages(lc.TextureFeatures):
    """scikit-learn's checks feed 2-D arrays, and skip a transformer that takes none."""

    def _images(self, X, reset):
        rows = validate_data(self, X, reset=reset, dtype=np.float64)
        return np.tile(rows[:, None, :], (1, 5, 5)) * np.arange(1, 6)[:, None]

    def fit(self, X, y=None):
        return super().fit(self._images(X, True), y)

    def transform(self, X):
        check_is_fitted(self)
        return super().transform(self._images(X, False))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


ESTIMATORS = {
    "default": lc.HistogramClassifier(),
    "pooled": lc.HistogramClassifier("chi2", models="class"),
    "mahalanobis": lc.HistogramClassifier("mahalanobis"),
    "kernel": lc.HistogramClassifier("kernel"),
    "features": RowsAsImages(lc.Joint(lc.LBP(), lc.VAR(bins=2))),
}
FEEDS_EMPTY_ROWS = pytest.mark.xfail(
    reason="it casts small floats to integers, and an all-zero row gets no class",
    raises=ValueError,
    strict=True,
)


def marks_of(name, check):
    is_expected_to_fail = name != "features" and check.func.__name__ == "check_estimators_dtypes"
    return [FEEDS_EMPTY_ROWS] * is_expected_to_fail


CHECKS = [
    pytest.param(estimator, check, id=f"{name}-{check.func.__name__}", marks=marks_of(name, check))
    for name, given in ESTIMATORS.items()
    for estimator, check in estimator_checks_generator(given)
    if "array_api" not in check.func.__name__  # Those need SciPy to start in another mode.
]


@pytest.mark.filterwarnings("ignore:X is all zero")
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def patches():
    names = ["brick", "grass", "gravel"]
    stack = np.array([getattr(data, name)()[:256, :384] for name in names])
    return stack.reshape(3, 4, 64, 6, 64).swapaxes(2, 3).reshape(-1, 64, 64), np.repeat(names, 24)


def test_grid_search_clone_and_pickle(patches):
    pipeline = make_pipeline(lc.TextureFeatures(), lc.HistogramClassifier())
    choices = {
        "texturefeatures__descriptor": [lc.LBP(1, 1), lc.Joint(lc.LBP(16, 2), lc.VAR(16, 2))],
        "histogramclassifier__metric": ["chi2", "log_likelihood"],
    }
    search = GridSearchCV(pipeline, choices, cv=3, error_score="raise").fit(
        list(patches[0]), patches[1]
    )
    assert search.best_score_ > 0.95
    best = search.best_estimator_
    assert best[0].descriptor.parts[1].cuts is None
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(best)).predict(patches[0]), patches[1])
    with pytest.raises(NotFittedError):
        clone(best)[0].transform(patches[0])


def test_grid_search_reaches_into_the_descriptor(patches):
    features = lc.TextureFeatures(lc.Joint(lc.LBP(), lc.VAR(bins=4)))
    radii = {"texturefeatures__descriptor__R": [1, 25]}
    search = GridSearchCV(make_pipeline(features, lc.HistogramClassifier()), radii, cv=2)
    best = search.fit(*patches).best_estimator_[0]
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert best.descriptor == features.descriptor.replace(
        R=next(iter(search.best_params_.values()))
    )
    assert lc.TextureFeatures().set_params(descriptor__P=4).descriptor == lc.LBP(4)


def test_any_form_of_input(patches, tmp_path):
    images, paths = patches[0][::9], [tmp_path / f"{i}.png" for i in range(8)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    expected = lc.VAR().fitted(images).histogram(images, grid=2, norm="l1").reshape(8, -1)
    texts = list(map(str, paths))
    for X in (
        images,
        list(images),
        iter(images),
        paths,
        np.array(texts),
        pd.Series(texts, range(8, 0, -1)),
        pd.DataFrame({"path": texts}),
    ):
        found = lc.TextureFeatures(lc.VAR(), grid=2, workers=2).fit_transform(X)
        np.testing.assert_array_equal(found, expected, strict=True)


def test_feature_names(rng):
    images = rng.integers(0, 255, (4, 20, 20, 3), np.uint8)
    features = lc.TextureFeatures(grid=(1, 2), norm=None, channel_axis=-1).set_output(
        transform="pandas"
    )
    table = features.fit_transform(images)
    expected = lc.LBP().histogram(images[..., 2], grid=(1, 2))[:, 0, 1, 3]
    np.testing.assert_array_equal(table["ch2_r0c1_lbp_8_1_ones3"], expected)
    with pytest.raises(ValueError, match="2 channels, but fit saw 3"):
        features.transform(images[..., :2])


@pytest.mark.parametrize("metric", ["chi2", "log_likelihood", "intersection"])
@pytest.mark.parametrize("k", [1, 4])
def test_rank_is_by_votes_then_by_nearest(rng, monkeypatch, metric, k):
    monkeypatch.setattr(matcher, "_VALUES_AT_ONCE", 100)
    models = rng.integers(1, 99, (30, 12))
    y = rng.integers(0, 5, 30) * 10
    X = rng.integers(0, 99, (25, 12))
    classifier = lc.HistogramClassifier(metric, n_neighbors=k).fit(models, y)
    expected = [
        sorted(
            set(y), key=lambda c, row=row: (-(y[row.argsort()[:k]] == c).sum(), row[y == c].min())
        )
        for row in lc.pairwise_distances(X, models, metric)
    ]
    np.testing.assert_array_equal(classifier.rank(X), expected)
    np.testing.assert_array_equal(classifier.predict(X), np.array(expected)[:, 0])


def test_the_metric_can_change_after_fitting(rng):
    models = rng.integers(0, 9, (40, 9))
    X = rng.integers(1, 9, (40, 9))
    y = np.arange(40)
    changed = lc.HistogramClassifier().fit(models, y).set_params(metric="intersection")
    expected = lc.pairwise_distances(X, models, "intersection").argmin(axis=1)
    np.testing.assert_array_equal(changed.predict(X), expected)


def test_class_models_are_sums():
    X = np.array([[200, 1], [0, 9], [200, 2]], np.uint8)
    pooled = lc.HistogramClassifier(models="class").fit(X, ["b", "a", "b"])
    assert pooled.models_.tolist() == [[0, 9], [400, 3]]


@pytest.mark.parametrize("k", [1, 3])
def test_all_zero_rows(k):
    rows = [[0, 0], [0, 0], [9, 1], [1, 9]]
    classifier = lc.HistogramClassifier(n_neighbors=k).fit(rows, list("bbbc"))
    for fit in classifier.fit, classifier.partial_fit:
        with pytest.raises(ValueError, match="class 'a' has only all-zero rows"):
            fit(rows, list("aabc"))
    probes = [[1, 8], [0, 0]]
    for answer in classifier.predict, classifier.rank:
        with pytest.raises(ValueError, match="row 1:"):
            answer(probes)
    assert classifier.score(probes, ["c", "b"]) == 0.5
    classifier.unknown = "?"
    assert classifier.predict(probes).tolist() == ["c", "?"]
    assert classifier.rank(probes).tolist() == [["c", "b"], ["?", "?"]]
    assert classifier.score(probes, ["c", "?"], sample_weight=[3, 1]) == 0.75


def test_bad_parameters():
    for name, value in [("metric", "l2"), ("models", "all"), ("n_neighbors", 3), ("workers", 0)]:
        with pytest.raises(ValueError, match=f"^{name}"):
            lc.HistogramClassifier(**{name: value}).fit([[1], [2]], [0, 1])
