"""Inputs that take each first pass to its error bound, where a smaller one would change bits."""

import numpy as np
import pytest

import lbpcore as lc
import reference
from lbpcore._walk.bank import FilterBank
from lbpcore._walk.taps import Taps, circle_offsets


def check(descriptor, image):
    expected = reference.trimmed(reference.codes(descriptor, image))
    np.testing.assert_array_equal(descriptor.codes(image), expected)


def in_fixed_point(first, second, share):
    near, far, pull = (first, second, share) if share <= 0.5 else (second, first, 1 - share)
    pull = min(round(pull * 65536), 32767)
    return near + ((far - 32768) * pull >> 16) - ((near - 32768) * pull >> 16)


@pytest.mark.parametrize("threshold", [0, 3.5])
@pytest.mark.parametrize("R", [1.58, 1.85, 2, 2.31])
def test_fixed_point(isa, rng, R, threshold):
    """The blocks that it samples worst, each around centres just above and just below."""
    offset = circle_offsets(8, (R, R))[-1:]
    share, (a, b, c, d) = offset[0, 0] % 1, rng.integers(0, 3000, (4, 50_000))
    b, c, d = (np.where(rng.random(len(a)) < 0.5, each, 65535 - each) for each in (b, c, d))
    a = np.where(rng.random(len(a)) < 0.5, a, 65535 - a)
    exact = (1 - share) * ((1 - share) * a + share * b) + share * ((1 - share) * c + share * d)
    errors = in_fixed_point(in_fixed_point(a, c, share), in_fixed_point(b, d, share), share) - exact
    bound = Taps(offset, (3, 3)).error
    assert 0.6 * bound < np.abs(errors).max() < bound

    worst = np.argsort(errors)[np.r_[:150, -150:0]].repeat(12)
    image = np.zeros((7, len(worst), 7), np.uint16)
    image[4, :, 4], image[4, :, 5], image[5, :, 4], image[5, :, 5] = (
        p[worst] for p in (a, b, c, d)
    )
    image[3, :, 3] = (exact[worst] + np.resize(np.arange(-5, 7), len(worst))).clip(0, 65535)
    for pixels in (image, image / 65535 + rng.random(image.shape) / 65535):
        scale = 1 if pixels is image else 1 / 65535
        for part in lc.LTP(8, R, "raw", threshold=threshold * scale).parts:
            check(part, pixels.reshape(7, -1))


def test_the_unit_circles_constant_gives_the_same_floor():
    sums = np.arange(-510, 511)
    np.testing.assert_array_equal(sums * 27146 >> 16, sums * 29289 // 70711)


@pytest.mark.parametrize("threshold", [0.2, 1, 5, 49.99, 127.3, 232.9])
def test_the_unit_circle_under_a_threshold(isa, threshold):
    """Every sum of a corner's sides, with the corners that bring it nearest to the threshold."""
    centre, sides, sign, nudge = np.meshgrid([0, 100, 255], range(511), [-1, 1], [-1, 0, 1])
    corner = (sign * threshold - 0.70711 * 0.29289 * (sides - 2 * centre)) / 0.70711**2
    corner = (np.rint(corner) + centre + nudge).clip(0, 255)
    outer = np.stack([corner, sides // 2], axis=-1).ravel()
    middle = np.stack([sides - sides // 2, centre], axis=-1).ravel()
    for part in lc.LTP(8, 1, "raw", threshold=threshold).parts:
        check(part, np.array([outer, middle, outer], np.uint8))


@pytest.mark.parametrize("P", [3, 8, 64])
@pytest.mark.parametrize("span", [255, 2**24, 1e12])
def test_variances_on_either_side_of_a_cut(isa, rng, P, span):
    """At the top of the range float32 is coarsest, and an odd first sample cancels most."""
    for roughness in (span * 1e-6, span * 1e-3, span):
        image = span - roughness * rng.random((12, 60)) ** rng.choice([1, 30])
        image[0, 0] = 0
        image = image.astype(np.uint8) if span == 255 else image
        values = lc.VAR(P, 2).values(image)
        chosen = rng.choice(values.ravel(), 16)
        cuts = np.sort([*chosen, *np.nextafter(chosen, np.inf)])
        found = lc.VAR(P, 2, cuts=cuts).codes(image)
        np.testing.assert_array_equal(found, np.searchsorted(cuts, values, "right"))


def on_slopes(weights):
    """The filter that weights the differences along each row so."""
    return np.pad(weights, ((0, 0), (1, 0))) - np.pad(weights, ((0, 0), (0, 1)))


@pytest.mark.parametrize("sign", [1, -1])
def test_weights_that_all_round_one_way(isa, sign):
    """In 16 bits all the weights but one become 0, and together they outweigh it."""
    weights = np.full((9, 8), 0.499 / 32767)
    weights[4, 4] = 1
    slopes = np.arange(900, 950)[:, None, None] * np.ones((9, 9), int)
    slopes[:, 4, 5] = -1
    patches = (30_000 + sign * slopes.cumsum(axis=2)).astype(np.uint16)
    bank = lc.BSIF.from_filters([on_slopes(weights)], border="valid")
    assert set(bank.codes(patches).ravel()) == {0, 1}
    check(bank, np.hstack(patches))


@pytest.mark.parametrize("size", [3, 9, 31])
def test_sums_at_the_edge_of_32_bits(isa, size):
    signs = np.resize([1, -1], size - 1) * np.ones((size, 1))
    bank = lc.BSIF.from_filters([on_slopes(signs), -on_slopes(signs)], border="valid")
    widest = int(FilterBank(bank.filters, ("valid", "valid")).widest_paired)
    assert widest >= 255
    for span in (255, widest, widest + 1, 2 * widest, 65535):
        check(
            bank, np.resize([0, span], size + 40).astype(np.uint16) * np.ones((size, 1), np.uint16)
        )


@pytest.mark.parametrize("size", [3, 11])
def test_responses_that_nearly_cancel_in_float32(isa, rng, size):
    weights = lc.BSIF(size, 5).filters[0].ravel()
    patches = rng.choice([0.0, 1.0], (400, size * size))
    left = rng.normal(size=400) * np.logspace(-12, -5, 400) - patches @ weights / (
        weights @ weights
    )
    patches += np.outer(left, weights)
    check(lc.BSIF(size, 5, border="valid"), np.hstack(patches.reshape(-1, size, size)))
