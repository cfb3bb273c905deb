"""What was fitted, and depends on the pixels' scale, refuses pixels on another."""

import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import lbpcore as lc
from lbpcore._descriptors.fitting import Fitter
from lbpcore._regions import Blocks

SCALED = [
    lc.VAR(),
    lc.Intensity(),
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


@pytest.mark.parametrize("descriptor", SCALED, ids=lambda d: type(d).__name__)
@pytest.mark.parametrize("flaw", ["one hot pixel", "the same hot pixels in all", "one speck"])
def test_a_flaw_in_training_does_not_switch_the_check_off(photo, descriptor, flaw):
    images = photo[:256].reshape(8, 128, 128) * np.uint16(16)
    trained = images.copy()
    if flaw == "one hot pixel":
        trained[3, 5, 5] = 65535
    elif flaw == "one speck":
        trained[3, 20:30, 20:30] = 65535
    else:
        trained[:, ::40, ::40] = 65535
    model = model_of(descriptor, trained)
    with pytest.raises(ValueError, match="over 1%"):
        model.predict(images * np.uint16(16))


def test_small_bright_objects_are_not_taken_for_hot_pixels(rng):
    images = rng.integers(90, 110, (6, 100, 100)).astype("u2")
    images[:3, 40:46, 40:46] = 9000
    crowded = images[0].copy()
    crowded[:20, :20] = 9000
    assert lc.VAR().fitted(images).histogram(crowded).sum() == 98 * 98


@pytest.mark.parametrize("descriptor", SCALED, ids=lambda d: type(d).__name__)
def test_the_training_images_always_pass(rng, descriptor):
    unit = rng.random((4, 30, 30))
    hot = unit.copy()
    hot[0, 3, 3] = 1e6
    sparse = np.zeros((3, 30, 30))
    sparse[:, 9, 9] = 0.5, 200, 1e4
    for images in (hot, sparse, [unit[0], 255 * unit[1]], [unit[0, :5, :5], 1e30 * unit[1]]):
        assert model_of(descriptor, images)[0].transform(images).any(axis=1).all()


def test_a_fit_can_be_shared_between_processes(photo):
    images = photo.reshape(4, 128, 512) * np.array([0.001, 1, 2, 3])[:, None, None]
    descriptor = lc.Concat(lc.VAR(), lc.Intensity(), lc.LTP(threshold=1))
    fitter = Fitter(descriptor)
    fitter.add(Blocks(images[0]), 1)
    for image in images[1:]:
        share = pickle.loads(pickle.dumps(fitter.empty_copy()))
        share.add(Blocks(image), 1)
        fitter.merge(pickle.loads(pickle.dumps(share)))
    assert fitter.result() == descriptor.fitted(images)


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
