"""Cross-validation, on a sample if the rows are many."""

from typing import NamedTuple

import numpy as np

from lbpcore._model import Classifier, Gallery, Parameters
from lbpcore._scheduling import Schedule
from lbpcore._training.folds import Folds
from lbpcore._training.progress import shown
from lbpcore._util.types import Array

_MOST_IMAGES = 5000
_MOST_WINDOWS = 20_000
_FEWEST_IN_A_CLASS = 5  # on average, however many classes there are


class HeldOut(NamedTuple):
    """For each scored row: its class, the class that it was given, and its distance to its own."""

    true: Array
    predicted: Array
    own_distances: Array

    @property
    def is_right(self) -> Array:
        return self.true == self.predicted

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.is_right))


def choose_sample(count: int, n_classes: int, are_windows: bool) -> Array:
    """Tell which of so many images or windows are cross-validated."""
    most = max(_MOST_WINDOWS if are_windows else _MOST_IMAGES, _FEWEST_IN_A_CLASS * n_classes)
    return np.random.default_rng(0).permutation(count) < most


def cross_validate(
    parameters: Parameters, gallery: Gallery, folds: Folds, n_in_model: int, schedule: Schedule
) -> HeldOut:
    """Score the folds' rows, of which there must be some, for a model of so many rows in all.

    Only the kernel learns from copies.
    """
    is_usable = ~gallery.row_origins.is_copy | (parameters.metric == "kernel")
    predicted = np.zeros(gallery.n_rows, np.intp)
    own_distances = np.zeros(gallery.n_rows)
    numbers = np.unique(folds.numbers[folds.is_scored]).tolist()
    for fold in shown(numbers, f"cross-validating {parameters.metric}", "fold", schedule):
        is_trained = is_usable & (folds.numbers != fold)
        own = parameters
        if parameters.metric == "mahalanobis":
            # Its distances grow with the number of rows, by which the shrinkage is divided.
            # Unless that is undone, a threshold from these distances is too low for the model.
            share = is_trained.sum() / n_in_model
            own = parameters._replace(shrinkage=parameters.shrinkage_in_use * share)
        matcher = Classifier.of(own, gallery.subset(is_trained)).matcher(schedule.workers)
        is_scored = folds.is_scored & (folds.numbers == fold)
        distances = matcher.class_distances(gallery.subset(is_scored).histograms())
        predicted[is_scored] = distances.argmin(axis=1)
        true = gallery.row_classes[is_scored]
        own_distances[is_scored] = distances[np.arange(len(true)), true]
    return HeldOut(
        gallery.classes[gallery.row_classes[folds.is_scored]],
        gallery.classes[predicted[folds.is_scored]],
        own_distances[folds.is_scored],
    )
