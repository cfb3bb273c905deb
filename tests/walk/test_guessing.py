"""A large image is counted in one pass with guessed means, and the counts stay exact."""

import tracemalloc

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._regions import guessing
from lbpcore._walk.walker import Walker
from lbpcore._walk.workspace import discard_idle_workspaces

DESCRIPTORS = [
    lc.LETRIST(),
    lc.Concat(lc.CLBP(), lc.LETRIST(border="valid"), lc.LETRIST(means="image").parts[1]),
]


def large(kind, photo):
    image = np.tile(photo, (2, 2))[:700, :900]
    if kind == "one speck":  # The sample misses it, so the guess is far too low.
        image = np.full_like(image, 9)
        image[333, 444] = 255
    if kind == "stripes":  # Many pixels share each value, on either side of a threshold.
        image = np.broadcast_to(np.arange(900) % 7 * 30, image.shape).astype("u1")
    return image


def from_code_images(descriptor, image, grid):
    """Count each part's code image, whose means are taken in a pass of their own."""
    counts = []
    for part in descriptor._side_by_side():
        codes = part.codes(image).astype(int)
        codes = np.pad(codes, (len(image) - len(codes)) // 2, constant_values=part.n_bins)
        cells = [np.split(band, grid, axis=1) for band in np.split(codes, grid)]
        found = [np.bincount(c.ravel(), minlength=part.n_bins + 1) for row in cells for c in row]
        counts.append(np.reshape(found, (grid, grid, -1))[..., :-1])
    return np.concatenate(counts, axis=-1)


@pytest.mark.parametrize("descriptor", DESCRIPTORS, ids=["alone", "combined"])
@pytest.mark.parametrize("kind", ["photograph", "one speck", "stripes"])
def test_the_counts_are_those_of_the_code_images(descriptor, photo, kind):
    image = large(kind, photo)
    expected = from_code_images(descriptor, image, 5)
    for workers in (1, 3):
        found = descriptor.histogram(image, grid=5, workers=workers)
        np.testing.assert_array_equal(found, expected)


def test_under_a_mask_and_beside_no_data(isa, photo):
    image = np.ma.masked_equal(large("photograph", photo), 77)
    mask = image.data > 30
    descriptor = DESCRIPTORS[1]
    expected = descriptor.histogram(image, labels=mask)[1]
    for workers in (1, 2):
        found = descriptor.histogram(image, mask=mask, workers=workers)
        np.testing.assert_array_equal(found, expected)
    one_window = descriptor.histogram(image, mask=mask, window=image.shape)
    np.testing.assert_array_equal(one_window[0, 0], expected)


@pytest.mark.parametrize(("kind", "is_close"), [("photograph", True), ("one speck", False)])
def test_both_outcomes_of_a_guess_occur(photo, kind, is_close):
    walker = Walker(lc.LETRIST()._plan, large(kind, photo))
    counts = np.zeros((1, 1, 413), np.int64)
    rows, cols = np.array([[0, 700], [0, 900]], np.intp)
    true_means = guessing.count(walker, 0, rows, cols, counts, 2)
    assert (true_means is None) == is_close
    assert counts.sum() == (3 * 700 * 900 if is_close else 0)


def test_the_scratch_memory_of_a_large_plan_stays_bounded(photo):
    default = lc.Concat(lc.LETRIST(), lc.CLBP(8, 1), lc.CLBP(8, 2))
    descriptor = lc.Prefiltered(default, lc.Median())
    discard_idle_workspaces()
    tracemalloc.start()
    descriptor.histogram(photo)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1e6 < peak < 64e6
