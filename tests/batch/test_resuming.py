"""After a stop at any moment, the older output is whole and the same call goes on."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lbpcore as lc
from lbpcore._io import opening

NAMES = [f"{i}.png" for i in range(12)]
LBP = lc.LBP(8, 1, "raw")


@pytest.fixture(autouse=True)
def folder(photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i, name in enumerate(NAMES):
        Image.fromarray(photo[20 * i :][:100, :100]).save(name)
    Path("out.npz").write_bytes(b"old")


@pytest.fixture
def opened(monkeypatch):
    """The names of the image files that are read."""
    names = []

    def spy(path, *arguments):
        if not path.startswith("out."):
            names.append(path)
        return open_file(path, *arguments)

    open_file = opening.open_file
    monkeypatch.setattr(opening, "open_file", spy)
    return names


def start(preparation):
    """Another process, which writes `out.npz` a file at a time."""
    code = f"""
import os, signal, sys, threading, lbpcore as lc
from lbpcore._batch import records, scheduling
from lbpcore._batch.formats import npz
scheduling._LONGEST_BATCH = 1
signal.signal(signal.SIGINT, signal.default_int_handler)

def before(owner, name, count, action):
    function, calls = getattr(owner, name), iter(range(10**9))
    def replacement(*arguments):
        if next(calls) == count:
            action()
        return function(*arguments)
    setattr(owner, name, replacement)

def wait():
    reader = threading.Thread(target=os.read, args=(0, 1), daemon=True)
    reader.start()
    print("here", flush=True)
    while reader.is_alive():  # a signal that comes just before a blocking call does not end it
        reader.join(0.01)

{textwrap.dedent(preparation)}
lc.extract_to("out.npz", lc.LBP(8, 1, "raw"), {NAMES}, window=20, workers=1)
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", code], text=True, **pipes)


def finish(names=NAMES, window=20):
    with lc.extract_to("out.npz", LBP, names, window=window) as table:
        images = np.array([Image.open(name) for name in names])
        expected = LBP.histogram(images, window=window, norm="l1").reshape(-1, 256)
        np.testing.assert_array_equal(table.features, expected)
    assert sorted(os.listdir()) == sorted([*NAMES, "out.npz"])


def kill_at(place, how="SIGKILL"):
    if how != "SIGKILL" and os.name != "posix":
        pytest.skip("needs signals")
    with start(f"before({place}, wait)") as process:
        assert process.stdout.readline() == "here\n"
        process.kill() if how == "SIGKILL" else process.send_signal(getattr(signal, how))
        assert process.wait() != 0
    assert Path("out.npz").read_bytes() == b"old"


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
@pytest.mark.parametrize(
    ("place", "n_done"),
    [
        ("records.LogWriter, 'append', 0", 0),
        ("records.LogWriter, 'append', 7", 7),
        ("npz, '_paths', 0", 12),
        ("os, 'replace', 0", 12),
    ],
)
def test_a_kill_loses_only_the_file_in_hand(opened, place, n_done, how):
    kill_at(place, how)
    finish()
    assert sorted(opened) == sorted(NAMES[n_done:])


def test_what_has_changed_is_redone(photo, opened):
    kill_at("records.LogWriter, 'append', 7")
    Image.fromarray(photo[:100, 300:400]).save("3.png")
    finish(NAMES[::-1])
    assert sorted(opened) == sorted(["3.png", *NAMES[7:]])


def test_other_settings_start_afresh(opened):
    kill_at("records.LogWriter, 'append', 7")
    finish(window=25)
    assert sorted(opened) == sorted(NAMES)


def test_a_changed_mask_is_redone(photo, opened):
    masks = [f"mask{name}" for name in NAMES]
    for name in masks[:-1]:
        Image.fromarray(photo[:100, 150:250] > 99).save(name)
    with pytest.raises(FileNotFoundError):
        lc.extract_to("out.npz", LBP, NAMES, masks=masks)
    for name in (masks[2], masks[-1]):
        Image.fromarray(photo[:100, 150:250] < 99).save(name)
    opened.clear()
    table = lc.extract_to("out.npz", LBP, NAMES, masks=masks)
    assert set(opened) == {"2.png", "mask2.png", "11.png", "mask11.png"}
    np.testing.assert_array_equal(table.features, lc.extract(LBP, NAMES, masks=masks))


def test_damaged_working_files_are_dropped():
    kill_at("records.LogWriter, 'append', 7")
    for path in Path("out.npz.partial").iterdir():
        path.write_bytes(b"damaged" * 999)
    finish()


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("when", ["records.LogWriter, 'append', 7", "npz, 'write', 0"])
def test_a_full_disk(opened, when):
    limit = "lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (250_000, 250_000))"
    with start(f"import resource; before({when}, {limit})") as process:
        assert "OSError" in process.communicate()[1].splitlines()[-1]
    assert Path("out.npz").read_bytes() == b"old"
    finish()
    assert set(opened) <= set(NAMES[7:])


def test_two_runs_do_not_mix():
    with start("before(records.LogWriter, 'append', 7, wait)") as process:
        assert process.stdout.readline() == "here\n"
        with pytest.raises(OSError, match="another run"):
            lc.extract_to("out.npz", lc.LBP(), NAMES)
        process.communicate()
    assert process.returncode == 0
    assert lc.load_features("out.npz").features.shape == (12 * 25, 256)
