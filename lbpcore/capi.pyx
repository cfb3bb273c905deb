"""The native interface: checks on raw pointers, in front of the walk that Python uses."""

from cpython.pythread cimport NOWAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY
from libc.string cimport memcpy, strcpy

from lbpcore._walk.job cimport Axis, Job, Outcome, Sink, new_job
from lbpcore._walk.planes cimport Plane, Rect
from lbpcore._walk.walk cimport walk
from lbpcore._native.handles cimport (
    Frame, Judge, Match, NativeModel, NativePlan, NativeWorkspace, best_match,
)
from lbpcore._native.lifetime cimport enter_python, free_later, free_waiting, leave_python
from lbpcore._native.spacing cimport n_windows

import os

from lbpcore import _native

include "_native/arguments.pxi"


cdef extern from "Python.h":
    """
    #ifdef _MSC_VER
    static __declspec(thread) char lbp_reason[2048];
    #else
    static __thread char lbp_reason[2048];
    #endif
    """
    char last_error "lbp_reason" [2048]  # each thread has its own
    void* type_of "Py_TYPE" (PyObject*) noexcept nogil

cdef int64_t LONGEST_SIDE = _native.LONGEST_SIDE
cdef void* PLAN_TYPE = <void*>NativePlan
cdef void* MODEL_TYPE = <void*>NativeModel
cdef void* WORKSPACE_TYPE = <void*>NativeWorkspace


cdef inline bint is_a(void* handle, void* wanted_type) noexcept nogil:
    """Check what a handle points at, since to C all handles have one type."""
    return handle != NULL and type_of(<PyObject*>handle) == wanted_type


cdef inline bint is_plan(void* handle) noexcept nogil:
    return is_a(handle, PLAN_TYPE) or is_a(handle, MODEL_TYPE)


cdef api int lbp_version() noexcept nogil:
    return LBP_VERSION


cdef const char* MESSAGES[16]
MESSAGES[:] = [
    b"no error",
    b"a pointer is null, or is not the kind of handle that is needed",
    b"the parameters or the file cannot be used",
    (b"a size, the number of channels or the range of rows does not fit the image and the plan, or "
     b"the image is smaller than the model's window"),
    b"a stride is not a whole number of items in bytes, or makes items overlap",
    b"a dtype is unknown, is not the plan's output dtype, or is not what the descriptor is for",
    b"the workspace was made for another plan",
    b"the workspace is in use by another thread",
    b"the result overlaps the image, the mask, the labels or another result",
    b"the plan cannot give this result",
    b"the image holds NaN, infinity or an integer beyond 2^53",
    b"out of memory",
    b"the pixels are not on the scale that was fitted, or are out of the descriptor's range",
    b"lbp_import() has not been called",
    b"Python is shutting down, or has shut down",
    b"the inspector has no threshold, so it would pass every part: train it on more good parts",
]


cdef api const char* lbp_message(int status) noexcept nogil:
    if 0 <= status <= LBP_NO_THRESHOLD:
        return MESSAGES[status]
    return b"unknown status"


cdef api const char* lbp_last_error() noexcept nogil:
    return last_error


# Making and freeing.

cdef int begin_plan(const lbp_plan* plan, bint has_arguments) noexcept nogil:
    """Check that a plan can be made now. If that gives LBP_OK, `end_plan` must follow."""
    cdef int status = LBP_OK
    if not plan or not has_arguments:
        status = LBP_NULL_POINTER
    elif not enter_python():
        status = LBP_SHUT_DOWN
    last_error[0] = 0
    if status:
        strcpy(last_error, lbp_message(status))
    return status


cdef int end_plan(int status) noexcept nogil:
    leave_python()
    return status


cdef int make_plan(lbp_plan* plan, make, tuple arguments) noexcept:
    """Give the caller the result of `make(*arguments)`, or keep the reason why it failed."""
    try:
        hand_over(plan, make, [os.fsdecode(a) if type(a) is bytes else a for a in arguments])
    except BaseException as error:
        reason = (str(error) or type(error).__name__).encode(errors="backslashreplace")
        reason = reason[:sizeof(last_error) - 1].decode(errors="ignore").encode()  # whole letters
        strcpy(last_error, reason)
        if isinstance(error, MemoryError):
            return LBP_NO_MEMORY
        return LBP_UNSUPPORTED if isinstance(error, NotImplementedError) else LBP_BAD_PARAMETER
    return LBP_OK


cdef hand_over(void** handle, make, arguments):
    """Make an object, and give the caller a reference to it in `handle`."""
    free_waiting()
    made = make(*arguments)
    Py_INCREF(made)
    handle[0] = <void*>made


