"""Tiled files are streamed."""

import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import lbpcore as lc
import pictures
from lbpcore._readers import tiles
from lbpcore._readers.formats.tiff import segments
from lbpcore._regions import streamed
from lbpcore._sources import pages


@pytest.fixture(autouse=True)
def small_slides(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pages, "_STREAMED_PIXELS", 0)
    monkeypatch.setattr(streamed, "BLOCK_SHAPE", (20, 40))


@st.composite
def descriptors(draw):
    choices = [
        lc.LBP(6, (2, 19)),
        lc.Concat(lc.CLBP(4), lc.BSIF(5, 5)),
        lc.MRELBP(),
        lc.Prefiltered(lc.LETRIST(), lc.Median()),
        lc.Prefiltered(lc.LBP(4, 2), lc.TanTriggs()),
    ]
    return draw(st.sampled_from(choices)).replace(border=draw(pictures.borders))


@settings(max_examples=60)
@given(
    descriptors(),
    st.integers(0, 99),
    st.sampled_from(["grid", "window", "labels"]),
    pictures.workers,
)
def test_there_are_no_seams(descriptor, seed, form, workers):
    rng = np.random.default_rng(seed)
    image = rng.integers(1, 99, rng.integers(45, 110, 2), np.uint8)
    image[rng.random(image.shape) < 0.001 * (seed % 2)] = 0
    y, x = np.indices(image.shape)
    mask = None if seed % 3 else np.hypot(y - 30, x - 20) < 25
    labels = (y // 25 * 10 + x // 30).astype(np.uint16)
    tifffile.imwrite("slide.tif", image, tile=(16, 32), extratags=[(42113, "s", 0, "0", True)])
    tifffile.imwrite("labels.tif", labels, tile=(48, 16) if seed % 5 else None)
    tifffile.imwrite("mask.tif", y >= 0 if mask is None else mask, tile=(16, 16))

    regions = {"grid": {"grid": (2, 3)}, "window": {"window": 30, "step": (7, 33)}}.get(form, {})
    files = {"masks": None if mask is None else ["mask.tif"], "workers": workers}
    files["labels"] = None if regions else ["labels.tif"]
    arrays = {"mask": mask, "labels": None if regions else labels}
    expected = descriptor.histogram(np.ma.masked_equal(image, 0), **regions, **arrays)
    with lc.extract_to(
        "out.npz", descriptor, ["slide.tif"], norm=None, **regions, **files
    ) as table:
        expected = expected if regions else expected[np.unique(labels)[1:]]
        np.testing.assert_array_equal(table.features.ravel(), expected.ravel())


@pytest.mark.parametrize(
    ("descriptor", "n_decoded"), [(lc.LBP(), 1), (lc.CLBP(), 1), (lc.CLBP(means="image"), 64)]
)
def test_tiles_outside_the_mask_are_decoded_only_for_means(
    photo, monkeypatch, descriptor, n_decoded
):
    tifffile.imwrite("slide.tif", photo, tile=(64, 64))
    mask, decoded = np.pad(np.ones((30, 30)), ((140, 342), (270, 212))), []
    read_area = segments.read_area
    monkeypatch.setattr(segments, "read_area", lambda *a: decoded.append(a) or read_area(*a))
    found = lc.extract(descriptor, ["slide.tif"], masks=[mask], norm=None)
    np.testing.assert_array_equal(found[0], descriptor.histogram(photo, mask=mask))
    assert len(decoded) == n_decoded


def test_a_level_and_its_mask(photo):
    with tifffile.TiffWriter("slide.tif") as file:
        file.write(photo, tile=(64, 64), subifds=1)
        file.write(small := photo[::2, ::2], tile=(64, 64), subfiletype=1)
    table = lc.extract_to(
        "out.npz", lc.LBP(), ["slide.tif"], level=1, masks=[small > 99], norm=None
    )
    np.testing.assert_array_equal(table.features[0], lc.LBP().histogram(small, mask=small > 99))


def test_a_slide_is_never_whole_in_memory(photo, monkeypatch):
    monkeypatch.setattr(streamed, "BLOCK_SHAPE", (256, 1024))
    monkeypatch.setattr(tiles, "_CACHE_BYTES", 1 << 22)
    pieces = (photo for _ in range(16 * 16))
    tifffile.imwrite("slide.tif", pieces, shape=(8192, 8192), dtype="u1", tile=(512, 512))
    lbp = lc.LBP(border="wrap")
    lc.extract_to("warm.npz", lbp, [photo])
    tracemalloc.start()
    table = lc.extract_to("out.npz", lbp, ["slide.tif"], window=512, norm=None, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(table.features, [lbp.histogram(photo)] * 256)
    assert peak < 8192**2 / 4


def test_a_damaged_tile_is_the_slides_error(photo):
    tifffile.imwrite("slide.tif", photo, tile=(64, 64), compression="zlib")
    with open("slide.tif", "r+b") as file:
        file.seek(-3000, 2)
        file.write(bytes(500))
    sources = ["slide.tif", photo]
    table = lc.extract_to("out.npz", lc.LBP(), sources, window=64, errors="skip", workers=2)
    assert set(table.paths) == {"source 1"}
    assert "cannot read slide.tif" in table.skipped[0][1]
