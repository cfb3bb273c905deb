"""The native interface: checks on raw pointers, in front of the walk that Python uses."""

cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.math cimport INFINITY
from libc.stdlib cimport llabs

from lbpcore._engine.job cimport Axis, Job, Outcome, Sink, new_job
from lbpcore._engine.plan cimport Plan, Workspace
from lbpcore._engine.planes cimport Plane, Rect
from lbpcore._engine.walk cimport walk
from lbpcore._kernels.table cimport PixelType, item_size

from lbpcore._engine.planes import DTYPES
from lbpcore._native import plans

cdef int64_t LONGEST = plans.LONGEST


@cython.final
cdef class NativePlan:
    """What an lbp_plan points at."""

    cdef Plan plan
    cdef int64_t halo, margin_rows, margin_cols
    cdef int out_dtype
    cdef bint can_count

    def __cinit__(self, make, *arguments):
        self.plan, out_dtype, self.can_count = make(*arguments)
        self.halo, self.out_dtype = max(self.plan.reaches), DTYPES.index(out_dtype)
        self.margin_rows, self.margin_cols = self.plan.margins


@cython.final
cdef class NativeWorkspace:
    """What an lbp_workspace points at. It keeps its plan alive."""

    cdef NativePlan owner
    cdef Workspace buffers
    cdef PyThread_type_lock in_use

    def __cinit__(self, NativePlan owner not None):
        self.owner, self.buffers = owner, Workspace()
        self.buffers.fit(owner.plan, LONGEST, LONGEST)
        self.in_use = PyThread_allocate_lock()
        if not self.in_use:
            raise MemoryError

    def __dealloc__(self):
        if self.in_use:
            PyThread_free_lock(self.in_use)


cdef void* PLAN_TYPE = <void*>NativePlan
cdef void* WORKSPACE_TYPE = <void*>NativeWorkspace


cdef extern from "Python.h":
    void* type_of "Py_TYPE" (PyObject*) noexcept nogil


cdef inline bint is_a(void* handle, void* wanted) noexcept nogil:
    """C cannot tell the two kinds of handle apart, so we do."""
    return handle != NULL and type_of(<PyObject*>handle) == wanted


cdef int hand_over(void** handle, make, tuple arguments) noexcept:
    if not handle:
        return LBP_NULL_POINTER
    try:
        made = make(*[a.decode() if type(a) is bytes else a for a in arguments])
    except MemoryError:
        return LBP_NO_MEMORY
    except NotImplementedError:
        return LBP_UNSUPPORTED
    except BaseException:
        return LBP_BAD_PARAMETER
    Py_INCREF(made)
    handle[0] = <void*>made
    return LBP_OK


cdef api int lbp_version() noexcept nogil:
    return LBP_VERSION


cdef const char* MESSAGES[14]
MESSAGES[:] = [
    b"no error",
    b"a pointer is null, or is not the kind of handle that is needed",
    b"the plan's parameters are out of range, or its VAR is not fitted",
    b"a size or the range of rows does not fit the image and the plan",
    b"a stride is not a whole number of items in bytes, or makes items overlap",
    b"a dtype is unknown, is not the plan's output dtype, or is not what the descriptor is for",
    b"the workspace was made for another plan",
    b"the workspace is in use by another thread",
    b"the result overlaps the image, the mask or the labels",
    b"the plan cannot give this result",
    b"the image holds NaN, infinity or an integer beyond 2^53",
    b"out of memory",
    b"the pixels are not on the scale that was fitted, or are out of the descriptor's range",
    b"lbp_import() has not been called",
]


cdef api const char* lbp_message(int status) noexcept nogil:
    if 0 <= status <= LBP_NOT_IMPORTED:
        return MESSAGES[status]
    return b"unknown status"


cdef api int lbp_plan_lbp(
    int P, double R, const char* mapping, const char* border, lbp_plan* plan
) noexcept nogil:
    if not mapping or not border:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, NativePlan, (plans.of_class, "LBP", border, P, R, mapping))


cdef api int lbp_plan_dropin(int P, double R, const char* method, lbp_plan* plan) noexcept nogil:
    if not method:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, NativePlan, (plans.of_dropin, P, R, method))


cdef api int lbp_plan_var(int P, double R, const char* border, lbp_plan* plan) noexcept nogil:
    if not border:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, NativePlan, (plans.of_class, "VAR", border, P, R))


cdef api int lbp_plan_bsif(int size, int bits, const char* border, lbp_plan* plan) noexcept nogil:
    if not border:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, NativePlan, (plans.of_class, "BSIF", border, size, bits))


