"""The Mahalanobis and kernel fits, their scorers, and the arrays that store them."""

import tracemalloc

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._kernels import dispatch
from lbpcore._matching import (
    MOST_KERNEL_CLASSES,
    KernelScorer,
    MahalanobisScorer,
    Moments,
    discriminant_of,
    fit_discriminant,
    fit_kernel_ridge,
    fitted_from_arrays,
    fitted_to_arrays,
    kernel_ridge,
    triangles,
)

FITS = {"mahalanobis": fit_discriminant, "kernel": fit_kernel_ridge}
SCORERS = {"mahalanobis": MahalanobisScorer, "kernel": KernelScorer}
each_metric = pytest.mark.parametrize("metric", FITS)
each_form = pytest.mark.parametrize("shape", [(30, 45), (150, 45)], ids=["wide", "tall"])


def draw(rng, shape, n_classes=3, dtype="f8"):
    """Draw rows of counts whose classes differ, and give them with their classes."""
    y = np.arange(shape[0]) % n_classes
    return rng.poisson(rng.uniform(3, 6, (n_classes, shape[1]))[y]).astype(dtype), y


def sums(rows):
    return rows.sum(axis=1, dtype=float)


def fit(metric, rows, y, shrinkage=1):
    return FITS[metric](np.array_split(rows, 3), sums(rows), y, shrinkage)


def scorer_for(metric, rows, y, shrinkage=1):
    return SCORERS[metric](fit(metric, rows, y, shrinkage), rows.dtype)


def roots(rows):
    return np.sqrt(rows / sums(rows)[:, None])


def slow_distances(metric, rows, y, samples, centres=None, shrinkage=1):
    k = y.max() + 1
    means = np.array([roots(rows[y == label]).mean(axis=0) for label in range(k)])
    residuals = roots(rows) - means[y]
    scatter = residuals.T @ residuals / len(rows)
    ridge = shrinkage * np.trace(scatter) / len(rows) or 1
    variances, axes = np.linalg.eigh(scatter + ridge * np.eye(len(scatter)))
    whiten = axes / np.sqrt(variances)
    if metric == "mahalanobis":
        return np.linalg.norm((roots(samples)[:, None] - means) @ whiten, axis=2)

    def kernel(*sides):
        a, b = ((roots(side) - means.mean(axis=0)) @ whiten for side in sides)
        return np.exp(a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1)) - 1)

    aims = np.eye(k)[y] - 1 / k
    if centres is None:
        centres = rows
        weights = np.linalg.solve(kernel(rows, rows) + 0.03 * np.eye(len(rows)), aims)
    else:
        K = kernel(rows, centres)
        weights = np.linalg.solve(K.T @ K + 0.03 * kernel(centres, centres), K.T @ aims)
    return np.maximum(0, 1 - 1 / k - kernel(samples, centres) @ weights)


class TestMoments:
    def test_they_equal_the_formula(self, rng):
        rows, y = draw(rng, (40, 9))
        rows[:2] = 0
        found = Moments.of([rows[:7], rows[7:]], sums(rows), 2 * y, 6)
        rows, y = rows[2:], y[2:]
        means = np.array([roots(rows[y == label]).mean(axis=0) for label in range(3)])
        residuals = roots(rows) - means[y]
        assert found.counts.tolist() == [13, 0, 12, 0, 13, 0]
        np.testing.assert_allclose(found.means[::2], means)
        np.testing.assert_allclose(found.scatter, residuals.T @ residuals, atol=1e-14)

    @pytest.mark.parametrize("cut", [0, 1, 2, 20])
    def test_two_parts_add_up_to_the_whole(self, rng, cut):
        rows, y = draw(rng, (40, 9))
        first, second, whole = (
            Moments.of([rows[part]], sums(rows[part]), y[part], 4) for part in np.s_[:cut, cut:, :]
        )
        for merged in (first.plus(second), second.plus(first)):
            for found, expected in zip(merged, whole, strict=True):
                np.testing.assert_allclose(found, expected, atol=1e-14)

    @each_form
    def test_they_stand_for_the_rows(self, rng, shape):
        rows, y = draw(rng, shape)
        discriminant = discriminant_of(Moments.of([rows], sums(rows), y, 3), 1)
        found = MahalanobisScorer(discriminant, rows.dtype).distances(rows, False)
        np.testing.assert_allclose(found, slow_distances("mahalanobis", rows, y, rows))


