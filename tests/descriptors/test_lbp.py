import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
import reference

SMALL_INTEGERS = ["u1", "i1", "u2", "i2"]


@st.composite
def descriptors(draw):
    mapping, most = draw(st.sampled_from([("raw", 32), ("ri", 17), ("u2", 64), ("riu2", 70)]))
    P = draw(st.sampled_from([4, 8, 16]) | st.integers(1, most))
    sampling = draw(st.sampled_from(["bilinear", "bilinear", "nearest"]))
    return lc.LBP(
        P, draw(pictures.radii), mapping, border=draw(pictures.borders), sampling=sampling
    )


def check(lbp, image, workers=None):
    found = lbp.codes(image, workers=workers)
    np.testing.assert_array_equal(found, reference.trimmed(reference.codes(lbp, image)))
    assert found.dtype == np.min_scalar_type(lbp.n_bins - 1)
    if lbp.n_bins < 2**18:
        expected = np.bincount(found.ravel(), minlength=lbp.n_bins)
        np.testing.assert_array_equal(lbp.histogram(image, workers=workers), expected, strict=True)


@given(descriptors(), st.data(), pictures.workers)
def test_equals_the_reference(isa, lbp, data, workers):
    check(
        lbp, data.draw(pictures.images(2 * lbp.halo + 1 if "valid" in lbp.border else 1)), workers
    )


@pytest.mark.parametrize(("P", "R"), [(8, 1), (16, 2), (24, 3), (13, 1.7)])
@pytest.mark.parametrize("scale", [1, 16, 257])
def test_photograph(isa, photo, P, R, scale):
    check(lc.LBP(P, R, "raw"), photo[50:300] if scale == 1 else photo[50:300].astype("u2") * scale)