cdef api int lbp_plan_descriptor(PyObject* descriptor, lbp_plan* plan) noexcept nogil:
    if not descriptor:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, NativePlan, (plans.of_descriptor, <object>descriptor))


cdef api int lbp_plan_named(const char* name, lbp_plan* plan) noexcept nogil:
    if not name:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, NativePlan, (plans.of_name, name))


cdef api void lbp_plan_free(lbp_plan plan) noexcept nogil:
    with gil:
        Py_XDECREF(<PyObject*>plan)


cdef api int lbp_workspace_new(lbp_plan plan, lbp_workspace* workspace) noexcept nogil:
    if not is_a(plan, PLAN_TYPE):
        return LBP_NULL_POINTER
    with gil:
        return hand_over(workspace, NativeWorkspace, (<object>plan,))


cdef api void lbp_workspace_free(lbp_workspace workspace) noexcept nogil:
    with gil:
        Py_XDECREF(<PyObject*>workspace)


cdef api int64_t lbp_bins(lbp_plan plan) noexcept nogil:
    return (<NativePlan>plan).plan.n_bins if is_a(plan, PLAN_TYPE) else -1


cdef api int64_t lbp_halo(lbp_plan plan) noexcept nogil:
    return (<NativePlan>plan).halo if is_a(plan, PLAN_TYPE) else -1


cdef api int64_t lbp_output_dtype(lbp_plan plan) noexcept nogil:
    return (<NativePlan>plan).out_dtype if is_a(plan, PLAN_TYPE) else -1


cdef api int lbp_output_shape(
    lbp_plan plan, int64_t height, int64_t width, int64_t* out_height, int64_t* out_width
) noexcept nogil:
    if not is_a(plan, PLAN_TYPE) or not out_height or not out_width:
        return LBP_NULL_POINTER
    cdef int64_t rows = 2 * (<NativePlan>plan).margin_rows
    cdef int64_t cols = 2 * (<NativePlan>plan).margin_cols
    if not (rows < height < LONGEST and cols < width < LONGEST):
        return LBP_BAD_SIZE
    out_height[0], out_width[0] = height - rows, width - cols
    return LBP_OK


