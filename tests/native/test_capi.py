"""The native interface, called through ctypes, which lets go of the GIL."""

import ctypes
import re
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lbpcore as lc
import pictures
from lbpcore import capi
from lbpcore._descriptors.naming import named

HEADER = Path(lc.get_include(), "capi.h").read_text()
CONSTANTS = {name: int(value) for name, value in re.findall(r"^  LBP_(\w+) = (\d+)", HEADER, re.M)}
STATUSES = ["OK", "NULL_POINTER", "BAD_PARAMETER", "BAD_SIZE", "BAD_STRIDE", "BAD_DTYPE"]
STATUSES += ["WRONG_WORKSPACE", "BUSY", "OVERLAP", "UNSUPPORTED", "NOT_FINITE", "NO_MEMORY"]
STATUSES += ["BAD_PIXELS", "NOT_IMPORTED", "SHUT_DOWN"]
DTYPES = ["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64"]
DTYPES += ["FLOAT16", "FLOAT32", "FLOAT64"]
IMAGE = "lbp_plan, lbp_workspace, void const *, int" + ", int64_t" * 6
MASKED = f"{IMAGE}, uint8_t const *, int64_t, int64_t"
LABELS = "void const *, int, int64_t, int64_t"

# Compiled programs depend on every one of these. Add to them, and change none.
SIGNATURES = {
    "lbp_version": "int (void)",
    "lbp_message": "char const *(int)",
    "lbp_plan_lbp": "int (int, double, char const *, char const *, lbp_plan *)",
    "lbp_plan_dropin": "int (int, double, char const *, lbp_plan *)",
    "lbp_plan_var": "int (int, double, char const *, lbp_plan *)",
    "lbp_plan_bsif": "int (int, int, char const *, lbp_plan *)",
    "lbp_plan_descriptor": "int (PyObject *, lbp_plan *)",
    "lbp_plan_free": "void (lbp_plan)",
    "lbp_workspace_new": "int (lbp_plan, lbp_workspace *)",
    "lbp_workspace_free": "void (lbp_workspace)",
    "lbp_bins": "int64_t (lbp_plan)",
    "lbp_halo": "int64_t (lbp_plan)",
    "lbp_output_dtype": "int64_t (lbp_plan)",
    "lbp_output_shape": "int (lbp_plan, int64_t, int64_t, int64_t *, int64_t *)",
    "lbp_codes": f"int ({IMAGE}, void *, int, int64_t, int64_t, int64_t, int64_t)",
    "lbp_histogram": f"int ({IMAGE}, int64_t *, int64_t)",
    "lbp_plan_named": "int (char const *, lbp_plan *)",
    "lbp_histogram_grid": f"int ({MASKED}, int64_t *, int64_t, int64_t, int64_t)",
    "lbp_histogram_labels": f"int ({MASKED}, {LABELS}, int64_t *, int64_t, int64_t)",
    "lbp_last_error": "char const *(void)",
}
C_TYPES = {
    "void": None,
    "int": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "double": ctypes.c_double,
    "char const *": ctypes.c_char_p,
}

capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(name, *arguments):
    result, parameters = re.fullmatch(r"(.*?) ?\((.*)\)", SIGNATURES[name]).groups()
    types = [
        C_TYPES.get(t, c_void_p) for t in [result, *parameters.split(", ")][: 1 + len(arguments)]
    ]
    capsule = capi.__pyx_capi__[name]
    return ctypes.CFUNCTYPE(*types)(capsule_pointer(capsule, capsule_name(capsule)))(*arguments)


class Native:
    """A plan and one workspace, with arguments that a test can spoil."""

    def __init__(self, maker, *arguments):
        self.plan, self.workspace = c_void_p(), c_void_p()
        assert call(f"lbp_plan_{maker}", *arguments, byref(self.plan)) == 0
        assert call("lbp_workspace_new", self.plan, byref(self.workspace)) == 0

    def __del__(self):
        call("lbp_plan_free", self.plan)
        call("lbp_workspace_free", self.workspace)

    def status(self, name, image, result, **change):
        arguments = {"plan": self.plan, "workspace": self.workspace, **layout("", image)}
        arguments |= {"first_row": 0, "stop_row": len(image)}
        if name == "codes":
            arguments |= layout("out_", result)
        else:
            arguments |= {"out_data": result.ctypes.data, "out_width": result.size}
        return STATUSES[call(f"lbp_{name}", *(arguments | change).values())]

    def codes(self, image):
        shape = np.zeros(2, np.int64)
        assert (
            call(
                "lbp_output_shape",
                self.plan,
                *image.shape,
                shape.ctypes.data,
                shape[1:].ctypes.data,
            )
            == 0
        )
        out = np.zeros(shape, DTYPES[call("lbp_output_dtype", self.plan)].lower())
        assert self.status("codes", image, out) == "OK"
        return out


def layout(prefix, array):
    values = array.ctypes.data, DTYPES.index(array.dtype.name.upper()), *array.shape, *array.strides
    names = ["data", "dtype", "height", "width", "row_stride", "col_stride"]
    return {prefix + name: value for name, value in zip(names, values, strict=True)}


def of(descriptor):
    return Native("descriptor", id(descriptor))


def test_the_exported_interface_is_unchanged():
    assert {name: capsule_name(c).decode() for name, c in capi.__pyx_capi__.items()} == SIGNATURES
    numbered = {name: value for names in (STATUSES, DTYPES) for value, name in enumerate(names)}
    assert numbered | {"VERSION": call("lbp_version")} == CONSTANTS
    assert len({call("lbp_message", status) for status in range(-1, 15)}) == 16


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


@pytest.mark.parametrize("name", ["lbp:8,1x2", "clbp", "letrist@median:3", "mrelbp+lpq@tantriggs"])
def test_grids_labels_and_masks(photo, name):
    native, descriptor = Native("named", name.encode()), named(name).descriptor
    image, n_bins = photo[:100, :150], descriptor.n_bins
    mask, labels = (
        image.T.copy().T > 205,
        np.indices(image.shape).sum(axis=0).astype("i2") // 50 - 1,
    )
    by_cell, by_label = np.zeros((3, 2, n_bins), np.int64), np.zeros((3, n_bins), np.int64)
    for rows in [(0, 41), (41, 100)]:
        start = native.plan, native.workspace, *layout("", image).values(), *rows
        chosen = mask.ctypes.data, *mask.strides
        assert call("lbp_histogram_grid", *start, *chosen, by_cell.ctypes.data, *by_cell.shape) == 0
        by = labels.ctypes.data, DTYPES.index("INT16"), *labels.strides
        assert (
            call("lbp_histogram_labels", *start, None, 0, 0, *by, by_label.ctypes.data, 3, n_bins)
            == 0
        )
    np.testing.assert_array_equal(by_cell, descriptor.histogram(image, grid=(3, 2), mask=mask))
    np.testing.assert_array_equal(by_label, descriptor.histogram(image, labels=labels)[:3])
    for grid in [(0, 2, n_bins), (3, -2, n_bins), (2**62, 2**62, n_bins), (3, 2, n_bins - 1)]:
        status = call("lbp_histogram_grid", *start, *chosen, by_cell.ctypes.data, *grid)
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
