"""Plans, codes and histograms through the native interface."""

import ctypes
import re
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from calling import (
    DTYPES,
    SIGNATURES,
    STATUSES,
    Native,
    call,
    capsule_name,
    layout,
    mask_layout,
    of,
)
from hypothesis import given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
from lbpcore import capi
from lbpcore._descriptors.naming import named

HEADER = Path(lc.get_include(), "capi.h").read_text()
CONSTANTS = {
    name: int(value) for name, value in re.findall(r"^  LBP_(\w+) = (-?\d+)", HEADER, re.M)
}


def test_the_exported_interface_is_unchanged():
    assert {name: capsule_name(c).decode() for name, c in capi.__pyx_capi__.items()} == SIGNATURES
    numbered = {name: value for names in (STATUSES, DTYPES) for value, name in enumerate(names)}
    assert numbered | {"VERSION": call("lbp_version"), "UNKNOWN": -1, "MASKED": -2} == CONSTANTS
    assert len({call("lbp_message", status) for status in range(-1, 16)}) == 17


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@given(
    pictures.images(7, [d for d in pictures.DTYPES if ">" not in d]),
    st.sampled_from(pictures.BORDERS),
)
def test_results_equal_pythons(isa, image, border):
    joint = lc.Joint(lc.LBP(), lc.VAR(cuts=[1, 9]))
    for native, expected in [
        (
            Native("lbp", 12, 1.5, b"u2", border.encode()),
            lc.LBP(12, 1.5, "u2", border=border).codes(image),
        ),
        (Native("var", 8, 2, border.encode()), lc.VAR(8, 2, border=border).values(image)),
        (Native("bsif", 5, 9, border.encode()), lc.BSIF(5, 9, border=border).codes(image)),
        (Native("dropin", 8, 1, b"ror"), lc.local_binary_pattern(image, 8, 1, "ror")),
        (Native("dropin", 5, 99, b"var"), lc.local_binary_pattern(image, 5, 99, "var")),
        (of(joint), joint.codes(image)),
    ]:
        np.testing.assert_array_equal(native.codes(image), expected, strict=True)


def test_threads_share_a_plan_and_an_image(photo):
    concat, lbp = lc.Concat(lc.LBP(), lc.LTP(16, 3)), lc.LBP(16, 2)
    counter, coder = of(concat), of(lbp)
    assert (call("lbp_bins", counter.plan), call("lbp_halo", counter.plan)) == (46, 3)
    counts, out = np.ones((8, 46), np.int64), np.zeros((508, 508), np.uint8)

    def band(i):
        for native, name, result in [(counter, "histogram", counts[i]), (coder, "codes", out)]:
            own = c_void_p()
            call("lbp_workspace_new", native.plan, byref(own))
            rows = {"first_row": 64 * i, "stop_row": 64 * i + 64}
            assert native.status(name, photo, result, workspace=own, **rows) == "OK"
            call("lbp_workspace_free", own)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(band, range(8)))
    np.testing.assert_array_equal(counts.sum(axis=0) - 8, concat.histogram(photo))
    np.testing.assert_array_equal(out, lbp.codes(photo))


def grid_counts(native, image, mask, grid, bands):
    counts = np.zeros((*grid, call("lbp_bins", native.plan)), np.int64)
    for rows in bands:
        start = native.plan, native.workspace, *layout("", image).values(), *rows
        result = counts.ctypes.data, *counts.shape
        assert call("lbp_histogram_grid", *start, *mask_layout(mask), *result) == 0
    return counts


def label_counts(native, image, mask, labels, n_labels, bands):
    counts = np.zeros((n_labels, call("lbp_bins", native.plan)), np.int64)
    regions = labels.ctypes.data, DTYPES.index(labels.dtype.name.upper()), *labels.strides
    for rows in bands:
        start = native.plan, native.workspace, *layout("", image).values(), *rows
        result = counts.ctypes.data, *counts.shape
        assert call("lbp_histogram_labels", *start, *mask_layout(mask), *regions, *result) == 0
    return counts


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "lbp:8,1x2",
        "clbp",
        "letrist@median:3",
        "mrelbp+lpq@tantriggs",
        "letrist+clbp:8,2,means=image",
    ],
)
def test_grids_labels_and_masks_in_bands_of_rows(photo, name, is_masked):
    native = Native("named", name.encode())
    descriptor = named(name).descriptor
    image = photo[100:300, 100:350]
    mask = image.T.copy().T > 90 if is_masked else None
    bands = [(41, 200), (0, 1), (1, 1), (1, 41)]
    for grid in [(1, 1), (3, 2)]:
        expected = descriptor.histogram(image, grid=grid, mask=mask)
        np.testing.assert_array_equal(grid_counts(native, image, mask, grid, bands), expected)
    stripes = np.indices(image.shape).sum(axis=0).astype("i2") // 50 - 1
    expected = descriptor.histogram(image, labels=stripes, mask=mask)[:3]
    np.testing.assert_array_equal(label_counts(native, image, mask, stripes, 3, bands), expected)


@pytest.mark.parametrize("descriptor", [lc.CLBP(), lc.LETRIST(), lc.MRELBP()], ids=str)
def test_more_labels_than_a_workspace_has_means_for(photo, rng, descriptor):
    image = photo[100:400, 100:400]
    squares = rng.permutation(100 * 100).reshape(100, 100).repeat(3, 0).repeat(3, 1)
    found = label_counts(of(descriptor), image, None, squares, 100 * 100, [(0, 149), (149, 300)])
    assert np.array_equal(found, descriptor.histogram(image, labels=squares))


