"""--include picks files by their names, and --masks FILE is one mask for every image."""

import os
import shutil
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from workspace import images

import lbpcore as lc

MASK = np.tri(80, 100, dtype=bool)


def names():
    with lc.load_features("out.npz") as table:
        return [os.path.basename(path) for path in table.paths]


def features():
    with lc.load_features("out.npz") as table:
        return np.array(table.features)


@pytest.fixture(params=["a folder", "zip", "tar"])
def packed(request):
    """Give a function that turns a folder into the path to search."""
    kind = request.param
    return lambda folder: folder if kind == "a folder" else shutil.make_archive("a", kind, folder)


def test_include_takes_just_the_names_that_match(run, packed):
    printed = run("extract -o out.npz --include *.tif --include 3*", packed("set/brick"))
    assert sorted(names()) == ["2 a.tif", "3 a.bmp"]
    assert "passed over 5 files that --include does not match" in printed.err


def test_include_takes_files_without_an_extension(run, packed):
    shutil.copy("set/brick/0 a.png", "set/brick/IM0001")
    path = packed("set/brick")
    assert "--include" in run("extract -o out.npz", path).err
    assert "IM0001" not in names()
    run("extract -o out.npz --include IM*", path)
    assert_array_equal(features(), lc.extract(lc.LBP(), images()[:1]))


def test_include_leaves_hidden_files_and_masks_out(run, packed):
    Image.fromarray(MASK).save("set/brick/0 a_m.png")
    run("extract -o out.npz --include *0*.png --mask-suffix _m", packed("set/brick"))
    assert names() == ["0 a.png"]


def test_include_does_not_apply_to_a_file_that_is_named(run):
    run("extract -o out.npz --include *.tif set/brick", "set/brick/3 a.bmp")
    assert names() == ["2 a.tif", "3 a.bmp"]


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_include_matches_an_accent_in_either_spelling(run, stored, typed):
    shutil.copy("set/brick/0 a.png", unicodedata.normalize(stored, "set/grès.png"))
    run("extract set -o out.npz --include", unicodedata.normalize(typed, "grès*"))
    assert len(names()) == 1


def test_a_pattern_that_matches_nothing_is_an_error(run):
    printed = run("extract set -o out.npz --include *.jpg", status=1).err
    assert "found no images" in printed
    assert "--include does not match" in printed


def test_every_command_that_searches_takes_include(run):
    printed = run("train set -o model.npz -d lbp --metric chi2 --include [012]*")
    assert printed.out.startswith("6 images")
    lines = run("classify model.npz set --include *.bmp").out.splitlines()
    assert ["3 a.bmp" in line for line in lines] == [True, True]


def test_one_mask_serves_every_image(run, packed):
    Image.fromarray(MASK).save("roi.png")
    run("extract -o out.npz --masks roi.png", packed("set/brick"))
    expected = lc.extract(lc.LBP(), images()[:4], masks=[MASK] * 4)
    assert_array_equal(features()[np.argsort(names())], expected)


def test_the_one_mask_is_not_taken_for_an_image(run):
    Image.fromarray(MASK).save("set/brick/roi.png")
    run("extract set/brick -o out.npz --masks ./set/brick/roi.png")
    assert names() == ["0 a.png", "1 a.PNG", "2 a.tif", "3 a.bmp"]


def test_the_one_mask_is_never_the_output(run):
    Image.fromarray(MASK).save("roi.npz", "PNG")
    run("extract set -o roi.npz --masks roi.npz", status=1)
    assert_array_equal(Image.open("roi.npz"), MASK)


def test_an_image_of_another_size_than_the_one_mask_is_named(run):
    Image.fromarray(MASK).save("roi.png")
    Image.fromarray(images()[0][:50]).save("set/brick/short.png")
    assert "short.png" in run("extract set/brick -o out.npz --masks roi.png", status=1).err
    assert len(names()) == 4
