"""A region's means are its own, unless the descriptor asks for the image's."""

import numpy as np
import pytest
from scipy import ndimage

import lbpcore as lc
import reference

WITH_MEANS = [lc.LETRIST(), lc.CLBP(), lc.MRELBP(), lc.Prefiltered(lc.CLBP(), lc.Median())]
each = pytest.mark.parametrize("descriptor", WITH_MEANS, ids=lambda d: type(d).__name__)
INSIDE = np.pad(np.ones((48, 48), bool), [(48, 48), (48, 144)])


def three_ways(descriptor, image, workers=None):
    """Describe one square as a window, under a mask and by its label."""
    return [
        descriptor.histogram(image, window=48, workers=workers)[1, 1],
        descriptor.histogram(image, mask=INSIDE, workers=workers),
        descriptor.histogram(image, labels=INSIDE, workers=workers)[1],
    ]


@each
@pytest.mark.parametrize("workers", [None, 2])
def test_pixels_beyond_the_halo_change_nothing(isa, photo, descriptor, workers):
    image = photo[200:344, 100:340]
    reach = ndimage.binary_dilation(INSIDE, np.ones((3, 3)), descriptor.halo)
    expected = descriptor.histogram(np.where(reach, image, 0), mask=INSIDE)
    for found in three_ways(descriptor, image, workers):
        np.testing.assert_array_equal(found, expected)


@each
def test_the_image_s_means_give_one_code_image_for_all_regions(photo, descriptor):
    image = photo[200:344, 100:340]
    descriptor = descriptor.replace(means="image", border="reflect")
    parts = descriptor._side_by_side()
    counts = [np.bincount(part.codes(image)[INSIDE], minlength=part.n_bins) for part in parts]
    for found in three_ways(descriptor, image):
        np.testing.assert_array_equal(found, np.concatenate(counts))


@each
@pytest.mark.parametrize("workers", [1, 2])
def test_the_mask_s_means_are_shared_as_a_grid_s_are(photo, descriptor, workers):
    image = photo[200:344, 100:340]
    shared = descriptor.replace(means="mask")
    cells = descriptor.histogram(image, mask=INSIDE, grid=(3, 5))
    labels = np.arange(15).reshape(3, 5).repeat(48, 0).repeat(48, 1)
    for regions in {"window": 48}, {"labels": labels}, {"grid": (3, 5)}:
        found = shared.histogram(image, mask=INSIDE, workers=workers, **regions)
        np.testing.assert_array_equal(found.reshape(cells.shape), cells)
    unmasked = descriptor.replace(means="image").histogram(image, window=48, step=16)
    np.testing.assert_array_equal(shared.histogram(image, window=48, step=16), unmasked)


def test_mrelbp_equals_the_reference(isa, photo):
    image = photo[200:344, 100:340]
    expected = reference.histogram(lc.MRELBP(), image, INSIDE)
    np.testing.assert_array_equal(lc.MRELBP().histogram(image, mask=INSIDE), expected)


def test_letrist_equals_the_reference_but_for_rounding(isa, rng):
    image = rng.integers(0, 256, INSIDE.shape) * np.where(INSIDE, 0.2, 1)
    codes, is_clear = reference.letrist(image, "nearest", INSIDE)
    expected = [np.bincount(each[INSIDE], minlength=144) for each in codes[:2]]
    found = lc.LETRIST().histogram(image, mask=INSIDE)[:288]
    assert abs(found - np.concatenate(expected)).sum() <= 4 * (INSIDE & ~is_clear).sum() < 500


@each
def test_the_cells_of_a_grid_share_their_means(photo, descriptor):
    image = photo[200:344, 100:340]
    cells = descriptor.histogram(image, grid=(2, 3), mask=image > 60)
    whole = descriptor.histogram(image, mask=image > 60)
    np.testing.assert_array_equal(cells.sum(axis=(0, 1)), whole)


@pytest.mark.parametrize("workers", [None, 2])
def test_more_labels_than_one_pass_holds(photo, monkeypatch, workers):
    monkeypatch.setattr("lbpcore._regions.labels._BATCH_BYTES", 1 << 21)
    image = photo[:300, :300]
    y, x = np.indices(image.shape)
    descriptor = lc.Concat(lc.CLBP(2), lc.LETRIST().parts[0])
    found = descriptor.histogram(image, labels=y // 3 * 60 + x // 5, workers=workers)
    expected = descriptor.histogram(image, window=(3, 5))
    np.testing.assert_array_equal(found, expected.reshape(6000, -1))


def test_a_nan_in_a_region_is_an_error():
    image = np.zeros(INSIDE.shape)
    image[60, 60] = np.nan
    for arguments in ({"window": 48}, {"mask": INSIDE}, {"labels": INSIDE}):
        with pytest.raises(ValueError, match="NaN"):
            lc.CLBP().histogram(image, **arguments)


def test_means_is_checked():
    for kind in (lc.CLBP, lc.LETRIST, lc.MRELBP):
        with pytest.raises(ValueError, match="means must be one of 'region', 'mask', 'image'"):
            kind(means="window")