cdef api int lbp_codes(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    void* out, int out_dtype, int64_t out_height, int64_t out_width,
    int64_t out_row_stride, int64_t out_col_stride,
) noexcept nogil:
    cdef Job job = new_job(Sink.STORE, Rect(first_row, stop_row, 0, width))
    cdef int64_t rows = 0, cols = 0
    cdef int status = lbp_output_shape(plan, height, width, &rows, &cols)
    if status:
        return status
    if (<NativePlan>plan).plan.n_outputs > 1:
        return LBP_UNSUPPORTED
    if out_dtype != (<NativePlan>plan).out_dtype:
        return LBP_BAD_DTYPE
    if out_height != rows or out_width != cols:
        return LBP_BAD_SIZE
    job.out_top, job.out_left = (<NativePlan>plan).margin_rows, (<NativePlan>plan).margin_cols
    return (describe(&job.image, image, dtype, height, width, row_stride, col_stride, False)
            or describe(&job.out, out, out_dtype, rows, cols, out_row_stride, out_col_stride, True)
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
    job.rows, job.cols = Axis(NULL, grid_rows, height), Axis(NULL, grid_cols, width)
    return (check_counts(plan, height, width, grid_rows, grid_cols, n_bins)
            or describe(&job.image, image, dtype, height, width, row_stride, col_stride, False)
            or count(<NativePlan>plan, workspace, &job, mask, mask_row_stride, mask_col_stride,
                     counts, grid_rows * grid_cols))


cdef api int lbp_histogram_labels(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
    const void* labels, int label_dtype, int64_t label_row_stride, int64_t label_col_stride,
    int64_t* counts, int64_t n_labels, int64_t n_bins,
) noexcept nogil:
    cdef Job job = new_job(Sink.LABELS, Rect(first_row, stop_row, 0, width))
    job.n_labels = n_labels
    if label_dtype >= <int>LBP_FLOAT16:
        return LBP_BAD_DTYPE
    return (check_counts(plan, height, width, n_labels, 1, n_bins)
            or describe(&job.image, image, dtype, height, width, row_stride, col_stride, False)
            or describe(&job.labels, labels, label_dtype, height, width, label_row_stride,
                        label_col_stride, False)
            or count(<NativePlan>plan, workspace, &job, mask, mask_row_stride, mask_col_stride,
                     counts, n_labels))


cdef int check_counts(
    lbp_plan plan, int64_t height, int64_t width, int64_t down, int64_t across, int64_t n_bins
) noexcept nogil:
    """For regions that lie so many down and across."""
    cdef int64_t rows, cols
    cdef int status = lbp_output_shape(plan, height, width, &rows, &cols)
    if status:
        return status
    if not (<NativePlan>plan).can_count:
        return LBP_UNSUPPORTED
    if n_bins != lbp_bins(plan) or down < 1 or across < 1:
        return LBP_BAD_SIZE
    if max(<double>down * across * n_bins, <double>down * height, <double>across * width) > 2.0**56:
        return LBP_BAD_SIZE
    return LBP_OK


cdef int count(
    NativePlan plan, lbp_workspace workspace, Job* job, const uint8_t* mask, int64_t row_stride,
    int64_t col_stride, int64_t* counts, int64_t n_regions,
) noexcept nogil:
    cdef Plane result
    cdef int status = LBP_OK
    job.counts = counts
    if mask:
        status = describe(&job.mask, mask, LBP_BOOL, job.image.height, job.image.width, row_stride,
                          col_stride, False)
    return (status
            or describe(&result, counts, LBP_INT64, 1, n_regions * plan.plan.n_bins, 0, 8, True)
            or run(plan, workspace, job, &result))


cdef int describe(
    Plane* plane, const void* data, int dtype, int64_t height, int64_t width, int64_t row_stride,
    int64_t col_stride, bint written,
) noexcept nogil:
    """Check an array's layout. Only one that is just read may repeat items, with a stride of 0."""
    if not data:
        return LBP_NULL_POINTER
    if not 0 <= dtype <= <int>LBP_FLOAT64:
        return LBP_BAD_DTYPE
    row_stride, col_stride = row_stride if height > 1 else 0, col_stride if width > 1 else 0
    if max(abs(<double>row_stride) * height, abs(<double>col_stride) * width) > 2.0**56:
        return LBP_BAD_STRIDE
    cdef int64_t down = llabs(row_stride), across = llabs(col_stride)
    cdef int64_t size = item_size(<PixelType>dtype)
    cdef bint tangled = 0 < down <= across * (width - 1) and across <= down * (height - 1)
    if (down | across) & (size - 1) or tangled:
        return LBP_BAD_STRIDE
    if written and (height > 1 and not down or width > 1 and not across):
        return LBP_BAD_STRIDE
    plane[0] = Plane(<char*>data, height, width, row_stride, col_stride, <PixelType>dtype, False)
    return LBP_OK


cdef inline bint ends_before(const Plane* a, const Plane* b) noexcept nogil:
    cdef int64_t last = max((a.height - 1) * a.row_stride, 0) + max((a.width - 1) * a.col_stride, 0)
    cdef int64_t low = min((b.height - 1) * b.row_stride, 0) + min((b.width - 1) * b.col_stride, 0)
    return <size_t>a.data + last + item_size(a.kind) <= <size_t>b.data + low


cdef inline bint overlaps(const Plane* given, const Plane* result) noexcept nogil:
    return given.data != NULL and not (ends_before(given, result) or ends_before(result, given))


cdef int run(
    NativePlan plan, lbp_workspace workspace, Job* job, const Plane* result
) noexcept nogil:
    if not is_a(workspace, WORKSPACE_TYPE):
        return LBP_NULL_POINTER
    if <void*>(<NativeWorkspace>workspace).owner != <void*>plan:
        return LBP_WRONG_WORKSPACE
    if not plan.plan.accepted >> job.image.kind & 1:
        return LBP_BAD_DTYPE
    if not 0 <= job.area.top <= job.area.bottom <= job.image.height:
        return LBP_BAD_SIZE
    if overlaps(&job.image, result) or overlaps(&job.mask, result) or overlaps(&job.labels, result):
        return LBP_OVERLAP
    if not PyThread_acquire_lock((<NativeWorkspace>workspace).in_use, NOWAIT_LOCK):
        return LBP_BUSY
    job.budget = INFINITY
    cdef Outcome outcome = walk(plan.plan, (<NativeWorkspace>workspace).buffers, job)
    PyThread_release_lock((<NativeWorkspace>workspace).in_use)
    if outcome == Outcome.DONE:
        return LBP_OK
    return LBP_NOT_FINITE if outcome == Outcome.UNUSABLE else LBP_BAD_PIXELS
