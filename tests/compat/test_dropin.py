import platform
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import feature

import lbpcore as lc
import pictures
import reference

pytestmark = pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")

METHODS = ["default", "ror", "uniform", "nri_uniform", "var"]
ON_X86 = platform.machine().lower() in ("x86_64", "amd64")
x86_only = pytest.mark.skipif(not ON_X86, reason="scikit-image rounds ties otherwise here")


def check(image, P, R, method, workers=None):
    oracle = feature.local_binary_pattern if ON_X86 else reference.skimage_lbp
    expected = oracle(np.array(image), P, R, method)
    found = lc.local_binary_pattern(image, P, R, method, workers=workers)
    assert found.dtype == np.float64
    np.testing.assert_array_equal(found, expected, strict=True)


@given(
    pictures.images(),
    st.integers(1, 31) | st.sampled_from([8, 16, 24]),
    pictures.radii | st.sampled_from([0, -1, -2.5, 45, 1e3, 1e9]),
    st.sampled_from(METHODS),
    pictures.workers,
)
def test_any_image_and_circle(isa, image, P, R, method, workers):
    check(image, P, R, method, workers)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_photograph(isa, photo, method, dtype):
    image = photo[100:260, 150:400]
    image = (image / 255 if dtype[0] == "f" else image * (97.0 if dtype != "u1" else 1)).astype(
        dtype
    )
    for P, R in [(8, 1), (16, 2), (24, 3), (7, 1.3)]:
        check(image, P, R, method)


@pytest.mark.parametrize("width", pictures.WIDTHS)
def test_widths_around_each_block_size(isa, width):
    for dtype, method in [("u1", "default"), ("f8", "uniform"), ("u1", "var")]:
        check(pictures.picture("smooth", (19, width), dtype, seed=2), 8, 1, method)


@pytest.mark.parametrize("kind", ["smooth", "ramp", "two-level"])
@pytest.mark.parametrize("shape", [(12, 4200), (4200, 12)])
def test_rounding_follows_the_position(isa, kind, shape):
    check(pictures.picture(kind, shape), 16, 2, "default", workers=2)


def test_image_over_2048_a_side(photo):
    check(np.tile(photo, (5, 5))[:2100, :2100], 8, 1, "uniform", workers=2)


@pytest.mark.parametrize("R", [0.1, 0.3, 0.45, 1])
def test_flat_first_row_and_column(isa, R):
    """There, and only there, scikit-image's weights may not add up to 1."""
    for level in range(0, 256, 3):
        check(np.full((3, 5), level, np.uint8), 31, R, "default")


@pytest.mark.parametrize("method", METHODS)
def test_nan_and_infinity(isa, rng, method):
    image = rng.choice(
        [0, 1.5, 2, -3, 1e308, np.nan, np.inf, -np.inf], (30, 70), p=[0.23] * 4 + [0.02] * 4
    )
    for P, R in [(4, 1), (8, 1), (5, 2.5), (8, 40), (8, 0)]:
        check(image, P, R, method)


@pytest.mark.parametrize(("P", "method"), [(33, "uniform"), (283, "uniform"), (128, "nri_uniform")])
def test_many_points(isa, photo, P, method):
    check(photo[100:150, 200:280], P, 7, method)


@x86_only
@pytest.mark.parametrize("P", [129, 200, 257, 300, 520])
def test_nri_uniform_keeps_the_8_bit_overflow(P):
    y, x = np.mgrid[-40:41, -40:41]
    for image in (x * x + y * y, -x * x - y * y):
        for R in (3, 30):
            check(image, P, R, "nri_uniform")


@x86_only
@given(pictures.images(wide=False), pictures.radii, st.sampled_from(METHODS))
def test_the_reference_is_scikit_image(image, R, method):
    expected = feature.local_binary_pattern(np.array(image), 12, R, method)
    np.testing.assert_array_equal(reference.skimage_lbp(image, 12, R, method), expected)


def test_loose_arguments(photo):
    image = photo[:9, :9]
    expected = lc.local_binary_pattern(image, 8, 1, "uniform")
    for P in (8.0, 8.5, np.uint8(8), np.array(8)):
        found = lc.local_binary_pattern(image.tolist(), P, np.float32(1), "UNIFORM")
        np.testing.assert_array_equal(found, expected)


def test_true_bytes_other_than_one():
    check(np.array([[0, 255, 255], [255, 0, 1]], np.uint8).view(bool), 8, 1, "var")


def test_the_float_warning_is_the_same():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for module in (feature, lc):
            module.local_binary_pattern(np.ones((3, 3)), 8, 1)
            module.local_binary_pattern(np.ones((3, 3), int), 8, 1)
    theirs, ours = seen
    assert (ours.category, str(ours.message)) == (theirs.category, str(theirs.message))
    assert ours.filename == __file__


@pytest.mark.parametrize(("shape", "R"), [((300, 300), 1e12), ((50_000, 1), 20_000)])
def test_a_huge_radius_costs_little_memory(shape, R):
    tracemalloc.start()
    check(pictures.picture("noise", shape), 4, R, "default")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"image": np.zeros((0, 3))}, ValueError, "image .* empty"),
        ({"image": np.zeros(5)}, ValueError, "image must be 2-D"),
        ({"image": np.zeros((5, 5, 3))}, ValueError, "image must be 2-D"),
        ({"image": np.zeros((5, 5), complex)}, TypeError, "image .* complex"),
        ({"image": np.zeros((5, 5), object)}, TypeError, "image .* object"),
        ({"image": [[1, 2], [3]]}, ValueError, "image is not a rectangular"),
        ({"P": 0}, ValueError, "P"),
        ({"P": 32}, ValueError, "P.* 31"),
        ({"P": 32, "method": "ror"}, ValueError, "P.* 31"),
        ({"P": 10**12, "method": "uniform"}, ValueError, "P"),
        ({"P": "8"}, TypeError, "P"),
        ({"R": np.nan}, ValueError, "R must be finite"),
        ({"R": np.inf}, ValueError, "R must be finite"),
        ({"method": "riu2"}, ValueError, "method"),
        ({"method": None}, ValueError, "method"),
        ({"workers": 0}, ValueError, "workers"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        lc.local_binary_pattern(**{"image": np.zeros((5, 5), int), "P": 8, "R": 1} | change)
