from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.pipeline import make_pipeline
from workspace import CLASSES

import lbpcore as lc

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # the default font has no Chinese


@pytest.fixture
def scene(run):
    """Write a model, and an image with both its classes and a flat part, in columns of 64."""
    run("train set --window 32 -o model.npz --metric chi2")
    columns = [texture[400:464, 200:264] for texture in CLASSES.values()]
    Image.fromarray(np.hstack([*columns, 0 * columns[0], columns[0]])).save("scene.png")
    Image.fromarray(np.tile(np.arange(256) < 192, (64, 1))).save("mask.png")


@pytest.mark.parametrize("output", ["classes.png", "classes.TIF"])
def test_the_files_and_the_shares(run, scene, output):
    options = "--mask mask.png --max-distance 0.7 --distances d.tif --figure f.png"
    printed = run(f"map model.npz scene.png {options} -o {output}").out
    meanings = ["masked", *CLASSES, "unknown"]
    assert printed.splitlines() == [f"{i}\t{name}\t25.00%" for i, name in enumerate(meanings)]
    with Image.open(output) as classes:
        assert classes.mode == "P"
        assert np.array(classes).tolist() == [[1, 1, 2, 2, 3, 3, 0, 0]] * 2
        assert len(classes.convert("RGB").getcolors()) == 4
    expected = lc.predict_map(lc.load_model("model.npz"), "scene.png", mask="mask.png").distances
    np.testing.assert_array_equal(tifffile.imread("d.tif"), expected.filled(np.nan), strict=True)
    np.testing.assert_array_equal(lc.read_image("d.tif").mask, expected.mask)
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")


def test_a_failure_leaves_older_outputs_and_all_inputs(run, scene):
    Path("old.png").write_bytes(b"old")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    for options, message in [
        ("--window 100", "larger than the image"),
        ("--step 40", "larger than the window"),
        ("--max-distance -1", "max_distance"),
        ("--figure old.png", "different files"),
        ("--figure scene.png", "input"),
        ("--mask mask.png -o mask.png", "input"),
        ("--distances d.png", ".tif"),
        ("-o classes.jpg", ".png"),
    ]:
        assert message in run(f"map model.npz scene.png -o old.png {options}", status=1).err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_more_classes_than_a_png_holds(run, rng):
    patches = rng.integers(0, 256, (255, 16, 16), np.uint8)
    features = lc.TextureFeatures(lc.LBP(8, 1, "raw"))
    model = make_pipeline(features, lc.HistogramClassifier("chi2")).fit(patches, range(255))
    lc.save_model("many.npz", model)
    Image.fromarray(patches[-1]).save("last.png")
    line = "map many.npz last.png --window 16"
    run(f"{line} -o fits.png")
    with Image.open("fits.png") as classes:
        assert np.array(classes).tolist() == [[255]]
    Image.fromarray(patches[-1].T).save("last.png")
    assert ".tif" in run(f"{line} --max-distance 0.1 -o classes.png", status=1).err
    run(f"{line} --max-distance 0.1 -o classes.tif")
    assert tifffile.imread("classes.tif").tolist() == [[256]]
