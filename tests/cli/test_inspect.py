"""Inspection and strokes, from folders to answers."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.metrics import roc_auc_score

import lbpcore as lc
from pictures import grain

OUTLINE = np.pad(np.ones((4, 40), bool), [(30, 30), (12, 12)])


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def verdicts(printed):
    return [line.split("\t")[1] for line in printed.out.splitlines()]


@pytest.fixture
def parts(run):
    for seed in range(20):
        save(f"parts/good/{seed:02}.png", grain(seed))
    for seed in range(4):
        save(f"new/good/{seed}.png", grain(100 + seed))
        for offset, folder in (200, "new/scratched"), (300, "parts/bad"):
            save(f"{folder}/{seed}.png", np.where(OUTLINE, np.uint8(5), grain(offset + seed)))
        save(f"outlines/bad/{seed}.png", OUTLINE)


def test_from_good_parts_to_verdicts_and_pictures(run, parts):
    printed = run("train parts/good --inspect -o model.npz").out
    model = lc.train_inspector(sorted(Path("parts/good").iterdir()))
    assert printed.endswith(f"reject 4.8% of good parts: {model[1].max_distance:.4g}\n")
    paths = sorted(Path("new").glob("*/*"))
    assert verdicts(run("classify model.npz new")) == model.predict(paths).tolist()
    assert model.predict(paths).tolist() == ["good"] * 4 + ["unknown"] * 4

    save("new/scratched/unharmed.png", grain(3))
    paths = sorted(Path("new").glob("*/*"))
    area = roc_auc_score([0] * 4 + [1] * 5, model.class_distances(paths)[:, 0])
    assert run("evaluate model.npz new").out.splitlines() == [
        "good: 0.0% of 4 images rejected",
        "scratched: 80.0% of 5 images rejected",
        f"area under the ROC curve: {area:.1%}",
    ]
    for _ in range(2):  # Its own output is replaced, and not mapped.
        run("map model.npz new -o new/maps --distances far --figure figures")
    for folder in "new/maps", "far", "figures":
        assert len(list(Path(folder).glob("*/*"))) == 9
    assert np.asarray(Image.open("new/maps/scratched/0.png")).max() == 2


def test_outlines(run, parts):
    save("outlines/good/00.png", np.zeros((64, 64), np.uint8))
    line = "train parts --inspect --labels outlines -o model.npz"
    assert "4 of the images with outlines" in run(line).out
    assert verdicts(run("classify model.npz new/scratched")).count("good") == 0
    assert "ROC" not in run("evaluate model.npz new").out
    assert "outlined" in run("train new --add-to model.npz -o larger.npz", status=1).err
    Path("outlines/bad/0.png").rename("outlines/0.png")
    assert "matches no part" in run(line, status=1).err
    Path("none").mkdir()
    assert "no image has a label file" in run(f"{line} --labels none", status=1).err


def test_adding_parts_drops_the_threshold(run, parts):
    run("train parts/good --inspect -d lbp -o model.npz --false-rejects 0.2")
    assert "give --inspect" in run("train new --add-to model.npz -o model.npz", status=1).err
    assert "no threshold" in run("train new/good --add-to model.npz -o model.npz").err
    for line in "classify model.npz new", "evaluate model.npz new":
        assert "--max-distance" in run(line, status=1).err
        run(f"{line} --max-distance 5")
    run("train new/good --inspect --add-to model.npz -o model.npz --max-distance 0")
    assert set(verdicts(run("classify model.npz new"))) == {"unknown"}


def test_from_strokes_to_maps_with_their_numbers(run):
    strokes = np.zeros((64, 160), np.uint8)
    strokes[30, 10:60] = 2
    strokes[30, 100:150] = 5
    for seed in range(4):
        save(f"scenes/{seed}.png", np.hstack([grain(seed, (64, 80)), grain(seed, (64, 80), 3)]))
    save("scenes/0_paint.png", strokes)
    printed = run("train scenes --label-suffix _paint -d lbp -o model.npz")
    assert "passed over 3 images without labels" in printed.err
    assert "accuracy" not in printed.out
    Path("scenes/0_paint.png").unlink()
    save("paint/1.png", strokes)
    assert "takes --labels" in run("train scenes --add-to model.npz -o model.npz", status=1).err
    run("train scenes/1.png --labels paint --add-to model.npz -o model.npz")

    printed = run("map model.npz scenes -o maps --max-distance 1000").out
    assert [line.split("\t")[0] for line in printed.splitlines()] == ["0", "2", "5", "6"]
    found = np.asarray(Image.open("maps/3.png"))
    assert found.shape == (8, 20)
    assert (set(found[:, :7].ravel()), set(found[:, -7:].ravel())) == ({2}, {5})


@pytest.mark.parametrize("mode", ["LA", "P", "I;16"])
def test_strokes_as_painting_programs_save_them(run, mode):
    save("scenes/a.png", np.hstack([grain(0), grain(1, blur=3)]))
    numbers = [1000, 3000] if mode == "I;16" else [1, 2]
    strokes = np.zeros((64, 128), np.uint16 if mode == "I;16" else np.uint8)
    strokes[30, :40], strokes[30, -40:] = numbers
    strokes[31, 0] = 9  # a soft edge
    Path("paint").mkdir()
    on_canvas = np.where(strokes, strokes, 255)
    if mode == "LA":
        Image.fromarray(np.dstack([on_canvas, 255 * np.sign(strokes)])).save("paint/a.png")
    elif mode == "P":
        Image.fromarray(on_canvas).convert("P").save("paint/a.png", transparency=255)
    else:
        save("paint/a.png", strokes)
    with pytest.warns(UserWarning, match=r"labels \[9\] are not learnt"):
        assert lc.train(["scenes/a.png"], labels=["paint/a.png"]).classes_.tolist() == numbers


def test_large_labels_are_mapped_to_tiffs(run):
    labels = np.tile([300, 4000], (64, 1)).repeat(32, axis=1)
    lc.save_model("model.npz", lc.train([grain(0)], labels=[labels], descriptor="lbp"))
    assert "name a .tif" in run("map model.npz -o a.png", "set/brick/0 a.png", status=1).err
    run("map model.npz set/brick -o maps")
    assert set(np.unique(tifffile.imread("maps/0 a.tif"))) <= {300, 4000}


def test_a_folder_of_maps_loses_no_file(run):
    run("train set --window 32 -d lbp -o model.npz")
    for path in "in/a.png", "in/b.tif", "other/A.jpg", "other/b.tif":
        save(path, grain(0))
    Path("in/broken.png").write_bytes(b"")
    assert "broken.png" in run("map model.npz in -o maps", status=1).err
    assert sorted(path.name for path in Path("maps").iterdir()) == ["a.png", "b.tif"]
    for line, message in [
        ("in other -o new", "would both give"),
        ("in -o in", "both an input and an output"),
        ("in -o new --figure new", "two outputs"),
        ("in -o other", "no earlier map"),
        ("in -o new.png", "each output is a folder"),
    ]:
        assert message in run(f"map model.npz {line}", status=1).err
    assert not Path("new").exists()


@pytest.mark.parametrize("area_or_point", ["Area", "Point"])
@pytest.mark.parametrize(("shear", "level"), [(0, 0), (3, 0), (0, 1)])
def test_a_map_of_a_geotiff_lies_where_it_does(run, area_or_point, shear, level):
    rasterio = pytest.importorskip("rasterio")
    run("train set --window 32 -d lbp -o model.npz")
    transform = rasterio.Affine(20, shear, 300_000, shear, -30, 5_000_000)
    with rasterio.open(
        "scene.gtif", "w", "GTiff", 140, 100, 1, "EPSG:25832", transform, "uint8"
    ) as file:
        file.update_tags(AREA_OR_POINT=area_or_point)
        file.write(grain(0, (100, 140)), 1)
        file.build_overviews([2])
    run(f"map model.npz scene.gtif --step 8x4 --level {level} -o map.tif --distances far.tif")
    across, down = 4 << level, 8 << level
    expected = rasterio.Affine(20 * across, shear * down, 300_000, shear * across, -30 * down, 5e6)
    for name in "map.tif", "far.tif":
        with rasterio.open(name) as found:
            assert found.crs == "EPSG:25832"
            assert found.transform.almost_equals(expected)
