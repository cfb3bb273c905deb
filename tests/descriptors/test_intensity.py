import numpy as np
import pytest
from hypothesis import given

import lbpcore as lc
import pictures
import reference


@given(pictures.images(), pictures.workers)
def test_the_code_is_the_number_of_cuts_at_or_below(isa, image, workers):
    intensity = lc.Intensity(cuts=[-3, 0, 0.25, 1, 61, 61, 100, 20_000])
    expected = reference.codes(intensity, image)
    np.testing.assert_array_equal(intensity.codes(image, workers=workers), expected)


@pytest.mark.parametrize(
    ("dtype", "offset"), [("u1", 0), ("i1", -128), ("u2", 65_000), ("i2", -1000), ("i8", -99)]
)
def test_whole_numbers_get_their_exact_quantiles(photo, dtype, offset):
    image = (photo.astype(int) + offset).astype(dtype)
    cuts = lc.Intensity(8).fitted([image[:100], image[100:]]).cuts
    expected = np.sort(image, None)[np.arange(1, 8) * image.size // 8]
    np.testing.assert_array_equal(np.ceil(cuts), expected)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-20, 0), (10, 290), (3e9, -1e9)])
def test_floats_get_equal_shares(rng, scale, offset):
    image = rng.normal(offset, scale, (200, 200))
    shares = lc.Intensity().fitted(image).histogram(image, norm="l1")
    np.testing.assert_allclose(shares, 1 / 32, rtol=0.06)


def test_all_channels_share_one_set_of_cuts(photo):
    colour = np.dstack([photo // 4, photo // 4 + 100])
    fitted = lc.Intensity(2).fitted(colour, channel_axis=-1)
    found = fitted.histogram(colour, channel_axis=-1, norm="l1")
    assert found.tolist() == [[1, 0], [0, 1]]


def test_it_must_be_fitted_and_remembers_the_scale(photo):
    with pytest.raises(ValueError, match="Intensity has no cut points"):
        lc.Intensity().histogram(photo)
    fitted = lc.Intensity().fitted(photo)
    with pytest.raises(ValueError, match="fitted on 8-bit"):
        fitted.histogram(photo / 255)
    assert fitted.replace(bins=4) == lc.Intensity(4)
