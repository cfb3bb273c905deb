# cython: boundscheck=False
"""lbpcore's native interface, for Cython. The C header is generated from this file.

Every function may be called without the GIL. Those that make something take it; the rest neither
take it nor allocate. Functions that return an int return an lbp_status.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

# What to compute. Any number of threads may share one.
ctypedef public void* lbp_plan
# A plan with a classifier. It serves wherever a plan does.
ctypedef public void* lbp_model
# Scratch memory for one plan or model, and for one call at a time.
ctypedef public void* lbp_workspace


cdef public enum:
    LBP_VERSION = 4  # grows when something is added

cdef public enum lbp_status:
    LBP_OK = 0
    LBP_NULL_POINTER = 1
    LBP_BAD_PARAMETER = 2
    LBP_BAD_SIZE = 3
    LBP_BAD_STRIDE = 4
    LBP_BAD_DTYPE = 5
    LBP_WRONG_WORKSPACE = 6
    LBP_BUSY = 7
    LBP_OVERLAP = 8
    LBP_UNSUPPORTED = 9
    LBP_NOT_FINITE = 10  # this and LBP_BAD_PIXELS may leave the result partly written
    LBP_NO_MEMORY = 11
    LBP_BAD_PIXELS = 12
    LBP_NOT_IMPORTED = 13
    LBP_SHUT_DOWN = 14
    LBP_NO_THRESHOLD = 15

cdef public enum lbp_dtype:
    LBP_BOOL = 0
    LBP_UINT8 = 1
    LBP_UINT16 = 2
    LBP_UINT32 = 3
    LBP_UINT64 = 4
    LBP_INT8 = 5
    LBP_INT16 = 6
    LBP_INT32 = 7
    LBP_INT64 = 8
    LBP_FLOAT16 = 9
    LBP_FLOAT32 = 10
    LBP_FLOAT64 = 11

# What stands in place of a class's index.
cdef public enum:
    LBP_UNKNOWN = -1  # every class is beyond lbp_max_distance
    LBP_MASKED = -2  # nothing was counted, or too little of the window is under the mask

ctypedef public struct lbp_verdict:
    int64_t class_index
    double distance  # to the nearest class
    # The corner of an inspector's worst window. Both are -1 if there is none.
    int64_t worst_top
    int64_t worst_left


cdef api int lbp_version() noexcept nogil
cdef api const char* lbp_message(int status) noexcept nogil
# Why this thread's last plan or model could not be made, in UTF-8. It is empty after a success.
cdef api const char* lbp_last_error() noexcept nogil

# The arguments are those of LBP, local_binary_pattern (with |R| up to 512), VAR.values and BSIF.
cdef api int lbp_plan_lbp(
    int P, double R, const char* mapping, const char* border, lbp_plan* plan
) noexcept nogil
cdef api int lbp_plan_dropin(int P, double R, const char* method, lbp_plan* plan) noexcept nogil
cdef api int lbp_plan_var(int P, double R, const char* border, lbp_plan* plan) noexcept nogil
cdef api int lbp_plan_bsif(int size, int bits, const char* border, lbp_plan* plan) noexcept nogil
# Any descriptor of 2-D images. A VAR without cuts gives its values.
cdef api int lbp_plan_descriptor(PyObject* descriptor, lbp_plan* plan) noexcept nogil
# The same, as the command line's -d names it: "letrist@median:3", or a file that holds one.
cdef api int lbp_plan_named(const char* name, lbp_plan* plan) noexcept nogil
# Freeing is safe on any thread at any time, even after Python has shut down. Null is ignored.
cdef api void lbp_plan_free(lbp_plan plan) noexcept nogil

cdef api int lbp_workspace_new(lbp_plan plan, lbp_workspace* workspace) noexcept nogil
cdef api void lbp_workspace_free(lbp_workspace workspace) noexcept nogil

# The histogram's length (0 for values), the halo, and the lbp_dtype of codes. -1 if plan is null.
cdef api int64_t lbp_bins(lbp_plan plan) noexcept nogil
cdef api int64_t lbp_halo(lbp_plan plan) noexcept nogil
cdef api int64_t lbp_output_dtype(lbp_plan plan) noexcept nogil
cdef api int lbp_output_shape(
    lbp_plan plan, int64_t height, int64_t width, int64_t* out_height, int64_t* out_width
) noexcept nogil

# Strides are in bytes. Only centres in rows first_row to stop_row - 1 of the image are visited,
# so threads can share an image; `image` and `out` are always the whole arrays.
cdef api int lbp_codes(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    void* out, int out_dtype, int64_t out_height, int64_t out_width,
    int64_t out_row_stride, int64_t out_col_stride,
) noexcept nogil
# Adds to the counts.
cdef api int lbp_histogram(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    int64_t* counts, int64_t n_bins,
) noexcept nogil
# Adds to counts[grid_rows][grid_cols][n_bins]. The mask has the image's size, and may be null.
cdef api int lbp_histogram_grid(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    int64_t* counts, int64_t grid_rows, int64_t grid_cols, int64_t n_bins,
) noexcept nogil
# Adds to counts[n_labels][n_bins]. Labels are integers; negative and higher ones are left out.
cdef api int lbp_histogram_labels(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    const void* labels, int label_dtype, int64_t label_row_stride, int64_t label_col_stride,
    int64_t* counts, int64_t n_labels, int64_t n_bins,
) noexcept nogil

# The path is of a file that save_model or `lbpcore train` wrote. On Windows it is in UTF-8.
cdef api int lbp_model_load(const char* path, lbp_model* model) noexcept nogil
cdef api void lbp_model_free(lbp_model model) noexcept nogil
# -1 if model is null. A model of grey images has one channel.
cdef api int64_t lbp_n_classes(lbp_model model) noexcept nogil
cdef api int64_t lbp_n_channels(lbp_model model) noexcept nogil
# UTF-8 that lasts as long as the model, or null if there is no such class.
cdef api const char* lbp_class_name(lbp_model model, int64_t index) noexcept nogil
# The distance beyond which the model gives no class: infinite if it has none, -1 if model is null.
# For an inspector without a threshold it is minus infinity, so that no part passes.
cdef api double lbp_max_distance(lbp_model model) noexcept nogil
# Writes distances[n_classes], which are all infinite if no pixel counts. The mask may be null.
# A model with a window pools the windows of its map, and refuses an image that is smaller than one.
cdef api int lbp_class_distances(
    lbp_model model, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    double* distances, int64_t n_classes,
) noexcept nogil
# Chooses a class by those distances. An inspector without a threshold gives LBP_NO_THRESHOLD.
cdef api int lbp_classify(
    lbp_model model, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    lbp_verdict* verdict,
) noexcept nogil

# These three give LBP_UNSUPPORTED for a model without a window. The steps are those of its map.
cdef api int lbp_window(
    lbp_model model, int64_t* height, int64_t* width, int64_t* row_step, int64_t* col_step
) noexcept nogil
cdef api int lbp_map_shape(
    lbp_model model, int64_t height, int64_t width, int64_t* map_height, int64_t* map_width
) noexcept nogil
# Writes classes[map_height][map_width], and the distances to the nearest: NaN beside LBP_MASKED.
cdef api int lbp_predict_map(
    lbp_model model, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    int32_t* classes, float* distances, int64_t map_height, int64_t map_width,
) noexcept nogil


# Conveniences for typed memoryviews.

ctypedef fused pixel:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    int8_t
    int16_t
    int32_t
    int64_t
    float
    double

ctypedef fused label:
    uint8_t
    uint16_t
    uint32_t
    int32_t
    int64_t

ctypedef fused code:
    uint8_t
    uint16_t
    uint32_t
    double


cdef inline int dtype_of(const pixel* item) noexcept nogil:
    """Give the lbp_dtype of a pointer's type. The pointer itself is not read."""
    cdef int wider = (sizeof(pixel) > 1) + (sizeof(pixel) > 2) + (sizeof(pixel) > 4)
    if pixel is float or pixel is double:
        return LBP_FLOAT32 if pixel is float else LBP_FLOAT64
    else:
        return (LBP_INT8 if <pixel>-1 < <pixel>1 else LBP_UINT8) + wider