cdef api int lbp_plan_lbp(
    int P, double R, const char* mapping, const char* border, lbp_plan* plan
) noexcept nogil:
    cdef int status = begin_plan(plan, mapping != NULL and border != NULL)
    if status:
        return status
    with gil:
        status = make_plan(plan, _native.of_lbp, (P, R, mapping, border))
    return end_plan(status)


cdef api int lbp_plan_dropin(int P, double R, const char* method, lbp_plan* plan) noexcept nogil:
    cdef int status = begin_plan(plan, method != NULL)
    if status:
        return status
    with gil:
        status = make_plan(plan, _native.of_dropin, (P, R, method))
    return end_plan(status)


cdef api int lbp_plan_var(int P, double R, const char* border, lbp_plan* plan) noexcept nogil:
    cdef int status = begin_plan(plan, border != NULL)
    if status:
        return status
    with gil:
        status = make_plan(plan, _native.of_var, (P, R, border))
    return end_plan(status)


cdef api int lbp_plan_bsif(int size, int bits, const char* border, lbp_plan* plan) noexcept nogil:
    cdef int status = begin_plan(plan, border != NULL)
    if status:
        return status
    with gil:
        status = make_plan(plan, _native.of_bsif, (size, bits, border))
    return end_plan(status)


cdef api int lbp_plan_descriptor(PyObject* descriptor, lbp_plan* plan) noexcept nogil:
    cdef int status = begin_plan(plan, descriptor != NULL)
    if status:
        return status
    with gil:
        status = make_plan(plan, _native.of_descriptor, (<object>descriptor,))
    return end_plan(status)


cdef api int lbp_plan_named(const char* name, lbp_plan* plan) noexcept nogil:
    cdef int status = begin_plan(plan, name != NULL)
    if status:
        return status
    with gil:
        status = make_plan(plan, _native.of_name, (name,))
    return end_plan(status)


cdef api int lbp_model_load(const char* path, lbp_model* model) noexcept nogil:
    cdef int status = begin_plan(model, path != NULL)
    if status:
        return status
    with gil:
        status = make_plan(model, _native.of_model_file, (path,))
    return end_plan(status)


cdef api int lbp_workspace_new(lbp_plan plan, lbp_workspace* workspace) noexcept nogil:
    cdef int status = LBP_OK
    if not is_plan(plan) or not workspace:
        return LBP_NULL_POINTER
    if not enter_python():
        return LBP_SHUT_DOWN
    with gil:
        try:
            hand_over(workspace, NativeWorkspace, [<object>plan])
        except BaseException:
            status = LBP_NO_MEMORY
    leave_python()
    return status


cdef api void lbp_plan_free(lbp_plan plan) noexcept nogil:
    free_later(plan)


cdef api void lbp_model_free(lbp_model model) noexcept nogil:
    free_later(model)


cdef api void lbp_workspace_free(lbp_workspace workspace) noexcept nogil:
    free_later(workspace)


# Describing images.

cdef api int64_t lbp_bins(lbp_plan plan) noexcept nogil:
    return (<NativePlan>plan).plan.n_bins if is_plan(plan) else -1


cdef api int64_t lbp_halo(lbp_plan plan) noexcept nogil:
    return (<NativePlan>plan).halo if is_plan(plan) else -1


cdef api int64_t lbp_output_dtype(lbp_plan plan) noexcept nogil:
    return (<NativePlan>plan).out_dtype if is_plan(plan) else -1


cdef api int lbp_output_shape(
    lbp_plan plan, int64_t height, int64_t width, int64_t* out_height, int64_t* out_width
) noexcept nogil:
    if not is_plan(plan) or not out_height or not out_width:
        return LBP_NULL_POINTER
    cdef int64_t lost_rows = 2 * (<NativePlan>plan).margin_rows
    cdef int64_t lost_cols = 2 * (<NativePlan>plan).margin_cols
    if not (lost_rows < height < LONGEST_SIDE and lost_cols < width < LONGEST_SIDE):
        return LBP_BAD_SIZE
    out_height[0] = height - lost_rows
    out_width[0] = width - lost_cols
    return LBP_OK


cdef api int lbp_codes(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    void* out, int out_dtype, int64_t out_height, int64_t out_width,
    int64_t out_row_stride, int64_t out_col_stride,
) noexcept nogil:
    cdef Job job = new_job(Sink.STORE, Rect(first_row, stop_row, 0, width))
    cdef int64_t rows, cols
    cdef int status = lbp_output_shape(plan, height, width, &rows, &cols)
    if status:
        return status
    if (<NativePlan>plan).plan.n_outputs > 1:
        return LBP_UNSUPPORTED
    if out_dtype != (<NativePlan>plan).out_dtype:
        return LBP_BAD_DTYPE
    if out_height != rows or out_width != cols:
        return LBP_BAD_SIZE
    job.out_top = (<NativePlan>plan).margin_rows
    job.out_left = (<NativePlan>plan).margin_cols
    return (set_input(&job.image, image, dtype, height, width, row_stride, col_stride)
            or set_output(&job.out, out, out_dtype, rows, cols, out_row_stride, out_col_stride)
            or run(<NativePlan>plan, workspace, &job, &job.out))


