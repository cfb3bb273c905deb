"""A Cython extension. Build it as any other: it needs no include path and no library."""

from libc.stdint cimport int32_t, int64_t, uint8_t

cimport lbpcore.capi as lbp

import numpy as np


def histograms(descriptor, const uint8_t[:, :, :] images, int grid):
    cdef lbp.lbp_plan plan = NULL
    cdef lbp.lbp_workspace workspace = NULL
    cdef const uint8_t[:, :] no_mask = None
    cdef int64_t[:, :, :, ::1] counts
    cdef Py_ssize_t i
    try:
        lbp.check(lbp.lbp_plan_descriptor(<lbp.PyObject*>descriptor, &plan))
        lbp.check(lbp.lbp_workspace_new(plan, &workspace))
        counts = np.zeros((images.shape[0], grid, grid, lbp.lbp_bins(plan)), np.int64)
        with nogil:
            for i in range(images.shape[0]):
                lbp.check(lbp.add_grid(plan, workspace, images[i], no_mask, counts[i]))
        return np.asarray(counts)
    finally:
        lbp.lbp_workspace_free(workspace)
        lbp.lbp_plan_free(plan)


def variance(const float[:, :] image, double[:, :] out):
    cdef lbp.lbp_plan plan = NULL
    cdef lbp.lbp_workspace workspace = NULL
    try:
        with nogil:
            lbp.check(lbp.lbp_plan_var(8, 1, "reflect", &plan))
            lbp.check(lbp.lbp_workspace_new(plan, &workspace))
            lbp.check(lbp.codes(plan, workspace, image, out))
    finally:
        lbp.lbp_workspace_free(workspace)
        lbp.lbp_plan_free(plan)


def distances_by_class(bytes model_path, const uint8_t[:, :] image, const uint8_t[:, :] mask=None):
    cdef lbp.lbp_model model = NULL
    cdef lbp.lbp_workspace workspace = NULL
    cdef const uint8_t[:, :, :] one_channel = image[:, :, None]
    cdef double[::1] distances
    try:
        lbp.check(lbp.lbp_model_load(model_path, &model))
        lbp.check(lbp.lbp_workspace_new(model, &workspace))
        distances = np.empty(lbp.lbp_n_classes(model))
        with nogil:
            lbp.check(lbp.class_distances(model, workspace, one_channel, mask, distances))
        return {lbp.lbp_class_name(model, i).decode(): distances[i] for i in range(len(distances))}
    finally:
        lbp.lbp_workspace_free(workspace)
        lbp.lbp_model_free(model)


def texture_map(bytes model_path, const uint8_t[:, :] image, const uint8_t[:, :] mask=None):
    cdef lbp.lbp_model model = NULL
    cdef lbp.lbp_workspace workspace = NULL
    cdef const uint8_t[:, :, :] one_channel = image[:, :, None]
    cdef int64_t n_rows, n_cols
    cdef int32_t[:, ::1] classes
    cdef float[:, ::1] distances
    try:
        lbp.check(lbp.lbp_model_load(model_path, &model))
        lbp.check(lbp.lbp_workspace_new(model, &workspace))
        lbp.check(lbp.lbp_map_shape(model, image.shape[0], image.shape[1], &n_rows, &n_cols))
        classes = np.empty((n_rows, n_cols), np.int32)
        distances = np.empty((n_rows, n_cols), np.float32)
        with nogil:
            lbp.check(lbp.predict_map(model, workspace, one_channel, mask, classes, distances))
        return np.asarray(classes), np.asarray(distances)
    finally:
        lbp.lbp_workspace_free(workspace)
        lbp.lbp_model_free(model)
