"""Models with a window: of classes, from strokes, and inspectors."""

import math
import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image

import lbpcore as lc
from lbpcore._model import summary, windowing
from lbpcore._training import samples
from pictures import grain

DESCRIPTOR = lc.Concat(lc.LBP(), lc.CLBP(4, means="mask"))
CLASSES = ["fine", "coarse"] * 3
IMAGES = [grain(seed, (96, 112), 1 + seed % 2) for seed in range(6)]
PARTS = [grain(seed, (64, 80)) for seed in range(23)]


def entries(image, window, step, mask=None):
    """Give the rows of a map's entries, with its two axes."""
    return DESCRIPTOR.histogram(image, window=window, step=step, centred=True, norm="l1", mask=mask)


def flat(rows):
    return rows.reshape(-1, rows.shape[-1])


def scratched(seed):
    """Give a part with a scratch, and its outline."""
    outline = np.zeros((64, 80), bool)
    outline[20 + seed % 9 :][:4, 10:50] = True
    return np.where(outline, np.uint8(5), grain(seed, (64, 80))), outline


@pytest.mark.parametrize("metric", ["mahalanobis", "kernel", "chi2", "log_likelihood"])
def test_an_images_distance_is_the_mean_over_its_map(monkeypatch, metric):
    monkeypatch.setattr(windowing, "_TILE_SIDE", 40)
    model = lc.train(IMAGES, CLASSES, descriptor=DESCRIPTOR, metric=metric, window=24, step=10)
    probe = grain(9, (75, 101))
    mask = np.tri(75, 101, 30, bool)
    is_covered = ~lc.predict_map(model, probe, step=10, mask=mask).classes.mask
    expected = model[1].class_distances(entries(probe, 24, 10, mask)[is_covered]).mean(axis=0)
    sources = [lc.Source(probe, mask=mask)]
    np.testing.assert_allclose(model.class_distances(sources)[0], expected, rtol=1e-4)
    assert model.decision_function(sources)[0] == pytest.approx(-np.diff(expected)[0], abs=1e-3)
    assert model.predict(sources).tolist() == ["fine"]
    model[1].set_params(max_distance=0.99 * expected.min(), unknown="?")
    assert model.score(sources, ["?"]) == 1
    with pytest.raises(ValueError, match=r"source 0.*larger than the image"):
        model.predict([probe[:20]])


def test_a_slide_is_met_as_its_array_is(tmp_path):
    slide = np.tile(grain(9, 300), (7, 7))
    tifffile.imwrite(tmp_path / "slide.tif", slide, tile=(256, 256))
    model = lc.train(IMAGES, CLASSES, descriptor="lbp", window=48)
    expected = model.class_distances([slide])
    model[0].workers = 2
    np.testing.assert_array_equal(model.class_distances([tmp_path / "slide.tif"]), expected)


@pytest.mark.parametrize("is_held", [True, False])
def test_a_summary_stands_for_its_rows(monkeypatch, tmp_path, is_held):
    if not is_held:
        monkeypatch.setattr(samples, "_KEPT_BYTES", 1000)
        monkeypatch.setattr(summary, "_PENDING_BYTES", 1000)
    model = lc.train(
        IMAGES, CLASSES, descriptor=DESCRIPTOR, metric="mahalanobis", window=16, step=4
    )
    rows = DESCRIPTOR.histogram(np.array(IMAGES), window=16, step=4, norm="l1")
    labels = np.repeat(CLASSES, rows[0, ..., 0].size)
    plain = lc.HistogramClassifier("mahalanobis").fit(flat(rows), labels)
    lc.save_model(tmp_path / "model.npz", model)
    assert max((tmp_path / "model.npz").stat().st_size, len(pickle.dumps(model))) < rows.nbytes / 5

    probes = flat(entries(grain(9), 16, 16))
    for each in lc.load_model(tmp_path / "model.npz")[1], pickle.loads(pickle.dumps(model))[1]:
        np.testing.assert_allclose(
            each.class_distances(probes), plain.class_distances(probes), 1e-4
        )
    for each in model[1], plain:
        each.partial_fit(probes, ["fine", "other"] * 8).forget("coarse")
    np.testing.assert_allclose(
        model[1].class_distances(probes), plain.class_distances(probes), 1e-4
    )
    with pytest.raises(ValueError, match="needs the training rows"):
        model.set_params(histogramclassifier__metric="chi2").predict(IMAGES)


