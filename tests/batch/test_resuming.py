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
from lbpcore._readers import opening
from lbpcore._regions import windows
from lbpcore._scheduling import workers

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
        if not str(path).startswith("out."):
            names.append(path)
        return open_file(path, *arguments)

    open_file = opening.open_file
    monkeypatch.setattr(opening, "open_file", spy)
    return names


def start(preparation):
    """Another process, which writes `out.npz` a file at a time."""
    code = f"""
import os, signal, sys, threading, lbpcore as lc
from lbpcore._feature_files import records
from lbpcore._scheduling import workers
from lbpcore._feature_files.formats import npz
workers._LONGEST_BATCH = 1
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


@pytest.mark.parametrize("failure", ["files are away", "all are skipped", "other settings"])
def test_a_rerun_that_fails_keeps_the_finished_rows(opened, failure):
    stop_after(NAMES[:7], window=20)
    errors = "skip" if failure == "all are skipped" else "raise"
    window = 25 if failure == "other settings" else 20
    with pytest.raises((FileNotFoundError, ValueError)):
        lc.extract_to("out.npz", LBP, ["typo.png"], window=window, errors=errors)
    opened.clear()
    finish()
    assert sorted(opened) == sorted(NAMES[7:])


def test_rows_under_other_settings_go_once_there_are_new_ones(opened):
    stop_after(NAMES[:7], window=20)
    stop_after(NAMES[:1], window=25)
    opened.clear()
    finish()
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


@pytest.mark.parametrize("place", [0, 0.0001, 0.3, 0.999])
@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_damaged_work_is_redone(place, filler):
    stop_after(NAMES, window=20)
    for path in Path("out.npz.partial").iterdir():
        content = path.read_bytes()
        start = int(place * len(content))
        path.write_bytes(content[:start] + filler * 2000 + content[start + 2000 :])
    Path("out.npz.partial/rows.sqlite").write_bytes(b"the work of release 0.2")
    finish()


def stop_after(sources, **settings):
    with pytest.raises(FileNotFoundError):
        lc.extract_to("out.npz", LBP, [*sources, "absent.png"], **settings)


@pytest.mark.parametrize("how", ["in place", "renamed"])
def test_a_file_of_the_same_size_and_time_is_redone(photo, how):
    np.save("a.npy", photo)
    before = os.stat("a.npy")
    stop_after(["a.npy"])
    while os.stat("a.npy").st_ctime_ns == before.st_ctime_ns:  # The file system's clock is coarse.
        np.save(name := "a.npy" if how == "in place" else "b.npy", photo.T.copy())
        os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
        os.replace(name, "a.npy")
        if os.name == "nt":
            break
    table = lc.extract_to("out.npz", LBP, ["a.npy"], norm=None)
    np.testing.assert_array_equal(table.features[0], LBP.histogram(photo.T))


def test_a_changed_data_file_behind_a_header_is_redone(photo):
    fields = "NDims = 2", "DimSize = 512 512", "ElementType = MET_UCHAR", "ElementDataFile = a.raw"
    Path("a.mhd").write_text("\n".join(["ObjectType = Image", *fields, ""]))
    photo.tofile("a.raw")
    stop_after(["a.mhd"])
    photo.T.tofile("a.raw")
    table = lc.extract_to("out.npz", LBP, ["a.mhd"], norm=None)
    np.testing.assert_array_equal(table.features[0], LBP.histogram(photo.T))


def test_named_bytes_resume_from_an_iterator_that_failed(opened):
    contents = {name: Path(name).read_bytes() for name in NAMES}

    def download(n_files):
        for name in NAMES[:n_files]:
            yield lc.Source(contents[name], name=name)
        if n_files < len(NAMES):
            raise ConnectionError

    with pytest.raises(ConnectionError):
        lc.extract_to("out.npz", LBP, download(9))
    contents["4.png"] = contents["0.png"]
    opened.clear()
    table = lc.extract_to("out.npz", LBP, download(12))
    assert opened == [contents[name] for name in ("4.png", *NAMES[9:])]
    np.testing.assert_array_equal(table.features, lc.extract(LBP, contents.values()))


def test_a_source_of_many_records_resumes(opened, monkeypatch):
    monkeypatch.setattr(windows, "BAND_BYTES", 5000)
    monkeypatch.setattr(workers, "_RESULT_BYTES", 20_000)
    stop_after(NAMES, window=20)
    opened.clear()
    finish(NAMES[::-1])
    assert not opened


@pytest.mark.parametrize("stopped_at", ["out.csv", "out.csv.npz"])
def test_a_csv_and_its_sidecar_change_together(monkeypatch, stopped_at):
    def replace(source, target, original=os.replace):
        if os.path.basename(target) == stopped_at:
            raise PermissionError(13, "it is open")
        original(source, target)

    old, new = lc.LBP(8, 1), lc.LBP(8, 3)
    lc.extract_to("out.csv", old, NAMES)
    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="Close whatever"):
        patch.setattr(os, "replace", replace)
        lc.extract_to("out.csv", new, NAMES)
    for _ in range(2):
        table = lc.load_features("out.csv")
        assert table.descriptor == (old if stopped_at == "out.csv" else new)
        np.testing.assert_array_equal(table.features, lc.extract(table.descriptor, NAMES))
        with pytest.raises(FileNotFoundError):
            lc.extract_to("out.csv", LBP, ["absent.png"])


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("when", ["records.LogWriter, 'append', 7", "npz, 'write', 0"])
def test_a_full_disk(opened, when):
    limit = "lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))"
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
