"""Every kind of source gives the same rows."""

import io
import os
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import lbpcore as lc
from lbpcore._sources import lazy_stacks, pages, snapshots, watching

LBP = lc.LBP()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def images(photo):
    return np.array([photo[100 + 9 * i :][:40, 200:250] for i in range(12)])


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def saved(pixels):
    Path(name := f"{len(os.listdir())}.png").write_bytes(png(pixels))
    return name


KINDS = {
    "path": saved,
    "bytes": png,
    "bytearray": lambda pixels: bytearray(png(pixels)),
    "file object": lambda pixels: io.BytesIO(png(pixels)),
    "Pillow": Image.fromarray,
    "stack of one": lambda pixels: pixels[None],
    "Zarr": lambda pixels: pytest.importorskip("zarr").array(pixels, chunks=(16, 16)),
    "Dask": lambda pixels: da.from_array(pixels, chunks=32),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_function_takes_every_kind(images, kind):
    images, masks = images[:3], (images[:3] > 50).astype(np.uint8)
    given, given_masks = (list(map(KINDS[kind], each)) for each in (images, masks))
    var = lc.VAR(bins=4).fitted(images)
    assert lc.VAR(bins=4).fitted(given) == var
    assert lc.VAR(bins=4).fitted(given[0]) == lc.VAR(bins=4).fitted(images[0])
    for each_time in (given, iter(given)):
        found = lc.TextureFeatures(lc.VAR(bins=4)).fit_transform(each_time)
        assert_array_equal(found, var.histogram(images, norm="l1"))

    expected = LBP.histogram(images, mask=masks, norm="l1")
    assert_array_equal(lc.extract(LBP, given, masks=given_masks), expected)
    triples = zip("abc", given, given_masks, strict=True)
    sources = (lc.Source(image, name=name, labels=mask) for name, image, mask in triples)
    table = lc.extract_to("out.npz", LBP, sources)
    assert_array_equal(table.features, expected)
    assert (table.paths.tolist(), table.labels.tolist()) == (["a", "b", "c"], [1, 1, 1])


def test_a_tuple_has_a_file_for_each_channel(images):
    files = tuple(map(saved, images[:3]))
    expected = LBP.histogram(images[:3], norm="l1")
    table = lc.extract_to("out.npz", LBP, [files, tuple(map(png, images[:3]))], channel_axis=-1)
    assert_array_equal(table.features, [expected.ravel()] * 2)
    assert table.paths.tolist() == ["0.png", "source 1"]
    assert_array_equal(lc.extract(LBP, files), expected)


@pytest.mark.parametrize("as_given", [list, iter])
def test_bad_sources_are_named(images, as_given):
    with open(saved(images[0]), "rb") as closed:
        pass
    colour = np.dstack([images[0]] * 3)
    for bad, message in [
        (b"", "source 1"),
        (closed, r"0\.png.*closed"),
        (lc.Source(b"junk", name=Path("shard/7.png")), r"7\.png"),
        ((png(images[0]), png(images[0, 1:])), "source 1.*39"),
        (None, "source 1: it is None"),
        ({"bytes": b""}, "source 1: it is a dict"),
        (lc.Source(colour, mask=np.nan), "source 1.*NaN"),
        (lc.Source(colour, labels=images[0]), "source 1.*extract_to"),
    ]:
        with pytest.warns(UserWarning, match=message):
            found = lc.extract(LBP, as_given([colour, bad, colour]), channel_axis=-1, errors="nan")
        assert np.isnan(found).all(axis=1).tolist() == [False, True, False]


def test_mistakes_in_the_arguments(images):
    for one in (png(images[0]), io.BytesIO(), Image.fromarray(images[0]), lc.Source(images[0])):
        with pytest.raises(TypeError, match="must be a list"):
            lc.extract(LBP, one)
    with pytest.raises(ValueError, match="mask twice"):
        lc.extract(LBP, [lc.Source(images[0], mask=True)], masks=[True], errors="nan")


def test_a_column_of_pyarrow(images):
    column = pa.table({"image": list(map(png, images))})["image"]
    assert_array_equal(lc.extract(LBP, column), lc.extract(LBP, images))


def test_a_blank_cell_is_not_a_mask(images):
    table = pd.DataFrame({"image": [saved(images[0])] * 2, "mask": [saved(images[1]), np.nan]})
    with pytest.raises(ValueError, match=r"0\.png.*NaN"):
        lc.extract(LBP, table["image"], masks=table["mask"])


def test_a_source_without_labels_among_others_is_bad(images):
    labels = np.ones(images[0].shape, int)
    for given in (
        {"sources": images[:2], "labels": [None, labels]},
        {"sources": [lc.Source(images[0]), lc.Source(images[1], labels=labels)]},
    ):
        with lc.extract_to("out.csv", LBP, errors="skip", **given) as table:
            assert table.skipped == [("source 0", "source 0: it has no labels")]
            assert_array_equal(table.features, lc.extract(LBP, images[1:2]))


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("n_names", [1, 3, 99])
def test_an_iterator_may_rewrite_or_delete_its_files(images, workers, n_names):
    def downloads(arrays, stem):
        for i, array in enumerate(arrays):
            np.save(name := f"{stem}{i % n_names}.npy", array)
            yield name
            if n_names > len(arrays):
                os.unlink(name)

    masks = downloads(images > 50, "mask")
    found = lc.extract(LBP, downloads(images, "image"), masks=masks, workers=workers)
    assert_array_equal(found, LBP.histogram(images, mask=images > 50, norm="l1"))
    found = lc.TextureFeatures(lc.VAR(), workers=workers).fit_transform(downloads(images, "image"))
    assert_array_equal(found, lc.VAR().fitted(images).histogram(images, norm="l1"))


def test_an_older_file_that_changes_before_it_is_read_is_an_error(images):
    name = saved(images[0])
    while watching.has_changed_since(os.stat(name), time.time_ns()):
        time.sleep(0.01)

    def paths():
        yield images[2]
        yield name
        Path(name).write_bytes(png(images[1]))
        yield name

    with lc.extract_to("out.npz", LBP, paths(), errors="skip") as table:
        assert "changed after the iterator gave it" in table.skipped[0][1]
        assert_array_equal(table.features, lc.extract(LBP, images[[2, 1]]))


@pytest.mark.parametrize("largest", [0, 1 << 24])
def test_an_iterator_may_close_its_file_objects(photo, monkeypatch, largest):
    monkeypatch.setattr(snapshots, "_LARGEST_FILE_OBJECT", largest)
    Image.fromarray(large := np.tile(photo, 2)).save("large.tif")

    def files():
        for _ in range(3):
            with open("large.tif", "rb") as file:
                yield file

    table = lc.extract_to("out.npz", LBP, files(), norm=None, workers=2)
    assert_array_equal(table.features, [LBP.histogram(large)] * 3)
    assert table.paths.tolist() == ["large.tif"] * 3


class Store:
    """A lazy stack that counts how often each pixel is read. Its image 7 may be damaged."""

    def __init__(self, array, chunks, is_damaged=False):
        self.array, self.chunks, self.is_damaged = array, chunks, is_damaged
        self.shape, self.dtype, self.ndim = array.shape, array.dtype, array.ndim
        self.reads = np.zeros(array.shape, int)

    def __getitem__(self, index):
        before = self.reads[7].sum()
        self.reads[index] += 1
        if self.is_damaged and self.reads[7].sum() > before:
            raise RuntimeError("bad chunk")
        return self.array[index]


@pytest.mark.parametrize(("chunks", "least_bytes"), [((5, 20, 50), 9000), ((1, 20, 25), 100)])
def test_a_lazy_stack_is_read_once(images, monkeypatch, chunks, least_bytes):
    monkeypatch.setattr(lazy_stacks, "_LEAST_BYTES", least_bytes)
    monkeypatch.setattr(pages, "_STREAMED_PIXELS", 0)
    store, masks = Store(images, chunks), Store(images > 50, chunks)
    found = lc.extract(LBP, store, masks=masks, workers=2)
    assert_array_equal(found, LBP.histogram(images, mask=images > 50, norm="l1"))
    assert store.reads.max() == masks.reads.max() == 1


def test_a_dask_stack_is_computed_once(images):
    computed = []
    stack = da.from_array(images, chunks=(4, 40, 50))
    stack = stack.map_blocks(lambda block: computed.append(1) or block, meta=images[:0])
    assert_array_equal(lc.extract(LBP, stack), lc.extract(LBP, images))
    assert len(computed) == 3


def test_a_damaged_chunk_fails_only_its_images(images):
    table = lc.extract_to("out.npz", LBP, Store(images, (2, 40, 50), True), errors="skip")
    assert table.skipped == [(f"source {i}", f"source {i}: bad chunk") for i in (6, 7)]
    assert len(table.features) == 10