class TestScorers:
    @each_metric
    @pytest.mark.parametrize("shape", [(2, 7), (40, 130), (70, 70), (260, 67)])
    @pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
    @pytest.mark.parametrize("n_classes", [2, 35])
    def test_they_equal_the_formula(self, isa, rng, metric, shape, dtype, n_classes):
        rows, y = draw(rng, (shape[0] + 55, shape[1]), min(n_classes, shape[0]), dtype)
        samples, rows, y = rows[-55:], rows[:-55], y[:-55]
        expected = slow_distances(metric, rows, y, samples)
        scorer = scorer_for(metric, rows, y)
        assert scorer.dtype == ("f4" if dtype == "f4" and shape[0] >= shape[1] else "f8")
        tolerance = 2e-5 if dtype == "f4" else 1e-10
        for same in (samples, np.asfortranarray(samples), samples.astype(">i8")):
            found = scorer.distances(same, False)
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)

    @each_metric
    @each_form
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    def test_a_row_scores_the_same_in_any_batch(self, isa, rng, metric, shape, dtype):
        rows, y = draw(rng, shape, dtype=dtype)
        samples = draw(rng, (103, shape[1]), dtype=dtype)[0]
        scorer = scorer_for(metric, rows, y)
        expected = scorer.distances(samples, True)
        for count in (0, 1, 2, 6, 7, 48, 49, 103):
            np.testing.assert_array_equal(
                scorer.distances(samples[:count], False), expected[:count]
            )
            np.testing.assert_array_equal(scorer.score_row(samples[:count]), expected[:count])
        np.testing.assert_array_equal(scorer.score_row(samples[-1]), expected[-1])

    @each_metric
    @each_form
    def test_all_zero_rows(self, isa, rng, metric, shape):
        rows, y = draw(rng, shape, dtype="f4")
        padded = np.r_[0 * rows[:2], rows]
        found = scorer_for(metric, padded, np.r_[0, 1, y + 1]).distances(padded, False)
        assert np.isnan(found[:2]).all()
        assert np.isnan(found[:, 0]).all()
        np.testing.assert_allclose(found[2:, 1:], slow_distances(metric, rows, y, rows), atol=1e-4)

    @each_form
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    def test_handicaps_and_the_nearest_class_alone(self, isa, rng, shape, dtype):
        rows, y = draw(rng, shape, 20, dtype)
        samples = draw(rng, (100, shape[1]), 100, dtype)[0]
        handicaps = rng.uniform(0, 50, 20)
        scorer = MahalanobisScorer(fit("mahalanobis", rows, y), rows.dtype, handicaps)
        expected = np.sqrt(slow_distances("mahalanobis", rows, y, samples) ** 2 + handicaps)
        np.testing.assert_allclose(scorer.distances(samples, False), expected, rtol=1e-5)
        samples[0] = 0
        assert scorer.nearest_linear(samples).tolist() == [-1, *expected.argmin(axis=1)[1:]]

    def test_float32_is_not_used_where_its_rounding_would_show(self, rng):
        rows = (1 + 1e-5 * rng.random((200, 20))).astype("f4")
        y = np.arange(200) % 2
        found = scorer_for("mahalanobis", rows, y).distances(rows, False)
        np.testing.assert_allclose(found, slow_distances("mahalanobis", rows, y, rows), rtol=1e-6)

    @each_metric
    def test_a_scorer_outlives_a_change_of_instruction_set(self, isa, rng, metric):
        rows, y = draw(rng, (150, 45))
        scorer = scorer_for(metric, rows, y)
        expected = scorer.distances(rows, False)
        for other in dispatch.supported:
            dispatch.use(other)
            np.testing.assert_allclose(scorer.distances(rows, False), expected, atol=1e-12)

    @each_metric
    def test_rows_of_another_length_are_refused(self, rng, metric):
        rows, y = draw(rng, (30, 9))
        with pytest.raises(ValueError, match="9 bins"):
            scorer_for(metric, rows, y).distances(rows[:, 1:], False)


