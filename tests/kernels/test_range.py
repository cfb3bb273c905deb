"""Scaling an image by a power of two is exact, so it changes no code within the stated range."""

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._descriptors.base import plan_of
from lbpcore._walk import new_totals
from lbpcore._walk.plan import ALL_REDUCTIONS
from lbpcore._walk.walker import Walker


@pytest.fixture
def image(rng):
    """Return noise from 0 to 1, with a flat area."""
    pixels = rng.integers(0, 256, (50, 70)) / 256
    pixels[10:35, 20:50] = 0.5
    return pixels


@pytest.mark.parametrize("P", [4, 8, 1024])
@pytest.mark.parametrize("exponent", [-480, 470, 480, 500, 512])
def test_a_variance_that_float64_can_hold_is_found(isa, image, P, exponent):
    var = lc.VAR(P, 2)
    expected = np.ldexp(var.values(image), 2 * exponent)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(var.values(np.ldexp(image, exponent)), expected)


def test_a_variance_beyond_float64_is_infinite_and_leaves_the_others_alone(isa, image):
    expected = lc.VAR().values(image)
    image[0, 0] = 1e290
    expected[0, 0] = np.inf
    np.testing.assert_array_equal(lc.VAR().values(image), expected)


def test_var_learns_cuts_from_huge_pixels(image):
    huge = np.ldexp(image, 510)
    expected = lc.VAR().fitted(image).histogram(image)
    np.testing.assert_array_equal(lc.VAR().fitted(huge).histogram(huge), expected)


@pytest.mark.parametrize(
    "descriptor",
    [lc.LBP(8, 1), lc.LBP(16, 2), lc.CLBP(24, 3), lc.BSIF(), lc.LPQ(), lc.MRELBP()],
    ids=str,
)
@pytest.mark.parametrize("exponent", [-980, 985, 990])  # 2^990 is 1e298
def test_codes_hold_to_the_ends_of_the_range(isa, image, descriptor, exponent):
    found = descriptor.histogram(np.ldexp(image, exponent))
    np.testing.assert_array_equal(found, descriptor.histogram(image))


@pytest.mark.parametrize("exponent", [-90, -55, -48, 40, 46, 120])
def test_letrist_holds_across_the_range_of_float32(isa, image, exponent):
    found = lc.LETRIST().histogram(np.ldexp(image, exponent))
    np.testing.assert_array_equal(found, lc.LETRIST().histogram(image))


def exact_sums(image):
    """Return the sums behind LETRIST's means, as Python integers."""
    plan = plan_of(lc.LETRIST())
    totals = new_totals(plan, 1)
    height, width = image.shape
    Walker(plan, image).add_totals(totals, 0, 1, (0, height, 0, width), ALL_REDUCTIONS)
    return [sum(int(limb) << 32 * k for k, limb in enumerate(total[2:])) for total in totals[0]]


@pytest.mark.parametrize("exponent", range(0, -40, -3))
def test_sums_of_float32_are_exact_however_far_apart_the_values(isa, rng, exponent):
    """Turning the image upside down keeps each value, and changes the order of the sums."""
    image = rng.random((71, 150), np.float32)
    image[:, 100:] *= np.float32(2.0**exponent)
    assert exact_sums(image) == exact_sums(image[::-1])
