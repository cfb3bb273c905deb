import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

import lbpcore as lc
from lbpcore._readers import opening
from lbpcore._readers.images import LazyImage


@pytest.mark.parametrize("workers", [None, 3])
def test_order_is_kept_for_arrays_and_paths_of_any_size(photo, tmp_path, workers):
    images = [photo[i : i + 9 + i * i % 300, i:] for i in range(40)]
    sources = list(images)
    for i in range(0, 40, 3):
        sources[i] = tmp_path / f"{i}.png"
        Image.fromarray(images[i]).save(sources[i])
    expected = np.array(
        [lc.LBP().histogram(image, grid=(2, 3), norm="l1").ravel() for image in images]
    )
    for given in (sources, iter(sources)):
        found = lc.extract(lc.LBP(), given, grid=(2, 3), workers=workers)
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("workers", [None, 2])
def test_an_iterator_may_reuse_its_object(photo, tmp_path, workers):
    images = np.array([photo[i : i + 200] for i in range(60)])

    def camera():
        buffer = np.empty_like(images[0])
        for buffer[:] in images:
            yield buffer

    tifffile.imwrite(tmp_path / "frames.tif", images)
    with Image.open(tmp_path / "frames.tif") as film:
        for frames in (camera, lambda: ImageSequence.Iterator(film)):
            found = lc.extract(lc.LBP(), frames(), norm=None, workers=workers)
            np.testing.assert_array_equal(found, lc.LBP().histogram(images))
            features, expected = (
                lc.TextureFeatures(lc.VAR(), workers=workers),
                lc.VAR().fitted(images),
            )
            assert features.fit(frames()).descriptor_ == expected
            found = features.fit_transform(frames())
            np.testing.assert_array_equal(found, expected.histogram(images, norm="l1"))


