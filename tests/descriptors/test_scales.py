"""What was fitted, and depends on the pixels' scale, refuses pixels on another."""

import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import lbpcore as lc

SCALED = [
    lc.VAR(),
    lc.VAR(cuts=[0.001, 9]),
    lc.LTP(threshold=0.02),
    lc.Concat(lc.LBP(), lc.Joint(lc.LBP(), lc.VAR())),
    lc.Prefiltered(lc.LTP(threshold=0.02), lc.Median()),
    lc.Prefiltered(lc.VAR(), lc.TanTriggs()),
]
SCALES = {
    "8 bits": np.uint8(1),
    "12 bits": np.uint16(16),
    "16 bits": np.uint16(257),
    "to 255": 1.0,
    "to 1": 1 / 255,
}


def model_of(descriptor, images):
    model = make_pipeline(lc.TextureFeatures(descriptor), lc.HistogramClassifier())
    return model.fit(images, range(len(images)))


@pytest.mark.parametrize("descriptor", SCALED, ids=lambda d: type(d).__name__)
@pytest.mark.parametrize(
    ("trained", "given"),
    [("8 bits", "16 bits"), ("12 bits", "16 bits"), ("to 255", "to 1"), ("to 1", "to 255")],
)
def test_another_scale_is_refused(photo, tmp_path, descriptor, trained, given):
    images = photo[:256].reshape(2, 128, 512)
    model = model_of(descriptor, images * SCALES[trained])
    lc.save_model(tmp_path / "model.npz", model)
    for same in (model, lc.load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert same.predict(images * SCALES[trained]).tolist() == [0, 1]
        with pytest.raises(ValueError, match="was fitted on"):
            same.predict(images * SCALES[given])


@pytest.mark.parametrize("descriptor", SCALED, ids=lambda d: type(d).__name__)
@pytest.mark.parametrize("scale", [np.uint16(16), 1.0, 1 / 255])
def test_ordinary_images_are_accepted(photo, descriptor, scale):
    image = photo[:200, :300] * scale
    hot = image.copy()
    hot[::20, ::20] = 15 * image.max()
    flats = [np.full_like(image, level) for level in (0, 0.5, 15 * image.max())]
    dark = (photo[:200, :300] // 50) * scale
    others = [hot, dark, 3 * image, *flats, np.ma.masked_array(15 * image, image > 10 * scale)]
    assert model_of(descriptor, [image])[0].transform(others)[:-1].any(axis=1).all()


def test_only_what_depends_on_the_scale_remembers_it(photo):
    for descriptor in (lc.LBP(), lc.LETRIST(), lc.Prefiltered(lc.CLBP(), lc.TanTriggs())):
        assert model_of(descriptor, [photo]).predict([photo / 255]) == 0
    for image in (photo, photo / 255):
        assert lc.LTP(threshold=0.02).histogram(image).any()


def test_every_way_in_checks_the_whole_image(photo):
    var, deep = lc.VAR().fitted(photo.astype("u2") * 16), photo.astype("u2") * 257
    for describe in (
        var.codes,
        lambda image: var.histogram(image, window=64, workers=2),
        lambda image: lc.extract(var, [image[:64, :64]]),
        lambda image: lc.dask.histogram(var, image).compute(),
    ):
        with pytest.raises(ValueError, match="over 1%"):
            describe(deep)
    assert var.histogram(deep, mask=photo < 50).any()