def test_every_near_tie_of_the_unit_circle(isa):
    """All the 8-bit corners whose sides could nearly cancel them."""
    corner, nudge, centre = np.meshgrid(range(256), range(-3, 4), range(256), sparse=True)
    sides = 2 * centre - np.rint((corner - centre) * 70711 / 29289).astype(int) + nudge
    corner, centre, sides = (
        a[(sides >= 0) & (sides <= 510)] for a in np.broadcast_arrays(corner, centre, sides)
    )
    outer = np.column_stack([corner, sides // 2]).ravel()
    image = np.array(
        [outer, np.column_stack([sides - sides // 2, centre]).ravel(), outer], np.uint8
    )
    check(lc.LBP(8, 1, "raw"), image)


@pytest.mark.parametrize(
    "lbp", [lc.LBP(1024, 45), lc.LBP(8, 512, "raw", border="mirror"), lc.LBP(24, 3, "ri")], ids=repr
)
def test_at_the_limits(photo, lbp):
    check(lbp, photo[100:200, 200:310])


@given(
    pictures.images(9, SMALL_INTEGERS, wide=False),
    st.sampled_from([4, 8, 12, 24]),
    st.floats(0.5, 3),
)
@example(pictures.picture("smooth", (40, 40)), 12, 1.00001)  # half of R is a tie to round
def test_invariances(image, P, R):
    lbp = lc.LBP(P, R)
    codes, wide = lbp.codes(image), image.astype(np.int64)
    np.testing.assert_array_equal(lbp.codes(image[1:, 2:]), codes[1:, 2:])
    np.testing.assert_array_equal(lbp.codes(np.rot90(image)), np.rot90(codes))
    np.testing.assert_array_equal(lbp.codes(wide + 1_000_003), codes)
    np.testing.assert_array_equal(lbp.codes(wide * 7), codes)
    for dtype in ("i4", "f4", "f8", "longdouble"):
        np.testing.assert_array_equal(lbp.codes(image.astype(dtype)), codes)


def test_nearest_sampling_survives_any_increasing_map(photo):
    lbp = lc.LBP(8, 1, "raw", sampling="nearest")
    np.testing.assert_array_equal(lbp.codes(np.sqrt(photo.astype(float))), lbp.codes(photo))
    assert lbp.codes([[9, 0, 0], [0, 5, 5], [0, 0, 9]]).item() == 0b10001001


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_flat_float_images_are_all_ones_and_have_no_variance(isa, dtype):
    flat = (np.arange(256) / 255).astype(dtype)[:, None, None] * np.ones((7, 9), dtype)
    assert (lc.LBP(24, 3, "raw").codes(flat) == 2**24 - 1).all()
    assert (lc.VAR(24, 3).values(flat) == 0).all()


def test_every_half_precision_number(isa):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    image = halves[np.isfinite(halves)].reshape(-1, 64)
    np.testing.assert_array_equal(lc.VAR().values(image), lc.VAR().values(image.astype(float)))


def test_32_bit_codes_are_not_negative():
    assert lc.LBP(32, 1, "raw").codes(np.zeros((3, 3))).item() == 2**32 - 1


def test_histogram_keeps_its_unused_top_bins():
    peak = np.pad([[9]], 1)
    assert lc.LBP(8, 1, "raw").histogram(peak).tolist() == [1] + [0] * 255


@pytest.mark.parametrize(
    ("P", "mapping", "n_bins"), [(8, "ri", 36), (16, "ri", 4116), (8, "u2", 59), (16, "u2", 243)]
)
def test_tables(P, mapping, n_bins):
    lbp = lc.LBP(P, 1, mapping)
    bits = (np.arange(2**P) >> np.arange(P)[:, None] & 1).astype(bool)
    np.testing.assert_array_equal(lbp.table, reference.labels(bits, mapping))
    assert lbp.n_bins == n_bins == len(set(lbp.bin_names()))
    for label, name in enumerate(lbp.bin_names()):
        if not name.endswith("nonuniform"):
            assert lbp.table[int(name[-P:], 2)] == label


def test_own_table(photo, rng):
    table = rng.integers(0, 300, 256)
    lbp = lc.LBP(8, 1, table)
    check(lbp, photo[:60])
    assert lbp.n_bins == table.max() + 1 == len(lbp.bin_names())
    table[:] = 0
    assert lbp.table.any()


def test_stacks_and_channels(rng):
    lbp, images = lc.LBP(), rng.integers(0, 255, (2, 5, 12, 14, 3), np.uint8)
    expected = np.array(
        [[[lbp.codes(c) for c in np.moveaxis(i, -1, 0)] for i in s] for s in images]
    )
    for workers in (None, 3):
        np.testing.assert_array_equal(lbp.codes(images, channel_axis=-1, workers=workers), expected)
    np.testing.assert_array_equal(lbp.codes(np.moveaxis(images, -1, 0), channel_axis=0), expected)
    assert lbp.histogram(images, channel_axis=4).shape == (2, 5, 3, 10)
    with pytest.raises(ValueError, match="channel_axis"):
        lbp.codes(images[0, 0])


def test_out_with_any_strides(photo):
    for describe, dtype in [(lc.LBP().codes, "u1"), (lc.VAR().values, "f8")]:
        whole = np.zeros((510, 510, 2), dtype)
        out = whole[::-1, :, 0].T
        assert describe(photo, out=out) is out
        np.testing.assert_array_equal(out, describe(photo))
        assert not whole[..., 1].any()


def test_memory_mapped_image(photo, tmp_path):
    np.save(tmp_path / "image.npy", photo)
    mapped = np.load(tmp_path / "image.npy", mmap_mode="r")
    np.testing.assert_array_equal(lc.LBP().codes(mapped), lc.LBP().codes(photo))


def test_bad_out():
    image, lbp = np.zeros((8, 8), np.uint8), lc.LBP(border="wrap")
    one_row = np.lib.stride_tricks.as_strided(np.zeros(8, np.uint8), (8, 8), (0, 1))
    for out, message in [
        (image, "overlaps the image"),
        (image[::-1], "overlaps the image"),
        (one_row, "overlaps itself"),
        (np.zeros((8, 9), np.uint8), "shape"),
        (np.zeros((8, 8), np.int8), "dtype"),
        (pictures.laid_out(image, "plain"), "read-only"),
        (image.tolist(), "NumPy array"),
    ]:
        with pytest.raises((ValueError, TypeError), match=f"^out .*{message}"):
            lbp.codes(image, out=out)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((0, 9)), "empty"),
        (np.zeros((0, 9, 9)), "empty"),
        (np.zeros(9), "rows and columns"),
        (np.zeros((9, 9), complex), "complex"),
        (np.zeros((9, 9), object), "object"),
        ("photo.png", "lbpcore.read_image"),
        (np.zeros((2, 9)), "too small"),
        (np.diag([np.nan, 0, 0]), "NaN"),
        (np.diag([0, 0, np.inf]).astype("f2"), "infinity"),
    ],
)
def test_bad_images(image, message):
    for describe in (lc.LBP().codes, lc.LBP().histogram, lc.VAR().values):
        with pytest.raises((ValueError, TypeError), match=f"^image .*{message}"):
            describe(image)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("P", {"P": 0}),
        ("P", {"P": 8.5}),
        ("P", {"P": "8"}),
        ("P", {"P": 1025}),
        ("P", {"P": 33, "mapping": "raw"}),
        ("P", {"P": 25, "mapping": "ri"}),
        ("P", {"P": 65, "mapping": "u2"}),
        ("R", {"R": 0}),
        ("R", {"R": 513}),
        ("R", {"R": np.nan}),
        ("mapping", {"mapping": "uniform"}),
        ("mapping", {"mapping": np.arange(255)}),
        ("mapping", {"mapping": np.arange(256) - 1}),
        ("mapping", {"mapping": np.ones(256)}),
        ("border", {"border": "edge"}),
        ("border", {"border": ("wrap",)}),
        ("sampling", {"sampling": "cubic"}),
    ],
)
def test_bad_parameters(name, arguments):
    with pytest.raises((ValueError, TypeError), match=f"^{name}"):
        lc.LBP(**arguments)


def test_too_many_bins_for_a_histogram():
    with pytest.raises(ValueError, match=r"2\^24 bins"):
        lc.LBP(25, 1, "raw").histogram(np.zeros((5, 5)))
