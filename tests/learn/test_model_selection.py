"""Folds, and the choice of a metric."""

import numpy as np
import pytest

from lbpcore._model import Classifier, Gallery, Origins, Parameters
from lbpcore._scheduling import Schedule
from lbpcore._training.choosing import candidates, choose_metric
from lbpcore._training.copies import choose_copied
from lbpcore._training.folds import make_folds
from lbpcore._training.validation import HeldOut, choose_sample, cross_validate


def gallery_of(rows, labels, images=None):
    origins = None if images is None else Origins.of_images(images)
    return Gallery.of(np.asarray(rows), np.asarray(labels), origins)


def test_a_small_class_costs_the_others_no_fold(rng):
    labels = np.repeat([0, 1, 2, 3], [20, 2, 1, 20])
    folds = make_folds(gallery_of(rng.random((43, 200)), labels))
    for label in (0, 3):
        assert np.bincount(folds.numbers[labels == label]).tolist() == [4] * 5
    assert len(set(folds.numbers[labels == 1])) == 2
    np.testing.assert_array_equal(folds.is_scored, labels != 2)


def test_an_image_and_its_duplicates_stay_in_one_fold(rng):
    images = rng.random((20, 3, 200))
    images[:, 0] = 1  # a blank window in each does not make them copies
    rows = np.concatenate([images, images[::-1]]).reshape(-1, 200)
    labels = np.r_[np.arange(20) % 2, rng.integers(0, 2, 20)].repeat(3)
    folds = make_folds(gallery_of(rows, labels, np.arange(40).repeat(3)))
    numbers = folds.numbers.reshape(2, 20, 3)
    np.testing.assert_array_equal(numbers[0], numbers[1, ::-1, :1].repeat(3, axis=1))
    assert np.bincount(numbers[0, :, 0]).tolist() == [4] * 5


def test_near_copies_and_their_copies_stay_in_one_fold(rng):
    rows = 1 + rng.random((30, 200))
    nudges = 0.2 * rng.normal(size=(30, 200)).clip(-2, 2)
    # The first and the last of each three are too far apart to be copies of each other.
    chains = np.stack([rows, rows + 0.8 * nudges, rows + 1.6 * nudges], axis=1)
    numbers = make_folds(gallery_of(chains.reshape(90, 200), [0] * 90)).numbers.reshape(30, 3)
    np.testing.assert_array_equal(numbers, numbers[:, :1].repeat(3, axis=1))
    assert np.bincount(numbers[:, 0]).tolist() == [6] * 5


def test_a_tight_cluster_within_a_class_is_not_chained_together(rng):
    rows = np.concatenate([1 + 0.01 * rng.random((25, 200)), rng.random((50, 200))])
    assert len(set(make_folds(gallery_of(rows, [0] * 75)).numbers[:25])) == 5


def test_a_group_and_its_zoomed_copies_stay_in_one_fold_and_the_copies_are_not_scored(rng):
    images = np.tile(np.arange(40), 2)
    is_copy = np.arange(80) >= 40
    gallery = Gallery.of(rng.random((80, 200)), images % 2, Origins(images, images // 4, is_copy))
    folds = make_folds(gallery)
    assert all(len(set(folds.numbers[images // 4 == group])) == 1 for group in range(10))
    np.testing.assert_array_equal(folds.is_scored, ~is_copy)


def test_a_class_of_duplicates_always_trains(rng):
    rows = rng.random((10, 200))
    folds = make_folds(gallery_of([*rows, rows[0], rows[0]], [0] * 10 + [1, 1]))
    assert np.flatnonzero(~folds.is_scored).tolist() == [0, 10, 11]


def test_many_rows_are_sampled(rng):
    assert choose_sample(4000, 10, are_windows=False).all()
    assert choose_sample(30_000, 10, are_windows=False).sum() == 5000
    assert choose_sample(30_000, 10, are_windows=True).sum() == 20_000
    assert choose_sample(30_000, 3000, are_windows=False).sum() == 15_000
    gallery = gallery_of(rng.random((6000, 30)), np.arange(6000) % 2, np.arange(6000) // 100)
    assert make_folds(gallery).is_scored.sum() == 5000


def test_copies_are_shared_evenly_over_the_classes():
    labels = np.repeat(["a", "b", "c"], [5000, 100, 3000])
    chosen = choose_copied(labels)
    assert np.unique(labels[chosen], return_counts=True)[1].tolist() == [950, 100, 950]
    assert len(set(chosen)) == 2000


@pytest.mark.parametrize(
    ("sizes", "models", "has_windows", "metrics"),
    [
        ([5, 1], "auto", False, ["kernel", "mahalanobis"]),
        ([5, 5], "sample", False, ["chi2"]),
        ([5, 5], "auto", True, ["mahalanobis", "kernel"]),
        ([2] * 1001, "auto", False, ["mahalanobis", "chi2"]),
        ([2] * 1000 + [1], "auto", False, ["chi2"]),
        ([2] * 1001, "auto", True, ["mahalanobis"]),
    ],
)
def test_the_metrics_that_are_tried(sizes, models, has_windows, metrics):
    assert candidates(None, models, np.array(sizes), has_windows) == metrics


@pytest.mark.parametrize(
    ("metrics", "wins", "losses", "is_second_kept"),
    [
        (["kernel", "mahalanobis"], 6, 3, False),  # 3 is not above the root of 9
        (["kernel", "mahalanobis"], 7, 3, True),
        (["kernel", "mahalanobis"], 1, 0, False),
        (["mahalanobis", "kernel"], 6, 3, False),
        (["mahalanobis", "kernel"], 7, 3, True),  # by 2 points
        (["mahalanobis", "chi2"], 3, 3, False),
        (["mahalanobis", "chi2"], 4, 3, True),
    ],
)
def test_the_second_metric_must_earn_its_place(metrics, wins, losses, is_second_kept):
    def trial(metric):
        predicted = np.zeros(200, int)
        predicted[slice(wins) if metric == metrics[0] else slice(100, 100 + losses)] = 1
        return HeldOut(np.zeros(200, int), predicted, np.zeros(200))

    kept, trials = choose_metric(metrics, trial)
    assert kept == metrics[is_second_kept]
    assert list(trials) == metrics


@pytest.mark.parametrize("n_images", [2, 5])
def test_held_out_distances_have_the_scale_of_the_whole_model(rng, n_images):
    rows, fresh = np.split(rng.poisson(20, (20 * n_images + 200, 800)), [-200])
    gallery = gallery_of(rows, np.zeros(len(rows), int), np.arange(n_images).repeat(20))
    parameters = Parameters("mahalanobis")
    held_out = cross_validate(parameters, gallery, make_folds(gallery), len(rows), Schedule())
    expected = Classifier(parameters, gallery).matcher().class_distances(fresh)
    assert np.median(held_out.own_distances) == pytest.approx(np.median(expected), rel=0.07)
