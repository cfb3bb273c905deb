"""Images that are not what they seem."""

import dask.array as da
import numpy as np
import pytest
from PIL import Image

import lbpcore as lc


def test_bands_are_not_taken_for_columns(rng):
    for shape in [(40, 40, 5), (128, 200, 16), (3, 64, 64, 8)]:
        bands = rng.integers(0, 9, shape)
        for describe in (lc.LBP().histogram, lc.LBP().codes, lc.VAR().fitted):
            with pytest.raises(ValueError, match=r"channel_axis=-1.*list\(stack\)"):
                describe(bands)
    assert lc.LBP().histogram(list(np.zeros((40, 40, 5)))).shape == (40, 10)
    for shape in [(39, 40, 5), (500, 16, 16), (200, 200, 17)]:
        assert lc.LBP().histogram(np.zeros(shape)).shape == (shape[0], 10)


def test_a_palette_image_is_its_colours(photo):
    colour = np.dstack([photo, photo.T, photo[::-1]])
    image = Image.fromarray(colour).quantize(64)
    grey, rgb = np.asarray(image.convert("L")), np.asarray(image.convert("RGB"))
    np.testing.assert_array_equal(lc.LBP().codes(image), lc.LBP().codes(grey))
    assert lc.VAR().fitted(image) == lc.VAR().fitted([image]) == lc.VAR().fitted(grey)
    for axis, same in [(None, grey), (-1, rgb)]:
        found, expected = (
            lc.extract(lc.LBP(), [each], channel_axis=axis) for each in (image, same)
        )
        np.testing.assert_array_equal(found, expected)


def test_a_dask_array_keeps_its_mask(photo):
    masked = np.ma.masked_less(photo, 40)
    lazy, expected = da.from_array(masked, 200, asarray=False), lc.LBP().histogram(masked)
    np.testing.assert_array_equal(lc.LBP().histogram(lazy), expected)
    for images in ([lazy], [masked], lazy[None]):
        np.testing.assert_array_equal(lc.LBP().histogram(images)[0], expected)
        np.testing.assert_array_equal(lc.extract(lc.LBP(), images, norm=None)[0], expected)
    assert lc.VAR().fitted(lazy) == lc.VAR().fitted(masked)


@pytest.mark.parametrize("descriptor", [lc.LBP(), lc.BSIF(), lc.MRELBP()], ids=repr)
@pytest.mark.parametrize(("dtype", "sign"), [("u8", 1), ("i8", 1), (">i8", -1)])
def test_integers_are_never_rounded(photo, descriptor, dtype, sign):
    small = sign * (photo[:60, :60].astype(int) - photo[:60, :60].max())
    image = (small + sign * 2**53).astype(dtype)
    if descriptor != lc.MRELBP():  # whose mean has no room for a fraction up there
        np.testing.assert_array_equal(descriptor.histogram(image), descriptor.histogram(small))
    image[9, 9] = sign * (2**53 + 1)
    with pytest.raises(ValueError, match=r"beyond 2\^53"):
        descriptor.histogram(image)
    assert descriptor.histogram(np.ma.masked_equal(image, image[9, 9])).any()