cdef api int lbp_histogram(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    int64_t* counts, int64_t n_bins,
) noexcept nogil:
    return lbp_histogram_grid(plan, workspace, image, dtype, height, width, row_stride, col_stride,
                              first_row, stop_row, NULL, 0, 0, counts, 1, 1, n_bins)


cdef api int lbp_histogram_grid(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    int64_t* counts, int64_t grid_rows, int64_t grid_cols, int64_t n_bins,
) noexcept nogil:
    cdef Job job = new_job(Sink.CELLS, Rect(first_row, stop_row, 0, width))
    cdef Plane result
    job.rows = Axis(NULL, grid_rows, height)
    job.cols = Axis(NULL, grid_cols, width)
    job.counts = counts
    return (check_counts(plan, height, width, grid_rows, grid_cols, n_bins)
            or set_input(&job.image, image, dtype, height, width, row_stride, col_stride)
            or set_mask(&job, mask, mask_row_stride, mask_col_stride)
            or set_vector(&result, counts, grid_rows * grid_cols * n_bins)
            or run(<NativePlan>plan, workspace, &job, &result))


cdef api int lbp_histogram_labels(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    const void* labels, int label_dtype, int64_t label_row_stride, int64_t label_col_stride,
    int64_t* counts, int64_t n_labels, int64_t n_bins,
) noexcept nogil:
    cdef Job job = new_job(Sink.LABELS, Rect(first_row, stop_row, 0, width))
    cdef Plane result
    job.n_labels = n_labels
    job.counts = counts
    if label_dtype >= <int>LBP_FLOAT16:
        return LBP_BAD_DTYPE
    return (check_counts(plan, height, width, n_labels, 1, n_bins)
            or set_input(&job.image, image, dtype, height, width, row_stride, col_stride)
            or set_input(&job.labels, labels, label_dtype, height, width, label_row_stride,
                         label_col_stride)
            or set_mask(&job, mask, mask_row_stride, mask_col_stride)
            or set_vector(&result, counts, n_labels * n_bins)
            or run(<NativePlan>plan, workspace, &job, &result))


cdef int run(
    NativePlan plan, lbp_workspace workspace, Job* job, const Plane* result
) noexcept nogil:
    """Check a job, and walk it. `result` is the memory that it writes."""
    cdef int status = check_job(plan, job, result) or reserve(plan, workspace)
    if status:
        return status
    if job.area.top < job.area.bottom:  # no rows need no means
        status = status_of(walk(plan.plan, (<NativeWorkspace>workspace).buffers, job))
    PyThread_release_lock((<NativeWorkspace>workspace).in_use)
    return status


cdef int reserve(NativePlan plan, lbp_workspace workspace) noexcept nogil:
    """Take the lock of a workspace, if it is the plan's and is free."""
    if not is_a(workspace, WORKSPACE_TYPE):
        return LBP_NULL_POINTER
    if <void*>(<NativeWorkspace>workspace).owner != <void*>plan:
        return LBP_WRONG_WORKSPACE
    if not PyThread_acquire_lock((<NativeWorkspace>workspace).in_use, NOWAIT_LOCK):
        return LBP_BUSY
    return LBP_OK


cdef inline int status_of(Outcome outcome) noexcept nogil:
    if outcome == Outcome.DONE:
        return LBP_OK
    return LBP_NOT_FINITE if outcome == Outcome.UNUSABLE else LBP_BAD_PIXELS


# Classifying images.

cdef api int64_t lbp_n_classes(lbp_model model) noexcept nogil:
    return (<NativeModel>model).n_classes if is_a(model, MODEL_TYPE) else -1


cdef api int64_t lbp_n_channels(lbp_model model) noexcept nogil:
    return (<NativeModel>model).n_channels if is_a(model, MODEL_TYPE) else -1


cdef api const char* lbp_class_name(lbp_model model, int64_t index) noexcept nogil:
    return (<NativeModel>model).class_names[index] if 0 <= index < lbp_n_classes(model) else NULL


cdef api double lbp_max_distance(lbp_model model) noexcept nogil:
    if not is_a(model, MODEL_TYPE):
        return -1
    return (<NativeModel>model).max_distance if (<NativeModel>model).can_classify else -INFINITY


