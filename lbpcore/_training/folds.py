"""Folds that keep together all that would give a held-out image away."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbpcore._matching import add_by_class, pairwise_distances
from lbpcore._model import Gallery
from lbpcore._util import threads
from lbpcore._util.types import Array

N_FOLDS = 5
_MOST_SCORED = 5000
_ALWAYS_TRAINS = -1
_N_NEIGHBOURS = 19  # Their median is the tenth nearest.
_NEAR_COPY = 0.35  # of that median
_VALUES_AT_ONCE = 1 << 22


class Folds(NamedTuple):
    """For each row of a gallery: the fold that holds it out, and whether it is scored then."""

    numbers: Array
    is_scored: Array


def make_folds(gallery: Gallery, workers: int = 1, n_fixed: int = 0) -> Folds:
    """Deal each class's families of images out to the folds, in an order that is random but fixed.

    The first `n_fixed` rows always train. So does a class's only family, since nothing would be
    left to recognise it by. A small class is absent from some folds, and costs no other a fold.
    """
    rng = np.random.default_rng(0)
    _, first_rows, row_families = np.unique(
        _families(gallery, workers), return_index=True, return_inverse=True
    )
    order = np.lexsort((rng.permutation(len(first_rows)), gallery.row_classes[first_rows]))
    family_folds = np.empty(len(order), np.intp)
    family_folds[order] = np.arange(len(order)) % N_FOLDS
    family_folds[first_rows < n_fixed] = _ALWAYS_TRAINS
    numbers = family_folds[row_families]

    for fold in range(N_FOLDS):
        is_trained = np.zeros(len(gallery.classes), bool)
        is_trained[gallery.row_classes[numbers != fold]] = True
        needed_families = row_families[~is_trained[gallery.row_classes]]
        numbers[np.isin(row_families, needed_families)] = _ALWAYS_TRAINS

    may_be_scored = (gallery.totals > 0) & ~gallery.row_origins.is_copy
    candidates = np.flatnonzero((numbers != _ALWAYS_TRAINS) & may_be_scored)
    is_scored = np.zeros(len(numbers), bool)
    is_scored[rng.permutation(candidates)[:_MOST_SCORED]] = True
    return Folds(numbers, is_scored)


def _families(gallery: Gallery, workers: int) -> Array:
    """Number each row's family: its image, the rest of its group, and near copies of those."""
    origins = gallery.row_origins
    images = np.unique(origins.images, return_inverse=True)[1]
    parents = list(range(images.max() + 1))

    def root(image: int) -> int:
        while parents[image] != image:
            parents[image] = parents[parents[image]]
            image = parents[image]
        return image

    _, first_rows, specimens = np.unique(origins.specimens, return_index=True, return_inverse=True)
    of_one_group = set(zip(images.tolist(), images[first_rows][specimens].tolist(), strict=True))
    pairs = [*sorted(of_one_group), *_duplicates(gallery, images)]
    for first, second in [*pairs, *_near_copies(gallery, images, workers)]:
        low, high = sorted((root(first), root(second)))
        parents[high] = low
    return np.array(list(map(root, range(len(parents)))))[images]


def _duplicates(gallery: Gallery, images: Array) -> Iterator[tuple[int, int]]:
    """Yield pairs of images whose own rows are all equal, whatever their classes."""
    digests = [hashlib.sha1(usedforsecurity=False) for _ in range(images.max() + 1)]
    rows = (row for matrix in gallery.matrices for row in matrix)
    dtype = gallery.dtype
    is_copy = gallery.row_origins.is_copy.tolist()
    for image, row, is_of_copy in zip(images.tolist(), rows, is_copy, strict=True):
        if not is_of_copy:
            digests[image].update(np.ascontiguousarray(row, dtype).data)
    firsts: dict[bytes, int] = {}
    for image, digest in enumerate(digests):
        yield image, firsts.setdefault(digest.digest(), image)


def _near_copies(gallery: Gallery, images: Array, workers: int) -> Iterator[tuple[int, int]]:
    """Yield pairs of images that are far nearer to each other than to the rest of their class."""
    n_images = images.max() + 1
    is_used = (gallery.totals > 0) & ~gallery.row_origins.is_copy
    # An image's windows of one class are added up, into a row that is much like a whole image's.
    keys, row_keys = np.unique(gallery.row_classes * n_images + images, return_inverse=True)
    sums = np.zeros((len(keys), gallery.n_features), np.float32)
    for place, rows in threads.row_blocks(gallery.matrices, _VALUES_AT_ONCE):
        own = is_used[place]
        add_by_class(sums, row_keys[place][own], rows[own] / gallery.totals[place][own, None])
    present = np.flatnonzero(sums.any(axis=1))
    for members in np.split(present, np.flatnonzero(np.diff(keys[present] // n_images)) + 1):
        if len(members) > 2:
            pairs = keys[members][_near_pairs(sums[members], workers)] % n_images
            yield from map(tuple, pairs.tolist())


def _near_pairs(rows: Array, workers: int) -> Array:
    """Find the rows whose distance is a small share of each one's to its tenth nearest.

    A share of the whole class's median would chain the images of a tight cluster together.
    """
    count = min(_N_NEIGHBOURS, len(rows) - 1)
    neighbours = np.empty((len(rows), count), np.intp)
    distances = np.empty((len(rows), count))
    for block in threads.slices(len(rows), _VALUES_AT_ONCE // len(rows)):
        found = pairwise_distances(rows[block], rows, "chi2", workers=workers)
        np.fill_diagonal(found[:, block], np.inf)
        neighbours[block] = np.argpartition(found, count - 1, axis=1)[:, :count]
        distances[block] = np.take_along_axis(found, neighbours[block], 1)
    limits = _NEAR_COPY * np.median(distances, axis=1)
    own, rank = np.nonzero(distances < np.minimum(limits[:, None], limits[neighbours]))
    return np.column_stack([own, neighbours[own, rank]])