def test_a_generator_is_not_run_far_ahead(photo):
    tracemalloc.start()
    lc.extract(lc.LBP(), (photo.copy() for _ in range(400)), workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * photo.nbytes


def test_one_image_is_not_taken_for_a_batch(photo):
    for image in (photo, np.dstack([photo] * 3), np.dstack([photo] * 9)):
        for settings in ({}, {"channel_axis": -1}):
            with pytest.raises(ValueError, match="one image"):
                lc.extract(lc.LBP(), image, **settings)


def test_masks(photo, tmp_path):
    masks = [photo > 100, None, (photo < 50) * 256, tmp_path / "mask.png"]
    Image.fromarray(photo > 200).save(masks[3])
    expected = [
        lc.CLBP().histogram(photo, mask=mask, grid=2).ravel() for mask in (*masks[:3], photo > 200)
    ]
    for given in (masks, iter(masks)):
        found = lc.extract(lc.CLBP(), [photo] * 4, masks=given, grid=2, norm=None)
        np.testing.assert_array_equal(found, expected)
    for sources, given, message in [
        ([photo] * 3, masks, "3 sources, but 4 masks"),
        ([photo] * 5, iter(masks), "fewer masks"),
        ([photo[1:]], masks[3:], r"mask.png has shape \(512, 512\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.extract(lc.LBP(), sources, masks=given)


def test_a_result_that_cannot_fit_is_refused_before_the_work():
    with pytest.raises(MemoryError, match=r"GB.*extract_to"):
        lc.extract(lc.LBP(16, 1, "raw"), ["absent.png"] * 10**6, grid=8)


def test_channels(rng, tmp_path):
    images = rng.integers(0, 256, (2, 20, 30, 3), np.uint8)
    Image.fromarray(images[1]).save(path := tmp_path / "colour.png")
    expected = lc.LBP().histogram(images, channel_axis=-1, norm="l1").reshape(2, 30)
    for sources, axis in [
        (images, -1),
        ([images[0], path], -1),
        ([images[0].transpose(2, 0, 1), path], -3),
    ]:
        np.testing.assert_array_equal(lc.extract(lc.LBP(), sources, channel_axis=axis), expected)
    with pytest.raises(ValueError, match="source 1: it has 2 channels"):
        lc.extract(lc.LBP(), [images[0], images[0, ..., :2]], channel_axis=-1)
    with pytest.raises(ValueError, match="channel_axis must be -1 or -3"):
        lc.extract(lc.LBP(), images, channel_axis=3)


def test_errors_name_the_source(photo, tmp_path):
    (damaged := tmp_path / "damaged.png").write_bytes(b"\x89PNG")
    Image.fromarray(photo[:2]).save(thin := tmp_path / "thin.png")
    for bad, error, message in [
        (damaged, ValueError, "damaged.png"),
        (thin, ValueError, "thin.png: .*too small"),
        (tmp_path / "absent.png", FileNotFoundError, "absent.png"),
        (photo[:2], ValueError, "source 1: .*too small"),
        (np.array([photo] * 2), ValueError, "source 1: .*extract_to"),
    ]:
        with pytest.raises(error, match=message):
            lc.extract(lc.LBP(), [photo, bad, photo])
        with pytest.warns(UserWarning, match=message):
            found = lc.extract(lc.LBP(), [photo, bad, photo], errors="nan")
        assert np.isnan(found).all(axis=1).tolist() == [False, True, False]
    with pytest.raises(ValueError, match=r"source 1: .*NaN"):
        lc.extract(lc.LBP(), np.array([photo, photo * np.nan]))
    with pytest.raises(ValueError, match=r"thin\.png"):
        lc.TextureFeatures(lc.VAR()).fit([photo, thin])


@pytest.mark.filterwarnings("ignore:.*its row is NaN")
def test_nan_rows_first_only_and_among_counts(photo):
    found = lc.extract(lc.LBP(), iter(["absent.png", photo]), norm=None, errors="nan")
    np.testing.assert_array_equal(found, [np.full(10, np.nan), lc.LBP().histogram(photo)])
    assert np.isnan(lc.extract(lc.LBP(), ["absent.png"], errors="nan")).tolist() == [[True] * 10]
    assert lc.extract(lc.LBP(), [], grid=2).shape == (0, 40)


def test_wrong_settings_are_never_turned_into_nan(photo):
    for descriptor, sources, settings in [
        (lc.VAR(), [photo], {}),
        (lc.LBP(), [photo], {"norm": "max"}),
        (lc.LBP(), [photo], {"grid": 0}),
        (lc.LBP(), "folder", {}),
        ("lpb", [photo], {}),
    ]:
        with pytest.raises((TypeError, ValueError)):
            lc.extract(descriptor, sources, errors="nan", **settings)


def test_progress_goes_to_stderr(photo, capsys):
    lc.extract(lc.LBP(), [photo] * 3, progress=True)
    printed = capsys.readouterr()
    assert "3/3" in printed.err
    assert not printed.out


def test_pillows_limit_is_obeyed_and_left_alone(photo, tmp_path, monkeypatch):
    Image.fromarray(photo).save(path := tmp_path / "photo.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(ValueError, match=r"photo\.png.*MAX_IMAGE_PIXELS"):
        lc.extract(lc.LBP(), [path])
    assert Image.MAX_IMAGE_PIXELS == 1000


@pytest.mark.parametrize("as_given", [list, np.array])
def test_small_arrays_with_masks_and_channels(rng, as_given):
    images = rng.random((5, 20, 30, 3))
    masks = rng.random((5, 20, 30)) < 0.5
    expected = lc.CLBP().histogram(images, mask=masks, channel_axis=-1, norm="l1").reshape(5, -1)
    settings = {"masks": as_given(masks), "channel_axis": -1, "errors": "nan"}
    np.testing.assert_array_equal(lc.extract(lc.CLBP(), as_given(images), **settings), expected)
    images[2] = expected[2] = np.nan
    with pytest.warns(UserWarning, match="source 2"):
        found = lc.extract(lc.CLBP(), as_given(images), **settings)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "descriptor",
    [None, lc.BSIF(), lc.Concat(lc.LBP(8, 1), lc.VAR(8, 2, cuts=[1, 2])), lc.LETRIST()],
    ids=str,
)
def test_get_params_lists_what_set_params_takes(descriptor):
    features = lc.TextureFeatures(descriptor)
    assert features.set_params(**features.get_params()).descriptor == descriptor
    assert (
        features.set_params(descriptor__border="wrap").get_params()["descriptor__border"] == "wrap"
    )
    assert "descriptor__border" not in features.get_params(deep=False)


def save_many(folder, images, suffix):
    paths = [folder / f"{number}.{suffix}" for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        if suffix == "npy":
            np.save(path, image)
        else:
            Image.fromarray(image).save(path)
    return paths


def test_small_files_that_are_opened_together_fail_in_order(rng, tmp_path):
    images = rng.integers(0, 256, (40, 20, 20), np.uint8)
    paths = save_many(tmp_path, images, "png")
    paths[3].write_bytes(paths[3].read_bytes()[:300])
    paths[5].write_bytes(b"no header")
    with pytest.raises(ValueError, match=r"3\.png"):
        lc.extract(lc.LBP(), paths, workers=1)
    with pytest.warns(UserWarning, match="its row is NaN"):
        found = lc.extract(lc.LBP(), paths, workers=1, errors="nan")
    expected = lc.extract(lc.LBP(), images)
    expected[[3, 5]] = np.nan
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("suffix", "side"), [("tif", 600), ("npy", 20)])
def test_a_file_that_stays_open_is_read_before_the_next(rng, tmp_path, monkeypatch, suffix, side):
    """Otherwise many threads would use up the system's file handles."""
    paths = save_many(tmp_path, rng.integers(0, 256, (4, side, side), np.uint8), suffix)
    events = []
    open_file, read = opening.open_file, LazyImage.read
    monkeypatch.setattr(opening, "open_file", lambda *a: events.append("open") or open_file(*a))
    monkeypatch.setattr(LazyImage, "read", lambda self: events.append("read") or read(self))
    lc.extract(lc.LBP(), paths, workers=1)
    assert events == ["open", "read"] * 4
