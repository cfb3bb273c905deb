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
            with pytest.raises(ValueError, match=r"channel_axis.*list\(stack\)"):
                describe(bands)
    assert lc.LBP().histogram(list(np.zeros((40, 40, 5)))).shape == (40, 10)
    for shape in [(39, 40, 5), (500, 16, 16), (200, 200, 17)]:
        assert lc.LBP().histogram(np.zeros(shape)).shape == (shape[0], 10)


DESCRIBE_CHANNELS = {
    "histogram": lc.LBP().histogram,
    "codes": lc.LBP().codes,
    "values": lc.VAR().values,
    "fitted": lambda image, **axis: lc.VAR().fitted([image], **axis),
    "extract a list": lambda image, **axis: lc.extract(lc.LBP(), [image] * 3, **axis),
    "extract a stack": lambda image, **axis: lc.extract(lc.LBP(), np.stack([image] * 3), **axis),
    "extract a lazy array": lambda image, **axis: lc.extract(lc.LBP(), [da.array(image)], **axis),
    "dask": lambda image, **axis: lc.dask.histogram(lc.LBP(), da.array(image), **axis),
}


@pytest.mark.parametrize("shape", [(3, 32, 48), (1, 28, 28), (4, 16, 16), (13, 64, 64)])
@pytest.mark.parametrize("call", DESCRIBE_CHANNELS)
def test_channels_at_the_other_end_are_refused(call, shape):
    first = np.zeros(shape, np.uint8)
    with pytest.raises(ValueError, match="channels on axis -3, but they are expected on axis -1"):
        DESCRIBE_CHANNELS[call](first, channel_axis=-1)
    with pytest.raises(ValueError, match="channels on axis -1, but they are expected on axis -3"):
        DESCRIBE_CHANNELS[call](np.moveaxis(first, 0, -1), channel_axis=-3)


def test_a_clip_with_its_channels_first_is_refused():
    with pytest.raises(ValueError, match="channels on axis -4"):
        lc.LBPTOP().histogram(np.zeros((3, 8, 32, 32)), channel_axis=-1)


@pytest.mark.parametrize(
    "shape", [(145, 145, 200), (9, 9, 103), (32, 128, 128), (16, 64, 224), (3, 3, 3), (4, 8, 8)]
)
def test_many_bands_and_tiny_images_are_taken_as_they_are(shape):
    image = np.zeros(shape, np.uint8)
    assert lc.LBP().histogram(image, channel_axis=-1).shape == (shape[-1], 10)
    assert lc.LBP().histogram(np.moveaxis(image, -1, 0), channel_axis=0).shape == (shape[-1], 10)


@pytest.mark.parametrize("shape", [(40, 40, 3), (40, 40, 5)])
def test_the_advice_on_channels_holds_for_a_call_without_that_option(shape):
    with pytest.raises(ValueError, match=r"(grey|pick one), or .* if the call takes channel_axis"):
        lc.extract(lc.LBP(), [np.zeros(shape)])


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