class TestKernel:
    @pytest.fixture
    def few_centres(self, monkeypatch):
        monkeypatch.setattr(kernel_ridge, "_MOST_CENTRES", 40)
        monkeypatch.setattr(kernel_ridge, "_VALUES_AT_ONCE", 1 << 16)

    @pytest.mark.usefixtures("few_centres")
    @pytest.mark.parametrize("shape", [(60, 90), (500, 90)])
    @pytest.mark.parametrize(("dtype", "variance"), [("f8", 0), ("f4", 0), ("f4", 1)])
    def test_some_rows_are_the_centres(self, rng, monkeypatch, shape, dtype, variance):
        monkeypatch.setattr(kernel_ridge, "_FLOAT32_VARIANCE", variance)
        rows, y = draw(rng, shape, dtype=dtype)
        centres = rows[kernel_ridge._deal_centres([rows], np.arange(len(rows)), y)]
        found = scorer_for("kernel", rows, y).distances(rows, False)
        np.testing.assert_allclose(
            found, slow_distances("kernel", rows, y, rows, centres), atol=1e-4
        )

    @pytest.mark.usefixtures("few_centres")
    def test_the_centres_are_distinct_and_shared_among_the_classes(self, rng):
        rows = draw(rng, (102, 30))[0].repeat(3, axis=0)
        y = np.repeat([0, 1, 2], [150, 6, 150])
        chosen = kernel_ridge._deal_centres([rows[:9], rows[9:]], np.arange(306), y)
        assert len(np.unique(rows[chosen], axis=0)) == 40
        assert np.bincount(y[chosen]) == pytest.approx([19, 2, 19], abs=3)
        assert (y[chosen] == 1).sum() == 2

    @pytest.mark.usefixtures("few_centres")
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    @pytest.mark.parametrize("has_equal_rows", [False, True])
    def test_rows_that_repeat(self, rng, dtype, has_equal_rows):
        rows, y = (array.repeat(50, axis=0) for array in draw(rng, (6, 20), dtype=dtype))
        if not has_equal_rows:  # though their shares are
            rows *= np.arange(1, 301)[:, None]
        found = scorer_for("kernel", rows, y).distances(rows, False)
        np.testing.assert_allclose(found, 1 - np.eye(3)[y], atol=0.01)

    @pytest.mark.usefixtures("few_centres")
    def test_memory_does_not_follow_the_rows(self, rng):
        rows, y = draw(rng, (100_000, 200), dtype="f4")
        totals = sums(rows)
        tracemalloc.start()
        fit_kernel_ridge([rows], totals, y, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < rows.nbytes / 2

    def test_a_sample_at_the_centre_has_no_direction(self):
        found = scorer_for("kernel", np.ones((4, 1)), np.arange(4) % 2).distances(
            np.ones((1, 1)), False
        )
        np.testing.assert_allclose(found, 0.5)

    @pytest.mark.parametrize("n_classes", [1, MOST_KERNEL_CLASSES + 1])
    def test_too_few_or_too_many_classes(self, rng, n_classes):
        with pytest.raises(ValueError, match=f"classes, not {n_classes}:"):
            fit("kernel", *draw(rng, (1100, 9), n_classes))

    def test_satellite_patches(self, data_folder):
        folders = sorted(path for path in data_folder("eurosat").iterdir() if path.is_dir())
        paths = np.array([sorted(map(str, folder.glob("*.jpg"))) for folder in folders]).ravel()
        y = np.repeat(range(10), 100)
        rows = lc.extract(lc.Concat(lc.LETRIST(), lc.CLBP(8, 1), lc.CLBP(8, 2)), paths)
        found = scorer_for("kernel", rows[::2], y[::2]).distances(rows, False)
        assert np.mean(found[1::2].argmin(axis=1) == y[1::2]) == pytest.approx(0.832, abs=0.003)
        probe = [path.endswith("AnnualCrop_101.jpg") for path in paths].index(True)
        np.testing.assert_allclose(found[probe, :3], [0.9191, 0.9145, 0.8514], atol=1e-3)


class TestStored:
    @each_metric
    @pytest.mark.parametrize("shape", [(3, 45), (30, 45), (150, 45)])
    def test_a_round_trip_changes_nothing(self, rng, tmp_path, metric, shape):
        rows, y = draw(rng, shape, dtype="f4")
        fitted = fit(metric, rows, y)
        np.savez(tmp_path / "fitted.npz", **fitted_to_arrays(fitted))
        with np.load(tmp_path / "fitted.npz") as arrays:
            assert all(name.startswith("fitted_") for name in arrays)
            loaded = fitted_from_arrays(metric, arrays, 3, 45)
        found, expected = (SCORERS[metric](one, rows.dtype) for one in (loaded, fitted))
        np.testing.assert_array_equal(found.distances(rows, False), expected.distances(rows, False))

    @each_metric
    @each_form
    def test_damage_is_refused(self, rng, metric, shape):
        arrays = fitted_to_arrays(fit(metric, *draw(rng, shape)))
        for name, array in arrays.items():
            others = {key: value for key, value in arrays.items() if key != name}
            damaged = [array[None], array.astype("i8"), array.astype(str), array * np.nan]
            damaged.append(array[..., 1:] if array.ndim else -array)
            for bad in [others, *(others | {name: one} for one in damaged)]:
                with pytest.raises(ValueError, match="fitted_"):
                    fitted_from_arrays(metric, bad, 3, 45)
        for n_classes, n_features in [(2, 45), (3, 44)]:
            with pytest.raises(ValueError, match="shape"):
                fitted_from_arrays(metric, arrays, n_classes, n_features)


@pytest.mark.parametrize("size", [1, 65, 192, 400])
def test_triangles(rng, size):
    rows = rng.normal(size=(2 * size, size))
    system = rows.T @ rows
    right_side = rng.random((size, 3))
    lower = np.triu(np.full_like(system, np.nan), 1)
    triangles.add_column_products(lower, rows)
    solution = triangles.solve_positive(lower, right_side)
    np.testing.assert_allclose(system @ solution, right_side, atol=1e-10)
    inverse = np.linalg.cholesky(system)
    triangles.invert_lower(inverse)
    np.testing.assert_allclose(inverse @ system @ inverse.T, np.eye(size), atol=1e-10)
