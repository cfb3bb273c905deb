"""Loops over the native interface, for native.py to time."""

from libc.stdint cimport int32_t, int64_t, uint8_t

cimport lbpcore.capi as lbp

import numpy as np


def count(descriptor, const uint8_t[:, :, :] images, int64_t[:, ::1] counts, bint raw_pointers):
    """Count each image: as C does if `raw_pointers`, and otherwise through memoryviews."""
    cdef lbp.lbp_plan plan = NULL
    cdef lbp.lbp_workspace workspace = NULL
    cdef Py_ssize_t height = images.shape[1]
    cdef Py_ssize_t width = images.shape[2]
    cdef Py_ssize_t i
    lbp.check(lbp.lbp_plan_descriptor(<lbp.PyObject*>descriptor, &plan))
    lbp.check(lbp.lbp_workspace_new(plan, &workspace))
    with nogil:
        for i in range(images.shape[0]):
            if raw_pointers:
                lbp.check(lbp.lbp_histogram(
                    plan, workspace, &images[i, 0, 0], lbp.LBP_UINT8, height, width,
                    images.strides[1], images.strides[2], 0, height, &counts[i, 0], counts.shape[1],
                ))
            else:
                lbp.check(lbp.add_histogram(plan, workspace, images[i], counts[i]))
    lbp.lbp_workspace_free(workspace)
    lbp.lbp_plan_free(plan)


cdef class Model:
    """A model that is loaded once, so that the timings leave that out."""

    cdef lbp.lbp_model model
    cdef lbp.lbp_workspace workspace

    def __cinit__(self, bytes path):
        lbp.check(lbp.lbp_model_load(path, &self.model))
        lbp.check(lbp.lbp_workspace_new(self.model, &self.workspace))

    def __dealloc__(self):
        lbp.lbp_workspace_free(self.workspace)
        lbp.lbp_model_free(self.model)

    def class_distances(self, const uint8_t[:, :, :] images):
        cdef double[:, ::1] distances = np.empty((len(images), lbp.lbp_n_classes(self.model)))
        cdef Py_ssize_t i
        with nogil:
            for i in range(images.shape[0]):
                lbp.check(lbp.lbp_class_distances(
                    self.model, self.workspace, &images[i, 0, 0], lbp.LBP_UINT8, images.shape[1],
                    images.shape[2], images.strides[1], images.strides[2], 1, 0, NULL, 0, 0,
                    &distances[i, 0], distances.shape[1],
                ))
        return np.asarray(distances)

    def predict_map(self, const uint8_t[:, :] image):
        cdef const uint8_t[:, :, :] one_channel = image[:, :, None]
        cdef const uint8_t[:, :] no_mask = None
        cdef int64_t n_rows, n_cols
        lbp.check(lbp.lbp_map_shape(self.model, image.shape[0], image.shape[1], &n_rows, &n_cols))
        cdef int32_t[:, ::1] classes = np.empty((n_rows, n_cols), np.int32)
        cdef float[:, ::1] distances = np.empty((n_rows, n_cols), np.float32)
        with nogil:
            lbp.check(lbp.predict_map(self.model, self.workspace, one_channel, no_mask, classes,
                                      distances))
        return np.asarray(classes), np.asarray(distances)
