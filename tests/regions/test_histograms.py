import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
import reference
from lbpcore._regions import ArrayBlocks


@st.composite
def singles(draw):
    border, R = draw(pictures.borders), draw(st.sampled_from([1, 1.5, 3, (1, 2.5), (3, 1)]))
    sampling = draw(st.sampled_from(["bilinear", "bilinear", "nearest"]))
    return draw(
        st.sampled_from(
            [
                lc.LBP(8, R, border=border),
                lc.LBP(5, R, "raw", border=border),
                lc.VAR(8, R, cuts=[0.0123, 0.4567, 89.123], border=border, sampling=sampling),
                lc.BSIF(5, 5, border=border),
                lc.CLBP(4, R, border=border, sampling=sampling),
                lc.CLBP(4, R, border=border, means="image"),
                lc.Prefiltered(lc.CLBP(4, R, border=border), lc.Median(3)),
                lc.Prefiltered(lc.LBP(8, R, border=border), lc.Median(5)),
            ]
        )
    )


joints = st.builds(lc.Joint, singles(), singles())
descriptors = (
    singles()
    | joints
    | st.builds(lc.Concat, singles(), singles() | joints)
    | st.builds(lc.LTP, st.just(6), threshold=st.just(1), border=pictures.borders)
)


def expected_histograms(descriptor, image, regions, absent, share_means):
    """If they `share_means`, those cover all the regions together."""
    if reference.is_bundle(descriptor):
        parts = [
            expected_histograms(part, image, regions, absent, share_means)
            for part in descriptor.parts
        ]
        return np.concatenate(parts, axis=-1)
    if not share_means and "region" in repr(descriptor):
        return np.array([reference.histogram(descriptor, image, r, absent) for r in regions])
    codes = reference.codes(descriptor, image, absent, region=np.any(regions, axis=0))
    return np.array(
        [np.bincount(codes[(codes >= 0) & r], minlength=descriptor.n_bins) for r in regions]
    )


def box(shape, rows, cols):
    inside = np.zeros(shape, bool)
    inside[slice(*rows), slice(*cols)] = True
    return inside


