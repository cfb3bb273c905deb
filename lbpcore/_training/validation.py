"""Cross-validation that keeps an image's windows, and any copies of the image, in one fold."""

import hashlib
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from lbpcore._estimators.classifier import HistogramClassifier, add_gallery, matcher_of
from lbpcore._model.gallery import Gallery
from lbpcore._util.types import Array

_N_FOLDS = 5
_MOST_SCORED = 5000
_ALWAYS_TRAINS = -1


class Folds(NamedTuple):
    """For each row of a gallery: the fold that holds it out, and whether it is scored then."""

    numbers: Array
    is_scored: Array


class HeldOut(NamedTuple):
    """For each scored row: its class, the class that it was given, and its distance to its own."""

    true: Array
    predicted: Array
    own_distances: Array

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.true == self.predicted))


def make_folds(gallery: Gallery, n_fixed: int = 0) -> Folds:
    """Deal each class's images out to the folds in turn, in an order that is random but fixed.

    The first `n_fixed` rows always train. So does a class's only image, since nothing would be left
    to recognise it by. A class with few images is absent from some folds, and costs no other class
    a fold.
    """
    rng = np.random.default_rng(0)
    _, first_rows, row_images = np.unique(
        _distinct_images(gallery), return_index=True, return_inverse=True
    )
    image_classes = gallery.row_classes[first_rows]
    order = np.lexsort((rng.permutation(len(first_rows)), image_classes))
    image_folds = np.empty(len(order), np.intp)
    image_folds[order] = np.arange(len(order)) % _N_FOLDS
    image_folds[first_rows < n_fixed] = _ALWAYS_TRAINS
    numbers = image_folds[row_images]

    for fold in range(_N_FOLDS):
        is_trained = np.zeros(len(gallery.classes), bool)
        is_trained[gallery.row_classes[numbers != fold]] = True
        needed_images = row_images[~is_trained[gallery.row_classes]]
        numbers[np.isin(row_images, needed_images)] = _ALWAYS_TRAINS

    candidates = np.flatnonzero((numbers != _ALWAYS_TRAINS) & (gallery.totals > 0))
    is_scored = np.zeros(len(numbers), bool)
    is_scored[rng.permutation(candidates)[:_MOST_SCORED]] = True
    return Folds(numbers, is_scored)


def cross_validate(
    classifier: HistogramClassifier, gallery: Gallery, folds: Folds, workers: int
) -> HeldOut:
    """Score the folds' rows, of which there must be some, with a classifier's settings."""
    true = []
    predicted = []
    own_distances = []
    for fold in np.unique(folds.numbers[folds.is_scored]):
        is_held_out = folds.numbers == fold
        # Mahalanobis distances grow with the number of rows, by which the shrinkage is divided.
        # Unless that is undone, a threshold from these distances is too low for the whole model.
        shrinkage = classifier.shrinkage * np.mean(~is_held_out)
        trained = clone(classifier).set_params(shrinkage=shrinkage, workers=workers)
        add_gallery(trained, gallery.subset(~is_held_out))
        is_scored = is_held_out & folds.is_scored
        distances = matcher_of(trained).class_distances(gallery.subset(is_scored).histograms())
        true.append(gallery.row_classes[is_scored])
        predicted.append(distances.argmin(axis=1))
        own_distances.append(distances[np.arange(len(distances)), true[-1]])
    return HeldOut(
        gallery.classes[np.concatenate(true)],
        gallery.classes[np.concatenate(predicted)],
        np.concatenate(own_distances),
    )


def _distinct_images(gallery: Gallery) -> Array:
    """Number each row's image. Images whose rows are all equal are copies, and share a number."""
    groups = gallery.row_groups().tolist()
    digests = {group: hashlib.sha1(usedforsecurity=False) for group in groups}
    rows = (row for matrix in gallery.matrices for row in matrix)
    dtype = gallery.dtype
    for group, row in zip(groups, rows, strict=True):
        digests[group].update(np.ascontiguousarray(row, dtype).data)
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(digests[group].digest(), len(numbers)) for group in groups])