def test_a_result_does_not_depend_on_earlier_calls(photo):
    descriptor = lc.Concat(lc.LETRIST(), lc.CLBP())
    native = of(descriptor)
    for image in (photo, photo[:20, :30] // 9, photo.astype("f4")[::2], photo[:64].astype("u2")):
        for mask in (image > image.mean(), np.zeros(image.shape, bool), None):
            found = grid_counts(native, image, mask, (1, 1), [(0, len(image))])
            np.testing.assert_array_equal(found[0, 0], descriptor.histogram(image, mask=mask))


@pytest.mark.parametrize("grid", [(0, 2, 10), (3, -2, 10), (2**62, 2**62, 10), (3, 2, 9)])
def test_a_bad_grid(photo, grid):
    native = of(lc.LBP())
    counts = np.zeros((3, 2, 10), np.int64)
    start = native.plan, native.workspace, *layout("", photo).values(), 0, len(photo)
    status = call("lbp_histogram_grid", *start, *mask_layout(None), counts.ctypes.data, *grid)
    assert STATUSES[status] == "BAD_SIZE"


def test_a_shared_workspace_is_busy_not_corrupt(photo):
    lbp = lc.LBP(200, 5)
    native, counts = of(lbp), np.zeros((8, 202), np.int64)
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda row: native.status("histogram", photo, row), counts))
    assert set(statuses) == {"OK", "BUSY"}
    np.testing.assert_array_equal(
        counts, np.outer(np.array(statuses) == "OK", lbp.histogram(photo))
    )


@pytest.mark.parametrize("name", ["codes", "histogram"])
def test_bad_arguments_write_nothing(name):
    native, other, image = of(lc.LBP()), of(lc.LBP()), np.ones((9, 12), np.uint16)
    result = np.full((7, 10), 77, np.uint8) if name == "codes" else np.full(10, 77, np.int64)
    cases = {
        "NULL_POINTER": [
            {"plan": None},
            {"workspace": None},
            {"data": None},
            {"out_data": None},
            {"plan": native.workspace},
            {"workspace": native.plan},
        ],
        "BAD_SIZE": [
            {"height": 2},
            {"width": -1},
            {"height": 2**62},
            {"out_width": 9},
            {"first_row": -1},
            {"stop_row": 10},
            {"first_row": 5, "stop_row": 4},
        ],
        "BAD_STRIDE": [
            {"col_stride": 1},
            {"row_stride": 25},
            {"row_stride": 12},
            {"row_stride": -(2**63)},
        ],
        "BAD_DTYPE": [{"dtype": -1}, {"dtype": 12}],
        "WRONG_WORKSPACE": [{"workspace": other.workspace}],
        "OVERLAP": [{"out_data": image.ctypes.data + 8}],
    }
    if name == "codes":
        cases["BAD_STRIDE"] += [{"out_row_stride": 0}, {"out_col_stride": 0}, {"out_row_stride": 9}]
        cases["BAD_DTYPE"] += [{"out_dtype": 2}]
    for expected, changes in cases.items():
        for change in changes:
            assert native.status(name, image, result, **change) == expected, change
    assert (result == 77).all()
    assert (image == 1).all()


def test_what_a_plan_cannot_do(photo):
    counts, out, plan = np.zeros(20, np.int64), np.zeros((510, 510), np.uint8), c_void_p()
    assert of(lc.LTP()).status("codes", photo, out) == "UNSUPPORTED"
    assert of(lc.VAR()).status("histogram", photo, counts) == "UNSUPPORTED"
    assert of(lc.LTP()).status("histogram", photo / 255, counts) == "BAD_DTYPE"
    assert of(lc.LBP()).status("codes", photo * np.nan, out) == "NOT_FINITE"
    assert of(lc.VAR().fitted(photo / 255)).status("codes", photo * 1.0, out) == "BAD_PIXELS"
    top, unfitted = lc.LBPTOP(), lc.Joint(lc.LBP(), lc.VAR())
    for expected, maker, arguments in [
        ("UNSUPPORTED", "descriptor", [id(top)]),
        ("BAD_PARAMETER", "named", [b"sift"]),
        ("BAD_PARAMETER", "named", [b"absent.npz"]),
        ("BAD_PARAMETER", "descriptor", [id(unfitted)]),
        ("BAD_PARAMETER", "descriptor", [id(photo)]),
        ("BAD_PARAMETER", "lbp", [0, 1, b"u2", b"valid"]),
        ("BAD_PARAMETER", "lbp", [8, 1, b"\xff", b"valid"]),
        ("BAD_PARAMETER", "dropin", [8, 513, b"var"]),
        ("NULL_POINTER", "bsif", [7, 8, None]),
    ]:
        assert STATUSES[call(f"lbp_plan_{maker}", *arguments, byref(plan))] == expected
    assert not plan
    assert call("lbp_bins", None) == -1


def test_each_thread_has_the_reason_for_its_own_last_plan():
    def reason(name):
        plan = c_void_p()
        call("lbp_plan_named", name, byref(plan))
        call("lbp_plan_free", plan)
        return call("lbp_last_error").decode()

    assert "sift" in reason(b"sift")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(call, "lbp_last_error").result() == b""
        assert "größe.npz" in pool.submit(reason, "größe.npz".encode()).result()
    assert b"sift" in call("lbp_last_error")
    assert "null" in reason(None)
    for start in ("", "x"):  # in one of these, the cut falls inside a letter
        assert 2040 < len(reason((start + "é" * 3000).encode()).encode()) < 2048
    assert reason(b"lbp") == ""


def test_memory_is_returned_without_another_call():
    native = of(lc.LBP())
    plan = weakref.ref(ctypes.cast(native.plan, ctypes.py_object).value)
    assert plan() is not None
    del native
    time.sleep(0)  # Python runs its pending calls when it takes the GIL back
    assert plan() is None