@st.composite
def region_forms(draw, shape):
    """Keyword arguments, the axes that they add, and each region as a mask."""
    (height, width), form = shape, draw(st.sampled_from(["whole", "grid", "window", "labels"]))
    if form == "whole":
        return {}, (), [np.ones(shape, bool)]
    if form == "labels":
        dtype = draw(st.sampled_from(["i1", "i2", ">i4", "i8"]))
        labels = (np.random.default_rng(draw(st.integers(0, 9))).integers(-2, 5, shape)).astype(
            dtype
        )
        count = labels.max() + 1
        return {"labels": labels}, (count,), [labels == label for label in range(count)]
    if form == "grid":
        grid = draw(st.integers(1, 9)), draw(st.integers(1, 9))
        arguments = {"grid": grid}
        rows, cols = (
            [(i * n // g, (i + 1) * n // g) for i in range(g)]
            for n, g in zip(shape, grid, strict=True)
        )
    else:
        window = draw(st.integers(1, height)), draw(st.integers(1, width))
        step = tuple(draw(st.integers(n // 12 + 1, n // 2 + 2)) for n in shape)
        arguments = {"window": window, "step": step}
        rows, cols = (
            [(i, i + w) for i in range(0, n - w + 1, s)]
            for n, w, s in zip(shape, window, step, strict=True)
        )
    return arguments, (len(rows), len(cols)), [box(shape, r, c) for r in rows for c in cols]


@given(
    descriptors, pictures.images(7), st.data(), pictures.workers, st.sampled_from([1, 9000, 2**21])
)
def test_regions_masks_and_no_data(isa, monkeypatch, descriptor, image, data, workers, block_bytes):
    monkeypatch.setattr(ArrayBlocks, "counts_bytes", block_bytes)
    arguments, axes, regions = data.draw(region_forms(image.shape))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    mask = data.draw(
        st.sampled_from([None, rng.random(image.shape) < 0.6, box(image.shape, (2, 5), (3, 40))])
    )
    absent, given_image = None, image
    if data.draw(st.booleans()):
        absent = rng.random(image.shape) < 0.01
        if image.dtype.kind == "f" and mask is not None:
            given_image, mask = np.where(absent, np.nan, image), mask & ~absent
        else:
            given_image = np.ma.masked_array(image, absent)
    if mask is not None:
        regions = [region & mask for region in regions]

    found = descriptor.histogram(given_image, mask=mask, workers=workers, **arguments)
    expected = expected_histograms(descriptor, image, regions, absent, "grid" in arguments)
    np.testing.assert_array_equal(found, expected.reshape(*axes, descriptor.n_bins), strict=True)


@given(joints, pictures.images(7), pictures.workers)
def test_joint_codes(isa, joint, image, workers):
    expected = reference.trimmed(reference.codes(joint, image))
    np.testing.assert_array_equal(joint.codes(image, workers=workers), expected)


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("workers", [None, 2])
@pytest.mark.parametrize("norm", [None, "l2"])
@pytest.mark.parametrize("form", ["whole", "grid", "window", "labels"])
def test_a_stack_is_its_images(rng, count, workers, norm, form):
    images = rng.integers(0, 9, (count, 20, 23, 2), np.uint8)
    masks = rng.random((count, 20, 23)) < 0.8
    arguments = {
        "whole": {},
        "grid": {"grid": (2, 3)},
        "window": {"window": 7, "step": 3},
        "labels": {"labels": np.arange(23) // 5},
    }[form] | {"norm": norm}
    descriptor = lc.Concat(lc.LBP(), lc.CLBP(4))
    found = descriptor.histogram(images, mask=masks, channel_axis=-1, workers=workers, **arguments)
    for i, channel in np.ndindex(count, 2):
        alone = descriptor.histogram(images[i, ..., channel], mask=masks[i], **arguments)
        np.testing.assert_array_equal(found[i, channel], alone, strict=True)


def test_every_sliding_window(photo):
    image, lbp = photo[:150, :300], lc.LBP(border="mirror")
    one_hot = lbp.codes(image)[..., None] == np.arange(10)
    sums = np.pad(one_hot.cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
    expected = sums[20:, 20:] - sums[:-20, 20:] - sums[20:, :-20] + sums[:-20, :-20]
    np.testing.assert_array_equal(lbp.histogram(image, window=20, step=1, workers=2), expected)


def test_norms(isa, photo):
    concat, mask = lc.Concat(lc.LBP(8, 1), lc.LBP(16, 2)), np.arange(512) < 256
    counts = concat.histogram(photo, grid=(1, 2), mask=mask)[0, 0]
    parts = counts[:10], counts[10:]
    for norm, scale in [
        ("l1", lambda h: h / h.sum()),
        ("l2", lambda h: h / np.linalg.norm(h)),
        ("hellinger", lambda h: np.sqrt(h / h.sum())),
    ]:
        found = concat.histogram(photo, grid=(1, 2), mask=mask, norm=norm)
        assert found.dtype == np.float32
        np.testing.assert_allclose(
            found[0, 0], np.concatenate([scale(h) for h in parts]), rtol=2e-7
        )
        assert not found[0, 1].any()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("norm", [None, "l1", "hellinger"])
@pytest.mark.parametrize("dtype", ["i1", ">u2", "i8"])
def test_labels_that_are_counted_in_place(rng, photo, monkeypatch, dtype, norm, workers):
    descriptor = lc.Concat(lc.LBP(8, 1, "u2"), lc.BSIF(5, 9), lc.CLBP(means="image"))
    images = np.stack([photo, photo[::-1]])
    labels = rng.integers(0, 100, images.shape).astype(dtype)
    arguments = {"labels": labels, "mask": images > 40, "norm": norm}
    expected = descriptor.histogram(images, **arguments)
    monkeypatch.setattr("lbpcore._regions.labels._BATCH_BYTES", 1)
    monkeypatch.setattr(ArrayBlocks, "counts_bytes", 1 << 16)
    found = descriptor.histogram(images, workers=workers, **arguments)
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("norm", [None, "l1"])
@pytest.mark.parametrize("descriptor", [lc.LBP(12, 2, "raw"), lc.CLBP(8, 1, "u2")])
def test_many_scattered_labels_take_little_memory(rng, descriptor, norm):
    image = rng.integers(0, 256, (300, 300), np.uint8)
    labels = rng.integers(0, 5000, image.shape)
    tracemalloc.start()
    found = descriptor.histogram(image, labels=labels, norm=norm, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - found.nbytes < 2 * 64e6


def test_masks_and_labels_of_other_types(photo):
    lbp, mask = lc.LBP(), photo > 100
    expected = lbp.histogram(photo, mask=mask)
    for same in (
        mask * np.uint8(255),
        mask * 256,
        mask * 0.5,
        np.where(mask, -np.inf, np.nan),
        np.ma.masked_array(photo + 1.0, ~mask),
    ):
        np.testing.assert_array_equal(lbp.histogram(photo, mask=same), expected)
    for labels in (mask, mask * 1.0, np.ma.masked_array(np.ones_like(photo), ~mask)):
        np.testing.assert_array_equal(lbp.histogram(photo, labels=labels)[1], expected)
    assert lbp.histogram(photo, labels=-1).shape == (0, 10)


@pytest.mark.parametrize("place", [(0, 0), (39, 20), (20, 39), (20, 20)])
def test_a_nan_that_the_mask_keeps_is_an_error(place):
    image, mask = np.zeros((40, 40)), np.zeros((40, 40), bool)
    image[place], mask[place] = np.nan, True
    for arguments in ({"mask": mask}, {"window": 16}, {"labels": -1 + ~mask}):
        with pytest.raises(ValueError, match="NaN"):
            lc.LBP().histogram(image, **arguments)


@pytest.mark.parametrize("workers", [None, 2])
def test_code_images_hide_what_reads_no_data(photo, workers):
    image = np.ma.masked_equal(photo[:90, :300], 200)
    for descriptor in (lc.LBP(8, 1, "raw"), lc.Joint(lc.CLBP(), lc.LBP(4, 3, border="wrap"))):
        expected = reference.codes(descriptor, image.data, image.mask)[1:-1, 1:-1]
        found = descriptor.codes(image, workers=workers)
        np.testing.assert_array_equal(found.astype(int).filled(-1), expected)
        lazy = lc.dask.codes(descriptor, da.from_array(image, 40, asarray=False)).compute()
        np.testing.assert_array_equal(lazy.astype(int).filled(-1), expected)
    out = np.empty((88, 298))
    values = lc.VAR().values(image, out=out, workers=workers)
    assert np.shares_memory(values, out)
    np.testing.assert_array_equal(values.mask, lc.LBP().codes(image).mask)
    assert np.ma.allequal(values, lc.VAR().values(image.data))
    assert type(lc.LBP().codes(np.ma.masked_array(photo))) is np.ndarray


@pytest.mark.parametrize("descriptor", [lc.LBP(), lc.CLBP(2)], ids=["summed", "separate"])
@pytest.mark.parametrize(("window", "step"), [(5, 1), (8, 1), (8, 3), (10, None), (21, 21)])
def test_centred_windows_cover_the_image(photo, descriptor, window, step):
    image = photo[100:121, 200:225]
    found = descriptor.histogram(image, window=window, step=step, centred=True)
    every_window = descriptor.histogram(image, window=window, step=1)
    step = step or window
    starts = [
        [min(max(i + (step - window) // 2, 0), n - window) for i in range(0, n, step)]
        for n in image.shape
    ]
    np.testing.assert_array_equal(found, every_window[np.ix_(*starts)], strict=True)


def test_excluded_areas_are_not_computed():
    """Computing them would take hours."""
    image = np.broadcast_to(np.uint8(7), (20_000, 20_000))
    mask = np.broadcast_to(np.arange(20_000) == 9_000, image.shape)
    found = lc.VAR(1024, 2, cuts=[1]).histogram(image, mask=mask)
    assert found.tolist() == [20_000 - 4, 0]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"mask": np.ones((5, 5))}, ValueError, r"mask has shape \(5, 5\)"),
        ({"mask": np.ones((2, 512, 512))}, ValueError, "mask has shape"),
        ({"labels": np.ones((510, 510), int)}, ValueError, "labels has shape"),
        ({"labels": np.full((512, 512), 0.5)}, TypeError, "labels must be whole"),
        ({"grid": 2, "window": 9}, ValueError, "not grid and window"),
        ({"labels": 0, "window": 9}, ValueError, "not window and labels"),
        ({"centred": True}, ValueError, "centred needs a window"),
        ({"window": 4, "step": 5, "centred": True}, ValueError, "would leave gaps"),
        ({"window": 4, "centred": "no"}, TypeError, "True or False"),
        ({"mask": np.nan}, ValueError, "mask is NaN"),
        ({"mask": "mask.png"}, TypeError, "read_image"),
        ({"step": 2}, ValueError, "step needs a window"),
        ({"window": (9, 513)}, ValueError, "larger than the image"),
        ({"window": 0}, ValueError, "window"),
        ({"window": 9, "step": -1}, ValueError, "step"),
        ({"grid": (1, 2, 3)}, ValueError, "grid"),
        ({"grid": 2.5}, ValueError, "grid"),
        ({"norm": "max"}, ValueError, "norm"),
        ({"grid": 10**9}, MemoryError, "GB"),
        ({"labels": 10**15}, MemoryError, "GB"),
        ({"window": 2, "step": 1}, MemoryError, "GB"),
    ],
)
def test_bad_arguments(photo, arguments, error, message):
    with pytest.raises(error, match=message):
        lc.LBP(24, 1, "raw").histogram(photo, **arguments)
