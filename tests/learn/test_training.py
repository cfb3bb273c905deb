"""`train` on whole images, and the `TextureModel` that it gives."""

import pickle

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import lbpcore as lc
import pictures
from lbpcore._sources import Page
from lbpcore._training import validation
from lbpcore._training.copies import copies_of
from pictures import grain

CLASSES = ["fine", "coarse"] * 5
IMAGES = [grain(seed, blur=0.7 + 2 * (seed % 2)) for seed in range(10)]
EMPTY = np.ma.masked_all((64, 64), np.uint8)


def trained(images=IMAGES, classes=CLASSES, **options):
    return lc.train(images, classes, **{"descriptor": "clbp:4", "metric": "kernel"} | options)


def bicubic(image, size):
    return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BICUBIC))


def test_the_kernel_learns_from_four_copies_of_each_image():
    images = [grain(seed, (70, 84), 1 + seed % 2) for seed in range(10)]
    rows = [
        view
        for each in images
        for view in (
            each,
            bicubic(each, (49, 59)),
            bicubic(each[10:60, 12:72], (70, 84)),
            each[:35, :42],
            each[35:, 42:],
        )
    ]
    expected = lc.HistogramClassifier("kernel").fit(
        lc.extract("clbp:4", rows), np.repeat(CLASSES, 5)
    )
    model = trained(images)
    found = model.class_distances(IMAGES)
    np.testing.assert_allclose(
        found, expected.class_distances(model[0].transform(IMAGES)), atol=1e-4
    )
    assert (model.report_.n_images, model.report_.n_scored) == (10, 10)


@pytest.mark.parametrize(
    "options", [{"copies": False}, {"grid": 2}, {"metric": "mahalanobis"}, {"window": 64}], ids=str
)
def test_when_there_are_no_copies(options):
    assert len(trained(**options)[1].models_) == 10


def test_a_copy_that_is_too_small_or_empty_is_left_out():
    assert len(trained([each[:5, :5] for each in IMAGES], descriptor="lbp")[1].models_) == 40
    masks = [np.arange(64) < 30 + np.zeros((64, 1))] * 10
    assert len(trained(masks=masks)[1].models_) == 40


@pytest.mark.parametrize("dtype", pictures.DTYPES)
def test_copies_keep_the_pixel_type_and_its_range(dtype):
    image = pictures.picture("two-level", (2, 30, 40), dtype)
    copies = [page.pixels for page in copies_of(Page(image))]
    assert [each.shape for each in copies] == [(2, 21, 28), (2, 30, 40), (2, 15, 20), (2, 15, 20)]
    assert all(each.dtype == image.dtype for each in copies)
    assert all(each.min() >= image.min() for each in copies)
    assert dtype == "u1" or all(each.max() <= image.max() for each in copies)


def test_an_offset_costs_a_copy_no_precision():
    image = IMAGES[0].astype(np.int64)
    plain, offset = (next(copies_of(Page(each))).pixels for each in (image, image + 10**12))
    assert np.abs(offset - 10**12 - plain).max() <= 1


@pytest.mark.parametrize("fill", [-9999, np.finfo(np.float32).min])
def test_a_fill_outside_the_mask_costs_a_copy_no_precision(fill):
    image = IMAGES[0] / np.float32(255)
    mask = np.broadcast_to(np.arange(64) > 20, image.shape)
    filled = np.where(np.arange(64) > 10, image, np.float32(fill))
    plain, found = (next(copies_of(Page(each, mask))) for each in (image, filled))
    np.testing.assert_allclose(found.pixels[found.mask], plain.pixels[plain.mask], atol=1e-6)


def test_no_data_does_not_leak_into_a_copy():
    is_hidden = np.tri(64, dtype=bool)
    shrunk = [
        next(copies_of(Page(np.ma.masked_array(np.where(is_hidden, fill, IMAGES[0]), is_hidden))))
        for fill in (np.uint8(0), np.uint8(255))
    ]
    assert 0.5 < shrunk[0].pixels.mask.mean() < 0.6
    np.testing.assert_array_equal(shrunk[0].pixels.filled(0), shrunk[1].pixels.filled(0))


