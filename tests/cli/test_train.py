import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from workspace import CLASSES, images

import lbpcore as lc
from lbpcore._model import load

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


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def guide_in(printed):
    return float(re.search(r"max.distance.*: (.*)", printed)[1])


def test_the_defaults(run):
    printed = run("train set -o model.npz").out
    assert "with kernel: 100.0%\n  with mahalanobis: 100.0%\nmetric: kernel\n" in printed
    assert "cross-validated accuracy: 100.0% of 8 images" in printed
    model = lc.load_model("model.npz")
    assert model[0].descriptor_ == lc.Concat(lc.LETRIST(), lc.CLBP(8, 1), lc.CLBP(8, 2))
    assert (model[1].metric, len(model[1].models_)) == ("kernel", 40)
    fresh = model[1].class_distances(model[0].transform([CLASSES["brick"][400:480, 300:400]]))
    assert fresh[0, 0] < 2 * guide_in(printed) < fresh[0, 1]
    assert "metric: chi2" in run("train set -o model.npz --models sample").out


def test_copies_of_a_file_do_not_leak_across_folds(run, rng):
    for number, noise in enumerate(rng.integers(0, 256, (40, 24, 24), np.uint8)):
        save(f"noise/{number % 4}/{number}.png", noise)
        save(f"noise/{number % 4}/{number} again.bmp", noise)
    printed = run("train noise -o model.npz -d lbp:8,1,raw").out
    assert float(re.search(r"accuracy: (.*)% of 80", printed)[1]) < 50


@pytest.mark.parametrize("options", ["", "--window 32"])
def test_a_class_whose_masks_are_all_empty_is_an_error(run, options):
    for number, image in enumerate(images()):
        name = ("a", "b", "c")[number // 3]
        save(f"three/{name}/{number}.png", image)
        save(f"masks/{name}/{number}.png", np.full(image.shape, name != "c"))
    printed = run(f"train three --masks masks -o model.npz {options}", status=1).err
    assert "no usable image in class c" in printed
    assert "7.png: it has no" in printed
    assert lc.load_model("model.npz").classes_.tolist() == ["a", "b"]


def test_windows_are_remembered_and_kept_in_their_files_fold(run, rng):
    for number in range(12):  # each file has a texture of its own, which says nothing of its class
        save(
            f"own/{number % 2}/{number}.png",
            np.tile(rng.integers(0, 256, (8, 8), np.uint8), (8, 8)),
        )
    printed = run("train own --window 32 --step 16 -d lbp:8,1,raw -o model.npz").out
    assert printed.startswith("108 windows of 12 images in 2 classes\n")
    assert float(re.search(r"accuracy: (.*)% of 108 windows", printed)[1]) < 90

    save("more/1/0.png", np.tile(rng.integers(0, 256, (8, 8), np.uint8), (8, 8)))
    lc.save_model("model.npz", pickle.loads(pickle.dumps(lc.load_model("model.npz"))))
    added = run("train more --add-to model.npz -o model.npz").out
    assert float(re.search(r"accuracy: (.*)% of 117 windows", added)[1]) < 90
    assert guide_in(added) == pytest.approx(guide_in(printed), rel=0.3)
    classifier = lc.load_model("model.npz")[1]
    assert classifier.window_ == (32, 32)
    assert classifier.fit([[1, 2]], [0]).window_ is None


def test_an_added_class_gets_its_share_of_the_copies_whatever_its_name(run, monkeypatch):
    monkeypatch.setattr("lbpcore._training.copies._MOST_COPIED", 9)
    os.rename("set/brick", "set/ab")
    os.rename(f"set/{list(CLASSES)[1]}", "set/ac")
    for number in range(30):
        save(f"more/a/{number}.png", images()[0].T // (number + 1))
    run("train set -o model.npz -d lbp --metric kernel")
    run("train more --add-to model.npz -o model.npz")
    gallery = load("model.npz").classifier.learnt
    assert np.sum(gallery.row_classes[gallery.row_origins.is_copy] == 0) == 3 * 4


def test_with_windows_one_class_is_enough(run):
    os.mkdir("one")
    os.rename("set/brick", "one/good")
    assert "With --window, one class" in run("train one -o model.npz", status=1).err
    printed = run("train one --window 32 --step 16 -o model.npz").out
    assert "accuracy" not in printed
    assert "should reject 20.0% of good parts" in printed
    assert "metric: mahalanobis" in printed
    model = lc.load_model("model.npz")
    good, bad = (lc.predict_map(model, t[400:, :128]).distances for t in CLASSES.values())
    assert np.median(good.data) < guide_in(printed) < bad.min()


@pytest.mark.parametrize("metric", ["kernel", "mahalanobis", "chi2", "log_likelihood"])
@pytest.mark.parametrize("options", ["", "--window 16", "--no-copies --max-distance 9"])
def test_adding_a_class_equals_training_on_all(run, metric, options):
    for number, image in enumerate(images()[:4]):
        save(f"more/turned/{number}.png", image.T // 8)
    line = f"-d lbp --metric {metric} {options}"
    run(f"train set -o model.npz {line}")
    printed = run("train more --add-to model.npz -o model.npz").out
    assert ("accuracy" in printed) == (metric != "mahalanobis" or "window" not in options)
    os.rename("more/turned", "set/turned")
    run(f"train set -o whole.npz {line}")
    added, whole = (lc.load_model(f"{name}.npz") for name in ("model", "whole"))
    assert added[1].max_distance == whole[1].max_distance
    found = added.class_distances(images())
    np.testing.assert_allclose(found, whole.class_distances(images()), rtol=1e-3, atol=1e-4)


def test_adding_to_sums_claims_no_accuracy(run):
    run("train set -o model.npz -d lbp --metric chi2 --models class")
    printed = run("train set --add-to model.npz -o model.npz").out
    assert "accuracy" not in printed
    assert guide_in(printed) > 0


def test_options_that_contradict_each_other(run):
    run("train set -o model.npz -d lbp")
    for options, message in [
        ("--step 8", "--step needs --window"),
        ("--min-coverage 0.2", "--min-coverage needs --window"),
        ("--window 32 --grid 2", "not both"),
        ("--window 200", "larger than the image"),
        ("--metric mahalanobis --models sample", "--models sample"),
        ("--add-to model.npz --window 32", "takes no --window"),
    ]:
        assert message in run(f"train set -o other.npz {options}", status=1).err
    assert not Path("other.npz").exists()
