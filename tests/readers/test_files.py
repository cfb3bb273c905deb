"""Image files as people save them."""

import logging
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import data

from lbpcore import read_image
from lbpcore._readers import files, format_table
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import open_file

GREY = data.camera()[100:140, 200:250]
COLOUR = data.astronaut()[100:140, 200:250]
DEEP = GREY.astype(np.uint16) * 200 + GREY[::-1]
ALPHA = GREY[::-1, ::-1]
SHUFFLE = np.random.default_rng(0).permutation(256).astype(np.uint8)
INDICES = np.argsort(SHUFFLE).astype(np.uint8)[GREY]


def read(path, options):
    with open_file(path, options) as image:
        return image.read()


def stacked(*planes):
    return np.dstack(planes)


def pillow(pixels, mode=None, **options):
    return lambda path: Image.fromarray(pixels).convert(mode).save(path, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def raw(content):
    return lambda path: path.write_bytes(content)


def with_palette(path, **options):
    image = Image.fromarray(INDICES)
    image.putpalette(SHUFFLE.repeat(3).tobytes())
    image.save(path, **options)


def with_thumbnail(path):
    with tifffile.TiffWriter(path) as file:
        file.write(GREY[::4, ::4], subfiletype=1)
        file.write(GREY)


SUN_HEADER = np.array([0x59A66A95, 50, 40, 8, 2000, 1, 0, 0], ">u4").tobytes()
DEEP_TEXT = " ".join(map(str, DEEP.ravel())).encode()
SAVED = {
    "grey.png": (pillow(GREY), GREY),
    "rgb.png": (pillow(GREY, "RGB"), GREY),
    "rgba.png": (pillow(stacked(GREY, GREY, GREY, ALPHA)), GREY),
    "alpha.png": (pillow(stacked(GREY, ALPHA)), GREY),
    "palette.png": (with_palette, GREY),
    "see-through.png": (lambda path: with_palette(path, transparency=bytes(range(256))), GREY),
    "palette.gif": (with_palette, GREY),
    "palette.bmp": (with_palette, GREY),
    "palette.tif": (with_palette, GREY),
    "palette-257.tif": (tiff(INDICES, colormap=np.array([SHUFFLE * np.uint16(257)] * 3)), GREY),
    "grey.bmp": (pillow(GREY), GREY),
    "grey.pgm": (pillow(GREY), GREY),
    "grey.webp": (pillow(GREY, lossless=True), GREY),
    "grey.jp2": (pillow(GREY), GREY),
    "grey.avif": (raw(imagecodecs.avif_encode(GREY, level=100)), GREY),
    "colour.avif": (raw(imagecodecs.avif_encode(COLOUR, level=100)), COLOUR),
    "deep.avif": (raw(imagecodecs.avif_encode(DEEP >> 4, level=100, bitspersample=12)), DEEP >> 4),
    "deep.jp2": (raw(imagecodecs.jpeg2k_encode(stacked(DEEP, DEEP, DEEP), level=0)), DEEP),
    "deep.jpg": (raw(imagecodecs.jpeg8_encode(DEEP, lossless=True, bitspersample=16)), DEEP),
    "big.btf": (tiff(GREY, bigtiff=True), GREY),
    "opaque.tif": (tiff(stacked(COLOUR, GREY | 255), extrasamples=["assocalpha"]), COLOUR),
    "grey.ras": (raw(SUN_HEADER + GREY.tobytes()), GREY),
    "really-png.jpg": (pillow(GREY, format="PNG"), GREY),
    "lzw.tif": (pillow(GREY, compression="tiff_lzw"), GREY),
    "alpha.tif": (pillow(stacked(GREY, ALPHA)), GREY),
    "cmyk.tif": (pillow(COLOUR, "CMYK"), COLOUR),
    "white-is-zero.tif": (tiff(~GREY, photometric="miniswhite"), GREY),
    "thumbnail.tif": (with_thumbnail, GREY),
    "colour.png": (pillow(COLOUR), COLOUR),
    "planar.tif": (
        tiff(np.moveaxis(COLOUR, -1, 0), photometric="rgb", planarconfig="separate"),
        COLOUR,
    ),
    "two-level.png": (pillow(GREY > 50), (GREY > 50) * np.uint8(255)),
    "two-level.pbm": (pillow(GREY > 50), (GREY > 50) * np.uint8(255)),
    "fax.tif": (tiff(GREY <= 50, photometric="miniswhite"), (GREY > 50) * np.uint8(255)),
    "deep.png": (raw(imagecodecs.png_encode(DEEP)), DEEP),
    "deep-alpha.png": (raw(imagecodecs.png_encode(stacked(DEEP, ~DEEP))), DEEP),
    "deep-rgb.png": (raw(imagecodecs.png_encode(stacked(DEEP, DEEP, DEEP))), DEEP),
    "deep-rgba.png": (raw(imagecodecs.png_encode(stacked(DEEP, DEEP, DEEP, ~DEEP))), DEEP),
    "deep.pgm": (raw(b"P5 50 40 65535\n" + DEEP.astype(">u2").tobytes()), DEEP),
    "odd-depth.pgm": (raw(b"P5\n# scan\n50 40 60000\n" + DEEP.astype(">u2").tobytes()), DEEP),
    "text.pgm": (raw(b"P2 50 40 60000\n" + DEEP_TEXT), DEEP),
    "deep.ppm": (raw(b"P6 50 40 65535\n" + DEEP.repeat(3).astype(">u2").tobytes()), DEEP),
    "deep-white-is-zero.tif": (tiff(~DEEP, photometric="miniswhite"), DEEP),
    "big-endian-lzw.tif": (tiff(DEEP, byteorder=">", compression="lzw"), DEEP),
    "deep-rgb.tif": (tiff(stacked(DEEP, DEEP, DEEP), tile=(16, 16)), DEEP),
    "int8.tif": (tiff(GREY.view("i1")), GREY.view("i1")),
    "uint32.tif": (tiff(DEEP * np.uint32(65537)), DEEP * np.uint32(65537)),
    "float.tif": (tiff(GREY / 255), GREY / 255),
    "float-rgb.tif": (
        tiff(stacked(*[GREY / np.float32(255)] * 3), photometric="rgb"),
        GREY / np.float32(255),
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_picture_is_the_same_however_it_was_saved(tmp_path, name):
    save, picture = SAVED[name]
    save(path := tmp_path / name)
    grey = picture if picture.ndim == 2 else np.asarray(Image.fromarray(picture).convert("L"))
    channels = picture if picture.ndim == 3 else stacked(picture, picture, picture)
    np.testing.assert_array_equal(read_image(path), grey, strict=True)
    np.testing.assert_array_equal(read_image(path, channel_axis=-1), channels, strict=True)
    np.testing.assert_array_equal(read_image(path, channel_axis=-3), np.moveaxis(channels, -1, 0))


@pytest.mark.parametrize("name", SAVED)
def test_a_file_is_the_same_if_it_is_not_read_at_once(tmp_path, name, monkeypatch):
    SAVED[name][0](path := tmp_path / name)
    expected = read_image(path, channel_axis=-1)
    monkeypatch.setattr(files, "_READ_AT_ONCE", 140)
    np.testing.assert_array_equal(read_image(path, channel_axis=-1), expected, strict=True)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_cut_short_is_named(tmp_path, name):
    SAVED[name][0](path := tmp_path / name)
    whole = path.read_bytes()
    for length in (0, 9, len(whole) * 2 // 3):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            read_image(path)


def test_one_rule_makes_colour_grey_at_any_depth(tmp_path):
    expected = np.asarray(Image.fromarray(COLOUR).convert("L"))
    for dtype in ("u1", "u2", "f8"):
        np.save(tmp_path / "colour.npy", COLOUR.astype(dtype))
        grey = read_image(tmp_path / "colour.npy")
        assert grey.dtype == dtype
        np.testing.assert_array_equal(np.floor(grey + 0.5), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[274] = orientation
    Image.fromarray(COLOUR).save(path, exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image).convert("L"))
    assert expected.shape == ((50, 40) if orientation > 4 else (40, 50))
    np.testing.assert_array_equal(read_image(path), expected)


@pytest.mark.parametrize(("name", "mode"), [("a.tif", "YCbCr"), ("a.jpg", "CMYK"), ("a.jpg", "L")])
def test_jpeg_colour_spaces(tmp_path, name, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, compression="jpeg", quality=98)
    np.testing.assert_allclose(read_image(tmp_path / name), GREY, atol=4)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif"])
@pytest.mark.parametrize("side", [40, 500])
@pytest.mark.parametrize("options", [{}, {"progressive": True, "subsampling": "4:2:2"}])
def test_lossy_files_have_pillows_pixels(tmp_path, suffix, side, options):
    for picture in (data.astronaut(), data.camera()):
        Image.fromarray(picture[:side, : side + 5]).save(
            path := tmp_path / f"a.{suffix}", **options
        )
        with Image.open(path) as image:
            np.testing.assert_array_equal(read_image(path), image.convert("L"))
            np.testing.assert_array_equal(read_image(path, channel_axis=-1), image.convert("RGB"))
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(ValueError, match="cannot read"):
            read_image(path)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_several_pages_are_a_stack(tmp_path, suffix):
    path, more = tmp_path / f"pages.{suffix}", [Image.fromarray(ALPHA)]
    Image.fromarray(GREY).save(path, save_all=True, append_images=more, lossless=True)
    np.testing.assert_array_equal(read_image(path), [GREY, ALPHA])
    assert read_image(path, channel_axis=-1).shape == (2, 40, 50, 3)


def test_a_gif_whose_frames_outgrow_it_is_refused(tmp_path):
    path = tmp_path / "a.gif"
    Image.fromarray(GREY).save(path, save_all=True, append_images=[Image.fromarray(ALPHA)])
    content = path.read_bytes()
    place = b",\0\0\0\0\x32\0\x28\0"  # A frame of 50 by 40 pixels lies at the origin.
    before, _, after = content.rpartition(place)
    path.write_bytes(before + b",\x09" + place[2:] + after)
    with pytest.raises(ValueError, match=r"a\.gif.*frames differ in size"):
        read_image(path)


def test_a_pgm_with_several_images_is_not_cut_to_one(tmp_path):
    (path := tmp_path / "two.pgm").write_bytes((b"P5 50 40 255\n" + GREY.tobytes()) * 2)
    with pytest.raises(ValueError, match="several images"):
        read_image(path)


def test_npy_stacks_and_bands(tmp_path):
    np.save(path := tmp_path / "a.npy", np.array([[GREY] * 5]))
    assert read_image(path).shape == (5, 40, 50)
    np.save(path, stacked(GREY, ALPHA))
    np.testing.assert_array_equal(read_image(path, channel_axis=-1), stacked(GREY, ALPHA))
    with pytest.raises(ValueError, match="channel_axis"):
        read_image(path)


def test_decoders_print_nothing(tmp_path, capfd):
    Image.fromarray(COLOUR).save(path := tmp_path / "a.png", icc_profile=b"not a profile")
    command = [sys.executable, "-c", f"import lbpcore; lbpcore.read_image({str(path)!r})"]
    subprocess.run(command, check=True)
    assert capfd.readouterr() == ("", "")


def png_chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


@pytest.mark.parametrize(
    ("pixels", "colour_type"), [(GREY, 0), (DEEP, 0), (COLOUR, 2), (stacked(GREY, ALPHA), 4)]
)
def test_an_interlaced_png_is_read_without_a_warning(pixels, colour_type, caplog):
    passes = np.s_[::8, ::8], np.s_[::8, 4::8], np.s_[4::8, ::4], np.s_[::4, 2::4]
    passes += np.s_[2::4, ::2], np.s_[::2, 1::2], np.s_[1::2]
    stored = pixels.astype(pixels.dtype.newbyteorder(">"))
    rows = b"".join(b"\0" + row.tobytes() for each in passes for row in stored[each])
    header = struct.pack(">IIBBBBB", 50, 40, 8 * pixels.itemsize, colour_type, 0, 0, 1)
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")
    content = b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)
    expected = read_image(imagecodecs.png_encode(pixels.copy()))
    np.testing.assert_array_equal(read_image(content), expected, strict=True)
    assert not caplog.records


def test_reading_leaves_the_decoders_loggers_alone():
    for name in ("grey.png", "float.tif"):
        SAVED[name][0](Path(name))
        read_image(name)
    for logger in map(logging.getLogger, ("imagecodecs", "tifffile")):
        assert (logger.handlers, logger.filters, logger.level) == ([], [], logging.NOTSET)


def test_a_decoder_is_imported_only_for_a_file_that_needs_it():
    Image.fromarray(GREY).save("a.png")
    program = """if True:
        import sys
        from lbpcore._readers import format_table, opening
        assert ".svs" in format_table.IMAGE_SUFFIXES and opening.companion_files("a.tif") == []
        assert {"PIL", "imagecodecs", "tifffile"}.isdisjoint(sys.modules)
        opening.open_image("a.png", opening.ReadOptions()).read()
        assert "tifffile" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("file_format", format_table.FORMATS, ids=lambda each: each.suffixes[0])
def test_the_table_of_formats_names_functions_that_exist(file_format):
    for name in filter(None, (file_format.reader, file_format.companions)):
        assert callable(format_table.load(name))


@pytest.mark.parametrize("name", ["palette.png", "palette.gif", "palette.bmp", "palette.tif"])
def test_labels_are_a_palettes_indices(tmp_path, name):
    with_palette(path := tmp_path / name, optimize=False)
    np.testing.assert_array_equal(read(path, ReadOptions(role="labels")), INDICES)


def test_masks_and_labels_that_changed_their_values(tmp_path):
    inside = ndimage.gaussian_filter(GREY, 4) > 100
    Image.fromarray(inside * np.uint8(255)).save(jpeg := tmp_path / "mask.jpg")
    np.testing.assert_array_equal(read(jpeg, ReadOptions(role="mask")), inside)
    Image.fromarray(inside[..., None] * np.uint8([0, 0, 1])).save(rgb := tmp_path / "mask.png")
    np.testing.assert_array_equal(read(rgb, ReadOptions(role="mask")), inside)
    for path, cause in [(jpeg, "JPEG changes values"), (rgb, "RGB colours")]:
        with pytest.raises(ValueError, match=cause):
            read(path, ReadOptions(role="labels"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.png")
    with pytest.raises(OSError, match="not an ordinary file"):
        read_image(path)


def test_a_phone_picture_with_a_preview_is_one_picture(tmp_path):
    preview = Image.fromarray(COLOUR[::2, ::2])
    Image.fromarray(COLOUR).save(
        tmp_path / "phone.jpg", "MPO", save_all=True, append_images=[preview]
    )
    assert read_image(tmp_path / "phone.jpg").shape == (40, 50)


def test_npy_never_unpickles(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[print]]))
    with pytest.raises(ValueError, match=r"objects\.npy"):
        read_image(tmp_path / "objects.npy")


@pytest.mark.parametrize("name", ["grey.png", "grey.pgm", "float.tif", "deep-rgb.png"])
def test_the_size_limit_is_checked_before_decoding(tmp_path, name):
    SAVED[name][0](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(ValueError, match="40x50 pixels are over the limit of 1,999"):
        read(path, ReadOptions(max_pixels=1999))
