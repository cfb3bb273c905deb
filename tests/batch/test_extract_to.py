"""Feature files: their rows, and reading them back."""

import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import lbpcore as lc
from lbpcore._descriptors.naming import named
from lbpcore._feature_files.formats import parquet
from lbpcore._feature_files.formats.csv_lines import format_lines
from lbpcore._regions import windows
from lbpcore._scheduling import workers

RELEASED = Path(__file__).parent.parent / "stored"
LBP = lc.LBP(4, 1)


@pytest.fixture(params=["out.npz", "out.csv", "out.parquet"])
def out(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


@pytest.fixture(params=["at once", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(windows, "BAND_BYTES", 100)
        monkeypatch.setattr(workers, "_RESULT_BYTES", 400)
        monkeypatch.setattr(parquet, "_GROUP_BYTES", 1000)


def test_a_row_for_each_source(photo, out):
    Image.fromarray(photo).save("é, b.png")
    sources = ["é, b.png", photo[:99], Path("é, b.png")]
    settings = {"grid": (2, 3), "norm": "l2", "masks": [None, photo[:99] > 99, photo > 50]}
    with lc.extract_to(out, LBP, sources, **settings) as table:
        expected = lc.extract(LBP, sources, **settings)
        np.testing.assert_array_equal(np.array(table.features), expected, strict=True)
        assert isinstance(table.features, np.memmap) == (out == "out.npz")
        assert table.paths.tolist() == ["é, b.png", "source 1", "é, b.png"]
        assert table.names[6] == "r0c1_lbp_4_1_ones0"
        assert (table.descriptor, table.skipped) == (LBP, [])
        assert (table.settings["grid"], table.settings["norm"]) == ((2, 3), "l2")
        assert table.positions is table.labels is table.pages is None
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(table)).features, expected)
    assert {*os.listdir()} <= {"é, b.png", out, "out.csv.npz"}


def test_windows_of_pages_and_channels(rng, out, pieces):
    stack = rng.integers(0, 9, (3, 2, 30, 41), np.uint8)
    tifffile.imwrite("stack.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    settings = {"window": (12, 20), "step": (9, 5), "norm": None, "channel_axis": -3}
    table = lc.extract_to(out, LBP, ["stack.tif", stack[0]], **settings)
    expected = LBP.histogram(stack, **settings)
    assert table.pages.tolist() == np.repeat([0, 1, 2, 0], 15).tolist()
    assert len({*map(tuple, table.positions)}) == 15
    for row, page, (top, left) in zip(table.features, table.pages, table.positions, strict=True):
        np.testing.assert_array_equal(row, expected[page, :, top // 9, left // 5].ravel())
    frame = table.to_frame()
    assert list(frame.columns[:5]) == ["path", "page", "row", "column", "ch0_lbp_4_1_ones0"]
    assert frame["path"].tolist() == ["stack.tif"] * 45 + ["source 1"] * 15


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_a_row_for_each_label_however_large(photo, out, pieces, dtype):
    numbers = np.array([0, 7, -1, 2**40, 3, 99, 100, 5, 6, 8, 11, 12])
    labels = numbers[np.indices(photo.shape).sum(axis=0) // 90].astype(dtype)
    tifffile.imwrite("labels.tif", labels)
    given = {"labels": ["labels.tif", 0 * labels, labels], "masks": [None, None, photo > 99]}
    table = lc.extract_to(out, lc.CLBP(4), [photo] * 3, **given)
    present = sorted(numbers[numbers > 0])
    assert table.labels.tolist() == present * 2
    expected = [
        lc.CLBP(4).histogram(photo, mask=(labels == label) & mask, norm="l1")
        for mask in (True, photo > 99)
        for label in present
    ]
    np.testing.assert_array_equal(table.features, expected)


def test_volumes_with_labels(rng, out):
    volume, top = rng.integers(0, 9, (6, 20, 30), np.uint8), lc.LBPTOP(4)
    labels = rng.integers(0, 3, volume.shape, np.uint16) * 500
    for name, array in [("volume.tif", volume), ("labels.tif", labels)]:
        tifffile.imwrite(name, array)
    table = lc.extract_to(out, top, ["volume.tif"], labels=["labels.tif"], norm=None)
    assert (table.labels.tolist(), table.pages) == ([500, 1000], None)
    np.testing.assert_array_equal(table.features, top.histogram(volume, labels=labels)[500::500])


def test_bad_sources_are_skipped_or_leave_the_old_output(photo, out):
    sources = [photo, "absent.png", photo[:2], photo]
    with lc.extract_to(out, LBP, sources, errors="skip") as table:
        assert table.paths.tolist() == ["source 0", "source 3"]
        assert [name for name, _ in table.skipped] == ["absent.png", "source 2"]
        assert "too small" in table.skipped[1][1]
    old = Path(out).read_bytes()
    with pytest.raises(FileNotFoundError, match=r"absent\.png"):
        lc.extract_to(out, LBP, sources)
    with pytest.raises(ValueError, match="no source could be used"):
        lc.extract_to(out, LBP, sources[1:3], errors="skip")
    assert Path(out).read_bytes() == old


def test_no_rows(out):
    assert lc.extract_to(out, LBP, []).features.shape == (0, 6)


def test_repeated_paths_take_no_room(photo, tmp_path):
    Image.fromarray(photo).save(path := tmp_path / f"{'long' * 20}.png")
    lc.extract_to(tmp_path / "warm.npz", LBP, [path]).close()
    tracemalloc.start()
    table = lc.extract_to(out := tmp_path / "out.npz", LBP, [path], window=8, step=1)
    assert len(table.paths) == 505**2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert out.stat().st_size < 50 * 505**2
    assert peak < 4 * len(str(path)) * 505**2 / 3
    with np.load(out) as arrays:
        assert (arrays["paths"] == str(path)).sum() == 505**2


def test_a_table_that_no_disk_could_hold_is_refused(tmp_path):
    image = np.broadcast_to(np.uint8(0), (10**6, 10**6))
    with pytest.raises(OSError, match="too large"):
        lc.extract_to(tmp_path / "out.npz", lc.LBP(8, 1, "raw"), [image], window=9, step=1)
    assert not os.listdir(tmp_path)


def test_a_file_that_was_replaced_is_not_mixed_with_the_old(photo, out):
    table = lc.extract_to(out, LBP, [photo])
    lc.extract_to(out, lc.LBP(), [photo, photo])
    with pytest.raises(ValueError, match="replaced"):
        _ = table.features


def test_version_1_files_open():
    with np.load(RELEASED / "windows-1.npz") as arrays:
        table = lc.load_features(RELEASED / "windows-1.npz")
        for name in ("features", "names", "paths", "positions"):
            np.testing.assert_array_equal(getattr(table, name), arrays[name])
    assert (table.labels, table.pages, table.skipped, table.settings["norm"]) == (
        None,
        None,
        [],
        None,
    )
    table = lc.load_features(RELEASED / "table-1.csv")
    assert (table.descriptor, table.settings["grid"], table.settings["channel_axis"]) == (
        LBP,
        (1, 2),
        -1,
    )
    np.testing.assert_allclose(np.linalg.norm(table.features.reshape(-1, 6), axis=1), 1, 1e-6)


@pytest.mark.parametrize("is_tiled", [False, True])
@pytest.mark.parametrize("min_coverage", [0.3, 1])
def test_windows_with_too_little_coverage_are_left_out(
    photo, out, pieces, monkeypatch, is_tiled, min_coverage
):
    monkeypatch.setattr("lbpcore._regions.covering.BLOCK_SHAPE", (16, 48))
    image = np.maximum(photo[:70, :90], 1)
    image[30:45, 20:70] = 0
    mask = np.add(*np.indices(image.shape)) > 50
    no_data = [(42113, "s", 0, "0", True)]
    tifffile.imwrite("a.tif", image, tile=(16, 16) if is_tiled else None, extratags=no_data)
    regions = {"window": (10, 20), "step": (7, 25), "norm": None}
    table = lc.extract_to(
        out,
        LBP,
        ["a.tif"] * 2,
        masks=[mask * np.uint8(255), 0 * mask],
        min_coverage=min_coverage,
        **regions,
    )
    usable = np.lib.stride_tricks.sliding_window_view(mask & (image > 0), (10, 20))[::7, ::25]
    is_kept = usable.mean(axis=(2, 3)) >= min_coverage
    assert 0 < is_kept.mean() < 1
    np.testing.assert_array_equal(table.positions, np.argwhere(is_kept) * (7, 25))
    expected = LBP.histogram(np.ma.masked_equal(image, 0), mask=mask, **regions)
    np.testing.assert_array_equal(table.features, expected[is_kept])
    assert (table.settings["min_coverage"], table.skipped) == (min_coverage, [])


def test_min_coverage_is_a_share_of_a_window(photo, out):
    for settings in ({"min_coverage": 0.5}, {"min_coverage": 50, "window": 9}):
        with pytest.raises(ValueError, match="min_coverage"):
            lc.extract_to(out, LBP, [photo], **settings)


def test_a_large_source_that_fails_late_leaves_no_rows(photo, out, pieces):
    stack = np.array([photo[:30, :30]] * 20, float)
    stack[-1, 9, 9] = np.nan
    table = lc.extract_to(out, LBP, [stack[0], stack, stack[1]], errors="skip")
    assert (table.paths.tolist(), table.pages) == (["source 0", "source 2"], None)


def test_parquet_has_the_columns_of_the_csv(photo, tmp_path):
    sources = [lc.Source(np.array([photo] * 2), name="é"), photo]
    for name in ("a.csv", "a.parquet"):
        lc.extract_to(tmp_path / name, LBP, sources, window=200)
    frame = pd.read_parquet(tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(frame, pd.read_csv(tmp_path / "a.csv").astype(frame.dtypes))
    assert named(str(tmp_path / "a.parquet")).descriptor == LBP


def test_csv_numbers_keep_every_bit(rng):
    edges = np.float32(10.0 ** -np.arange(40))
    values = np.concatenate(
        [rng.integers(0, 0x3F800000, 50_000, np.uint32).view(np.float32), [0], edges]
        + [np.nextafter(edges, np.float32(toward)) for toward in (0, 1)]
    ).astype(np.float32)
    counts = np.array([0, 9, 10, 2**63 - 1])
    for row in (values, counts):
        line = format_lines(b"p", np.array([0, 1]), np.array([0]), np.array([[7]]), row[None])
        path, place, *fields = line.tobytes().decode().removesuffix("\r\n").split(",")
        assert (path, place) == ("p", "7")
        np.testing.assert_array_equal(np.array(fields).astype(row.dtype), row)
        assert all("." in field for field in fields) == (row is values)


def test_no_file_of_another_kind_is_replaced(photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("bank.npz", "other.csv.npz"):
        lc.BSIF().save(name)
    for name in ("table.npz", "table.csv"):
        lc.extract_to(name, LBP, [photo]).close()
    Image.fromarray(photo).save("image.npz", "PNG")
    pd.DataFrame({"image": [b"bytes"]}).to_parquet("images.parquet")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    for name in ("bank.npz", "other.csv", "table.csv.npz", "image.npz", "images.parquet"):
        with pytest.raises(FileExistsError, match=name):
            lc.extract_to(name, LBP, ["image.npz"])
    with pytest.raises(FileExistsError, match="features file"):
        lc.BSIF().save("table.npz")
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