cdef api int lbp_class_distances(
    lbp_model model, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    double* distances, int64_t n_classes,
) noexcept nogil:
    cdef Frame frame
    cdef Plane result
    cdef int status = (
        set_frame(&frame, model, image, dtype, height, width, row_stride, col_stride, n_channels,
                  channel_stride, mask, mask_row_stride, mask_col_stride)
        or (LBP_OK if n_classes == lbp_n_classes(model) else LBP_BAD_SIZE)
        or set_vector(&result, distances, n_classes)
        or check_frame(<NativeModel>model, &frame, &result)
        or reserve(<NativePlan>model, workspace)
    )
    if status:
        return status
    status = status_of((<NativeWorkspace>workspace).judge.measure(&frame))
    if not status:
        memcpy(distances, (<NativeWorkspace>workspace).judge.distances, n_classes * sizeof(double))
    PyThread_release_lock((<NativeWorkspace>workspace).in_use)
    return status


cdef api int lbp_classify(
    lbp_model model, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    lbp_verdict* verdict,
) noexcept nogil:
    cdef Frame frame
    cdef Plane result
    cdef int status = (
        set_frame(&frame, model, image, dtype, height, width, row_stride, col_stride, n_channels,
                  channel_stride, mask, mask_row_stride, mask_col_stride)
        or check_can_classify(<NativeModel>model)
        or set_vector(&result, verdict, sizeof(lbp_verdict) // 8)
        or check_frame(<NativeModel>model, &frame, &result)
        or reserve(<NativePlan>model, workspace)
    )
    if status:
        return status
    status = status_of((<NativeWorkspace>workspace).judge.measure(&frame))
    if not status:
        verdict[0] = verdict_of(<NativeModel>model, (<NativeWorkspace>workspace).judge)
    PyThread_release_lock((<NativeWorkspace>workspace).in_use)
    return status


cdef inline int check_can_classify(NativeModel model) noexcept nogil:
    if model.takes_votes and not model.has_window:  # Windows are pooled by their distances alone.
        return LBP_UNSUPPORTED
    return LBP_OK if model.can_classify else LBP_NO_THRESHOLD


cdef inline lbp_verdict verdict_of(NativeModel model, Judge judge) noexcept nogil:
    cdef Match best = best_match(model, judge.distances)
    return lbp_verdict(best.index, best.distance, judge.worst_top, judge.worst_left)


# Mapping images.

cdef inline int check_has_window(lbp_model model) noexcept nogil:
    if not is_a(model, MODEL_TYPE):
        return LBP_NULL_POINTER
    return LBP_OK if (<NativeModel>model).has_window else LBP_UNSUPPORTED


cdef api int lbp_window(
    lbp_model model, int64_t* height, int64_t* width, int64_t* row_step, int64_t* col_step
) noexcept nogil:
    if not height or not width or not row_step or not col_step:
        return LBP_NULL_POINTER
    cdef int status = check_has_window(model)
    if status:
        return status
    height[0] = (<NativeModel>model).down.window
    width[0] = (<NativeModel>model).across.window
    row_step[0] = (<NativeModel>model).down.step
    col_step[0] = (<NativeModel>model).across.step
    return LBP_OK


cdef api int lbp_map_shape(
    lbp_model model, int64_t height, int64_t width, int64_t* map_height, int64_t* map_width
) noexcept nogil:
    cdef int64_t rows, cols
    if not map_height or not map_width:
        return LBP_NULL_POINTER
    cdef int status = (check_has_window(model)
                       or lbp_output_shape(model, height, width, &rows, &cols))
    if status:
        return status
    if not holds_window(<NativeModel>model, height, width):
        return LBP_BAD_SIZE
    map_height[0] = n_windows((<NativeModel>model).down, height)
    map_width[0] = n_windows((<NativeModel>model).across, width)
    return LBP_OK


cdef api int lbp_predict_map(
    lbp_model model, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    int32_t* classes, float* distances, int64_t map_height, int64_t map_width,
) noexcept nogil:
    cdef Frame frame
    cdef Plane class_map, distance_map
    cdef int64_t rows, cols
    cdef int status = lbp_map_shape(model, height, width, &rows, &cols)
    if status:
        return status
    if (<NativeModel>model).takes_votes:
        return LBP_UNSUPPORTED
    if map_height != rows or map_width != cols:
        return LBP_BAD_SIZE
    status = (
        set_frame(&frame, model, image, dtype, height, width, row_stride, col_stride, n_channels,
                  channel_stride, mask, mask_row_stride, mask_col_stride)
        or set_map(&class_map, classes, rows, cols)
        or set_map(&distance_map, distances, rows, cols)
        or check_frame(<NativeModel>model, &frame, &class_map)
        or check_frame(<NativeModel>model, &frame, &distance_map)
        or (LBP_OVERLAP if overlaps(&class_map, &distance_map) else LBP_OK)
        or reserve(<NativePlan>model, workspace)
    )
    if status:
        return status
    status = status_of((<NativeWorkspace>workspace).judge.map(&frame, classes, distances))
    PyThread_release_lock((<NativeWorkspace>workspace).in_use)
    return status
