"""Masks and labels as people draw and save them."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage import data

import lbpcore as lc
from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import open_image, open_mask

GREY = data.camera()[:192, 100:356]
INSIDE = ndimage.gaussian_filter(GREY, 6) < 100
WHITE = INSIDE * np.uint8(255)
BLACK = np.zeros_like(WHITE)
LABELS = INSIDE * (np.arange(256, dtype=np.uint8) // 64 + 1)
TILED = {"tile": (32, 32)}


def read_mask(source, image=GREY, role="mask", level=0):
    """Read it whole and by pages, which must agree."""
    options = ReadOptions(level=level)
    with open_image(image, options) as opened, open_mask(source, opened, options, role) as mask:
        first = mask.page(0)[..., :, :]
        assert_array_equal(mask.read().reshape(-1, *opened.size)[0], first)
        return mask.read()


def pillow(name, pixels, **options):
    Image.fromarray(pixels).save(name, **options)
    return name


def tiff(name, pixels, **options):
    tifffile.imwrite(name, pixels, **options)
    return name


def in_tiles(pixels, codec, **settings):
    return tiff("m.tif", pixels, compression=codec, compressionargs=settings, **TILED)


LOSSY = {
    "jpeg": lambda pixels: pillow("m.jpg", pixels),
    "webp": lambda pixels: pillow("m.webp", pixels),
    "avif": lambda pixels: pillow("m.avif", pixels, advanced={"enable-palette": "0"}),
    "jpeg 2000": lambda pixels: pillow("m.jp2", pixels, quality_layers=[40], irreversible=True),
    "reversible jpeg 2000": lambda pixels: pillow("m.jp2", pixels, quality_layers=[20]),
    "tiff jpeg 2000": lambda pixels: in_tiles(pixels, "jpeg2000", level=45, reversible=False),
    "tiff jpeg xl": lambda pixels: in_tiles(pixels, "jpegxl", level=70),
    "tiff jpeg xr": lambda pixels: in_tiles(pixels, "jpegxr", level=0.5),
    "tiff strips": lambda pixels: pillow("m.tif", pixels, compression="jpeg"),
    "tiff tiles": lambda pixels: tiff("m.tif", pixels, compression="jpeg", **TILED),
    "tiff webp": lambda pixels: tiff(
        "m.tif",
        np.dstack([pixels] * 3),
        compression="webp",
        compressionargs={"level": 75, "lossless": False},
        **TILED,
    ),
}


@pytest.mark.parametrize("kind", LOSSY)
def test_a_lossy_mask_loses_its_ripples(kind):
    path = LOSSY[kind](WHITE)
    assert (lc.read_image(path) != 0).sum() > INSIDE.sum() + 100
    assert_array_equal(read_mask(path) != 0, INSIDE)


@pytest.mark.parametrize("kind", LOSSY)
def test_lossy_labels_and_dim_masks_are_refused(kind):
    with pytest.raises(BadSource, match="save it"):
        read_mask(LOSSY[kind](LABELS * 60), role="labels")
    with pytest.raises(BadSource, match="a white mask"):
        read_mask(LOSSY[kind](LABELS * 25))


DECLARED_LOSSLESS = {
    "jpeg": lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True),
    "tiff jpeg": lambda pixels: in_tiles(pixels, "jpeg", lossless=True),
    "webp": lambda pixels: pillow("m.webp", pixels, lossless=True, xmp=b"not VP8 at all"),
    "tiff webp": lambda pixels: in_tiles(np.dstack([pixels] * 3), "webp", lossless=True),
}
PERHAPS_LOSSLESS = {
    "jpeg 2000": lambda pixels: pillow("m.jp2", pixels),
    "avif": lambda pixels: imagecodecs.avif_encode(pixels, level=100),
    "tiff jpeg 2000": lambda pixels: in_tiles(pixels, "jpeg2000", level=0),
    "tiff jpeg xl": lambda pixels: in_tiles(pixels, "jpegxl", lossless=True),
    "opened webp": lambda pixels: Image.open(
        io.BytesIO(imagecodecs.webp_encode(np.dstack([pixels] * 3), lossless=True))
    ),
}
MANY_VALUES = {
    "classes": LABELS,
    "classes and a white outline": np.where(LABELS == 4, np.uint8(255), LABELS),
    "spread classes": np.uint8([0, 40, 80, 200, 255])[LABELS],
    "an object in each column": INSIDE * np.arange(256, dtype=np.uint8),
    "soft edges": ndimage.gaussian_filter(WHITE, 1),
}


@pytest.mark.parametrize("drawing", MANY_VALUES)
@pytest.mark.parametrize("kind", DECLARED_LOSSLESS)
def test_a_mask_whose_header_says_lossless_keeps_its_values(kind, drawing):
    assert_array_equal(
        read_mask(DECLARED_LOSSLESS[kind](MANY_VALUES[drawing])), MANY_VALUES[drawing]
    )


@pytest.mark.parametrize("role", ["mask", "labels"])
@pytest.mark.parametrize("drawing", MANY_VALUES)
@pytest.mark.parametrize("kind", PERHAPS_LOSSLESS)
def test_values_that_may_be_ripples_are_refused(kind, drawing, role):
    with pytest.raises(BadSource, match=r"header does not say whether|RGB colours"):
        read_mask(PERHAPS_LOSSLESS[kind](MANY_VALUES[drawing]), role=role)


@pytest.mark.parametrize("kind", PERHAPS_LOSSLESS)
def test_a_mask_that_reads_the_same_either_way_keeps_its_values(kind):
    for pixels in (BLACK, WHITE, WHITE // 255, INSIDE * (LABELS + 100)):
        assert_array_equal(read_mask(PERHAPS_LOSSLESS[kind](pixels)), pixels)


def test_soft_alpha_that_may_be_ripples_is_refused():
    with pytest.raises(BadSource, match="header does not say whether"):
        read_mask(pillow("m.jp2", np.dstack([BLACK, MANY_VALUES["soft edges"]])))


def test_the_irreversible_wavelet_is_known_to_be_lossy():
    path = pillow("m.jp2", WHITE, quality_layers=[100], irreversible=True)
    assert_array_equal(read_mask(path), lc.read_image(path) > 127)


@pytest.mark.parametrize("is_lossless", [True, False])
def test_the_frames_of_a_webp_tell_their_loss(is_lossless):
    drawn = LABELS if is_lossless else WHITE
    more = [Image.fromarray(drawn[::-1])]
    path = pillow("m.webp", drawn, save_all=True, append_images=more, lossless=is_lossless)
    assert_array_equal(read_mask(path, np.stack([GREY] * 2)) != 0, [INSIDE, INSIDE[::-1]])


DRAWINGS = {
    "black in alpha": (BLACK, WHITE),
    "white in alpha": (~BLACK, WHITE),
    "black on clear white": (~WHITE, WHITE),
    "a cut-out": (GREY | 1, WHITE),
    "opaque": (WHITE, ~BLACK),
    "alpha left at zero": (WHITE, BLACK),
    "white and black with a clear margin": (WHITE, WHITE | (np.arange(256) > 40) * np.uint8(255)),
}


@pytest.mark.parametrize("n_colours", [1, 3])
@pytest.mark.parametrize("name", DRAWINGS)
def test_a_mask_with_alpha(name, n_colours):
    colour, alpha = DRAWINGS[name]
    pixels = np.dstack([colour] * n_colours + [alpha])
    space = "rgb" if n_colours == 3 else "minisblack"
    tiled = tiff("m.tif", pixels, photometric=space, extrasamples=["unassalpha"], **TILED)
    for source in (pillow("m.png", pixels), tiled, Image.fromarray(pixels)):
        assert_array_equal(read_mask(source) != 0, INSIDE)


def test_lossy_alpha_loses_its_ripples():
    path = pillow("m.avif", np.dstack([BLACK] * 3 + [WHITE]), advanced={"enable-palette": "0"})
    assert_array_equal(read_mask(path), INSIDE)


def test_labels_heed_alpha_only_if_they_have_one_value():
    assert_array_equal(
        read_mask(pillow("m.png", np.dstack([LABELS, ~WHITE])), role="labels"), LABELS
    )
    assert_array_equal(read_mask(pillow("m.png", np.dstack([BLACK, WHITE])), role="labels"), INSIDE)


def test_a_palette_whose_first_entry_is_the_drawing():
    image = Image.fromarray((~INSIDE).view(np.uint8))
    image.putpalette(bytes(6))
    image.save("m.png", transparency=1)
    assert_array_equal(read_mask("m.png") != 0, INSIDE)


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("size", [(96, 128), (27, 37), (28, 36), (3, 4)])
def test_a_tiled_files_mask_may_be_a_thumbnail(size, tile):
    small = np.random.default_rng(0).integers(0, 5, size, np.uint8)
    rows, columns = (
        ((np.arange(full) + 0.5) * n / full + 1e-9).astype(int)
        for n, full in zip(size, GREY.shape, strict=True)
    )
    slide = tiff("slide.tif", GREY, **TILED)
    for source in (small, tiff("m.tif", small, tile=tile)):
        assert_array_equal(read_mask(source, slide, "labels"), small[rows][:, columns])
    found = lc.extract(lc.LBP(), [slide], masks=[small], norm=None)[0]
    assert_array_equal(found, lc.LBP().histogram(GREY, mask=small[rows][:, columns]))


@pytest.mark.parametrize("size", [(191, 255), (144, 192), (64, 64), (128, 96), (384, 512)])
def test_any_other_size_is_refused(size):
    with pytest.raises(BadSource, match=r"its mask has shape .* A thumbnail must be half"):
        read_mask(np.ones(size), tiff("slide.tif", GREY, **TILED))


def test_only_a_tiled_file_takes_a_thumbnail():
    for image in (GREY, pillow("a.png", GREY)):
        with pytest.raises(BadSource, match=r"its mask file m\.png has shape \(96, 128\)"):
            read_mask(pillow("m.png", WHITE[::2, ::2]), image)


def write_pyramid(name, levels):
    with tifffile.TiffWriter(name) as file:
        for number, pixels in enumerate(levels):
            file.write(pixels, subfiletype=int(number > 0), metadata=None, **TILED)
    return name


def test_a_pyramid_follows_the_level():
    slide = write_pyramid("slide.tif", [GREY, GREY[::2, ::2], GREY[::4, ::4]])
    levels = [LABELS[:: 2**level, :: 2**level] + 10 * level for level in range(3)]
    for level, expected in enumerate(levels):
        assert_array_equal(read_mask(write_pyramid("m.tif", levels), slide, level=level), expected)
    assert_array_equal(read_mask(write_pyramid("m.tif", levels[1:]), slide, level=1), levels[1])
    assert_array_equal(read_mask(pillow("m.png", levels[2]), slide, level=2), levels[2])


def test_arrays_broadcast():
    stack = np.stack([GREY] * 3)
    for mask in (INSIDE[0], INSIDE[:, :1], INSIDE[None], True, np.arange(3).reshape(3, 1, 1)):
        found = np.broadcast_to(read_mask(mask, stack), stack.shape)
        assert_array_equal(found, np.broadcast_to(mask, stack.shape))
    with pytest.raises(BadSource, match=r"has shape \(2, 192, 256\)"):
        read_mask(stack[:2], stack)
    with pytest.raises(BadSource, match="NaN"):
        read_mask(float("nan"))


def test_a_mask_may_be_bytes_or_a_lazy_array():
    assert_array_equal(read_mask(Path(pillow("m.png", LABELS)).read_bytes()), LABELS)
    da = pytest.importorskip("dask.array")
    assert_array_equal(read_mask(da.from_array(LABELS, chunks=50)), LABELS)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("WEBP", {}), ("TIFF", {"compression": "jpeg"})]
)
def test_a_lossy_mask_that_pillow_opened_loses_its_ripples(kind, options, mode):
    disc = np.hypot(*np.ogrid[-40:40, -40:40]) < 25
    Image.fromarray(disc * np.uint8(255)).convert(mode).save("mask", kind, **options)
    with Image.open("mask") as drawn:
        mask = open_mask(drawn, open_image(disc, ReadOptions()), ReadOptions())
    np.testing.assert_array_equal(mask.read(), disc)
