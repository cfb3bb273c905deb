"""Every kind of source opens as the same lazy image."""

import io
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

from lbpcore import read_image
from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import ReadOptions
from lbpcore._readers.opening import open_image

COLOUR = data.astronaut()  # Its files are too large to be read at once.
GREY = np.asarray(Image.fromarray(COLOUR).convert("L"))
CHANNELS = ReadOptions(channel_axis=-1)


def read(source, options=None):
    with open_image(source, options or ReadOptions()) as image:
        return image.read()


def save(name, pixels):
    if name.endswith(".npy"):
        np.save(name, pixels)
    else:
        Image.fromarray(pixels).save(name)
    return Path(name)


class Unseekable:
    def __init__(self, content):
        self.read = io.BytesIO(content).read


@pytest.mark.parametrize("side", [40, 512])
@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "ppm", "npy"])
def test_content_is_read_as_its_file_is(suffix, side):
    path = save(f"a.{suffix}", COLOUR[:side, :side])
    content = path.read_bytes()
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(path)
    with path.open("rb") as file, zipfile.ZipFile("a.zip") as archive:
        streams = [file, io.BytesIO(content), archive.open(path.name)]
        others = [content, bytearray(content), memoryview(content), Unseekable(content)]
        for source in [*streams, *streams, *others]:
            assert_array_equal(read_image(source), GREY[:side, :side], strict=True)
        assert [stream.tell() for stream in streams] == [0, 0, 0]


def test_a_file_object_is_read_from_its_position_unless_that_is_its_end():
    buffer = io.BytesIO()
    Image.fromarray(GREY).save(buffer, "PNG")
    start = buffer.tell()
    assert_array_equal(read_image(buffer), GREY)
    Image.fromarray(~GREY).save(buffer, "PNG")
    buffer.seek(start)
    assert_array_equal(read_image(buffer), ~GREY)


def test_bad_content_is_named():
    with save("a.png", GREY).open("rb") as closed, open("a.png") as text:
        closed.close()
        for source, message in [
            (b"", "the bytes as an image: it is empty"),
            (closed, "a.png as an image: the file object is closed"),
            (text, "a.png as an image: the file object is in text mode"),
        ]:
            with pytest.raises(BadSource, match=message):
                read_image(source)
    with pytest.raises(BadSource, match="cannot read well 7 as"):
        open_image(b"", ReadOptions(), "well 7")
    with pytest.raises(TypeError, match="not ndarray"):
        read_image(GREY)


@pytest.mark.parametrize("channel_axis", [None, -1])
@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "pgm", "gif", "jpg", "jp2", "webp"])
def test_the_result_is_writable(suffix, channel_axis):
    path = save(f"a.{suffix}", GREY[:40, :50])
    expected = read_image(path, channel_axis=channel_axis).copy()
    read_image(path, channel_axis=channel_axis)[:] = 0
    assert_array_equal(read_image(path, channel_axis=channel_axis), expected)


def test_files_that_share_a_header_keep_their_own_pixels_and_tags():
    small = GREY[:40, :40]
    for pixels, options, expected in [
        (small, {}, small),
        (~small, {}, ~small),
        (small, {"photometric": "miniswhite"}, ~small),
        (small.reshape(20, 80), {}, small.reshape(20, 80)),
        (small.astype(">u2"), {"byteorder": ">"}, small.astype("u2")),
    ]:
        tifffile.imwrite("a.tif", pixels, **options)
        assert_array_equal(read_image("a.tif"), expected, strict=True)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_pillows_limit_holds_for_files_that_others_decode(suffix, monkeypatch):
    read_image(path := save(f"a.{suffix}", GREY))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(BadSource, match="MAX_IMAGE_PIXELS"):
        read_image(path)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "LA", "CMYK", "I", "F"])
def test_a_pillow_image_becomes_grey_as_its_file_does(mode):
    image = Image.fromarray(COLOUR[:40, :50]).convert(mode)
    image.save("a.tif")
    assert_array_equal(read(image), read_image("a.tif"), strict=True)


def test_a_pillow_image_gives_its_current_frame_and_all_its_channels():
    frames = [Image.fromarray(np.dstack([pixels, GREY])[:40, :50]) for pixels in (COLOUR, ~COLOUR)]
    frames[0].save("a.tif", save_all=True, append_images=frames[1:])
    with Image.open("a.tif") as image:
        image.seek(1)
        for axis in (-1, -3):
            assert_array_equal(read(image, ReadOptions(axis)), np.transpose(frames[1], (2, 0, 1)))


def test_a_pillow_image_that_cannot_load_is_a_bad_source():
    content = save("a.png", GREY).read_bytes()
    with pytest.raises(BadSource, match="truncated"):
        read(Image.open(io.BytesIO(content[:500])))