cdef inline int codes(
    lbp_plan plan, lbp_workspace workspace, const pixel[:, :] image, code[:, :] out
) noexcept nogil:
    if image is None or out is None:
        return LBP_NULL_POINTER
    if not (image.shape[0] and image.shape[1] and out.shape[0] and out.shape[1]):
        return LBP_BAD_SIZE
    return lbp_codes(
        plan, workspace, &image[0, 0], dtype_of(<const pixel*>NULL), image.shape[0], image.shape[1],
        image.strides[0], image.strides[1], 0, image.shape[0],
        &out[0, 0], dtype_of(<const code*>NULL), out.shape[0], out.shape[1],
        out.strides[0], out.strides[1],
    )


cdef inline int add_histogram(
    lbp_plan plan, lbp_workspace workspace, const pixel[:, :] image, int64_t[::1] counts
) noexcept nogil:
    if image is None or counts is None:
        return LBP_NULL_POINTER
    if not (image.shape[0] and image.shape[1] and counts.shape[0]):
        return LBP_BAD_SIZE
    return lbp_histogram(
        plan, workspace, &image[0, 0], dtype_of(<const pixel*>NULL), image.shape[0], image.shape[1],
        image.strides[0], image.strides[1], 0, image.shape[0], &counts[0], counts.shape[0],
    )


