"""Dask's distributed scheduler, with worker processes."""

import os
import signal
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster
from PIL import Image

import lbpcore as lc
from lbpcore._cli import main

NAMES = [f"{i:02}.png" for i in range(20)]


@pytest.fixture(scope="module")
def client():
    local = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **local) as cluster:
        cluster.scheduler.allowed_failures = 1
        with Client(cluster) as client:
            yield client


@pytest.fixture(autouse=True)
def folder(client, photo, tmp_path, monkeypatch):
    """The workers stay in another."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for i, name in enumerate(NAMES):
        Image.fromarray(photo[20 * i :][:100]).save(name)


def test_a_slide_from_zarr_or_tiff(photo):
    zarr.array(photo, chunks=(200, 150), store="slide.zarr")
    tifffile.imwrite("slide.tif", photo, tile=(128, 256), compression="zlib")
    joint = lc.Joint(lc.CLBP(4, 2, border="wrap"), lc.VAR(border="reflect")).fitted(photo)
    regions = {"window": 128, "step": 48, "mask": photo > 50, "norm": "l2"}
    for slide in (da.from_zarr(os.path.abspath("slide.zarr")), lc.dask.read_image("slide.tif")):
        np.testing.assert_array_equal(lc.dask.codes(joint, slide), joint.codes(photo))
        found = lc.dask.histogram(joint, slide, **regions)
        np.testing.assert_array_equal(found, joint.histogram(photo, **regions))


@pytest.mark.filterwarnings("ignore:.*its row is NaN")
def test_extract():
    settings = {"masks": NAMES[::-1], "grid": 2, "channel_axis": -1, "errors": "nan"}
    paths = ["absent.png", *NAMES[1:]]
    lazy, expected = (module.extract(lc.LBP(), paths, **settings) for module in (lc.dask, lc))
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected)
    with pytest.raises(FileNotFoundError, match=r"absent\.png"):
        lc.dask.extract(lc.LBP(), paths).compute()


def test_the_command_line_outlasts_bad_files_and_lost_workers(client):
    def arm():
        from lbpcore._readers import files

        def picture(name, *arguments, original=files.from_path):
            flag = Path(name).with_name("armed")
            if name.endswith("03.png") and flag.exists():
                flag.unlink()
                os._exit(1)
            return original(name, *arguments)

        files.from_path = picture

    client.run(arm)
    Path("armed").touch()
    Path("07.png").write_bytes(b"damaged")
    line = f"extract . -o out.npz --window 50 --scheduler {client.scheduler.address}"
    assert main(line.split()) == 1
    assert not Path("armed").exists()
    table = lc.load_features("out.npz")
    expected = lc.extract_to("here.npz", lc.LBP(), NAMES, window=50, errors="skip")
    np.testing.assert_array_equal(table.features, expected.features)
    assert [Path(name).name for name, _ in table.skipped] == ["07.png"]
