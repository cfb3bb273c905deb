"""Folds, and the choice of a metric."""

from dataclasses import replace

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._model.gallery import Gallery
from lbpcore._training.choosing import extend_classifier, train_classifier
from lbpcore._training.validation import make_folds


def gallery_of(rows, labels, groups=None):
    return replace(Gallery.of(np.asarray(rows), np.asarray(labels)), groups=groups)


def test_a_small_class_costs_the_others_no_fold(rng):
    labels = np.repeat([0, 1, 2, 3], [20, 2, 1, 20])
    folds = make_folds(gallery_of(rng.random((43, 5)), labels))
    for label in (0, 3):
        assert np.bincount(folds.numbers[labels == label]).tolist() == [4] * 5
    assert len(set(folds.numbers[labels == 1])) == 2
    np.testing.assert_array_equal(folds.is_scored, labels != 2)


def test_an_image_and_its_copies_stay_in_one_fold(rng):
    images = rng.random((20, 3, 5))
    images[:, 0] = 1  # a blank window in each does not make them copies
    rows = np.concatenate([images, images[::-1]]).reshape(-1, 5)
    labels = np.r_[np.arange(20) % 2, rng.integers(0, 2, 20)].repeat(3)
    folds = make_folds(gallery_of(rows, labels, np.arange(40).repeat(3)))
    numbers = folds.numbers.reshape(2, 20, 3)
    np.testing.assert_array_equal(numbers[0], numbers[1, ::-1, :1].repeat(3, axis=1))
    assert np.bincount(numbers[0, :, 0]).tolist() == [4] * 5


def test_a_class_of_copies_always_trains(rng):
    rows = rng.random((10, 5))
    folds = make_folds(gallery_of([*rows, rows[0], rows[0]], [0] * 10 + [1, 1]))
    assert np.flatnonzero(~folds.is_scored).tolist() == [0, 10, 11]


def test_at_most_5000_rows_are_scored(rng):
    trained = train_classifier(
        gallery_of(rng.random((6000, 3)), np.arange(6000) % 2), None, "auto", 1
    )
    assert [len(trial.true) for trial in trained.trials.values()] == [5000, 5000]


@pytest.mark.parametrize(
    ("sizes", "is_one_image_each", "models", "metric"),
    [
        ([5, 5], False, "auto", "mahalanobis"),  # a tie
        ([5, 5], False, "class", "mahalanobis"),
        ([5, 5], False, "sample", "chi2"),
        ([5, 1], False, "auto", "chi2"),
        ([5, 5], True, "auto", "mahalanobis"),  # no folds
        ([5], False, "auto", "mahalanobis"),
    ],
)
def test_the_metric_that_is_kept(rng, sizes, is_one_image_each, models, metric):
    labels = np.repeat(range(len(sizes)), sizes)
    rows = rng.random((len(labels), 4)) + 50 * np.eye(4)[labels]
    gallery = gallery_of(rows, labels, labels if is_one_image_each else None)
    trained = train_classifier(gallery, None, models, 1)
    assert trained.classifier.metric == metric
    assert (trained.held_out is None) == is_one_image_each


def test_chi2_is_kept_where_a_class_mixes_unlike_textures(rng):
    rows = rng.random((60, 2)) + np.tile([[90, 10], [50, 50], [70, 30], [30, 70]], (15, 1))
    trained = train_classifier(gallery_of(rows, np.arange(60) // 2 % 2), None, "auto", 1)
    assert trained.classifier.metric == "chi2"
    assert trained.held_out.accuracy == 1 > trained.trials["mahalanobis"].accuracy


@pytest.mark.parametrize("n_images", [2, 5])
def test_held_out_distances_have_the_scale_of_the_whole_model(rng, n_images):
    rows, fresh = np.split(rng.poisson(20, (20 * n_images + 200, 800)), [-200])
    gallery = gallery_of(rows, np.zeros(len(rows), int), np.arange(n_images).repeat(20))
    trained = train_classifier(gallery, None, "auto", 1)
    found = np.median(trained.held_out.own_distances)
    assert found == pytest.approx(np.median(trained.classifier.class_distances(fresh)), rel=0.07)


@pytest.mark.parametrize(("models", "n_scored"), [("sample", 12), ("class", 4)])
def test_extending_holds_out_all_but_sums(rng, models, n_scored):
    rows = rng.random((12, 5))
    labels = np.arange(12) % 2
    classifier = lc.HistogramClassifier("chi2", models=models).fit(rows[:8], labels[:8])
    trained = extend_classifier(classifier, gallery_of(rows[8:], labels[8:]), 1)
    assert len(trained.held_out.true) == n_scored
    whole = lc.HistogramClassifier("chi2", models=models).fit(rows, labels)
    np.testing.assert_allclose(
        classifier.class_distances(rows), whole.class_distances(rows), atol=1e-12
    )