def test_a_threshold_holds_for_one_size_of_window():
    model = lc.train_inspector(PARTS, descriptor="lbp", window=16)
    assert lc.predict_map(model, PARTS[0]).step == (8, 8)
    with pytest.raises(ValueError, match="only for windows of 16x16"):
        lc.predict_map(model, PARTS[0], window=32)
    assert (lc.predict_map(model, PARTS[0], window=32, max_distance=0).classes == -1).all()


def test_strokes_pick_entries_that_count_their_whole_windows(monkeypatch):
    monkeypatch.setattr(windowing, "_TILE_SIDE", 24)
    image = np.hstack([grain(0, (61, 50)), grain(1, (61, 49), 2)])
    labels = np.zeros(image.shape, np.uint16)
    labels[[10, 60], 3:58] = 3
    labels[[10, 40], 54:] = 700
    mask = np.arange(99) > 12 + np.zeros((61, 1))
    model = lc.train(
        [image, IMAGES[0], IMAGES[1]],
        labels=[labels, None, np.zeros(IMAGES[1].shape, int)],
        masks=[mask, None, None],
        descriptor=DESCRIPTOR,
        metric="chi2",
    )
    rows = entries(image, 32, 8, mask)
    is_covered = ~lc.predict_map(model, image, mask=mask).classes.mask
    expected = set()
    for row, col in np.argwhere(is_covered):
        present = set(labels[8 * row :, 8 * col :][:8, :8].ravel().tolist()) - {0}
        if len(present) == 1:
            expected.add((*present, rows[row, col].tobytes()))
    found = zip(model.classes_[model[1].model_classes_].tolist(), model[1].models_, strict=True)
    assert {(label, row.tobytes()) for label, row in found} == expected
    assert model.classes_.tolist() == [3, 700]
    assert (model.report_.n_images, model.report_.n_passed_over) == (1, 2)
    assert model.report_.accuracy is None
    with pytest.raises(ValueError, match="two labels"):
        lc.train([image], labels=[labels == 3])
    with pytest.raises(ValueError, match="the label -1"):
        lc.train([image], labels=[labels.astype(int) - 1])


def held_out(rows, defect_rows):
    """Give each good part's distances to the classes, from a classifier of the other folds."""
    for index, own in enumerate(rows):
        good = np.concatenate([each for i, each in enumerate(rows) if i % 5 != index % 5])
        labels = ["good"] * len(good) + ["defect"] * len(defect_rows)
        classifier = lc.HistogramClassifier("mahalanobis").fit([*good, *defect_rows], labels)
        yield classifier.class_distances(own).astype(float)


@pytest.mark.parametrize("false_rejects", [0, 0.05, 0.25])
def test_an_inspectors_threshold_is_a_quantile_of_held_out_parts(false_rejects):
    model = lc.train_inspector(PARTS, descriptor=DESCRIPTOR, false_rejects=false_rejects)
    worst = sorted(each.max() for each in held_out([flat(entries(p, 32, 16)) for p in PARTS], []))
    rank = min(math.ceil((1 - false_rejects) * 24), 23)
    assert model[1].max_distance == pytest.approx(worst[rank - 1], rel=1e-4)
    assert model.report_.false_rejects == pytest.approx(1 - rank / 24)
    bad = scratched(50)[0]
    assert model.predict([PARTS[0], bad]).tolist() == ["good", "unknown"]
    assert model.class_distances([bad]) == lc.predict_map(model, bad).distances.max()


