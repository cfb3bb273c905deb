# The checks of native calls' arguments. They give the statuses of capi.pyx, which includes them.

from libc.stdlib cimport llabs

from lbpcore._kernels.table cimport PixelType, item_size

cdef double LARGEST_OFFSET = 2.0**56


cdef int check_counts(
    lbp_plan plan, int64_t height, int64_t width, int64_t grid_rows, int64_t grid_cols,
    int64_t n_bins,
) noexcept nogil:
    """Check that a plan can count an image in a grid, and that no index can overflow."""
    cdef int64_t rows, cols
    cdef int status = lbp_output_shape(plan, height, width, &rows, &cols)
    if status:
        return status
    if not (<NativePlan>plan).can_count:
        return LBP_UNSUPPORTED
    if n_bins != lbp_bins(plan) or grid_rows < 1 or grid_cols < 1:
        return LBP_BAD_SIZE
    if <double>grid_rows * grid_cols * n_bins > LARGEST_OFFSET:
        return LBP_BAD_SIZE
    if max(<double>grid_rows * height, <double>grid_cols * width) > LARGEST_OFFSET:
        return LBP_BAD_SIZE
    return LBP_OK


cdef int check_job(NativePlan plan, const Job* job, const Plane* result) noexcept nogil:
    if not plan.plan.accepted >> job.image.kind & 1:
        return LBP_BAD_DTYPE
    if not 0 <= job.area.top <= job.area.bottom <= job.image.height:
        return LBP_BAD_SIZE
    if overlaps(&job.image, result) or overlaps(&job.mask, result) or overlaps(&job.labels, result):
        return LBP_OVERLAP
    return LBP_OK


cdef int check_channels(
    Plane channel, int64_t n_channels, int64_t stride, const Plane* result
) noexcept nogil:
    """Check the stride that leads from the first channel to the others."""
    cdef Plane unused
    cdef int64_t _
    cdef int status = (
        set_input(&unused, channel.data, channel.kind, n_channels, channel.height, stride,
                  channel.row_stride)
        or set_input(&unused, channel.data, channel.kind, n_channels, channel.width, stride,
                     channel.col_stride)
    )
    if status:
        return status
    for _ in range(1, n_channels):
        channel.data += stride
        if overlaps(&channel, result):
            return LBP_OVERLAP
    return LBP_OK


cdef int set_input(
    Plane* plane, const void* data, int dtype, int64_t height, int64_t width, int64_t row_stride,
    int64_t col_stride,
) noexcept nogil:
    """Check the layout of an array, and describe it in `plane`. A stride of 0 repeats items."""
    if not data:
        return LBP_NULL_POINTER
    if not 0 <= dtype <= <int>LBP_FLOAT64:
        return LBP_BAD_DTYPE
    row_stride = row_stride if height > 1 else 0
    col_stride = col_stride if width > 1 else 0
    if max(abs(<double>row_stride) * height, abs(<double>col_stride) * width) > LARGEST_OFFSET:
        return LBP_BAD_STRIDE
    cdef int64_t down = llabs(row_stride)
    cdef int64_t across = llabs(col_stride)
    cdef bint are_whole_items = not (down | across) & (item_size(<PixelType>dtype) - 1)
    cdef bint rows_overlap = 0 < down <= across * (width - 1) and across <= down * (height - 1)
    if rows_overlap or not are_whole_items:
        return LBP_BAD_STRIDE
    plane[0] = Plane(<char*>data, height, width, row_stride, col_stride, <PixelType>dtype, False)
    return LBP_OK


cdef int set_output(
    Plane* plane, void* data, int dtype, int64_t height, int64_t width, int64_t row_stride,
    int64_t col_stride,
) noexcept nogil:
    """Do as `set_input` does, for an array that is written and so may not repeat items."""
    cdef int status = set_input(plane, data, dtype, height, width, row_stride, col_stride)
    if not status and (height > 1 and not row_stride or width > 1 and not col_stride):
        return LBP_BAD_STRIDE
    return status


cdef inline int set_vector(Plane* plane, void* data, int64_t length) noexcept nogil:
    """Describe a contiguous result whose items have 8 bytes."""
    return set_output(plane, data, LBP_INT64, 1, length, 0, 8)


cdef inline int set_map(Plane* plane, void* data, int64_t n_rows, int64_t n_cols) noexcept nogil:
    """Describe a contiguous map whose items have 4 bytes."""
    return set_output(plane, data, LBP_INT32, n_rows, n_cols, 4 * n_cols, 4)


cdef int set_frame(
    Frame* frame, lbp_model model, const void* image, int dtype, int64_t height, int64_t width,
    int64_t row_stride, int64_t col_stride, int64_t n_channels, int64_t channel_stride,
    const uint8_t* mask, int64_t mask_row_stride, int64_t mask_col_stride,
) noexcept nogil:
    """Check that a model can take an image, and describe that in `frame`."""
    if not is_a(model, MODEL_TYPE):
        return LBP_NULL_POINTER
    if n_channels != lbp_n_channels(model) or not holds_window(<NativeModel>model, height, width):
        return LBP_BAD_SIZE
    cdef Job* job = &frame.job
    job[0] = new_job(Sink.CELLS, Rect(0, height, 0, width))
    job.rows = Axis(NULL, (<NativeModel>model).grid_rows, height)
    job.cols = Axis(NULL, (<NativeModel>model).grid_cols, width)
    frame.channel_stride = channel_stride
    return (check_counts(model, height, width, job.rows.number, job.cols.number, lbp_bins(model))
            or set_input(&job.image, image, dtype, height, width, row_stride, col_stride)
            or set_mask(job, mask, mask_row_stride, mask_col_stride))


cdef inline bint holds_window(NativeModel model, int64_t height, int64_t width) noexcept nogil:
    return not model.has_window or (model.down.window <= height and model.across.window <= width)


cdef inline int check_frame(
    NativeModel model, const Frame* frame, const Plane* result
) noexcept nogil:
    """Check a frame's job, and that none of its channels overlaps a result."""
    return (check_job(model, &frame.job, result)
            or check_channels(frame.job.image, model.n_channels, frame.channel_stride, result))


cdef inline int set_mask(
    Job* job, const uint8_t* mask, int64_t row_stride, int64_t col_stride
) noexcept nogil:
    """Give a job a mask of its image's size, if there is one."""
    if not mask:
        return LBP_OK
    return set_input(&job.mask, mask, LBP_BOOL, job.image.height, job.image.width, row_stride,
                     col_stride)


cdef inline bint ends_before(const Plane* a, const Plane* b) noexcept nogil:
    cdef int64_t last = max((a.height - 1) * a.row_stride, 0) + max((a.width - 1) * a.col_stride, 0)
    cdef int64_t low = min((b.height - 1) * b.row_stride, 0) + min((b.width - 1) * b.col_stride, 0)
    return <size_t>a.data + last + item_size(a.kind) <= <size_t>b.data + low


cdef inline bint overlaps(const Plane* given, const Plane* result) noexcept nogil:
    return given.data != NULL and not (ends_before(given, result) or ends_before(result, given))
