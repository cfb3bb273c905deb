import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
from lbpcore._matching import BinwiseScorer, LikelihoodScorer, levelled_negative_logs
from lbpcore._matching import distances as _distances


def slow_distance(a, b, metric, weights=1):
    if not a.any() or not b.any():
        return np.nan
    a, b = a / a.sum(), b / b.sum()
    if metric == "log_likelihood":
        b = np.where(b, b, min(b[b > 0].min(), 0.25 / max((b == 0).sum(), 1)))
        return (weights * -a * np.log(b / b.sum())).sum()
    terms = (a - b) ** 2 / np.where(a + b, a + b, 1) if metric == "chi2" else abs(a - b) / 2
    return (weights * terms).sum()


@pytest.mark.parametrize("metric", _distances.PAIRWISE_METRICS)
@pytest.mark.parametrize("dtype", ["i8", "u1", "f4", "f8"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_equals_the_formula(isa, rng, monkeypatch, metric, dtype, is_weighted):
    monkeypatch.setattr(_distances, "_BINS_PER_TASK", 500)
    for n_bins in (1, 10, 32, 33, 4100):
        A, B = (
            (rng.integers(100, 200, (n, n_bins)) * (rng.random((n, n_bins)) < 0.5)).astype(dtype)
            for n in (5, 7)
        )
        A[1], B[2] = 0, 0
        weights = 1e20 * rng.random(n_bins) if is_weighted else None
        expected = [
            [slow_distance(a, b, metric, weights if is_weighted else 1) for b in B.astype(float)]
            for a in A.astype(float)
        ]
        found = lc.pairwise_distances(np.asfortranarray(A), B, metric, weights=weights, workers=2)
        assert found.dtype == (np.float32 if dtype == "f4" else np.float64)
        np.testing.assert_allclose(
            found, expected, rtol=2e-6 if dtype == "f4" else 1e-12, atol=1e-15
        )


@pytest.mark.parametrize("metric", ["chi2", "intersection"])
def test_a_set_against_itself(isa, rng, metric):
    found = lc.pairwise_distances(rng.random((300, 59), np.float32) ** 9, metric=metric)
    np.testing.assert_array_equal(found, found.T)
    assert not found.diagonal().any()


def test_int64_rows_round_as_numpy_does(isa, rng):
    rows = rng.integers(0, 2**63, (63, 40)) >> np.arange(63)[:, None]
    expected = lc.pairwise_distances(rows.astype(np.float64), metric="chi2")
    np.testing.assert_array_equal(lc.pairwise_distances(rows, metric="chi2"), expected)
    with pytest.raises(ValueError, match="negative"):
        lc.pairwise_distances(rows * [*[1] * 39, -1], metric="chi2")


@pytest.mark.parametrize("metric", _distances.PAIRWISE_METRICS)
def test_a_distance_depends_on_its_two_rows_alone(rng, metric):
    shares = rng.dirichlet(np.full(200, 0.3))
    rows = np.array([rng.multinomial(size, shares) for size in [10**6, *[500] * 9, 30]])
    alone = [[lc.pairwise_distances([a], [b], metric).item() for b in rows] for a in rows]
    np.testing.assert_allclose(lc.pairwise_distances(rows, rows, metric), alone, rtol=1e-12)


@pytest.mark.parametrize("metric", ["chi2", "intersection"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_pair_alone_is_the_very_same_as_among_others(isa, rng, metric, dtype):
    A, B = np.split(rng.random((18, 4200)).astype(dtype), [7])
    alone = [[lc.pairwise_distances(a, b, metric).item() for b in B] for a in A]
    np.testing.assert_array_equal(lc.pairwise_distances(A, B, metric), alone)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 3e-7), ("f8", 1e-15)])
def test_logarithms_of_shares_of_any_size(isa, dtype, tolerance):
    small = np.geomspace(100 * np.finfo(dtype).tiny, 1, 5000)
    models = np.c_[small, np.ones(5000)].astype(dtype)
    found = lc.pairwise_distances(np.eye(2, dtype=dtype), models, "log_likelihood")
    expected = -np.log(models / models.sum(axis=1, keepdims=True, dtype=float)).T
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_float32_models_lose_nothing_beside_float64_samples(isa, rng):
    A, B = rng.random((3, 70)), rng.random((4, 70), np.float32)
    B[0, :9] = -0.0
    expected = [[slow_distance(a, b, "log_likelihood") for b in B.astype(float)] for a in A]
    np.testing.assert_allclose(lc.pairwise_distances(A, B, "log_likelihood"), expected, rtol=1e-13)


@pytest.mark.parametrize("metric", _distances.PAIRWISE_METRICS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(11, 37), (9, 40_000), (9000, 5)])
def test_a_native_batch_equals_its_rows(isa, rng, metric, dtype, shape):
    models = rng.integers(1, 9, shape)
    y = np.arange(len(models)) % 3
    totals = models.sum(axis=1, dtype=float)
    if metric == "log_likelihood":
        scorer = LikelihoodScorer(levelled_negative_logs([models], totals, y, dtype), y, None)
    else:
        scorer = BinwiseScorer(metric, [models], totals, y, dtype, None, keeps_shares=False)
    samples = rng.integers(0, 9, (50, shape[1]))
    samples[3] = 0
    expected = [scorer.score_row(row) for row in samples]
    np.testing.assert_allclose(scorer.score_row(samples), expected, rtol=0, atol=3e-5)


