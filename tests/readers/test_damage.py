"""Damaged files are refused, harmless flaws are not, and a bug is never blamed on a file."""

import io
import pickle
import re
import zlib
from importlib.util import find_spec
from itertools import cycle

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, PngImagePlugin
from skimage import data

from lbpcore import read_image
from lbpcore._readers import drawn_masks
from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats import jpeg
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import open_image

COLOUR = data.astronaut()[:160, 100:300]
GREY = data.camera()[100:260, 100:300]
END = b"\xff\xd9"
needs_simplejpeg = pytest.mark.skipif(not find_spec("simplejpeg"), reason="needs simplejpeg")


def encode(pixels, kind="JPEG", mode=None, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, kind, **options)
    return buffer.getvalue()


def as_tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def insert(content, marker, extra):
    return content.replace(marker, extra + marker, 1)


def zero_scan_fields(content):
    start = content.index(b"\xff\xda")
    stop = start + 2 + content[start + 3]
    return content[: stop - 3] + bytes(3) + content[stop:]


JPEGS = {
    "grey": encode(GREY),
    "colour": encode(COLOUR),
    "progressive": encode(COLOUR, progressive=True),
    "restarts": encode(COLOUR, restart_marker_rows=1),
    "cmyk": encode(COLOUR, mode="CMYK"),
}
HARMLESS = {
    "stray bytes": lambda content: insert(content, b"\xff\xc4", b"\0abc"),
    "stray bytes at the start": lambda content: content[:2] + b"abc" + content[2:],
    "zeros before the end": lambda content: content[:-2] + bytes(300) + END,
    "bytes after the end": lambda content: content + b"a video\xff\xd8",
    "a bad profile": lambda content: insert(
        content, b"\xff\xdb", b"\xff\xe2\0\x12ICC_PROFILE\0\5\1ab"
    ),
    "bad EXIF": lambda content: insert(content, b"\xff\xdb", b"\xff\xe1\0\x0cExif\0\0abcd"),
    "an unknown JFIF version": lambda content: content.replace(b"JFIF\0\1", b"JFIF\0\7"),
}
HARMFUL = {
    "lost bytes": lambda content: content[:2000] + content[2512:],
    "cut and ended": lambda content: content[:2500] + END,
    "stray bytes and cut": lambda content: HARMLESS["stray bytes"](content)[:2500] + END,
    "zeroed tail": lambda content: content[:2500].ljust(len(content) - 2, b"\0") + END,
}


@pytest.mark.parametrize("flaw", HARMLESS)
@pytest.mark.parametrize("name", JPEGS)
def test_a_jpeg_with_a_harmless_flaw_opens(name, flaw):
    expected = Image.open(io.BytesIO(JPEGS[name])).convert("RGB")
    assert_array_equal(read_image(HARMLESS[flaw](JPEGS[name]), channel_axis=-1), expected)


def test_a_jpeg_whose_unused_fields_are_zero_opens():
    assert_array_equal(read_image(zero_scan_fields(JPEGS["colour"])), read_image(JPEGS["colour"]))


@needs_simplejpeg
@pytest.mark.parametrize("flaw", HARMFUL)
@pytest.mark.parametrize("name", JPEGS)
def test_a_damaged_jpeg_is_refused(name, flaw):
    with pytest.raises(BadSource, match="cannot read the bytes"):
        read_image(HARMFUL[flaw](JPEGS[name]))


def padded(content, lengths, markers=rb"\xff[\xd0-\xd7\xd9]"):
    """Put bytes before the markers within a scan, as webcams do."""
    rng = np.random.default_rng(0)
    lengths = cycle(lengths)
    start = content.index(b"\xff\xda")

    def pad(marker):
        return rng.integers(0, 255, next(lengths), np.uint8).tobytes() + marker[0]

    return content[:start] + re.sub(markers, pad, content[start:])


@pytest.mark.parametrize("lengths", [[1], [8], [0, 3, 1, 7, 4], [0, 0, 0, 5]], ids=str)
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("interval", [{"restart_marker_rows": 1}, {"restart_marker_blocks": 7}])
def test_a_webcams_padding_changes_no_pixel(interval, pixels, lengths):
    clean = encode(pixels, **interval)
    found = read_image(padded(clean, lengths), channel_axis=-1)
    assert_array_equal(found, read_image(clean, channel_axis=-1))


@needs_simplejpeg
@pytest.mark.parametrize("flaw", HARMFUL)
def test_padding_hides_no_damage(flaw):
    with pytest.raises(BadSource, match="cannot read the bytes"):
        read_image(HARMFUL[flaw](padded(JPEGS["restarts"], [3, 1])))


@needs_simplejpeg
def test_padding_hides_no_lost_interval():
    content = padded(JPEGS["restarts"], [3, 1])
    with pytest.raises(BadSource, match="cannot read the bytes"):
        read_image(content[: content.index(b"\xff\xd3")] + content[content.index(b"\xff\xd4") :])


