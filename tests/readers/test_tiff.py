"""TIFF as microscopes, slide scanners and satellites write it."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

import lbpcore as lc

COLOUR = data.astronaut()[:256, :384]
GREY = np.asarray(Image.fromarray(COLOUR).convert("L"))
HYPERSTACK = np.random.default_rng(0).integers(0, 4096, (2, 5, 3, 20, 30), np.uint16)  # TZCYX


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.tif"


def check(path, expected, **arguments):
    """Whole, and a piece at a time."""
    for found in (
        lc.read_image(path, **arguments),
        lc.dask.read_image(path, **arguments).compute(),
    ):
        np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
        np.testing.assert_array_equal(
            np.ma.filled(found, 0), np.ma.filled(expected, 0), strict=True
        )


def write(path, *pages, **options):
    with tifffile.TiffWriter(path, **options) as file:
        for pixels, own in pages:
            file.write(pixels, **own)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {"ome": True, "tile": (16, 16)}])
def test_a_hyperstack_keeps_its_channels_apart(path, kind):
    tifffile.imwrite(path, HYPERSTACK, metadata={"axes": "TZCYX"}, photometric="minisblack", **kind)
    check(path, HYPERSTACK, channel_axis=-3)
    check(path, np.moveaxis(HYPERSTACK, 2, -1), channel_axis=-1)
    with pytest.raises(ValueError, match=r"3 channels are not colours.*channel_axis"):
        lc.read_image(path)


def test_stack_axes_keep_the_files_order_and_lose_those_of_length_one(path):
    stack = HYPERSTACK[:1].swapaxes(1, 2)
    tifffile.imwrite(path, stack, ome=True, metadata={"axes": "TCZYX"}, photometric="minisblack")
    check(path, HYPERSTACK[0], channel_axis=-3)


@pytest.mark.parametrize("kind", [{"imagej": True}, {}])
def test_a_stack_with_one_page_of_tags(path, kind):
    tifffile.imwrite(path, HYPERSTACK[0, :, 0], truncate=True, metadata={"axes": "ZYX"}, **kind)
    check(path, HYPERSTACK[0, :, 0])


@pytest.mark.parametrize("metadata", [{}, None])
def test_pages_written_one_at_a_time(path, metadata):
    stack, codecs = HYPERSTACK[0, :, 0], ["zlib", None, "zlib", "lzw", None]
    write(
        path, *zip(stack, ({"compression": c, "metadata": metadata} for c in codecs), strict=True)
    )
    check(path, stack)


def test_unlike_pictures_are_not_cut_to_the_first(path):
    write(path, (GREY, {}), (GREY[:200], {}))
    with pytest.raises(ValueError, match="256x384 uint8 and 200x384 uint8"):
        lc.read_image(path)


@pytest.mark.parametrize("tile", [None, (32, 48)])
def test_a_stack_that_is_cut_short_is_not_padded(path, tile):
    tifffile.imwrite(path, HYPERSTACK[0, :, 0], ome=True, tile=tile)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="cannot read"):
        lc.read_image(path)


def test_a_lookup_table_is_only_a_way_of_showing_data(path):
    table = np.random.default_rng(0).integers(0, 65536, (3, 256), np.uint16)
    tifffile.imwrite(path, GREY, imagej=True, colormap=table)
    check(path, GREY)
    tifffile.imwrite(path, GREY, imagej=True, photometric="miniswhite")
    check(path, GREY)


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_bands(path, planarconfig, tile):
    bands = HYPERSTACK[0, :, 0]
    stored = np.moveaxis(bands, 0, -1) if planarconfig == "contig" else bands
    options = {"photometric": "minisblack", "planarconfig": planarconfig, "metadata": None}
    tifffile.imwrite(path, stored, tile=tile, **options)
    check(path, bands, channel_axis=0)
    with pytest.raises(ValueError, match="5 channels"):
        lc.read_image(path)


def test_a_fourth_band_is_not_alpha_unless_it_says_so(path):
    four = np.dstack([COLOUR, GREY])
    for extra, expected in [("unspecified", four), ("unassalpha", COLOUR)]:
        tifffile.imwrite(path, four, photometric="rgb", extrasamples=[extra])
        check(path, expected, channel_axis=-1)
        check(path, GREY)


@pytest.mark.parametrize("tile", [None, (64, 64)])
@pytest.mark.parametrize(
    ("dtype", "text"), [("i2", "-9999"), ("f4", "nan"), ("f4", "-3.4028234663852886e+38")]
)
def test_declared_no_data(path, tile, dtype, text):
    stored = np.where(GREY < 30, float(text), GREY).astype(dtype)
    tifffile.imwrite(path, stored, tile=tile, extratags=[(42113, "s", 0, text, True)])
    check(path, expected := np.ma.masked_array(stored, GREY < 30))
    found = lc.extract(lc.LBP(), [path], norm=None)[0]
    np.testing.assert_array_equal(found, lc.LBP().histogram(expected))


@pytest.mark.parametrize("tile", [None, (64, 64)])
def test_a_mask_of_its_own(path, tile):
    plain, pages = {"tile": tile, "metadata": None}, []
    for level in (0, 1):
        some = np.s_[:: 2**level, :: 2**level]
        mask = {"subfiletype": 4 + level, "photometric": "mask"}
        pages += (GREY[some], plain | {"subfiletype": level}), (GREY[some] > 30, plain | mask)
    write(path, *pages)
    check(path, np.ma.masked_less_equal(GREY, 30))
    check(path, np.ma.masked_less_equal(GREY[::2, ::2], 30), level=1)


@pytest.mark.parametrize("layout", ["subifds", "ome", "overviews", "aperio"])
def test_pyramids(path, layout):
    tiled = {"tile": (32, 32), "metadata": {} if layout == "ome" else None}
    first = tiled | ({"subifds": 2} if layout in ("subifds", "ome") else {})
    rest = tiled | {"subfiletype": int(layout != "aperio")}
    pages = [(COLOUR, first), (COLOUR[::2, ::2], rest), (COLOUR[::4, ::4], rest)]
    if layout == "aperio":
        first["description"] = "Aperio Image Library v12.0.15\n384x256 (32x32) RAW|AppMag = 20"
        label = {"description": "Aperio Image Library\nlabel 90x70", "subfiletype": 1}
        pages.insert(1, (COLOUR[::3, ::3], {"metadata": None}))
        pages.append((COLOUR[:70, :90], label | {"metadata": None}))
    write(path, *pages, ome=layout == "ome")
    for level in range(3):
        check(path, GREY[:: 2**level, :: 2**level], level=level)
    with pytest.raises(ValueError, match="levels 0 to 2, not level 3"):
        lc.read_image(path, level=3)


def test_one_file_of_an_ome_set_leads_to_no_other(tmp_path):
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID>'
        "</TiffData>"
        for z in range(2)
    )
    for z, pixels in enumerate((GREY, ~GREY)):
        description = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{z}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" '
            'Type="uint8" SizeX="384" SizeY="256" SizeZ="2" SizeC="1" SizeT="1">'
            f'<Channel ID="Channel:0:0" SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{z}.ome.tif", pixels, description=description, metadata=None)
    check(tmp_path / "0.ome.tif", GREY)
    check(tmp_path / "1.ome.tif", ~GREY)


@pytest.mark.parametrize(
    "options", [{"planarconfig": "separate"}, {}, {"compression": "jpeg", "tile": (64, 64)}]
)
def test_ycbcr(path, options):
    stored = np.asarray(Image.fromarray(COLOUR).convert("YCbCr"))
    stored = np.moveaxis(stored, -1, 0) if "planarconfig" in options else stored
    tifffile.imwrite(path, stored, photometric="ycbcr", subsampling=(1, 1), **options)
    assert np.abs(lc.read_image(path, channel_axis=-1) - COLOUR.astype(int)).mean() < 2


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (COLOUR, {"photometric": "cielab"}, "CIELAB"),
        (np.dstack([COLOUR, GREY]), {"extrasamples": ["assocalpha"]}, "premultiplied"),
    ],
)
def test_what_would_be_misread_is_refused(path, pixels, options, cause):
    tifffile.imwrite(path, pixels, **options)
    with pytest.raises(ValueError, match=cause):
        lc.read_image(path)


def test_each_page_is_read_by_its_own_tags(path):
    square = GREY[:, :256]
    turned = {"extratags": [(274, "H", 1, 6, True)]}
    palette = {"colormap": np.array([np.arange(256)[::-1] * 257] * 3, np.uint16)}
    pages = [(square, {})] * 12
    pages[3] = ~square, {"photometric": "miniswhite"}
    pages[4] = np.rot90(square), turned
    pages[5] = ~square, palette
    pages[6] = square, {"compression": "lzw"}
    write(path, *[(pixels, own | {"metadata": None}) for pixels, own in pages])
    check(path, np.stack([square] * 12))


@pytest.mark.parametrize(
    ("odd", "own"),
    [
        (~GREY, {"photometric": "miniswhite"}),
        (GREY[::-1, ::-1], {"extratags": [(274, "H", 1, 3, True)]}),
        (GREY, {"compression": "lzw"}),
        (GREY, {"rowsperstrip": 7}),
        (GREY, {}),
    ],
    ids=range(5),
)
def test_one_page_among_alike_ones_keeps_its_own_tags(path, odd, own):
    pages = [(GREY, {"metadata": None})] * 12
    pages[4] = odd, own | {"metadata": None}
    write(path, *pages)
    check(path, np.stack([GREY] * 12))


@pytest.mark.parametrize(
    "odd", [COLOUR, GREY[:128], GREY[::2, ::2], GREY.astype("u2"), GREY.view("i1")], ids=range(5)
)
def test_an_odd_page_among_many_is_refused(path, odd):
    write(path, *[(odd if number == 4 else GREY, {"metadata": None}) for number in range(12)])
    with pytest.raises(ValueError, match="different shapes or types"):
        lc.read_image(path)


@pytest.mark.parametrize("metadata", [{}, None])
def test_plain_pages_are_not_grouped_by_tifffile(path, metadata, monkeypatch):
    """Its grouping takes a time that grows with the square of the pages."""
    stack = HYPERSTACK.reshape(-1, 20, 30)
    write(path, *[(pixels, {"metadata": metadata}) for pixels in stack])
    monkeypatch.delattr(tifffile.TiffFile, "series")
    np.testing.assert_array_equal(lc.read_image(path), stack)


def test_a_file_cut_within_its_metadata_does_not_lose_its_axes(path):
    tifffile.imwrite(path, HYPERSTACK, ome=True, photometric="minisblack")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="cut short"):
        lc.read_image(path)


def test_an_ordinary_file_with_a_slides_suffix(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ndpi", GREY, tile=(64, 64))
    check(path, GREY)
