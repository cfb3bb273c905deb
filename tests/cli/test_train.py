import os
from pathlib import Path

import pytest
from PIL import Image
from workspace import CLASSES, images

import lbpcore as lc

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # the default font has no Chinese


def test_train_and_classify(run):
    printed = run(
        "train set -o model.npz -d lbp:8,1/var:8,1,4 --metric chi2 --models class --confusion c.png"
    ).out
    assert "cross-validated accuracy: 100.0% of 8 images" in printed
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    expected = [name for name in CLASSES for _ in range(4)]
    assert lc.load_model("model.npz").predict(images()).tolist() == expected
    lines = run("classify model.npz set").out.splitlines()
    assert [line.split("\t")[1] for line in lines] == expected
    if os.name == "posix":
        Image.fromarray(images()[0]).save("tab\t\x1b.png")
        assert run("classify model.npz", "tab\t\x1b.png").out == "tab\\t\\x1b.png\tbrick\n"


def test_a_class_without_a_usable_file_is_named(run):
    os.mkdir("set/sand")
    Path("set/sand/a.png").touch()
    assert "no usable image in class sand" in run("train set -o model.npz", status=1).err
