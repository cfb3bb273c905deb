import pickle

import numpy as np
import pytest
import tifffile
from skimage import data
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lbpcore as lc
from lbpcore._model import windowing

TEXTURES = np.array([texture()[:128, :160] for texture in (data.brick, data.grass, data.gravel)])
MOSAIC = np.choose(np.add.outer(range(75), range(101)) // 60, TEXTURES[:, -75:, -101:])


def trained(descriptor=None, metric="chi2", *, norm="l1", colour=False, **settings):
    patches = TEXTURES[:, :64].reshape(3, 2, 32, 5, 32).swapaxes(2, 3).reshape(-1, 32, 32)
    if colour:
        patches = coloured(patches)
    features = lc.TextureFeatures(descriptor, norm=norm, channel_axis=-1 if colour else None)
    model = make_pipeline(features, lc.HistogramClassifier(metric, **settings))
    return model.fit(patches, np.repeat(["brick", "grass", "gravel"], 10))


def coloured(images):
    return np.stack([images, images[..., ::-1], images // 3], axis=-1)


def assert_is_the_windows_map(result, model, image, window, step, mask=None):
    """Compare the unmasked entries with `histogram` and the classifier."""
    features, classifier = model
    options = {"norm": features.norm, "channel_axis": features.channel_axis, "mask": mask}
    rows = features.descriptor_.histogram(image, window=window, step=step, centred=True, **options)
    if features.channel_axis is not None:
        rows = np.concatenate(rows, axis=-1)
    assert result.classes.shape == result.distances.shape == rows.shape[:2]
    np.testing.assert_array_equal(result.classes.mask, result.distances.mask)
    rows = rows[~result.classes.mask]
    nearest = classifier.class_distances(rows).min(axis=1)
    np.testing.assert_allclose(result.distances.compressed(), nearest, rtol=1e-5, atol=2e-6)
    labels = np.append(classifier.classes_, "?")[result.classes.compressed()]
    np.testing.assert_array_equal(labels, classifier.predict(rows))


@pytest.mark.parametrize("descriptor", [lc.LBP(), lc.Concat(lc.LETRIST(), lc.CLBP())], ids=str)
@pytest.mark.parametrize("metric", ["chi2", "log_likelihood", "mahalanobis", "kernel"])
@pytest.mark.parametrize(("window", "step"), [(32, None), ((20, 31), (7, 4))])
def test_tiles_leave_no_seams(monkeypatch, descriptor, metric, window, step):
    monkeypatch.setattr(windowing, "_TILE_SIDE", 30)
    model = trained(descriptor, metric)
    result = lc.predict_map(model, MOSAIC, window=window, step=step, workers=2)
    assert (result.classes.dtype, result.distances.dtype) == (np.int32, np.float32)
    assert not result.classes.mask.any()
    assert_is_the_windows_map(result, model, MOSAIC, window, step)


@pytest.mark.parametrize("size", [(32, 32), (33, 32), (32, 45), (41, 36)])
@pytest.mark.parametrize("step", [1, 5])
def test_windows_that_repeat_at_the_edges(size, step):
    model = trained(lc.CLBP(), "chi2")
    image = MOSAIC[: size[0], : size[1]]
    result = lc.predict_map(model, image, window=32, step=step)
    assert not result.classes.mask.any()
    assert_is_the_windows_map(result, model, image, 32, step)


@pytest.mark.parametrize("metric", ["chi2", "log_likelihood", "intersection"])
@pytest.mark.parametrize(
    "settings",
    [
        {"models": "class", "max_distance": 0.06, "unknown": "?"},
        {"models": "class", "norm": None, "weights": [1, 3]},
        {"models": "class", "colour": True},
        {"n_neighbors": 3},
    ],
    ids=str,
)
def test_a_map_at_step_1_follows_the_classifiers_settings(metric, settings):
    model = trained(lc.Concat(lc.LBP(8, 1), lc.LBP(8, 2)), metric, **settings)
    image = coloured(MOSAIC) if "colour" in settings else MOSAIC
    mask = np.arange(101) > 20
    result = lc.predict_map(model, image, window=12, step=1, mask=mask)
    assert result.classes.shape == MOSAIC.shape
    assert_is_the_windows_map(result, model, image, 12, 1, mask)


@pytest.mark.parametrize(("min_coverage", "n_masked"), [(0, 1), (0.25, 1), (0.5, 2), (1, 2)])
@pytest.mark.parametrize("is_no_data", [False, True])
def test_too_little_coverage_is_masked(min_coverage, n_masked, is_no_data):
    image = MOSAIC[:32, :96]
    is_outside = np.broadcast_to(np.arange(96) < 56, image.shape)
    given = np.ma.masked_array(image, is_outside) if is_no_data else image
    mask = None if is_no_data else ~is_outside
    result = lc.predict_map(trained(), given, window=32, mask=mask, min_coverage=min_coverage)
    assert result.classes.mask.tolist() == [[True] * n_masked + [False] * (3 - n_masked)]
    assert_is_the_windows_map(result, trained(), given, 32, None, mask)


def test_a_streamed_slide_gives_the_arrays_map(tmp_path, capsys):
    slide = np.tile(MOSAIC, (29, 21))
    thumbnail = np.add.outer(range(len(slide) // 3), range(slide.shape[1] // 3)) > 900
    tifffile.imwrite(tmp_path / "slide.tif", slide, tile=(256, 256))
    model = trained(lc.CLBP(), "mahalanobis")
    source = lc.Source(tmp_path / "slide.tif", mask=thumbnail)
    result = lc.predict_map(model, source, window=64, step=50, progress=True)
    assert "100%" in capsys.readouterr().err
    assert 0.2 < result.classes.count() / result.classes.size < 0.4
    assert_is_the_windows_map(result, model, slide, 64, 50, thumbnail.repeat(3, 0).repeat(3, 1))
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.step, copy.image_size) == ((50, 50), slide.shape)


def test_what_makes_no_sense_is_refused():
    for options, message in [
        ({"window": None}, "needs a window size"),
        ({"window": 80}, "larger than the image"),
        ({"window": 0}, "window"),
        ({"step": 33}, "step .* is larger than the window"),
        ({"step": 0}, "step"),
        ({"min_coverage": 50}, "min_coverage"),
        ({"image": TEXTURES}, "must be one image"),
        ({"image": lc.Source(MOSAIC, labels=MOSAIC)}, "it has labels"),
        ({"model": trained(colour=True), "image": coloured(MOSAIC)[..., :2]}, "2 channels"),
        ({"model": trained().set_params(texturefeatures__grid=2)}, "grid"),
        ({"model": trained(lc.VAR()), "image": MOSAIC / 255}, "float"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.predict_map(**{"model": trained(), "image": MOSAIC, "window": 32} | options)
    with pytest.raises(TypeError, match="Pipeline"):
        lc.predict_map(trained()[1], MOSAIC, window=32)


def test_names_tell_unknown_and_masked_entries_from_classes():
    image = np.ma.masked_array(np.hstack([TEXTURES[0, :32, :32], np.zeros((32, 64), "u1")]))
    image[:, 64:] = np.ma.masked
    model = trained()
    result = lc.predict_map(model, image, window=32, max_distance=0.1)
    assert result.names(model).tolist() == [["brick", None, None]]
    assert result.names(model).mask.tolist() == [[False, False, True]]
    assert result.names(trained(unknown="?")).tolist() == [["brick", "?", None]]
    for indices in result.classes, result.classes.filled():
        with pytest.raises(IndexError):
            model.classes_[indices]


def test_any_classifier_with_probabilities_makes_a_map():
    patches = TEXTURES[:, :64].reshape(3, 2, 32, 5, 32).swapaxes(2, 3).reshape(-1, 32, 32)
    model = make_pipeline(lc.TextureFeatures("clbp:4"), StandardScaler(), LogisticRegression())
    model.fit(patches, np.repeat([7, 8, 9], 10))
    mask = np.arange(101) >= 32
    options = {"window": 32, "step": 16, "mask": mask}
    result = lc.predict_map(model, MOSAIC, min_coverage=0, max_distance=0.1, **options)

    rows = lc.CLBP(4).histogram(MOSAIC, centred=True, norm="l1", **options)
    np.testing.assert_array_equal(result.classes.mask, ~rows.any(axis=2))
    probabilities = model[1:].predict_proba(rows[rows.any(axis=2)])
    distances = 1 - probabilities.max(axis=1)
    np.testing.assert_allclose(result.distances.compressed(), distances, atol=1e-5)
    expected = np.where(distances > 0.1, -1, probabilities.argmax(axis=1))
    np.testing.assert_array_equal(result.classes.compressed(), expected)
    assert set(result.names(model).compressed()) == {8, 9, None}
