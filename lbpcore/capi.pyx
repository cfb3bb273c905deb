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

from lbpcore._engine.plan cimport Plan, Workspace
from lbpcore._engine.planes cimport Plane, Rect, item_size
from lbpcore._engine.walk cimport Job, Outcome, Sink, new_job, walk
from lbpcore._kernels.table cimport PixelType

import numpy as np

from lbpcore._compat import dropin as _dropin
from lbpcore import BSIF, LBP, VAR
from lbpcore._util.checks import real
from lbpcore._descriptors.circular import MAX_RADIUS
from lbpcore._descriptors.base import check_descriptor
from lbpcore._engine.planes import DTYPES
from lbpcore._execution.histograms import MOST_BINS

BAD_STRIDE, BUSY = <int>LBP_BAD_STRIDE, <int>LBP_BUSY

cdef int64_t LONGEST = 1LL << 40  # side of an image; with a stride's limit, no offset can overflow


@cython.final
cdef class NativePlan:
    """What an lbp_plan points at."""

    cdef Plan plan
    cdef int64_t halo, margin_rows, margin_cols
    cdef int out_dtype
    cdef unsigned accepted  # a bit for each lbp_dtype
    cdef bint can_count

    def __cinit__(self, Plan plan not None, out_dtype, check_pixels=None):
        if plan.surveys is not None:
            raise NotImplementedError("CLBP needs means over a whole image, and has no native plan")
        self.plan, self.halo, self.out_dtype = plan, max(plan.halos), DTYPES.index(out_dtype)
        self.margin_rows, self.margin_cols = plan.margins
        self.can_count = 0 < np.diff(plan.bin_edges).max() <= MOST_BINS
        for kind, dtype in enumerate(DTYPES):
            try:
                if check_pixels:
                    check_pixels(dtype)
                self.accepted |= 1 << kind
            except ValueError:
                pass

    @property
    def address(self):
        return <size_t><void*>self


@cython.final
cdef class NativeWorkspace:
    """What an lbp_workspace points at. It keeps its plan alive."""

    cdef readonly NativePlan owner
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

    @property
    def address(self):
        return <size_t><void*>self


def descriptor_plan(descriptor):
    if isinstance(check_descriptor("descriptor", descriptor), VAR) and descriptor.cuts is None:
        return NativePlan(descriptor._values_plan, np.float64)
    dtype = np.min_scalar_type(descriptor.n_bins - 1)
    return NativePlan(descriptor._plan, dtype, descriptor._check_pixels)


def bordered_plan(kind, border, *arguments):
    return descriptor_plan(kind(*arguments, border=border))


def dropin_plan(P, R, method):
    R = real("R", R, -MAX_RADIUS, MAX_RADIUS)
    return NativePlan(_dropin.make_plan(P, R, method, LONGEST, LONGEST), np.float64)


def message(int status):
    return lbp_message(status).decode()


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


cdef const char* MESSAGES[12]
MESSAGES[:] = [
    b"no error",
    b"a pointer is null, or is not the kind of handle that is needed",
    b"the plan's parameters are out of range, or its VAR is not fitted",
    b"a size or the range of rows does not fit the image and the plan",
    b"a stride is not a whole number of items in bytes, or makes items overlap",
    b"a dtype is unknown, is not the plan's output dtype, or is not what the descriptor is for",
    b"the workspace was made for another plan",
    b"the workspace is in use by another thread",
    b"the result overlaps the image",
    b"the plan cannot give this result",
    b"the image holds NaN or infinity",
    b"out of memory",
]


cdef api const char* lbp_message(int status) noexcept nogil:
    if 0 <= status <= LBP_NO_MEMORY:
        return MESSAGES[status]
    return b"unknown status"


cdef api int lbp_plan_lbp(
    int P, double R, const char* mapping, const char* border, lbp_plan* plan
) noexcept nogil:
    if not mapping or not border:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, bordered_plan, (LBP, border, P, R, mapping))


cdef api int lbp_plan_dropin(int P, double R, const char* method, lbp_plan* plan) noexcept nogil:
    if not method:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, dropin_plan, (P, R, method))


cdef api int lbp_plan_var(int P, double R, const char* border, lbp_plan* plan) noexcept nogil:
    if not border:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, bordered_plan, (VAR, border, P, R))


cdef api int lbp_plan_bsif(int size, int bits, const char* border, lbp_plan* plan) noexcept nogil:
    if not border:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, bordered_plan, (BSIF, border, size, bits))


cdef api int lbp_plan_descriptor(PyObject* descriptor, lbp_plan* plan) noexcept nogil:
    if not descriptor:
        return LBP_NULL_POINTER
    with gil:
        return hand_over(plan, descriptor_plan, (<object>descriptor,))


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
    return (describe(&job.image, image, dtype, height, width, row_stride, col_stride, False)
            or describe(&job.out, out, out_dtype, rows, cols, out_row_stride, out_col_stride, True)
            or run(<NativePlan>plan, workspace, &job, &job.out))


cdef api int lbp_histogram(
    lbp_plan plan, lbp_workspace workspace,
    const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t first_row, int64_t stop_row,
    int64_t* counts, int64_t n_bins,
) noexcept nogil:
    cdef Job job = new_job(Sink.CELLS, Rect(first_row, stop_row, 0, width))
    cdef Plane result
    cdef int64_t rows, cols
    cdef int status = lbp_output_shape(plan, height, width, &rows, &cols)
    if status:
        return status
    if not (<NativePlan>plan).can_count:
        return LBP_UNSUPPORTED
    if n_bins != lbp_bins(plan):
        return LBP_BAD_SIZE
    cdef Py_ssize_t[4] edges = [0, height, 0, width]
    job.counts, job.row_edges, job.col_edges = counts, &edges[0], &edges[2]
    job.n_cell_rows = job.n_cell_cols = 1
    return (describe(&job.image, image, dtype, height, width, row_stride, col_stride, False)
            or describe(&result, counts, LBP_INT64, 1, n_bins, 0, 8, True)
            or run(<NativePlan>plan, workspace, &job, &result))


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


cdef int run(
    NativePlan plan, lbp_workspace workspace, Job* job, const Plane* result
) noexcept nogil:
    if not is_a(workspace, WORKSPACE_TYPE):
        return LBP_NULL_POINTER
    if <void*>(<NativeWorkspace>workspace).owner != <void*>plan:
        return LBP_WRONG_WORKSPACE
    if not plan.accepted >> job.image.kind & 1:
        return LBP_BAD_DTYPE
    if not 0 <= job.area.top <= job.area.bottom <= job.image.height:
        return LBP_BAD_SIZE
    if not (ends_before(&job.image, result) or ends_before(result, &job.image)):
        return LBP_OVERLAP
    if not PyThread_acquire_lock((<NativeWorkspace>workspace).in_use, NOWAIT_LOCK):
        return LBP_BUSY
    job.budget = INFINITY
    cdef Outcome outcome = walk(plan.plan, (<NativeWorkspace>workspace).buffers, job)
    PyThread_release_lock((<NativeWorkspace>workspace).in_use)
    return LBP_OK if outcome == Outcome.DONE else LBP_NOT_FINITE
