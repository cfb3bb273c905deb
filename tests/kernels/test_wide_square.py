"""Eight taps at radius 1 have kernels of their own for pixels wider than a byte."""

import numpy as np
import pytest
from skimage.feature import local_binary_pattern

import lbpcore as lc
import reference

RAW = lc.LBP(8, 1, "raw")
SMALLEST = 5e-324
AWKWARD_VALUES = {
    "zeros": [0.0, -0.0, SMALLEST, -SMALLEST, 3 * SMALLEST, 1e-310],
    "huge": [0.5, 1e297, -1e297, 1e308, -1e308, 3e298],
    "one bit apart": [0.1, np.nextafter(0.1, 0), np.nextafter(0.1, 1)],
    "ramps": np.arange(100, 105) / 255,
}


def with_flat_area(rng, values, shape=(40, 203)):
    image = rng.choice(values, shape)
    image[5:12, 50:90] = values[0]
    return image


def check(image):
    with np.errstate(over="ignore", invalid="ignore"):
        expected = reference.trimmed(reference.codes(RAW, image))
    np.testing.assert_array_equal(RAW.codes(image), expected)


@pytest.mark.parametrize("name", AWKWARD_VALUES)
def test_floats_follow_the_definition(isa, rng, name):
    check(with_flat_area(rng, AWKWARD_VALUES[name]))


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@pytest.mark.parametrize(
    "values", [*AWKWARD_VALUES.values(), [0.5, 1.5, -1.7e308, 1.7e308, np.inf, -np.inf, np.nan]]
)
@pytest.mark.parametrize("shape", [(40, 203), (600, 3), (3, 4200)])
def test_the_drop_in_follows_scikit_image(isa, rng, values, shape):
    image = with_flat_area(rng, values, shape)
    expected = local_binary_pattern(image, 8, 1)
    np.testing.assert_array_equal(lc.local_binary_pattern(image, 8, 1), expected)


@pytest.mark.parametrize("span", [4095, 8453, 8454, 9500, 32768, 65535])
def test_every_sum_of_16_bit_sides_with_the_corners_nearest_to_a_tie(isa, span):
    sums = np.arange(-92_000, 92_001).repeat(2)  # beyond these, no corner can balance the sides
    corners = -(sums * 29289 // 70711) - np.resize([0, 1], len(sums))
    excess = 70711 * corners + 29289 * sums
    rises = np.array([np.zeros_like(sums), sums // 2, sums - sums // 2, corners])
    pixels = rises - rises.min(axis=0)
    fits = pixels.max(axis=0) <= span

    centre, east, north, corner = pixels[:, fits]
    assert len(centre) > 2 * span
    upper = np.column_stack([north, north, corner]).ravel()
    middle = np.column_stack([east, centre, east]).ravel()
    codes = RAW.codes(np.array([upper, middle, upper], np.uint16))[0, ::3]
    np.testing.assert_array_equal(codes & 0b10000010, (excess[fits] >= 0) * 0b10000010)


@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
def test_pixels_that_are_read_in_place_may_be_unaligned_or_swapped(photo, dtype):
    image = (photo * 200.3).astype(dtype)
    unaligned = np.empty(image.nbytes + 1, np.uint8)[1:].view(dtype).reshape(image.shape)
    unaligned[:] = image
    expected = RAW.codes(np.asfortranarray(image))
    for same in (image, unaligned, image.astype(image.dtype.newbyteorder())):
        np.testing.assert_array_equal(RAW.codes(same), expected)


def test_a_nan_is_seen_in_pixels_that_are_read_in_place(photo):
    image = photo / 255
    image[3, 200] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        RAW.histogram(image)
