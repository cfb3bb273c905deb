"""DICOM files, read beside pydicom."""

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import lbpcore as lc
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import open_image, open_mask

pydicom = pytest.importorskip("pydicom")
uid = pydicom.uid
FRAMES = np.random.default_rng(0).integers(0, 4096, (3, 20, 30), np.uint16)
COLOUR = data.astronaut()[None, 100:132, 200:248]


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def make(frames, bits=None, space="MONOCHROME2", **attributes):
    dataset = item(SOPClassUID=uid.CTImageStorage, SOPInstanceUID="1.2.3", **attributes)
    dataset.set_pixel_data(
        frames[0] if len(frames) == 1 else frames, space, bits or 8 * frames.itemsize
    )
    return dataset


def encapsulate(dataset, syntax, streams):
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = pydicom.encaps.encapsulate([bytes(stream) for stream in streams])
    dataset["PixelData"].VR = "OB"
    return dataset


def save(dataset, name="IM0001"):
    dataset.save_as(name, enforce_file_format=True)
    return name


@pytest.mark.parametrize(
    ("bits", "slope", "intercept", "dtype"),
    [
        (12, 1, 0, "uint16"),
        (12, 1, -1024, "int16"),
        (16, 1, -1024, "int32"),
        (16, 2, 0, "uint32"),
        (12, 0.5, 0, "float64"),
    ],
)
def test_real_units_in_the_dtype_that_gdcm_gives(bits, slope, intercept, dtype):
    dataset = make(FRAMES, bits, RescaleSlope=slope, RescaleIntercept=intercept)
    expected = pydicom.pixels.apply_modality_lut(FRAMES, dataset).astype(dtype)
    assert_array_equal(lc.read_image(save(dataset)), expected, strict=True)


def test_each_frame_has_its_own_scale():
    def scale(slope):
        return item(
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=-9)]
        )

    dataset = make(FRAMES, PerFrameFunctionalGroupsSequence=[scale(1), scale(2), scale(4)])
    assert_array_equal(lc.read_image(save(dataset)), FRAMES * [[[1]], [[2]], [[4]]] - 9)
    dataset = make(FRAMES, SharedFunctionalGroupsSequence=[scale(3)])
    assert_array_equal(lc.read_image(save(dataset)), FRAMES.astype(int) * 3 - 9)


def test_a_modality_table():
    values = np.random.default_rng(0).permutation(4000).astype("<u2")
    table = item()
    table.add_new("LUTDescriptor", "US", [4000, 50, 16])
    table.add_new("LUTData", "OW", values.tobytes())
    found = lc.read_image(save(make(FRAMES, ModalityLUTSequence=[table])))
    assert_array_equal(found, values.take(FRAMES.astype(int) - 50, mode="clip"))


def test_a_dose_is_scaled():
    assert_allclose(lc.read_image(save(make(FRAMES, DoseGridScaling=1e-3))), FRAMES * 1e-3)


def test_white_is_zero():
    found = lc.read_image(save(make(FRAMES, 12, "MONOCHROME1")))
    assert_array_equal(found, 4095 - FRAMES, strict=True)


def test_deep_colour_in_rle():
    deep = COLOUR * np.uint16(251)
    dataset = make(deep, space="RGB")
    dataset.compress(uid.RLELossless)
    assert_array_equal(lc.read_image(save(dataset), channel_axis=-1), deep[0], strict=True)


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=12),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, 0, codecformat="j2k")),
    ],
)
def test_lossless_compression(syntax, encode, is_signed):
    expected = FRAMES.astype("i2") - 2048 if is_signed else FRAMES
    streams = [encode(frame.view("u2") & 4095) for frame in expected]
    dataset = encapsulate(make(expected, 12), syntax, streams)
    assert_array_equal(lc.read_image(save(dataset)), expected, strict=True)
    encapsulate(dataset, syntax, [stream[:-200] for stream in streams])
    with pytest.raises(ValueError, match="cannot read"):
        lc.read_image(save(dataset))


