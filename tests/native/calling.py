"""The native interface through ctypes, which lets go of the GIL."""

import ctypes
import os
import re
from ctypes import byref, c_void_p

import numpy as np

from lbpcore import capi
from lbpcore._model import write_model

STATUSES = ["OK", "NULL_POINTER", "BAD_PARAMETER", "BAD_SIZE", "BAD_STRIDE", "BAD_DTYPE"]
STATUSES += ["WRONG_WORKSPACE", "BUSY", "OVERLAP", "UNSUPPORTED", "NOT_FINITE", "NO_MEMORY"]
STATUSES += ["BAD_PIXELS", "NOT_IMPORTED", "SHUT_DOWN", "NO_THRESHOLD"]
DTYPES = ["BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64"]
DTYPES += ["FLOAT16", "FLOAT32", "FLOAT64"]
IMAGE = "lbp_plan, lbp_workspace, void const *, int" + ", int64_t" * 6
MASKED = f"{IMAGE}, uint8_t const *, int64_t, int64_t"
FRAME = MASKED.replace("lbp_plan", "lbp_model")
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
    "lbp_model_load": "int (char const *, lbp_model *)",
    "lbp_model_free": "void (lbp_model)",
    "lbp_n_classes": "int64_t (lbp_model)",
    "lbp_n_channels": "int64_t (lbp_model)",
    "lbp_class_name": "char const *(lbp_model, int64_t)",
    "lbp_max_distance": "double (lbp_model)",
    "lbp_class_distances": f"int ({FRAME}, double *, int64_t)",
    "lbp_classify": f"int ({FRAME}, lbp_verdict *)",
    "lbp_window": "int (lbp_model, int64_t *, int64_t *, int64_t *, int64_t *)",
    "lbp_map_shape": "int (lbp_model, int64_t, int64_t, int64_t *, int64_t *)",
    "lbp_predict_map": f"int ({FRAME}, int32_t *, float *, int64_t, int64_t)",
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
        self.plan = c_void_p()
        self.workspace = c_void_p()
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
        results = shape.ctypes.data, shape[1:].ctypes.data
        assert call("lbp_output_shape", self.plan, *image.shape, *results) == 0
        out = np.zeros(shape, DTYPES[call("lbp_output_dtype", self.plan)].lower())
        assert self.status("codes", image, out) == "OK"
        return out


class Verdict(ctypes.Structure):
    _fields_ = (
        ("class_index", ctypes.c_int64),
        ("distance", ctypes.c_double),
        ("worst_top", ctypes.c_int64),
        ("worst_left", ctypes.c_int64),
    )


class Model:
    """A loaded model and one workspace, with arguments that a test can spoil."""

    def __init__(self, path):
        self.handle = c_void_p()
        self.workspace = c_void_p()
        assert call("lbp_model_load", os.fsencode(path), byref(self.handle)) == 0
        assert call("lbp_workspace_new", self.handle, byref(self.workspace)) == 0
        self.n_classes = call("lbp_n_classes", self.handle)

    def __del__(self):
        call("lbp_model_free", self.handle)
        call("lbp_workspace_free", self.workspace)

    def call_on(self, name, image, mask, more):
        image = np.atleast_3d(image)
        arguments = {"model": self.handle, "workspace": self.workspace, **layout("", image[..., 0])}
        arguments |= {"n_channels": image.shape[2], "channel_stride": image.strides[2]}
        arguments |= dict(zip(["mask", "mask_rows", "mask_cols"], mask_layout(mask), strict=True))
        return STATUSES[call(name, *(arguments | more).values())]

    def status(self, image, out, mask=None, **change):
        results = {"out": out.ctypes.data, "n_classes": len(out)}
        return self.call_on("lbp_class_distances", image, mask, results | change)

    def distances(self, image, mask=None, **change):
        out = np.full(self.n_classes, np.nan)
        assert self.status(image, out, mask, **change) == "OK"
        return out

    def classify_status(self, image, mask=None, **change):
        return self.call_on("lbp_classify", image, mask, {"verdict": byref(Verdict())} | change)

    def verdict(self, image, mask=None):
        verdict = Verdict()
        assert self.classify_status(image, mask, verdict=byref(verdict)) == "OK"
        return verdict

    def new_maps(self, image):
        shape = np.zeros(2, np.int64)
        results = shape.ctypes.data, shape[1:].ctypes.data
        assert call("lbp_map_shape", self.handle, *image.shape[:2], *results) == 0
        return np.full(shape, 77, np.int32), np.full(shape, 77, np.float32)

    def map_status(self, image, classes, distances, mask=None, **change):
        results = {"class_map": classes.ctypes.data, "distance_map": distances.ctypes.data}
        results |= {"map_height": classes.shape[0], "map_width": classes.shape[1]}
        return self.call_on("lbp_predict_map", image, mask, results | change)

    def map(self, image, mask=None):
        maps = self.new_maps(image)
        assert self.map_status(image, *maps, mask) == "OK"
        return maps


def layout(prefix, array):
    values = array.ctypes.data, DTYPES.index(array.dtype.name.upper()), *array.shape, *array.strides
    names = ["data", "dtype", "height", "width", "row_stride", "col_stride"]
    return {prefix + name: value for name, value in zip(names, values, strict=True)}


def mask_layout(mask):
    return (None, 0, 0) if mask is None else (mask.ctypes.data, *mask.strides)


def of(descriptor):
    return Native("descriptor", id(descriptor))


def rewrite(path, model):
    """Store a model that no public call would make."""
    with path.open("wb") as file:
        write_model(file, model)
