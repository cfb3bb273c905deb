import csv
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data
from workspace import images, load

import lbpcore as lc
from lbpcore._cli import main, names
from lbpcore._descriptors.naming import named


def test_extract(run):
    Path("set/brick/loop").symlink_to("..")
    assert not run("extract set -o out.npz -d lbp:8,1,u2 --grid 2x3").out
    saved, lbp = load("out.npz"), lc.LBP(8, 1, "u2")
    np.testing.assert_array_equal(
        saved["features"], lc.extract(lbp, images(), grid=(2, 3)), strict=True
    )
    assert saved["paths"][5] == os.path.join("set", "grass ü 草", "1 a.PNG")
    assert saved["names"][59] == "r0c1_lbp_8_1_00000000"
    assert named("out.npz").descriptor == lbp


def test_windows_of_colour_channels(run):
    colour = data.astronaut()[:50, :70]
    Image.fromarray(colour).save("colour.png")
    run("extract colour.png -o out.npz --window 20x30 --step 25 --channels --norm none")
    saved = load("out.npz")
    assert saved["positions"].tolist() == [[0, 0], [0, 25], [25, 0], [25, 25]]
    expected = lc.LBP().histogram(colour, window=(20, 30), step=25, channel_axis=-1)
    np.testing.assert_array_equal(saved["features"][2], expected[:, 1, 0].ravel())
    assert (len(saved["paths"]), len(saved["names"])) == (4, 30)


