import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

import lbpcore as lc

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # the default font has no Chinese


def test_scores_strangers_and_a_gallery_that_grows(run):
    Path("more/sky").mkdir(parents=True)
    Image.fromarray(data.camera()[:80, :100]).save("more/sky/0.png")
    run("train set -o model.npz --metric chi2")
    model = lc.load_model("model.npz")
    distances = model[1].class_distances(model[0].transform(["more/sky/0.png"]))[0]
    lines = [line.split("\t") for line in run("classify model.npz more --top 5").out.splitlines()]
    assert [line[1] for line in lines] == model[1].classes_[distances.argsort()].tolist()
    np.testing.assert_allclose([float(line[2]) for line in lines], np.sort(distances), 1e-6)
    assert run("classify model.npz more set --max-distance 0.001").out.count("\tunknown\n") == 1

    os.rename("more/sky", "set/sky")
    Path("set/brick/bad.png").touch()
    assert run("evaluate model.npz set --confusion c.pdf", status=1).out.splitlines() == [
        "accuracy: 88.9% of 9 images",
        "brick: 100.0% of 4 images, 1 unreadable",
        "grass ü 草: 100.0% of 4 images",
        "sky: 0.0% of 1 images, not in the model",
    ]
    os.rename("set/sky", "more/sky")
    run("train more --add-to model.npz -o model.npz")
    assert run("classify model.npz more").out.endswith("\tsky\n")
    assert len(lc.load_model("model.npz")[1].models_) == 9
