"""The generated median networks, and the first pass on MRELBP's rings."""

import numpy as np
import pytest

import lbpcore as lc
import reference


@pytest.mark.parametrize("size", [1, 3, 5, 7, 9])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_medians_at_each_width_of_strip(isa, rng, size, dtype):
    """Narrow rows are shorter than a vector, and wide ones go straight into the tile."""
    for shape in [(9, 9), (12, 31), (11, 127), (10, 129), (13, 1500)]:
        image = rng.integers(-(2**15), 2**15, shape).astype(dtype)
        np.testing.assert_array_equal(lc.Median(size)(image), reference.median(image, size))


@pytest.mark.parametrize("size", [3, 5, 7, 9])
def test_medians_of_two_values(rng, size):
    """A network that sorts zeros and ones sorts anything, and even odds put the median in doubt."""
    image = rng.integers(0, 2, (200, 500), np.uint8)
    np.testing.assert_array_equal(lc.Median(size)(image), reference.median(image, size))


def ring_images():
    rng = np.random.default_rng(0)
    rows, columns = np.indices((60, 150))
    blocks = np.ones((6, 6), int)
    return {
        "steepest edges": np.kron(rng.choice([0, 1, 254, 255], (10, 25)), blocks),
        "any edges": np.kron(rng.integers(0, 256, (10, 25)), blocks),
        "faint edges": np.kron(rng.integers(253, 256, (10, 25)), blocks),
        "steep ramps": (7 * rows + 11 * columns) % 256,
        "a ramp of ties": rows + columns,
        "a bowl": ((rows - 30) ** 2 + (columns - 70) ** 2) // 29,
        "flat": np.full((60, 150), 255),
    }


@pytest.mark.parametrize("name", ring_images())
def test_rings_near_ties(isa, name):
    """Bytes take the first pass, and the same pixels in 16 bits take the definition alone."""
    image = ring_images()[name].astype(np.uint8)
    for part in lc.MRELBP().parts:
        expected = reference.trimmed(reference.codes(part, image))
        np.testing.assert_array_equal(part.codes(image), expected)
        np.testing.assert_array_equal(part.codes(image.astype(np.uint16)), expected)


def test_rings_of_a_photograph(isa, photo):
    for part in lc.MRELBP().parts:
        np.testing.assert_array_equal(part.codes(photo), part.codes(photo.astype(np.uint16)))