def test_csv(run):
    files = ["=1+1.png", "+x.png", "-x.png", "@x.png"]
    files.append('a,"b;=c\n.png' if os.name == "posix" else "a,b;=c.png")
    for name in files:
        Image.fromarray(images()[0]).save(name)
    run("extract -o out.csv -d var --fit --window 80 --", *files)
    with open("out.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header[:4] == ["path", "row", "column", "var_8_1_bin0"]
    assert [row[0] for row in rows] == [f"./{name}" for name in files[:4]] + files[4:]
    expected = named("out.csv").descriptor.histogram(images()[0], window=80, norm="l1")
    np.testing.assert_array_equal(np.array(rows[0][3:], np.float32), expected.ravel())


def test_var_is_fitted_only_on_request_and_can_be_reused(run):
    assert "--fit" in run("extract set -o all.npz -d lbp:8,1/var:8,1", status=1).err
    run("extract set -o all.npz -d lbp:8,1/var:8,1 --fit")
    run("extract set/brick -o some.npz -d all.npz")
    np.testing.assert_array_equal(load("some.npz")["features"], load("all.npz")["features"][:4])


@pytest.mark.parametrize("first", ["first.npz", "first.csv", "first.parquet", "model.npz"])
def test_a_file_brings_its_settings_unless_they_are_given(run, first):
    command = "train" if first == "model.npz" else "extract"
    run(f"{command} set -o {first} -d lbp:4,1 --grid 1x2 --norm l2 --channels")
    colour = np.stack([images()] * 3, axis=-1)
    for more, sources, settings in [
        ("", colour, {"grid": (1, 2), "norm": "l2", "channel_axis": -1}),
        ("--norm none --no-channels", images(), {"grid": (1, 2), "norm": None}),
    ]:
        run(f"extract set -o next.npz -d {first} {more}")
        expected = lc.extract(lc.LBP(4, 1), sources, **settings)
        np.testing.assert_array_equal(load("next.npz")["features"], expected)


def test_masks_and_labels_lie_as_the_images_do(run):
    masks = images() > 110
    for path, mask in zip(sorted(Path("set").glob("*/[0-3]*")), masks, strict=True):
        (own := Path("masks", *path.parts[1:])).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(mask * np.uint8(7)).save(own.with_suffix(".tiff"))
    expected = lc.extract(lc.LBP(), images(), masks=masks)
    for option in ("masks", "labels"):
        run(f"extract set -o {option}.npz --{option} masks")
        np.testing.assert_array_equal(load(f"{option}.npz")["features"], expected)
    assert load("labels.npz")["labels"].tolist() == [7] * 8
    run("extract -o one.npz --masks masks/brick", "set/brick/1 a.PNG")
    np.testing.assert_array_equal(load("one.npz")["features"], expected[1:2])
    run("train set -o model.npz --masks masks --metric chi2 -d lbp")
    np.testing.assert_array_equal(lc.load_model("model.npz")[1].models_, expected)
    assert run("classify model.npz set --masks masks --top 1").out.count("\t0\n") == 8
    assert "100.0% of 8" in run("evaluate model.npz set --masks masks").out

    Path("masks/brick/0 a.tiff").rename("masks/brick/1 a.png")
    printed = run("extract set -o out.npz --masks masks", status=1).err
    assert re.search("0 a.png: it has no mask.*\n.*1 a.PNG: its mask file is ambiguous", printed)
    assert len(lc.load_features("out.npz").skipped) == 2


def test_masks_and_labels_with_a_suffix_may_lie_beside_the_images(run):
    os.mkdir("wells")
    image = images()[0]
    Image.fromarray(image).save("wells/a.tif")
    Image.fromarray(mask := image > 110).save("wells/a_mask.png")
    Image.fromarray(np.full_like(image, 3)).save("wells/a_cp_masks.png")
    expected = lc.extract(lc.LBP(), [image], masks=[mask])
    for places in ("wells --masks wells --labels wells", "wells", "wells/a.tif wells/a_mask.png"):
        run(f"extract {places} --mask-suffix _mask --label-suffix _cp_masks -o out.npz")
        np.testing.assert_array_equal(load("out.npz")["features"], expected)
        assert load("out.npz")["labels"].tolist() == [3]
    assert "its own label" in run("extract wells --labels ./wells/ -o out.npz", status=1).err
    run("extract wells/a.tif --mask-suffix _mask --window 20 --min-coverage 0.2 -o out.npz")
    n_covered = (mask.reshape(4, 20, 5, 20).mean(axis=(1, 3)) >= 0.2).sum()
    assert 0 < len(load("out.npz")["features"]) == n_covered < 20


def test_no_command_replaces_an_input_or_another_kind_of_file(run):
    shutil.copytree("set", "masks", copy_function=shutil.copyfile)
    run("train set -o model.npz -d lbp --metric chi2")
    run("extract set -o table.npz")
    Path("list.csv").write_text("set/brick/0 a.png")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for line, *more in [
        ["extract set -o model.npz"],
        ["extract --list list.csv -o list.csv"],
        ["train set -o table.npz"],
        ["learn-filters set -o model.npz"],
        ["train set -o new.npz --confusion", "set/brick/0 a.png"],
        ["evaluate model.npz set --masks masks --confusion", "masks/brick/0 a.png"],
    ]:
        assert re.search("would be lost|both an input", run(line, *more, status=1).err)
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_list_of_paths_longer_than_a_chunk(run, monkeypatch):
    monkeypatch.setattr(names, "_CHUNK_LENGTH", 3)
    run("extract set set/brick -o out.npz")
    expected = lc.extract(lc.LBP(), [*images(), *images()[:4]])
    np.testing.assert_array_equal(load("out.npz")["features"], expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_as_windows_saves_it(run, encoding):
    lines = ["set/grass ü 草/0 a.png", "", '"set/brick/2 a.tif"', " ", ""]
    Path("list.txt").write_bytes("\r\n".join(lines).encode(encoding))
    run("extract --list list.txt -o out.npz")
    np.testing.assert_array_equal(
        load("out.npz")["features"], lc.extract(lc.LBP(), images()[[4, 2]])
    )


def test_slides_and_volumes_are_found(run):
    os.mkdir("scans")
    for suffix in ("btf", "ptif", "qptiff", "svs"):
        tifffile.imwrite("scan", images(), tile=(32, 32))
        os.rename("scan", f"scans/a.{suffix}")
    run("extract scans -o pages.npz")
    assert load("pages.npz")["pages"].tolist() == list(range(8)) * 4
    run("extract scans -o volumes.npz -d lbptop:8 --grid 1x2x2")
    expected = lc.lbp_top(images(), grid=(1, 2, 2), norm="l1").ravel()
    np.testing.assert_array_equal(load("volumes.npz")["features"], [expected] * 4)
    run("show scans/a.btf -d lbptop -o figure.png")


def test_odd_things_in_a_folder(run):
    assert "passed over 6 files" in run("extract set -o out.npz").err
    if os.name == "posix":
        os.mkfifo("set/pipe.png")
        for link in ("set/loop", "set/loop.png"):
            os.symlink(os.path.basename(link), link)
        assert "2 of 10 files failed" in run("extract set -o out.npz", status=1).err
    assert len(load("out.npz")["features"]) == 8


@pytest.mark.parametrize(
    "line", ["train set -d var", "extract set -d var --fit", "learn-filters set"]
)
def test_a_stray_first_file_does_not_replace_a_good_output(run, line):
    Path("out.npz").write_bytes(b"old")
    Image.fromarray(images()[0] * np.uint16(257)).save("set/brick/0 0.png")
    assert "more than half" in run(f"{line} -o out.npz", status=1).err
    assert Path("out.npz").read_bytes() == b"old"
    assert set(os.listdir()) - {"out.npz.partial"} == {"out.npz", "set"}


@pytest.mark.parametrize(
    "line",
    [
        "extract set -o out.npz -d var --fit",
        "train set -o out.npz",
        "learn-filters set --patches 2000 -o out.npz",
        "classify model.npz set",
    ],
)
def test_bad_files_do_not_lose_the_run(run, line):
    run("train set -o model.npz")
    Path("set/brick/0 damaged.png").write_bytes(b"\x89PNG")
    Image.new("L", (2, 2)).save("set/brick/1 tiny.png")
    Image.new("L", (101, 100)).save("set/brick/2 large.png")
    printed = run(line, "--max-pixels", "1e4", status=1)
    for name in ("0 damaged.png", "1 tiny.png", "2 large.png", "3 of 11 files failed"):
        assert printed.err.count(name) == 1
    assert os.path.exists("out.npz") or len(printed.out.splitlines()) == 8


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("extract absent -o out.npz", "absent does not exist"),
        ("extract empty -o out.npz", "no images in empty"),
        ("extract set -o out.txt", "must end in .npz or .csv"),
        ("extract set -o absent/out.npz", "cannot write absent/out.npz"),
        ("extract set -o folder.npz", "cannot write folder.npz"),
        ("extract set -o out.npz -d sift", "unknown"),
        ("extract set -o out.npz -d lbp:8,0", "R must be"),
        ("extract set -o out.npz -d lbp:8,1,u2,9", "too many"),
        ("extract set -o out.npz -d lbp:32,1,raw", "2^24 bins"),
        ("extract set -o out.npz -d absent.npz", "absent.npz"),
        ("extract set -o out.npz --grid 2 --window 9", "not grid and window"),
        ("extract set -o out.npz --step 2", "step needs a window"),
        ("extract set -o out.npz --workers 0", "workers"),
        ("extract set -o bank.npz -d bank.npz", "both an input and the output"),
        ("extract set/brick/README -o out.npz", "README"),
        ("extract set -o out.npz -d lbp:24,3,raw --grid 90", "GB"),
        ("train set -o out.npz -d lbp:24,3,raw --grid 90", "GB"),
        ("train set -o out.npz --add-to bank.npz --grid 2", "takes no --grid"),
        ("train empty -o out.npz", "no images"),
        ("train set/brick -o out.npz", "two classes"),
        ("classify bank.npz set", "is a bank file"),
        ("learn-filters set --size 4 -o out.npz", "size must be odd"),
        ("show set -o out.png", "set"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(run, line, message):
    os.mkdir("empty"), os.mkdir("folder.npz"), lc.BSIF().save("bank.npz")
    printed = run(line, status=1)
    assert message in printed.err
    assert not printed.out
    assert sorted(os.listdir()) == ["bank.npz", "empty", "folder.npz", "set"]


@pytest.mark.parametrize(
    ("line", "status"), [("--version", 0), ("train -h", 0), ("", 2), ("extract a -o b --grid 0", 2)]
)
def test_help_and_usage(capsys, line, status):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == status
    assert "lbpcore" in capsys.readouterr()[status // 2]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_a_kill_leaves_the_old_output_whole(run, how):
    Path("out.npz").write_bytes(b"old")
    Path("bad.png").touch()
    np.save("slow.npy", np.zeros((2000, 2000), np.uint8))
    line = ["extract", "-o", "out.npz", "-d", "lbp:1024,9", "bad.png", *["slow.npy"] * 999]
    with subprocess.Popen(
        [sys.executable, "-m", "lbpcore", *line], stderr=subprocess.PIPE
    ) as process:
        assert b"bad.png" in process.stderr.readline()  # the work has begun
        process.send_signal(getattr(signal, how))
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert Path("out.npz").read_bytes() == b"old"
