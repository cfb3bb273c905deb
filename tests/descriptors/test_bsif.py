"""Filter banks: BSIF and LPQ."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal
from scipy.io import savemat

import lbpcore as lc
import pictures
import reference
from lbpcore._descriptors import ica as _ica
from lbpcore._descriptors.bsif import BUNDLED


@st.composite
def banks(draw):
    size, bits = draw(st.sampled_from([1, 3, 5, 9])), draw(st.integers(1, 16))
    filters = np.random.default_rng(draw(st.integers(0, 99))).normal(size=(bits, size, size))
    filters = (
        filters.round()
        if draw(st.booleans())
        else filters * draw(st.sampled_from([1, 1e-60, 1e60]))
    )
    if draw(st.integers(0, 3)):
        filters -= filters[:, ::-1, ::-1]  # zero-sum, with a tie on every symmetric patch
    border = draw(pictures.borders)
    return draw(
        st.sampled_from([lc.BSIF.from_filters(filters, border=border), lc.LPQ(3, border=border)])
    )


@given(banks(), pictures.images(9), pictures.workers)
def test_equals_the_reference(isa, bank, image, workers):
    expected = reference.trimmed(reference.codes(bank, image))
    np.testing.assert_array_equal(bank.codes(image, workers=workers), expected)


@pytest.mark.parametrize(
    ("scale", "offset"), [(1, 0), (257, 0), (1e-9, 1), (1e-50, 0), (1e37, 0), (1e100, 0)]
)
def test_pixels_that_float32_cannot_hold(isa, photo, scale, offset):
    image, bsif = photo[:150, 100:300] * float(scale) + offset, lc.BSIF(5, 12)
    np.testing.assert_array_equal(bsif.codes(image), reference.codes(bsif, image))


def test_flat_patches_are_zero(isa):
    assert not lc.BSIF().codes((np.arange(256) / 255)[:, None, None] * np.ones((9, 9))).any()


def test_the_authors_banks_load(data_folder):
    paths = [*data_folder("bsif-oulu").glob("*.mat"), *data_folder("bsif-iris").glob("*.mat")]
    assert len(paths) == 62
    for path in paths:
        bank = lc.BSIF.from_file(path)
        assert path.stem.endswith(f"_{bank.size}x{bank.size}_{bank.bits}bit")


@pytest.mark.parametrize("name", ["3x3_8", "7x7_8", "17x17_12"])
def test_an_original_bank_agrees_with_scipy(isa, photo, data_folder, name):
    bank = lc.BSIF.from_file(data_folder("bsif-oulu") / f"ICAtextureFilters_{name}bit.mat")
    codes = bank.codes(photo[100:300, 100:300])
    for bit, weights in enumerate(bank.filters[::-1]):
        response = ndimage.correlate(photo[100:300, 100:300].astype(float), weights, mode="wrap")
        clear = np.abs(response) > 1e-9
        assert clear.mean() > 0.9
        np.testing.assert_array_equal((codes >> bit & 1)[clear], response[clear] > 0)


def test_every_bundled_bank():
    assert len(BUNDLED) == 60
    for size, bits in BUNDLED:
        filters = lc.BSIF(size, bits).filters.reshape(bits, size * size)
        assert np.linalg.matrix_rank(filters) == bits
        np.testing.assert_allclose(filters.sum(axis=1), 0, atol=1e-10)
    for size, bits in [(4, 8), (3, 9), (19, 8), (7, 13)]:
        with pytest.raises(ValueError, match="no bundled bank"):
            lc.BSIF(size, bits)


def test_learning_recovers_the_sources_of_a_mixture(rng):
    basis = rng.normal(size=(6, 25))
    basis -= basis.mean(axis=1, keepdims=True)
    patches = (rng.laplace(size=(8000, 6)) @ basis + rng.normal(size=(8000, 1))).reshape(-1, 5, 5)
    unmixed = np.abs(lc.BSIF.learn(patches, 5, 6).filters.reshape(6, 25) @ basis.T)
    assert sorted(unmixed.argmax(axis=1)) == list(range(6))
    assert (unmixed.max(axis=1) / np.linalg.norm(unmixed, axis=1) > 0.99).all()


def test_learnt_filters(photo):
    image = photo[100:250, 150:300]
    bank = lc.BSIF.learn([image], 7, 8, border="valid")
    filters = bank.filters.reshape(8, 49)
    responses = np.lib.stride_tricks.sliding_window_view(image, (7, 7)).reshape(-1, 49) @ filters.T
    np.testing.assert_allclose(np.cov(responses.T, bias=True), np.eye(8), atol=1e-8)
    np.testing.assert_allclose(filters.sum(axis=1), 0, atol=1e-12)
    assert (np.diff(np.linalg.norm(filters, axis=1)) > 0).all()
    assert (filters.max(axis=1) > -filters.min(axis=1)).all()
    assert bank.border == "valid"


def test_learning_is_repeatable(photo):
    first, again, other = (
        lc.BSIF.learn(iter([photo]), 5, 5, n_patches=3000, seed=s) for s in (1, 1, 2)
    )
    assert first == again != other


def test_patches_are_drawn_evenly_from_all_images(rng):
    widths = [1002, 4002, 102, 3002, 1902]
    images = (np.full((12, width), level) for level, width in enumerate(widths))
    levels = _ica.draw_patches(images, 3, 20_000, rng)[:, 0].astype(int)
    np.testing.assert_allclose(
        np.bincount(levels) / 20_000, [0.1, 0.4, 0.01, 0.3, 0.19], atol=0.012
    )


def test_learning_fails_clearly(photo, monkeypatch):
    for images, message in [
        ([], "too few patches"),
        ([photo[:12, :12]], "too few patches"),
        ([photo[:5]], "smaller than a 7x7 patch"),
        ([np.full((99, 99), 0.1)], "too flat"),
        ([np.indices((99, 99))[0] % 2], "too flat or regular"),
        ([np.where(photo == 9, np.nan, photo)], "NaN"),
        ([photo, photo / 255], "mix"),
        ([np.dstack([photo] * 3)], "grey"),
    ]:
        with pytest.raises(ValueError, match=message):
            lc.BSIF.learn(images, 7, 8)
    monkeypatch.setattr(_ica, "_MOST_ITERATIONS", 2)
    with pytest.raises(ValueError, match="did not converge"):
        lc.BSIF.learn(photo, 7, 8, n_patches=2000)


def test_saving_and_loading(tmp_path, rng):
    filters = rng.normal(size=(3, 5, 5))
    bank = lc.BSIF.from_filters(filters, border="mirror")
    bank.save(tmp_path / "bank")
    savemat(tmp_path / "bank.MAT", {"ICAtextureFilters": filters.transpose(1, 2, 0)})
    for name in ("bank", "bank.MAT"):
        assert lc.BSIF.from_file(tmp_path / name, border="mirror") == bank
    savemat(tmp_path / "one.mat", {"ICAtextureFilters": filters[0]})
    np.testing.assert_array_equal(lc.BSIF.from_file(tmp_path / "one.mat").filters, filters[:1])


@pytest.mark.parametrize("packed", [False, True])
def test_other_variables_in_a_mat_file_do_not_matter(tmp_path, packed):
    filters = lc.BSIF(3, 5).filters
    variables = {
        "ICAtextureFilters_notes": "ICAtextureFilters",
        "ICAtextureFilters": filters.transpose(1, 2, 0),
        "oldICAtextureFilters": {"gain": 1j},
    }
    savemat(tmp_path / "bank.mat", variables, do_compression=packed)
    np.testing.assert_array_equal(lc.BSIF.from_file(tmp_path / "bank.mat").filters, filters)


@pytest.mark.parametrize("name", ["bank.mat", "bank.txt"])
def test_a_bank_saved_as_text(tmp_path, name):
    np.savetxt(
        tmp_path / name, lc.BSIF(3, 5).filters.reshape(5, 9), header="name: ICAtextureFilters"
    )
    with pytest.raises(ValueError, match=r"\btext\b"):
        lc.BSIF.from_file(tmp_path / name)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"filters": np.ones((3, 3, 5))}, "no variable ICAtextureFilters"),
        ({"ICAtextureFilters": np.ones((8, 3, 3))}, r"\(size, size, bits\)"),
        ({"ICAtextureFilters": np.ones((4, 4, 5))}, "odd"),
        ({"ICAtextureFilters": np.ones((5, 5, 17))}, "number of filters"),
        ({"ICAtextureFilters": np.full((3, 3, 5), np.nan)}, "finite"),
        ({"ICAtextureFilters": np.ones((3, 3, 5)) * 1j}, "complex"),
        ({"ICAtextureFilters": "text"}, "not an array of numbers"),
    ],
)
def test_bad_mat_files(tmp_path, variables, cause):
    savemat(tmp_path / "bad.mat", variables)
    with pytest.raises(ValueError, match=f"bad.mat.*{cause}"):
        lc.BSIF.from_file(tmp_path / "bad.mat")


@pytest.mark.parametrize("size", [3, 7])
@pytest.mark.parametrize("decorrelate", [False, True])
def test_lpq_follows_its_definition(photo, size, decorrelate):
    y, x = np.indices((size, size)) - size // 2
    waves = [
        np.exp(-2j * np.pi * (r * y + c * x) / size) for r, c in [(0, 1), (1, 0), (1, 1), (1, -1)]
    ]
    kernels = np.array([part for wave in waves for part in (wave.real, wave.imag)])
    image = photo[200:300, 200:300]
    responses = np.array([signal.convolve2d(image, kernel, "valid") for kernel in kernels])
    if decorrelate:
        pixels = 0.9 ** np.hypot(y.reshape(-1, 1) - y.ravel(), x.reshape(-1, 1) - x.ravel())
        scaled = np.diag(np.linspace(1.000007, 1, 8)) @ kernels.reshape(8, -1)
        vectors = np.linalg.svd(scaled @ pixels @ scaled.T)[2]
        vectors = [v * np.sign(v[np.abs(v).argmax()]) for v in vectors]
        responses = np.tensordot(vectors, responses, 1)
    bits = lc.LPQ(size, decorrelate=decorrelate).codes(image) >> np.arange(8)[:, None, None] & 1
    clear = np.abs(responses) > 1e-6
    assert clear.mean() > 0.8
    np.testing.assert_array_equal(bits[clear], responses[clear] > 0)
