"""CLBP, LTP and LBP-TOP."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
import reference

circles = st.just((8, 1)) | st.tuples(st.integers(1, 24), st.sampled_from([0.5, 1, 1.5, 2, 3]))
mappings = st.sampled_from(["riu2", "u2"])


@given(circles, mappings, pictures.borders, pictures.images(7), pictures.workers)
def test_clbp_equals_the_reference(isa, circle, mapping, border, image, workers):
    clbp = lc.CLBP(*circle, mapping, border=border)
    expected = reference.trimmed(reference.codes(clbp, image))
    np.testing.assert_array_equal(clbp.codes(image, workers=workers), expected)


def test_clbp_of_a_flat_image(isa):
    flat = (np.arange(256) / 255)[:, None, None] * np.ones((23, 37))
    assert (lc.CLBP().codes(flat) == (8 * 10 + 8) * 2 + 1).all()


def test_clbp_is_the_same_on_any_threads_and_layout(isa, photo):
    image, clbp = np.tile(photo, (1, 3)) / 255, lc.CLBP(16, 2)
    expected = reference.trimmed(reference.codes(clbp, image))
    for workers, order in [(None, "C"), (2, "F"), (5, "C")]:
        np.testing.assert_array_equal(clbp.codes(image.copy(order), workers=workers), expected)


@given(
    circles,
    st.sampled_from([0, 1, 5, 0.5, 1e-3, 5 / 255, 100, 255, 65535, 1e300]) | st.floats(0, 9),
    pictures.borders,
    pictures.images(7),
)
def test_ltp_equals_the_reference(isa, circle, threshold, border, image):
    ltp = lc.LTP(*circle, "raw" if circle[0] < 13 else "u2", threshold=threshold, border=border)
    for part in ltp.parts:
        np.testing.assert_array_equal(
            part.codes(image), reference.trimmed(reference.codes(part, image))
        )
    np.testing.assert_array_equal(ltp.histogram(image), reference.histogram(ltp, image))


@pytest.mark.parametrize("threshold", [None, 0.01, 1, 2.5, 40])
@pytest.mark.parametrize("circle", [(8, 1), (12, 1.5)])
def test_ltp_on_a_photograph(isa, photo, circle, threshold):
    for part in lc.LTP(*circle, "raw", threshold=threshold).parts:
        np.testing.assert_array_equal(
            part.codes(photo), reference.trimmed(reference.codes(part, photo))
        )


def test_ltp_default_threshold_is_for_8_bits(photo):
    for image in (photo / 255, photo.astype(np.uint16)):
        for describe in (lc.LTP().histogram, lc.LTP().parts[0].codes):
            with pytest.raises(ValueError, match="pass a threshold"):
                describe(image)
    with pytest.raises(ValueError, match=r"^threshold"):
        lc.LTP(threshold=-1)


def top_reference(volume, P, radii, grid, counted):
    halo = np.ceil(radii).astype(int)
    inner = np.zeros(volume.shape, bool)
    inner[tuple(slice(h, -h) for h in halo)] = True
    cell = [
        np.searchsorted(np.arange(g + 1) * n // g, np.arange(n), "right") - 1
        for n, g in zip(volume.shape, grid, strict=True)
    ]
    counts = np.zeros((*grid, 3, P * (P - 1) + 3), np.int64)
    for across in range(3):
        rows, cols = np.delete(radii, across)
        planes = [
            reference.labels(reference.excesses(plane, P, (rows, cols), "valid") >= 0, "u2")
            for plane in np.moveaxis(volume, across, 0)
        ]
        codes = np.stack(planes, across)
        for t, y, x in np.argwhere(inner & counted):
            counts[cell[0][t], cell[1][y], cell[2][x], across, codes[t, y, x]] += 1
    return counts


@pytest.mark.parametrize(("P", "radii"), [(8, (1, 1, 1)), (6, (1, 2.5, 3)), (4, (2, 1, 0.5))])
@pytest.mark.parametrize(("dtype", "order", "workers"), [("u1", "C", None), (">f4", "F", 3)])
def test_top_equals_the_reference(isa, rng, P, radii, dtype, order, workers):
    volume = rng.integers(0, 6, (7, 19, 37)).astype(dtype, order)
    mask = rng.random(volume.shape) < 0.8
    expected = top_reference(volume, P, radii, (7, 2, 3), mask)
    found = lc.lbp_top(volume, P, radii, grid=(7, 2, 3), mask=mask, workers=workers)
    np.testing.assert_array_equal(found, expected, strict=True)
    whole = expected.sum(axis=(0, 1, 2))
    np.testing.assert_allclose(
        lc.lbp_top(volume, P, radii, mask=mask, norm="l1"), whole / whole[0].sum(), 2e-7
    )


def test_top_as_a_descriptor(rng):
    volumes, top = rng.integers(0, 6, (2, 7, 19, 37), np.uint8), lc.LBPTOP(4, (1, 2, 1))
    labels = rng.integers(-1, 3, volumes.shape[1:])
    found = top.histogram(volumes, labels=labels, norm="l1", workers=2)
    for i, label in np.ndindex(2, 3):
        expected = lc.lbp_top(volumes[i], 4, (1, 2, 1), mask=labels == label, norm="l1")
        np.testing.assert_array_equal(found[i, label], expected.ravel(), strict=True)
    both = lc.Concat(top, lc.LBPTOP())
    by_channel = both.histogram(np.moveaxis(volumes, 0, -1), channel_axis=-1)
    np.testing.assert_array_equal(by_channel[:, : top.n_bins], top.histogram(volumes))
    assert len(set(both.bin_names())) == both.n_bins == by_channel.shape[-1]
    assert pickle.loads(pickle.dumps(top)) == top
    assert isinstance(top, lc.Descriptor)
    assert not hasattr(top, "codes")
    for call in (lambda: top.histogram(volumes, window=5), lambda: lc.dask.codes(top, volumes)):
        with pytest.raises(ValueError, match="volume"):
            call()


def test_top_refuses_a_mask_without_codes(rng):
    volume, mask = rng.random((5, 9, 9)), np.zeros((5, 9, 9), bool)
    assert not lc.lbp_top(volume, mask=mask).any()
    mask[0] = True
    with pytest.raises(ValueError, match="no voxel with a code"):
        lc.lbp_top(volume, mask=mask)


def test_top_leaves_out_a_voxel_that_any_plane_loses(rng):
    volume = rng.random((8, 9, 10))
    near = np.abs(np.indices(volume.shape) - 4)
    hole, counted = (near == 0).all(axis=0), (near > 1).any(axis=0) | (near == 1).all(axis=0)
    expected = top_reference(volume, 8, (1, 1, 1), (1, 1, 1), counted)[0, 0, 0]
    np.testing.assert_array_equal(lc.lbp_top(np.ma.masked_array(volume, hole)), expected)
    np.testing.assert_array_equal(lc.lbp_top(np.where(hole, np.nan, volume), mask=~hole), expected)
    with pytest.raises(ValueError, match="NaN"):
        lc.lbp_top(np.where(hole, np.nan, volume))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("volume", {"volume": np.zeros((9, 9))}),
        ("volume", {"volume": np.zeros((2, 9, 9))}),
        ("radii", {"radii": (1, 1)}),
        ("radii", {"radii": (0, 1, 1)}),
        ("grid", {"grid": (2, 2)}),
        ("mask", {"mask": np.ones((2, 2))}),
    ],
)
def test_top_bad_arguments(name, arguments):
    with pytest.raises(ValueError, match=f"^{name}"):
        lc.lbp_top(**{"volume": np.zeros((5, 9, 9))} | arguments)