@needs_simplejpeg
@pytest.mark.parametrize(("lengths", "markers"), [([8], rb"\xff\xd3"), ([40], rb"\xff[\xd0-\xd7]")])
def test_stray_bytes_that_may_be_damage_say_how_to_go_on(lengths, markers):
    with pytest.raises(BadSource, match=r"may be damage .* save it again"):
        read_image(padded(JPEGS["restarts"], lengths, markers))


@needs_simplejpeg
def test_a_damaged_jpeg_tile_is_refused():
    tile = HARMFUL["cut and ended"](encode(GREY[:, :160]))
    options = {"shape": (160, 160), "dtype": "u1", "tile": (160, 160), "compression": "jpeg"}
    with pytest.raises(BadSource, match="premature end"):
        read_image(as_tiff(iter([tile]), **options))


@pytest.mark.parametrize("name", JPEGS)
def test_jpeg_without_simplejpeg(name, monkeypatch):
    expected = read_image(JPEGS[name], channel_axis=-1)
    monkeypatch.setattr(jpeg, "simplejpeg", None)
    assert_array_equal(read_image(JPEGS[name], channel_axis=-1), expected)
    with pytest.raises(BadSource, match="cut short"):
        read_image(JPEGS[name][:2500])


@pytest.mark.parametrize("text", ["\nexif\n8\nnot hex", "\nexif\n4\n0a0b0c0d"])
def test_a_png_with_bad_exif_text_opens(text):
    info = PngImagePlugin.PngInfo()
    info.add_text("Raw profile type exif", text)
    assert_array_equal(read_image(encode(GREY, "PNG", pnginfo=info)), GREY)


@pytest.mark.parametrize("mode", ["L", "P", "1"])
def test_a_png_with_a_changed_byte_is_refused(mode):
    content = bytearray(encode(GREY, "PNG", mode, compress_level=0))
    content[-100] ^= 1
    with pytest.raises(BadSource):
        read_image(content)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "HEIC"),
        (imagecodecs.jpegxl_encode(GREY), "JPEG XL"),
        (imagecodecs.jpegxl_encode(GREY, usecontainer=True), "JPEG XL"),
    ],
    ids=range(4),
)
def test_an_unsupported_format_is_named(content, name):
    with pytest.raises(BadSource, match=f"it is {name}, which is not supported"):
        read_image(content + bytes(100))


def test_jpeg2000_never_has_another_size_than_its_header():
    content = bytearray(imagecodecs.jpeg2k_encode(GREY, 0, codecformat="j2k"))
    content[8:12] = content[24:28] = (2 * GREY.shape[1]).to_bytes(4)  # the image's and tile's width
    content[43] = 2  # The one component has a sample for every second column.
    with pytest.raises(BadSource, match="subsampl"):
        read_image(content)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 80}, {"tile": (80, 208)}])
@pytest.mark.parametrize("bits", [8, 1])
def test_a_short_strip_or_tile_is_not_padded(layout, bits):
    n_bytes = 80 * layout.get("tile", GREY.shape)[1] * bits // 8
    segments = [zlib.compress(bytes(n)) for n in (n_bytes, n_bytes - 7)]
    options = {"shape": GREY.shape, "dtype": "u1" if bits == 8 else bool, "compression": "zlib"}
    with pytest.raises(BadSource, match="too short"):
        read_image(as_tiff(iter(segments), **options, **layout))


SMALL = COLOUR[:20, :30]
GARBLED = {
    "tiff": as_tiff(SMALL),
    "tiles": as_tiff(SMALL, tile=(16, 16), compression="lzw", predictor=True),
    "pages": as_tiff(np.stack([SMALL] * 2), compression="zlib"),
    "jpeg": encode(SMALL),
    "png": encode(SMALL, "PNG", "P"),
    "bmp": encode(SMALL, "BMP"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", GARBLED)
def test_a_garbled_header_is_read_or_blamed_on_the_file(name):
    rng = np.random.default_rng(0)
    n_refused = 0
    for _ in range(300):
        content = bytearray(GARBLED[name])
        content[rng.integers(200)] = rng.choice([0, 1, 2, 3, 5, 12, 255])
        try:
            with open_image(content, ReadOptions(max_pixels=10**5)) as image:
                assert image.read().shape == image.stack + image.size
        except BadSource:
            n_refused += 1
    assert n_refused > 10


@pytest.mark.parametrize(("name", "length"), [("png", 33), ("tiff", 4)])
def test_a_file_cut_within_its_header_is_called_cut(name, length):
    with pytest.raises(BadSource, match="cut short"):
        read_image(GARBLED[name][:length])


@pytest.mark.parametrize("error", [TypeError, ValueError, IndexError])
def test_a_bug_is_not_blamed_on_the_file(error, monkeypatch):
    def broken(pixels):
        raise error("our own mistake")

    monkeypatch.setattr(drawn_masks, "to_grey", broken)
    with pytest.raises(error, match=r"^our own mistake$") as caught:
        read_image(JPEGS["colour"])
    assert not isinstance(caught.value, BadSource)


def test_an_error_can_come_back_from_another_process():
    with pytest.raises(BadSource) as caught:
        read_image(b"not a picture")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (BadSource, str(caught.value))