def test_outlines_make_a_second_class_with_an_offset(tmp_path):
    bad, outlines = zip(*map(scratched, range(30, 34)), strict=True)
    # A faint outline, on a good part, brings the two classes near enough to need the offset.
    bad = [*bad, grain(40, (64, 80))]
    outlines = [*outlines, np.ones((64, 80), bool)]
    Image.fromarray(outlines[0]).convert("RGB").save(tmp_path / "outline.png")
    defects = [tmp_path / "outline.png", *outlines[1:], np.zeros((64, 80)), *[None] * 22]
    model = lc.train_inspector(
        [*bad, *PARTS], defects=defects, descriptor=DESCRIPTOR, false_rejects=0.4
    )

    rows = [flat(entries(part, 32, 16)) for part in PARTS]
    touched = [each.reshape(4, 16, 5, 16).any(axis=(1, 3)) for each in outlines]
    defect_rows = np.concatenate([entries(p, 32, 16)[t] for p, t in zip(bad, touched, strict=True)])
    distances = list(held_out(rows, defect_rows))
    rank = math.ceil(0.8 * 24)
    offset = sorted((each[:, 1] ** 2 - each[:, 0] ** 2).max() for each in distances)[rank - 1]
    assert offset > 0
    furthest = sorted(each[:, 1].max() for each in distances)[rank - 1]
    assert model[1].max_distance == pytest.approx(furthest, rel=1e-4)

    labels = ["good"] * (20 * 23) + ["defect"] * len(defect_rows)
    plain = lc.HistogramClassifier("mahalanobis").fit(np.concatenate([*rows, defect_rows]), labels)
    lc.save_model(tmp_path / "model.npz", model)
    for probe, verdict in (scratched(60)[0], "defect"), (PARTS[1], "good"):
        squares = plain.class_distances(flat(entries(probe, 32, 16))) ** 2 + [offset, 0]
        margins = squares[:, 1] - squares[:, 0]
        worst = margins.argmax() if margins.max() > 0 else squares[:, 1].argmax()
        for each in model, lc.load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
            np.testing.assert_allclose(each.class_distances([probe])[0] ** 2, squares[worst], 1e-3)
        assert model.classes_[squares[worst].argmin()] == verdict
    for change in (
        lambda: model[1].forget("defect"),
        lambda: model[1].partial_fit(rows[0][:1], ["good"]),
    ):
        with pytest.raises(ValueError, match="outlined"):
            change()


def test_an_inspector_without_a_fresh_threshold_passes_nothing():
    grown = lc.train_inspector(PARTS, descriptor=DESCRIPTOR)
    grown[1].partial_fit(flat(entries(PARTS[0], 32, 16)), ["good"] * 20)
    for model in grown, lc.train_inspector(PARTS[:1]):
        assert np.isfinite(model.class_distances(PARTS[:2])).all()
        with pytest.raises(ValueError, match="no threshold"):
            model.predict(PARTS[:2])


def test_one_class_with_a_window_is_an_inspector_under_its_own_name():
    model = lc.train(PARTS, ["ok"] * 23, window=32)
    assert model[1].max_distance == lc.train_inspector(PARTS)[1].max_distance
    assert model.predict([PARTS[0], scratched(50)[0]]).tolist() == ["ok", "unknown"]
    assert model.predict([np.ma.masked_all((64, 80), "u1")]).tolist() == ["unknown"]


def test_the_background_beyond_the_halo_changes_nothing():
    mask = np.pad(np.ones((64, 80), bool), 24)
    parts = [np.pad(grain(seed, (96, 112)), 8) for seed in range(6)]
    model = lc.train_inspector(parts, masks=[mask] * 6)
    lit = np.pad(parts[0][8:-8, 8:-8], 8, constant_values=255)
    found = model.class_distances([lc.Source(each, mask=mask) for each in (parts[0], lit)])
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("name", "max_distance", "n_good", "n_bad"),
    [("cracks", 51.6, 2, 12), ("solar-cells", 63.8, 1, 32)],
)
def test_real_surfaces(data_folder, name, max_distance, n_good, n_bad):
    folder = data_folder(name)
    model = lc.train_inspector(sorted(folder.glob("train/good/*")))
    assert model[1].max_distance == pytest.approx(max_distance, abs=0.1)
    for kind, expected in ("good", n_good), ("bad", n_bad):
        n_rejected = np.sum(model.predict(sorted(folder.glob(f"test/{kind}/*"))) != "good")
        assert abs(n_rejected - expected) <= 1