@pytest.mark.parametrize("bits", [10, 14, 15, 16])
def test_lossless_jpeg_of_any_depth(bits):
    frames = FRAMES << 4 >> (16 - bits)
    streams = [imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=bits) for a in frames]
    dataset = encapsulate(make(frames, bits), uid.JPEGLosslessSV1, streams)
    assert_array_equal(lc.read_image(save(dataset)), frames, strict=True)


def test_colour_spaces():
    ybr = pydicom.pixels.convert_color_space(COLOUR, "RGB", "YBR_FULL")
    lossy = [imagecodecs.jpeg8_encode(COLOUR[0], 95, subsampling="444")]
    for dataset in (
        make(ybr, space="YBR_FULL"),
        encapsulate(
            make(ybr, space="YBR_FULL"), uid.JPEGLSLossless, [imagecodecs.jpegls_encode(ybr[0])]
        ),
        encapsulate(make(ybr, space="YBR_FULL"), uid.JPEGBaseline8Bit, lossy),
    ):
        assert (
            np.abs(lc.read_image(save(dataset), channel_axis=-1) - COLOUR[0].astype(int)).mean() < 3
        )


def test_a_palette_is_colour_in_an_image_and_numbers_in_labels():
    indices = (FRAMES[:1] >> 4).astype(np.uint8)
    dataset = make(indices, space="PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        table = (np.arange(256)[::-1] << 8).astype("<u2").tobytes()
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", table)
    assert_array_equal(lc.read_image(save(dataset)), ~indices[0], strict=True)
    with open_image(indices, ReadOptions()) as image:
        assert_array_equal(open_mask("IM0001", image, ReadOptions(), "labels").read(), indices[0])


@pytest.mark.parametrize("n_frames", [1, 3])
def test_a_mask_is_placed_on_the_frames(n_frames):
    nibabel = pytest.importorskip("nibabel")
    positions = [item(ImagePositionPatient=[10, 20, 30 - 2 * frame]) for frame in range(n_frames)]
    dataset = make(
        FRAMES[:n_frames],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[0.5, 0.25],
        PerFrameFunctionalGroupsSequence=[item(PlanePositionSequence=[p]) for p in positions],
    )
    # Converters store the rows from the bottom up, and the slices from the feet up.
    affine = np.diag([-0.25, 0.5, 2, 1])
    affine[:3, 3] = -10, -20 - 19 * 0.5, 30 - 2 * (n_frames - 1)
    nibabel.save(nibabel.Nifti1Image(FRAMES[:n_frames][::-1, ::-1].T, affine), "m.nii")
    with open_image(save(dataset), ReadOptions()) as image:
        assert_array_equal(open_mask("m.nii", image, ReadOptions()).read(), image.read())
    if n_frames > 1:
        positions[1].ImagePositionPatient[2] += 1
        with (
            open_image(save(dataset), ReadOptions()) as image,
            pytest.raises(ValueError, match="uneven"),
        ):
            open_mask("m.nii", image, ReadOptions())


def test_the_header_tells_whether_a_jpeg_2000_mask_is_lossy():
    def read(syntax, pixels, role, **settings):
        stream = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", **settings)
        path = save(encapsulate(make(pixels[None]), syntax, [stream]))
        with open_image(path, ReadOptions(role=role)) as mask:
            return mask.read()

    disc = np.hypot(*np.ogrid[-40:40, -40:40]) < 25
    lossy = {"level": 30, "reversible": False}
    assert_array_equal(read(uid.JPEG2000, disc * np.uint8(255), "mask", **lossy), disc)
    assert_array_equal(read(uid.JPEG2000Lossless, FRAMES[0], "labels", level=0), FRAMES[0])
    with pytest.raises(ValueError, match="header does not say whether"):
        read(uid.JPEG2000, FRAMES[0], "labels", level=0)