@pytest.mark.parametrize("metric", _distances.PAIRWISE_METRICS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_entry_is_found_anywhere(isa, metric, dtype, bad):
    for place in range(0, 45, 4):
        models = np.ones((2, 45), dtype)
        models[1, place] = bad
        with pytest.raises(ValueError, match=r"^B holds"):
            lc.pairwise_distances(models[0], models, metric)


def test_a_weight_for_each_cell(rng):
    rows, weights = rng.random((4, 60)), np.array([[0, 1, 2], [3, 4, 5]])
    expected = lc.pairwise_distances(rows, weights=weights.repeat(10))
    np.testing.assert_array_equal(lc.pairwise_distances(rows, weights=weights), expected)
    for bad in (2, [1] * 7, [1, -1], [0, 0], [1, np.nan], []):
        with pytest.raises(ValueError, match=r"^weights"):
            lc.pairwise_distances(rows, weights=bad)


@pytest.mark.parametrize("metric", _distances.PAIRWISE_METRICS)
def test_the_models_are_not_copied(rng, metric):
    models = rng.random((4000, 4096), np.float32)
    tracemalloc.start()
    lc.pairwise_distances(models[:1], models, metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < models.nbytes / 4


def test_bad_histograms():
    for A, B, message in [
        ([[1, -1]], None, "A holds a negative"),
        ([[1, 1]], [[np.nan, 1]], "B holds NaN"),
        ([[1, 1]], [[1, 1, 1]], "2 bins, but B has 3"),
        (np.ones((2, 2, 2)), None, "one histogram to a row"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.pairwise_distances(A, B)
    with pytest.raises(ValueError, match=r"^metric"):
        lc.pairwise_distances([[1]], metric="l2")
    with pytest.raises(MemoryError, match="GB"):
        lc.pairwise_distances(np.ones((10**6, 1), np.float32))
    assert lc.pairwise_distances(np.ones((0, 3)), np.ones((2, 3))).shape == (0, 2)


def slow_hamming(a, b, mask_a, mask_b, bits, max_shift, min_overlap):
    shares = []
    for shift in range(-max_shift, max_shift + 1):
        both = mask_a & np.roll(mask_b, shift, 1)
        if both.any() and both.mean() >= min_overlap:
            different = (a ^ np.roll(b, shift, 1))[both]
            shares.append(
                sum((different >> bit & 1).sum() for bit in range(bits)) / (bits * both.sum())
            )
    return min(shares, default=np.nan)


@given(
    st.tuples(st.integers(1, 20), st.integers(1, 140)),
    st.integers(1, 16),
    st.integers(0, 9),
    st.sampled_from([0, 0.1, 0.25, 1]),
    st.sampled_from(pictures.LAYOUTS),
    pictures.workers,
)
def test_hamming_equals_the_formula(isa, shape, bits, max_shift, min_overlap, layout, workers):
    rng = np.random.default_rng(bits)
    A, B = (rng.integers(0, 2**bits, (n, *shape), np.uint16) for n in (2, 3))
    mask_a, mask_b = rng.random(A.shape) < 0.5, rng.random(shape) < 0.5
    expected = [
        [slow_hamming(a, b, mask, mask_b, bits, max_shift, min_overlap) for b in B]
        for a, mask in zip(A, mask_a, strict=True)
    ]
    settings = {"max_shift": max_shift, "min_overlap": min_overlap, "workers": workers}
    A, mask_a = pictures.laid_out(A, layout), pictures.laid_out(mask_a, layout)
    found = lc.hamming_distances(A, B, bits, mask_a=mask_a, mask_b=mask_b, **settings)
    np.testing.assert_array_equal(found, expected)


def test_hamming_finds_a_turned_iris(rng):
    codes = rng.integers(0, 256, (1, 64, 512), np.uint8)
    assert lc.hamming_distances(codes, np.roll(codes, -7, 2), 8, max_shift=7) == 0
    assert lc.hamming_distances(codes, np.roll(codes, -7, 2), 8, max_shift=6) > 0.49
    assert lc.hamming_distances(codes, ~codes, 8) == 1


def test_hamming_gives_the_best_shifts(rng):
    codes, turns = rng.integers(0, 256, (1, 16, 100), np.uint8), range(-5, 6)
    turned = np.concatenate([np.roll(codes, -turn, 2) for turn in turns])
    found, shifts = lc.hamming_distances(codes, turned, 8, max_shift=5, return_shift=True)
    assert (found.tolist(), shifts.tolist()) == ([[0] * 11], [list(turns)])
    assert lc.hamming_distances(0 * codes, 0 * codes, 8, max_shift=5, return_shift=True)[1] == 0


def test_hamming_bad_arguments():
    codes = np.full((2, 4, 6), 7)
    for change, message in [
        ({"bits": 2}, "A holds codes that do not fit"),
        ({"B": -codes}, "B holds codes that do not fit"),
        ({"A": codes[0]}, "A must be"),
        ({"B": codes[..., 1:]}, "B's have"),
        ({"mask_b": np.ones((6, 4))}, "mask_b has shape"),
        ({"max_shift": -1}, "max_shift"),
        ({"min_overlap": 2}, "min_overlap"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.hamming_distances(**{"A": codes, "B": codes, "bits": 3} | change)
