"""What docs/migrating.md says of other tools, checked with its own code against those tools."""

import re
from pathlib import Path

import numpy as np
import pytest
from skimage import data, feature

import lbpcore as lc

PAGE = (Path(__file__).parents[1] / "docs/migrating.md").read_text("utf-8")


@pytest.fixture(scope="module")
def page():
    names = {}
    exec("".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)), names)
    return names


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@pytest.mark.parametrize(
    ("method", "mapping"), re.findall(r'`"(\w+)"` \| `LBP\(P, R, "(\w+)"', PAGE)
)
def test_scikit_images_methods_on_an_image_without_ties(rng, method, mapping):
    image = rng.random((200, 200))
    theirs = feature.local_binary_pattern(image, 8, 2, method)
    if method == "ror":
        theirs = np.unique(theirs, return_inverse=True)[1].reshape(image.shape)
    np.testing.assert_array_equal(lc.LBP(8, 2, mapping, border="constant").codes(image), theirs)


def test_scikit_images_variance(photo):
    theirs = np.nan_to_num(feature.local_binary_pattern(photo, 8, 2, "var"))
    np.testing.assert_allclose(lc.VAR(8, 2, border="constant").values(photo), theirs, atol=1e-9)


@pytest.mark.parametrize(("radius", "points"), [(1, 8), (2, 12), (2, 16), (3, 6)])
def test_mahotas(page, photo, radius, points):
    mahotas = pytest.importorskip("mahotas")
    for image in (photo[100:300, 100:300], data.brick()):
        theirs = mahotas.features.lbp(image, radius, points)
        assert (
            np.abs(page["like_mahotas"](image, radius, points) - theirs).sum() / 2
            < image.size / 100
        )
        ours = lc.LBP(points, radius, "ri", border="constant").histogram(image)
        assert np.abs(ours - theirs).sum() / 2 > image.size / 20


def test_opencvs_face_recogniser(page, data_folder):
    cv2, folder = pytest.importorskip("cv2"), data_folder("orl-faces")
    faces = np.array(
        [lc.read_image(folder / f"s{p}/{i}.pgm") for i in range(1, 11) for p in range(1, 41)]
    )
    rows, people = np.array(list(map(page["lbph"], faces))), np.tile(np.arange(40, dtype="i4"), 10)
    theirs = cv2.face.LBPHFaceRecognizer_create()
    theirs.train(list(faces[:30]), people[:30])
    theirs.update(list(faces[30:80]), people[30:80])
    ours = (
        page["recogniser"](80).fit(rows[:30], people[:30]).partial_fit(rows[30:80], people[30:80])
    )
    assert np.abs(rows[:80] - np.concatenate(theirs.getHistograms())).sum() / 2 < 0.01 * 80 * 64

    distances = [theirs.predict(face)[1] for face in faces[80:]]
    np.testing.assert_allclose(2 * 64 * ours.kneighbors(rows[80:])[0][:, 0], distances, rtol=0.02)
    theirs.setThreshold(80)
    expected = np.array([theirs.predict(face)[0] for face in faces[80:]])
    assert 0.1 < (expected == -1).mean() < 0.9
    assert (ours.predict(rows[80:]) == expected).mean() > 0.99