@pytest.mark.parametrize("tile", [None, (64, 64)])
def test_a_file_for_each_channel(tile):
    names = tuple(f"{number}.tif" for number in range(3))
    planes = np.moveaxis(COLOUR, -1, 0)
    for name, plane in zip(names, planes, strict=True):
        tifffile.imwrite(name, plane, tile=tile)
    with open_image(names, CHANNELS) as image:
        assert image.chunks == tile
        assert_array_equal(image.page(0)[..., 50:150, 60:70], planes[:, 50:150, 60:70])
        assert_array_equal(image.read(), planes)
    with pytest.raises(BadSource, match=r"0\.tif: .*takes channel_axis"):
        read(names)
    with pytest.raises(BadSource, match=r"0\.tif: channel 3 has shape \(9, 512\)"):
        read((*names, save("odd.png", GREY[:9])), CHANNELS)


class CountedStore:
    """An array in chunks, which counts how often each element is read."""

    def __init__(self, pixels, chunks):
        self.pixels = pixels
        self.chunks = chunks
        self.shape = pixels.shape
        self.dtype = pixels.dtype
        self.n_reads = np.zeros(pixels.shape, int)

    def __getitem__(self, index):
        self.n_reads[index] += 1
        return self.pixels[index]


def test_a_lazy_array_is_read_once_however_it_is_sliced():
    pixels = np.random.default_rng(0).integers(0, 256, (1, 5, 600, 700, 2), np.uint8)
    store = CountedStore(pixels, (1, 2, 100, 300, 1))
    with open_image(store, CHANNELS) as image:
        assert (image.stack, image.size, store.n_reads.max()) == ((5,), (600, 700), 0)
        for number, expected in enumerate(np.moveaxis(pixels[0], -1, 1)):
            for area in (np.s_[..., :400, 3:], np.s_[..., 390:, :650]):
                assert_array_equal(image.page(number)[area], expected[area])
        assert (store.n_reads == 1).all()
        assert_array_equal(image.read(), np.moveaxis(pixels[0], -1, 1))


@pytest.mark.parametrize("package", ["zarr", "dask.array", "h5py", "xarray"])
def test_the_arrays_of_other_packages(package):
    module = pytest.importorskip(package)
    array = {
        "zarr": lambda: module.array(GREY, chunks=(100, 100)),
        "dask.array": lambda: module.from_array(GREY, chunks=(100, 100)),
        "h5py": lambda: module.File(io.BytesIO(), "w").create_dataset("a", data=GREY),
        "xarray": lambda: module.DataArray(GREY),
    }[package]()
    with open_image(array, ReadOptions()) as image:
        assert_array_equal(image.page(0)[..., 90:210, 5:], GREY[90:210, 5:], strict=True)


def test_a_failing_store_is_a_bad_source():
    store = CountedStore(GREY, (64, 64))
    store.pixels = {}
    with (
        open_image(store, ReadOptions(), "plate") as image,
        pytest.raises(BadSource, match=r"^plate: "),
    ):
        image.page(0)[..., :9, :9]


@pytest.mark.parametrize("n_bands", [2, 4])
@pytest.mark.parametrize("codecformat", ["jp2", "j2k"])
def test_jpeg2000_keeps_a_band_that_is_not_declared_alpha(n_bands, codecformat):
    bands = np.dstack([COLOUR, GREY])[:40, :50, :n_bands].copy()
    content = imagecodecs.jpeg2k_encode(bands, level=0, codecformat=codecformat)
    if b"cdef" in content:
        pytest.skip("this imagecodecs declares alpha")
    assert_array_equal(read_image(content, channel_axis=-1), bands)


def test_jpeg2000_drops_declared_alpha():
    path = save("a.jp2", np.dstack([COLOUR, GREY])[:40, :50])
    assert_array_equal(read_image(path, channel_axis=-1), COLOUR[:40, :50])


@pytest.mark.parametrize("channel_axis", [-1, 0])
@pytest.mark.parametrize("stored_axis", [-1, 0])
@pytest.mark.parametrize("shape", [(3, 40, 50), (13, 64, 64)])
def test_npy_channels_are_found_at_either_end(shape, stored_axis, channel_axis):
    planes = np.random.default_rng(0).random(shape)
    np.save("a.npy", np.moveaxis(planes, 0, stored_axis))
    found = read_image("a.npy", channel_axis=channel_axis)
    assert_array_equal(found, np.moveaxis(planes, 0, channel_axis))


def test_npy_channels_that_may_be_at_either_end():
    np.save("spectra.npy", spectra := np.ones((9, 9, 200)))
    assert_array_equal(read_image("spectra.npy", channel_axis=-1), spectra)
    np.save("unsure.npy", np.ones((10, 100, 200)))
    with pytest.raises(BadSource, match="channels are on axis -3"):
        read_image("unsure.npy", channel_axis=-1)
