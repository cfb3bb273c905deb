import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
import reference


@given(st.integers(1, 40), pictures.radii, pictures.borders, st.data(), pictures.workers)
def test_values_equal_the_reference(isa, P, R, border, data, workers):
    var = lc.VAR(P, R, border=border)
    image = data.draw(pictures.images(2 * var.halo + 1))
    expected = reference.variance(image, P, R, border)
    expected = expected[reference.has_code(image.shape, var.halo, border)]
    np.testing.assert_allclose(var.values(image, workers=workers).ravel(), expected, rtol=1e-11)


def test_values_depend_on_the_window_alone(isa, photo):
    var = lc.VAR(16, 2)
    expected = var.values(photo)
    np.testing.assert_array_equal(var.values(photo[7:, 33:]), expected[7:, 33:])
    for same in (photo.astype("f4"), photo + 0.5, photo + np.int64(10**9), photo.astype("i2") - 99):
        np.testing.assert_array_equal(var.values(same), expected)


def test_values_are_never_nan(isa, rng):
    assert (lc.VAR().values(rng.choice([-1e308, 0, 1e150, 1e308], (40, 40))) >= 0).all()


@pytest.mark.parametrize("n_cuts", [0, 1, 2, 15, 16, 17, 127, 300])
def test_a_code_counts_the_cuts_at_or_below(isa, photo, rng, n_cuts):
    values = lc.VAR().values(photo)
    cuts = np.sort(rng.choice(values.ravel(), n_cuts))
    var = lc.VAR(cuts=cuts)
    assert var.bins == var.n_bins == n_cuts + 1
    np.testing.assert_array_equal(var.codes(photo), np.searchsorted(cuts, values, "right"))


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_fitted_cuts_are_the_quantiles(photo, scale):
    image = photo * float(scale)
    var = lc.VAR(16, 2, bins=32).fitted(image)
    quantiles = np.quantile(var.values(image), np.arange(1, 32) / 32)
    np.testing.assert_allclose(var.cuts, quantiles, rtol=1.1e-3)
    np.testing.assert_allclose(var.histogram(image, norm="l1"), 1 / 32, rtol=0.03)


def test_fitting_ignores_order_form_and_threads(photo):
    stack = photo.reshape(8, 64, 512)
    expected = lc.VAR().fitted(stack)
    assert lc.VAR().fitted(iter(stack[::-1]), workers=2) == expected
    assert lc.VAR().fitted(stack, workers=3) == expected
    assert lc.VAR().fitted([stack.transpose(1, 2, 0)], channel_axis=-1) == expected


def test_parts_are_fitted_in_one_pass(photo):
    small, large = lc.VAR(8, 1), lc.VAR(16, 2, bins=4)
    found = lc.Concat(lc.Joint(lc.LBP(), small), large).fitted(iter([photo]))
    assert found == lc.Concat(lc.Joint(lc.LBP(), small.fitted(photo)), large.fitted(photo))


def test_no_data_is_not_fitted_on(photo):
    masked = np.ma.masked_array(photo, np.indices(photo.shape)[1] >= 200)
    assert lc.VAR().fitted([masked]) == lc.VAR().fitted(photo[:, :200])


def test_ready_descriptors_return_themselves(photo):
    for ready in (lc.LBP(), lc.VAR(cuts=[1, 2]), lc.VAR().fitted(photo)):
        assert ready.fitted(photo // 2) is ready


def test_unfitted(photo):
    for descriptor in (lc.VAR(), lc.Joint(lc.LBP(), lc.VAR())):
        for describe in (descriptor.codes, descriptor.histogram):
            with pytest.raises(ValueError, match=r"\.fitted\(images\)"):
                describe(photo)


def test_scales_are_not_mixed(photo):
    joint = lc.Joint(lc.LBP(), lc.VAR()).fitted(photo)
    for other in (photo / 255, photo.astype(np.uint16), photo > 99):
        with pytest.raises(ValueError, match=r"fitted on 8-bit.*convert.*cuts"):
            joint.histogram(other)
    var = joint.parts[1]
    np.testing.assert_array_equal(lc.VAR(cuts=var.cuts).codes(photo * 1.0), var.codes(photo))
    with pytest.raises(ValueError, match="mix 8-bit and float"):
        lc.VAR().fitted([photo, photo / 255])


def test_bad_arguments(photo):
    for cuts in ([2, 1], [np.nan], [[1, 2]], 3):
        with pytest.raises(ValueError, match=r"^cuts"):
            lc.VAR(cuts=cuts)
    with pytest.raises(ValueError, match=r"^bins"):
        lc.VAR(bins=0)
    with pytest.raises(ValueError, match="no pixels"):
        lc.VAR().fitted([])
    with pytest.raises(ValueError, match="channel_axis"):
        lc.VAR().fitted(photo[None], channel_axis=0)