cdef inline int add_grid(
    lbp_plan plan, lbp_workspace workspace, const pixel[:, :] image, const uint8_t[:, :] mask,
    int64_t[:, :, ::1] counts,
) noexcept nogil:
    """`mask` may be None. The shape of `counts` gives the grid."""
    cdef const uint8_t* chosen = NULL
    if image is None or counts is None:
        return LBP_NULL_POINTER
    if not (image.shape[0] and image.shape[1] and counts.shape[0] and counts.shape[1]
            and counts.shape[2]):
        return LBP_BAD_SIZE
    if mask is not None:
        if mask.shape[0] != image.shape[0] or mask.shape[1] != image.shape[1]:
            return LBP_BAD_SIZE
        chosen = &mask[0, 0]
    return lbp_histogram_grid(
        plan, workspace, &image[0, 0], dtype_of(<const pixel*>NULL), image.shape[0], image.shape[1],
        image.strides[0], image.strides[1], 0, image.shape[0],
        chosen, mask.strides[0] if chosen else 0, mask.strides[1] if chosen else 0,
        &counts[0, 0, 0], counts.shape[0], counts.shape[1], counts.shape[2],
    )


cdef inline int add_labels(
    lbp_plan plan, lbp_workspace workspace, const pixel[:, :] image, const label[:, :] labels,
    int64_t[:, ::1] counts,
) noexcept nogil:
    """`counts` has a row for each label."""
    if image is None or labels is None or counts is None:
        return LBP_NULL_POINTER
    if not (image.shape[0] and image.shape[1] and counts.shape[0] and counts.shape[1]):
        return LBP_BAD_SIZE
    if labels.shape[0] != image.shape[0] or labels.shape[1] != image.shape[1]:
        return LBP_BAD_SIZE
    return lbp_histogram_labels(
        plan, workspace, &image[0, 0], dtype_of(<const pixel*>NULL), image.shape[0], image.shape[1],
        image.strides[0], image.strides[1], 0, image.shape[0], NULL, 0, 0,
        &labels[0, 0], dtype_of(<const label*>NULL), labels.strides[0], labels.strides[1],
        &counts[0, 0], counts.shape[0], counts.shape[1],
    )


cdef inline int class_distances(
    lbp_model model, lbp_workspace workspace, const pixel[:, :, :] image, const uint8_t[:, :] mask,
    double[::1] distances,
) noexcept nogil:
    """`image` has its channels last: a grey one is `grey[:, :, None]`. `mask` may be None."""
    cdef const uint8_t* chosen = NULL
    if image is None or distances is None:
        return LBP_NULL_POINTER
    if not (image.shape[0] and image.shape[1] and image.shape[2] and distances.shape[0]):
        return LBP_BAD_SIZE
    if mask is not None:
        if mask.shape[0] != image.shape[0] or mask.shape[1] != image.shape[1]:
            return LBP_BAD_SIZE
        chosen = &mask[0, 0]
    return lbp_class_distances(
        model, workspace, &image[0, 0, 0], dtype_of(<const pixel*>NULL), image.shape[0],
        image.shape[1], image.strides[0], image.strides[1], image.shape[2], image.strides[2],
        chosen, mask.strides[0] if chosen else 0, mask.strides[1] if chosen else 0,
        &distances[0], distances.shape[0],
    )


cdef inline int predict_map(
    lbp_model model, lbp_workspace workspace, const pixel[:, :, :] image, const uint8_t[:, :] mask,
    int32_t[:, ::1] classes, float[:, ::1] distances,
) noexcept nogil:
    """`image` and `mask` are as for `class_distances`."""
    cdef const uint8_t* chosen = NULL
    if image is None or classes is None or distances is None:
        return LBP_NULL_POINTER
    if not (image.shape[0] and image.shape[1] and image.shape[2]):
        return LBP_BAD_SIZE
    if classes.shape[0] != distances.shape[0] or classes.shape[1] != distances.shape[1]:
        return LBP_BAD_SIZE
    if not (classes.shape[0] and classes.shape[1]):
        return LBP_BAD_SIZE
    if mask is not None:
        if mask.shape[0] != image.shape[0] or mask.shape[1] != image.shape[1]:
            return LBP_BAD_SIZE
        chosen = &mask[0, 0]
    return lbp_predict_map(
        model, workspace, &image[0, 0, 0], dtype_of(<const pixel*>NULL), image.shape[0],
        image.shape[1], image.strides[0], image.strides[1], image.shape[2], image.strides[2],
        chosen, mask.strides[0] if chosen else 0, mask.strides[1] if chosen else 0,
        &classes[0, 0], &distances[0, 0], classes.shape[0], classes.shape[1],
    )


cdef inline int check(int status) except -1 nogil:
    """Raise ValueError unless the status is LBP_OK."""
    if status == LBP_OK:
        return 0
    # Only the making of a plan or a model gives LBP_BAD_PARAMETER.
    cdef const char* reason = lbp_last_error()
    if status != LBP_BAD_PARAMETER or not reason[0]:
        reason = lbp_message(status)
    with gil:
        raise ValueError(reason.decode("utf-8"))
