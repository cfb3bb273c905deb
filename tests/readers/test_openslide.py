"""Slides as scanners and libvips write them, read beside OpenSlide where it is installed."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

import lbpcore as lc
from lbpcore._readers import files

COLOUR = data.immunohistochemistry()[:128, :192]
YCBCR = np.asarray(Image.fromarray(COLOUR).convert("YCbCr"))
APERIO = "Aperio Image Library v12.0.15\n192x128 (64x64) J2K/YUV16 Q=70|AppMag = 20"
TILED = {"tile": (64, 64), "metadata": None}


def write_tiles(file, pixels, encode, **options):
    tiles = (
        encode(pixels[top : top + 64, left : left + 64].copy())
        for top in range(0, pixels.shape[0], 64)
        for left in range(0, pixels.shape[1], 64)
    )
    file.write(tiles, shape=pixels.shape, dtype="u1", **TILED, **options)


def codestream(has_transform):
    return lambda tile: imagecodecs.jpeg2k_encode(tile, 0, codecformat="j2k", mct=has_transform)


def by_openslide(path, level=0):
    with pytest.importorskip("openslide").OpenSlide(path) as slide:
        region = slide.read_region((0, 0), level, slide.level_dimensions[level])
    return np.asarray(region)[..., :3]


@pytest.mark.parametrize(
    ("pixels", "encode", "options"),
    [
        (YCBCR, codestream(False), {"compression": 33003}),
        (COLOUR, codestream(True), {"compression": 33005}),
        (COLOUR, imagecodecs.jpeg8_encode, {"compression": "jpeg", "photometric": "ycbcr"}),
    ],
)
def test_aperio(pixels, encode, options):
    with tifffile.TiffWriter("a.svs") as file:
        write_tiles(file, pixels, encode, description=APERIO, **{"photometric": "rgb"} | options)
    found = lc.read_image("a.svs", channel_axis=-1).astype(int)
    assert np.abs(found - COLOUR).mean() < 3
    assert_allclose(found, by_openslide("a.svs"), atol=2)


@pytest.mark.parametrize("has_transform", [False, True])
def test_libvips_stores_ycbcr_and_calls_it_rgb(has_transform):
    with tifffile.TiffWriter("a.tif") as file:
        options = {"compression": 33004, "photometric": "rgb", "software": False}
        write_tiles(file, YCBCR, codestream(has_transform), **options)
    assert_allclose(lc.read_image("a.tif", channel_axis=-1).astype(int), COLOUR, atol=3)


@pytest.mark.parametrize("compression", [33003, 33004, 33005, 34712])
@pytest.mark.parametrize("software", ["tifffile.py", "OME Bio-Formats 8.0.1"])
def test_other_programs_store_rgb(compression, software):
    with tifffile.TiffWriter("a.tif") as file:
        options = {"compression": compression, "photometric": "rgb", "software": software}
        write_tiles(file, COLOUR, codestream("Bio" not in software), **options)
    assert_array_equal(lc.read_image("a.tif", channel_axis=-1), COLOUR)


def test_ycbcr_that_the_codec_converts_is_not_converted_again():
    def encode(tile):
        space = imagecodecs.JPEG2K.CLRSPC.SYCC
        return imagecodecs.jpeg2k_encode(tile, 0, codecformat="jp2", colorspace=space, mct=False)

    with tifffile.TiffWriter("a.tif") as file:
        write_tiles(file, YCBCR, encode, compression=34712, photometric="ycbcr", subsampling=(1, 1))
    assert_allclose(lc.read_image("a.tif", channel_axis=-1).astype(int), COLOUR, atol=3)


def test_the_levels_of_a_plain_pyramid():
    with tifffile.TiffWriter("a.tif") as file:
        for level in range(3):
            pixels = COLOUR[:: 2**level, :: 2**level]
            file.write(pixels, subfiletype=int(level > 0), compression="jpeg", **TILED)
    for level in range(3):
        found = lc.read_image("a.tif", channel_axis=-1, level=level)
        assert_allclose(found.astype(int), by_openslide("a.tif", level), atol=2)


@pytest.mark.parametrize("is_ome", [True, False])
@pytest.mark.parametrize("has_levels", [True, False])
@pytest.mark.parametrize("other", [COLOUR[:100, :70], COLOUR[64:, 96:]], ids=["odd", "half"])
def test_a_second_scene_is_neither_dropped_nor_taken_for_a_level(other, has_levels, is_ome):
    options = {"tile": (32, 32), "metadata": {} if is_ome else None}
    with tifffile.TiffWriter("a.tif", ome=is_ome) as file:
        file.write(COLOUR, subifds=1, **options)
        file.write(COLOUR[::4, ::4], subfiletype=1, **options)
        file.write(other, subifds=int(has_levels), **options)
        if has_levels:
            file.write(other[::2, ::2], subfiletype=1, **options)
    if not (is_ome or has_levels) and other.shape == (64, 96, 3):  # Nothing tells it from a level.
        assert_array_equal(lc.read_image("a.tif", channel_axis=-1, level=1), other)
        return
    with pytest.raises(ValueError, match="series of different shapes"):
        lc.read_image("a.tif")


def write_leica(scenes):
    """Write an overview of the whole glass slide, and then the scenes."""
    pictures = [COLOUR[:, :64], *scenes]
    images = "".join(
        f'<image name="{number}"><creationDate>2020-01-01T00:00:00Z</creationDate>'
        f'<pixels sizeX="{pixels.shape[1]}" sizeY="{pixels.shape[0]}">'
        f'<dimension sizeX="{pixels.shape[1]}" sizeY="{pixels.shape[0]}" r="0" ifd="{number}"/>'
        f'</pixels><view sizeX="{900 if number else 9000}" sizeY="{600 if number else 18000}" '
        'offsetX="0" offsetY="0"/></image>'
        for number, pixels in enumerate(pictures)
    )
    xml = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="9000" sizeY="18000">{images}</collection></scn>'
    )
    with tifffile.TiffWriter("a.scn") as file:
        for number, pixels in enumerate(pictures):
            file.write(pixels, description=None if number else xml, **TILED)


def test_leica():
    write_leica([COLOUR])
    assert_array_equal(lc.read_image("a.scn", channel_axis=-1), COLOUR)
    write_leica([COLOUR, COLOUR[::2, ::2]])
    with pytest.raises(ValueError, match="series of different shapes"):
        lc.read_image("a.scn")


@pytest.mark.parametrize("overlap", [0, 16])
def test_tiles_that_overlap_are_refused(overlap):
    joint = f'<TileJointInfo Direction="RIGHT" OverlapX="{overlap}" OverlapY="0"/>'.encode()
    tifffile.imwrite("ventana.tif", COLOUR, extratags=[(700, 1, len(joint), joint, True)], **TILED)
    tifffile.imwrite("trestle.tif", COLOUR, description=f"OverlapsXY= {overlap} 0;", **TILED)
    for path in ("ventana.tif", "trestle.tif"):
        if overlap:
            with pytest.raises(ValueError, match="tiles of its level 0 overlap"):
                lc.read_image(path)
        else:
            assert_array_equal(lc.read_image(path, channel_axis=-1), COLOUR)


def ndpi(magnification):
    tags = [(271, "s", 0, "Hamamatsu"), (65420, "I", 1, 1), (65421, "f", 1, magnification)]
    return {"extratags": tags}


PHILIPS_LEVELS = "".join(
    '<DataObject ObjectType="PixelDataRepresentation">'
    f'<Attribute Name="DICOM_PIXEL_SPACING">"{spacing}" "{spacing}"</Attribute></DataObject>'
    for spacing in (1, 2)
)
PHILIPS = f"<DataObject><Array>{PHILIPS_LEVELS}</Array></DataObject>"
QPI = {"software": "PerkinElmer-QPI"}
VENTANA = {"extratags": [(700, 1, 8, b"<iScan/>", True)]}
SMALL = COLOUR[:50, :70]
# None of the previews is marked as reduced, and those that are tiled would otherwise be scenes.
SLIDES = {
    "svs": [(COLOUR, TILED | {"description": APERIO}), (SMALL, {}), (SMALL[:40], {}), (SMALL, {})],
    "ndpi": [(COLOUR, ndpi(20)), (SMALL, ndpi(-1)), (SMALL[:40], ndpi(-2))],
    "qptiff": [
        (COLOUR, TILED | QPI),
        (SMALL, QPI),
        (COLOUR[::2, ::2], TILED | QPI),
        (SMALL, TILED | QPI),
        (SMALL[:40], TILED | QPI),
    ],
    "bif": [
        (SMALL, TILED | VENTANA | {"description": "Label_Image"}),
        (SMALL[:40], {"description": "Probability_Image"}),
        (COLOUR, TILED | {"description": "level=0 mag=40"}),
    ],
    "philips": [
        (COLOUR, TILED | {"description": PHILIPS, "software": "Philips DP v1.0"}),
        (COLOUR[::2, ::2], TILED),
        (np.tile(COLOUR, (2, 1, 1)), {"description": "Macro -offset=(0,0)"}),
        (SMALL, {"description": "Label"}),
    ],
}


@pytest.mark.parametrize("dialect", SLIDES)
def test_a_slides_label_and_overview_are_left_out(dialect, monkeypatch):
    monkeypatch.setattr(files, "_READ_AT_ONCE", 1000)  # A small file is never taken for NDPI.
    with tifffile.TiffWriter("a.tif") as file:
        for pixels, options in SLIDES[dialect]:
            file.write(pixels, **options | {"metadata": None})
    assert_array_equal(lc.read_image("a.tif", channel_axis=-1), COLOUR)


def write_named(name, other, is_ome=True, has_levels=True):
    with tifffile.TiffWriter("a.tif", ome=is_ome) as file:
        file.write(COLOUR, subifds=int(has_levels), tile=(64, 64))
        if has_levels:
            file.write(COLOUR[::2, ::2], subfiletype=1, tile=(64, 64))
        file.write(other, metadata={"Name" if is_ome else "name": name})


@pytest.mark.parametrize("is_ome", [True, False])
@pytest.mark.parametrize("name", ["Label", "map", "label image", "thumbnail"])
def test_a_name_alone_drops_no_image(name, is_ome):
    write_named(name, ~COLOUR, is_ome, has_levels=False)
    assert_array_equal(lc.read_image("a.tif", channel_axis=-1), [COLOUR, ~COLOUR])
    write_named(name, SMALL, is_ome, has_levels=False)
    with pytest.raises(ValueError, match="series of different shapes"):
        lc.read_image("a.tif")


def test_a_slide_that_was_converted_to_ome_loses_only_its_previews():
    write_named("macro image", SMALL)
    assert_array_equal(lc.read_image("a.tif", channel_axis=-1), COLOUR)
    write_named("label image", ~COLOUR)
    assert_array_equal(lc.read_image("a.tif", channel_axis=-1), [COLOUR, ~COLOUR])
    write_named("probability", SMALL)
    with pytest.raises(ValueError, match="series of different shapes"):
        lc.read_image("a.tif")
