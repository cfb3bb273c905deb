"""LETRIST, MRELBP and the prefilters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import lbpcore as lc
import pictures
import reference

SMALL_INTEGERS = ["?", "u1", "i1", "u2", "i2"]
fewer = settings(max_examples=settings().max_examples // 5)


@fewer
@given(pictures.images(25, SMALL_INTEGERS), pictures.borders, pictures.workers)
def test_mrelbp_equals_the_reference(isa, image, border, workers):
    mrelbp = lc.MRELBP(border=border)
    expected = [reference.trimmed(reference.codes(part, image)) for part in mrelbp.parts]
    for part, codes in zip(mrelbp.parts, expected, strict=True):
        np.testing.assert_array_equal(part.codes(image, workers=workers), codes)
    counts = np.concatenate([np.bincount(codes.ravel(), minlength=200) for codes in expected])
    np.testing.assert_array_equal(mrelbp.histogram(image, workers=workers), counts)


def test_mrelbp_takes_whole_numbers_in_any_dtype(isa, photo):
    image = photo[100:200, 200:330]
    expected = reference.histogram(lc.MRELBP(), image)
    for same in (image * np.uint16(257), image + np.int64(10**9), image.astype("f2"), image / 4):
        np.testing.assert_array_equal(lc.MRELBP().histogram(same), expected)


@fewer
@given(pictures.images(25, kinds=["noise"]), pictures.borders, pictures.workers)
def test_letrist_equals_the_reference_but_for_rounding(isa, image, border, workers):
    present = reference.has_code(image.shape, 12, border)
    expected, clear = reference.letrist(image, border, present)
    assert clear.mean() > 0.8
    for part, codes in zip(lc.LETRIST(border=border).parts, expected, strict=True):
        found = part.codes(image, workers=workers).ravel()
        np.testing.assert_array_equal(found[clear[present]], codes[clear & present])


def test_letrist_has_no_gradient_on_flat_images(isa):
    flat = (np.arange(0, 256, 5) / 255)[:, None, None] * np.ones((9, 40))
    for part, code in zip(lc.LETRIST().parts, (8, 8, 124), strict=True):
        assert (part.codes(flat) == code).all()


@pytest.mark.parametrize("descriptor", [lc.LETRIST(), lc.MRELBP()], ids=repr)
def test_tiles_threads_and_layouts_change_nothing(isa, photo, descriptor):
    image = np.tile(photo[:200], (1, 3)) / 255
    counts = [np.bincount(p.codes(image).ravel(), minlength=p.n_bins) for p in descriptor.parts]
    for workers, order in [(None, "C"), (2, "F"), (5, "C")]:
        found = descriptor.histogram(image.copy(order), grid=(3, 7), workers=workers)
        np.testing.assert_array_equal(found.sum(axis=(0, 1)), np.concatenate(counts))


@pytest.mark.parametrize("descriptor", [lc.LETRIST(), lc.MRELBP()], ids=repr)
def test_image_means_ignore_the_mask_and_leave_out_no_data(photo, descriptor):
    descriptor = descriptor.replace(means="image")
    image, left = photo[:90, 100:220], np.arange(120) < 50
    halves = (descriptor.histogram(image, mask=mask) for mask in (left, ~left))
    np.testing.assert_array_equal(sum(halves), descriptor.histogram(image))
    valid = descriptor.replace(border="valid")
    masked = np.ma.masked_array(image, np.broadcast_to(~left, image.shape))
    np.testing.assert_array_equal(valid.histogram(masked), valid.histogram(image[:, :50]))


def test_the_definitions_on_a_public_image(isa, data_folder):
    image = lc.read_image(data_folder("outex-24") / "canvas001" / "000000.png")
    letrist = lc.LETRIST().histogram(image)
    assert letrist[[0, 1, 2, 348, 349, 350]].tolist() == [3097, 1256, 172, 149, 481, 593]
    assert lc.MRELBP().histogram(image)[199::200].tolist() == [967, 888, 1355, 1836]


@given(pictures.images(), st.sampled_from([1, 3, 5, 7, 9]), pictures.workers)
def test_median_equals_the_reference(isa, image, size, workers):
    found = lc.Median(size)(image, workers=workers)
    assert found.dtype == image.dtype.newbyteorder("=")
    np.testing.assert_array_equal(found, reference.median(image, size))


@pytest.mark.parametrize("size", [3, 9])
def test_median_equals_scipys(photo, size):
    colour = np.dstack([photo, photo.T])[:100]
    expected = ndimage.median_filter(colour, (size, size, 1))
    np.testing.assert_array_equal(lc.Median(size)(colour, channel_axis=-1), expected, strict=True)


@fewer
@given(pictures.images(dtypes=["u1", "u2", ">u2", "u8"]), st.sampled_from([1, 1 / 255]))
def test_tan_triggs_equals_the_reference(isa, image, scale):
    image = image if scale == 1 else image * scale
    found, noise = lc.TanTriggs()(image, workers=2), 1e-6 * float(image.max()) ** 0.25
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, reference.tan_triggs(image), rtol=0, atol=noise)


def test_tan_triggs_refuses_negative_pixels_unless_they_are_no_data(photo):
    image, descriptor = photo[:60, :60] - 200.0, lc.Prefiltered(lc.LBP(), lc.TanTriggs())
    for describe in (lc.TanTriggs(), descriptor.histogram):
        with pytest.raises(ValueError, match="negative"):
            describe(image)
    assert descriptor.histogram(np.ma.masked_less(image, 0)).sum()


@pytest.mark.parametrize("prefilter", [lc.Median(5), lc.TanTriggs()], ids=repr)
@pytest.mark.parametrize("border", ["valid", "wrap", "constant"])
def test_prefiltered_is_the_descriptor_on_the_filtered_image(isa, photo, prefilter, border):
    image = np.tile(photo[:130], (1, 3))
    for inner in (lc.LETRIST(), lc.MRELBP(), lc.CLBP(), lc.Joint(lc.LPQ(), lc.VAR(bins=4))):
        inner = inner.replace(border=border)
        found = lc.Prefiltered(inner, prefilter).fitted(image).histogram(image, grid=2, workers=2)
        expected = inner.fitted(prefilter(image)).histogram(prefilter(image), grid=2)
        np.testing.assert_array_equal(found, expected)


def test_prefilters_in_a_row_and_side_by_side(photo):
    median, lighting = lc.Median(), lc.TanTriggs()
    both = lc.Concat(lc.Prefiltered(lc.Prefiltered(lc.LBP(), lighting), median), lc.LBP())
    expected = [lc.LBP().histogram(image) for image in (lighting(median(photo)), photo)]
    np.testing.assert_array_equal(both.histogram(photo), np.concatenate(expected))


def test_bad_prefilters():
    for size in (4, 11, 0):
        with pytest.raises(ValueError, match=r"^size"):
            lc.Median(size)
    with pytest.raises(TypeError, match="Median"):
        lc.Prefiltered(lc.LBP(), ndimage.median_filter)
    with pytest.raises(TypeError, match="2-D"):
        lc.Prefiltered(lc.LBPTOP(), lc.Median())
