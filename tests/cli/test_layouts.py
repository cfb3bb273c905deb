"""Folders that `train` and `evaluate` could misread."""

import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lbpcore as lc
from pictures import grain


def lay_out(*paths):
    for seed, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(grain(seed)).save(path)


@pytest.mark.parametrize(
    ("paths", "options", "advice"),
    [
        (["Train/a/0.png", "val/a/0.png"], "", Path("data/Train")),
        (["train/a/0.png"], "--window 32", Path("data/train")),
        (["all/a/0.png", "all/b/0.png"], "", Path("data/all")),
        (["all/a/0.png", "all/b/0.png"], "--window 32", "--inspect"),
        (["nut/train/0.png", "nut/test/0.png"], "--inspect", Path("data/nut/train")),
        (["Good/0.png", "cracked/0.png"], "--inspect", Path("data/Good")),
        (["a/0.jpg", "a/0.png", "b/1.jpg"], "", "--include '*.jpg'"),
        (["0.jpg", "0.png"], "--inspect", "--include"),
    ],
)
def test_the_error_says_what_to_type(run, paths, options, advice):
    lay_out(*(f"data/{path}" for path in paths))
    assert str(advice) in run(f"train data -o model.npz {options}", status=1).err
    assert not Path("model.npz").exists()


def test_evaluate_does_not_take_splits_or_a_wrapper_for_classes(run):
    run("train set -o model.npz -d lbp")
    for split in "train", "test":
        shutil.copytree("set", f"data/{split}")
    assert str(Path("data/test")) in run("evaluate model.npz data", status=1).err
    shutil.copytree("set", "outer/inner")
    assert str(Path("outer/inner")) in run("evaluate model.npz outer", status=1).err
    lay_out("one/brick/a/0.png", "one/brick/b/0.png")
    assert "of 2 images" in run("evaluate model.npz one").out


def test_subfolders_of_a_class_are_its_specimens(run):
    lay_out(
        *(f"data/{name}/{name}{i}/{j}.png" for name in "ab" for i in range(2) for j in range(3))
    )
    run("train data -o model.npz -d lbp --metric chi2")
    with np.load("model.npz") as file:
        assert np.bincount(file["specimens"]).tolist() == [3] * 4
    shutil.rmtree("data/a/a0")
    assert "of 9 images" in run("train data -o model.npz -d lbp").out


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accent_may_be_spelt_either_way(run, forms):
    old, new = (unicodedata.normalize(form, "lin\u00e9") for form in forms)
    images = [grain(0), grain(1, blur=3)]
    lc.save_model("model.npz", lc.train(images, [old, "plain"], descriptor="lbp", metric="chi2"))
    lay_out(f"more/{new}/0.png")
    assert "accuracy: 100" in run("evaluate model.npz more").out
    assert "now has 2 classes" in run("train more --add-to model.npz -o model.npz").out


@pytest.mark.parametrize(("classes", "folder"), [([5.0, 10.0], "05"), ([True, False], "True")])
def test_folders_name_classes_that_are_no_text(run, classes, folder):
    images = [grain(0), grain(1, blur=3)]
    lc.save_model("model.npz", lc.train(images, classes, descriptor="lbp", metric="chi2"))
    lay_out(f"more/{folder}/0.png")
    assert "accuracy: 100" in run("evaluate model.npz more").out
    assert "now has 2 classes" in run("train more --add-to model.npz -o model.npz").out