def test_every_kind_of_source_gives_the_same_model(tmp_path):
    colours = [np.dstack([each, each.T, each // 2]) for each in IMAGES]
    paths = [tmp_path / f"{index}.png" for index in range(10)]
    for path, image in zip(paths, colours, strict=True):
        Image.fromarray(image).save(path)
    mask = np.tri(64, k=20)
    options = {"descriptor": "lbp+intensity:4", "channel_axis": -1}
    expected = trained(colours, masks=[mask] * 10, **options)[1].models_
    assert expected.shape == (50, 42)
    for sources in np.array(colours), paths, iter(paths), (each.read_bytes() for each in paths):
        model = trained(sources, iter(CLASSES), masks=(mask for _ in paths), **options)
        np.testing.assert_array_equal(model[1].models_, expected)


def test_by_default_both_metrics_are_tried(capsys):
    report = lc.train(IMAGES, CLASSES, progress=True).report_
    assert report.accuracies == {"kernel": 1, "mahalanobis": 1}
    assert (report.metric, report.accuracy, report.n_sampled) == ("kernel", 1, None)
    assert 0 < report.guide < 0.5
    assert "cross-validating kernel" in capsys.readouterr().err
    assert lc.train(IMAGES[:2], CLASSES[:2]).report_.accuracy is None


def test_classes_that_differ_only_in_scale_fall_back_to_mahalanobis():
    blurs = 1.2 * 1.12 ** np.arange(6)
    images = [grain(seed, blur=blurs[seed % 6]) for seed in range(120)]
    model = lc.train(images, np.arange(120) % 6, descriptor="lbp+lbp:8,2")
    assert model.report_.accuracies["mahalanobis"] > model.report_.accuracies["kernel"]
    assert (model[1].metric, len(model[1].models_)) == ("mahalanobis", 120)


def test_groups_and_crops_do_not_inflate_the_accuracy():
    """In both cases, the classes cannot be told apart."""
    specimens = np.arange(16).repeat(5)
    images = [grain(seed, 96, 0.5 * 1.12**each) for seed, each in enumerate(specimens)]
    assert lc.train(images, specimens % 2, groups=specimens).report_.accuracy < 0.6
    crops = [grain(seed)[shift:, shift:] for seed in range(40) for shift in (0, 2)]
    assert lc.train(crops, np.arange(80) // 2 % 2).report_.accuracy < 0.75


def test_a_sample_chooses_the_metric_and_all_the_images_train(monkeypatch):
    monkeypatch.setattr(validation, "_MOST_IMAGES", 12)
    model = trained([grain(seed, blur=1 + seed % 2) for seed in range(20)], CLASSES * 2)
    assert (model.report_.n_sampled, model.report_.n_scored) == (12, 12)
    assert len(model[1].models_) == 100


def test_bad_input_is_named():
    for arguments, message in [
        ({"classes": None}, "either classes"),
        ({"labels": IMAGES}, "either classes"),
        ({"classes": CLASSES[1:]}, "10 sources, but 9 classes"),
        ({"classes": [0.5] * 10}, "whole numbers"),
        ({"classes": [1, "a"] * 5}, "mix text"),
        ({"classes": [1] * 10}, "two classes"),
        ({"groups": [1]}, "1 groups"),
        ({"step": 4}, "step needs a window"),
        ({"window": 16, "grid": 2}, "no grid"),
        ({"metric": "euclid"}, "metric"),
        ({"descriptor": "lpb"}, "lpb"),
        ({"images": [b"no image", *IMAGES[1:]]}, "source 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            trained(**arguments)


def test_an_empty_image_teaches_nothing_and_gets_no_class():
    with pytest.warns(UserWarning, match="source 10: it has no pixel to count"):
        model = trained([*IMAGES, EMPTY], [*CLASSES, "fine"])
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="class other"):
        trained([*IMAGES, EMPTY], [*CLASSES, "other"])
    with pytest.raises(ValueError, match="blank: it has no pixel"):
        model.predict([IMAGES[0], lc.Source(EMPTY, name="blank")])
    assert model.score([IMAGES[1], EMPTY], ["coarse", "coarse"]) == 0.5
    model[1].unknown = "?"
    assert model.predict([IMAGES[0], EMPTY]).tolist() == ["fine", "?"]
    assert model.score([EMPTY], ["?"]) == 0


def test_a_model_is_still_a_pipeline(tmp_path):
    model = trained()
    rows = model[:1].transform(IMAGES)
    np.testing.assert_array_equal(model.decision_function(IMAGES), model[1].decision_function(rows))
    lc.save_model(tmp_path / "model.npz", model)
    loaded = lc.load_model(tmp_path / "model.npz")
    unpickled = pickle.loads(pickle.dumps(model))
    assert b"lbpcore." not in pickle.dumps(model)
    assert (loaded.report_, unpickled.report_) == (None, model.report_)
    for each in loaded, unpickled:
        assert type(each) is lc.TextureModel
        np.testing.assert_allclose(each.class_distances(IMAGES), model.class_distances(IMAGES))

    assert cross_val_score(clone(model), IMAGES, CLASSES, cv=2).min() == 1
    assert len(model.fit(IMAGES, CLASSES)[1].models_) == 10
    assert model.report_ is None
    model.set_params(histogramclassifier=LogisticRegression(C=100)).fit(IMAGES, CLASSES)
    assert model.predict(IMAGES).tolist() == CLASSES


def test_a_kernel_model_can_grow_and_shrink():
    rows = lc.extract("clbp:4", IMAGES)
    whole = lc.HistogramClassifier("kernel").fit(rows, CLASSES)
    grown = lc.HistogramClassifier("kernel").partial_fit(rows[::2], CLASSES[::2])
    with pytest.raises(ValueError, match="two classes"):
        grown.predict(rows)
    grown.partial_fit(rows[1::2], CLASSES[1::2]).partial_fit(rows[:1] ** 2, ["odd"]).forget("odd")
    np.testing.assert_allclose(grown.class_distances(rows), whole.class_distances(rows), atol=1e-4)
    with pytest.raises(ValueError, match="up to 1,000 classes"):
        lc.HistogramClassifier("kernel").fit(np.ones((1001, 3)), np.arange(1001))


def test_a_string_will_do_for_a_descriptor(tmp_path):
    assert lc.Concat("lbp:4", lc.Joint("lbp", "lpq")) == lc.Concat(
        lc.LBP(4), lc.Joint(lc.LBP(), lc.LPQ())
    )
    assert lc.Prefiltered("lbp", lc.Median(3)).descriptor == lc.LBP()
    with lc.extract_to(tmp_path / "rows.npz", "lbp:4", IMAGES) as table:
        np.testing.assert_array_equal(table.features, lc.extract(lc.LBP(4), IMAGES))
    model = clone(trained()).set_params(texturefeatures__descriptor=str(tmp_path / "rows.npz"))
    lc.save_model(tmp_path / "model.npz", model.fit(IMAGES, CLASSES))
    (tmp_path / "rows.npz").unlink()
    assert lc.load_model(tmp_path / "model.npz")[0].get_params()["descriptor__P"] == 4


@pytest.mark.parametrize(
    ("metric", "copies", "accuracy"),
    [("mahalanobis", False, 0.939), ("kernel", False, 0.969), ("kernel", True, 0.974)],
)
def test_one_image_a_class_of_outex(data_folder, metric, copies, accuracy):
    paths = np.array(sorted(data_folder("outex-24").glob("*/*"))).reshape(24, 20)
    classes = np.arange(24)
    model = lc.train(paths[:, 0], classes, metric=metric, copies=copies)
    assert model.score(paths[:, 1:].ravel(), classes.repeat(19)) == pytest.approx(
        accuracy, abs=0.01
    )
