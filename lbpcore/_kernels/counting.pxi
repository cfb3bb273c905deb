"""Storing and counting codes."""

from libc.math cimport INFINITY, sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .compiler cimport VECTOR_BYTES
from .table cimport BLOCK, RUN, Norm, Patch, PixelType, item, parts, whole_blocks

cdef enum:
    FEW_BINS = VECTOR_BYTES
    BATCH = 8192  # codes compared at a time: fewer than 256 blocks, so that a byte can count them
    NOT_COUNTED = 255
    LANES = 4  # interleaved copies of a histogram
    LANE_BINS = 1024  # the most bins that get such copies

ctypedef fused stored:
    uint8_t
    uint16_t
    uint32_t
    double


cdef inline void store_every(
    const uint32_t* codes, Py_ssize_t n, stored* out, Py_ssize_t stride
) noexcept nogil:
    cdef char* place = <char*>out
    cdef stored value
    cdef Py_ssize_t i
    for i in range(n):
        value = <stored>codes[i]
        memcpy(place + i * stride, &value, sizeof(stored))


cdef void store_as(
    const uint32_t* codes, Py_ssize_t n, stored* out, Py_ssize_t stride
) noexcept nogil:
    if stride == sizeof(stored):
        store_every(codes, n, out, sizeof(stored))
    else:
        store_every(codes, n, out, stride)


cdef void store(
    const uint32_t* codes, Py_ssize_t n, PixelType kind, char* out, Py_ssize_t stride
) noexcept nogil:
    if kind == PixelType.UINT8:
        store_as(codes, n, <uint8_t*>out, stride)
    elif kind == PixelType.UINT16:
        store_as(codes, n, <uint16_t*>out, stride)
    elif kind == PixelType.UINT32:
        store_as(codes, n, <uint32_t*>out, stride)
    else:
        store_as(codes, n, <double*>out, stride)


cdef inline void count_in_lanes(
    const uint32_t* codes, const uint8_t* keep, Py_ssize_t n, uint32_t* lanes
) noexcept nogil:
    cdef Py_ssize_t i, lane
    for i in range(n // LANES):
        for lane in range(LANES):
            (lanes + lane * (LANE_BINS + 16))[codes[i * LANES + lane]] += (
                keep[i * LANES + lane] if keep else 1
            )
    for i in range(n - n % LANES, n):
        lanes[codes[i]] += keep[i] if keep else 1


cdef void count_matches(
    uint8_t* codes, Py_ssize_t n, Py_ssize_t n_bins, int64_t* counts
) noexcept nogil:
    cdef uint8_t matches[BLOCK]
    cdef uint16_t total
    cdef uint8_t code
    cdef Py_ssize_t i, piece
    for i in range(BLOCK):
        codes[n + i] = NOT_COUNTED
    for code in range(<uint8_t>n_bins):
        for i in range(BLOCK):
            matches[i] = 0
        for piece in range(parts(n, BLOCK)):
            for i in range(BLOCK):
                matches[i] += codes[piece * BLOCK + i] == code
        total = 0
        for i in range(BLOCK):
            total += matches[i]
        counts[code] += total


cdef void count_few_bins(const Patch* patch, Py_ssize_t n_bins, int64_t* counts) noexcept nogil:
    """Comparing a vector of bytes with each of a few codes is quicker than incrementing bins."""
    cdef uint8_t batch[BATCH + 2 * BLOCK]
    cdef const uint32_t* codes = patch.codes
    cdef const uint8_t* keep = patch.keep
    cdef Py_ssize_t i, piece, y, start, length, n = 0
    for y in range(patch.height):
        for piece in range(parts(patch.width, RUN)):
            start, length = y * patch.pitch + piece * RUN, min(RUN, patch.width - piece * RUN)
            if n + length > BATCH:
                count_matches(batch, n, n_bins, counts)
                n = 0
            for i in range(whole_blocks(length)):
                batch[n + i] = <uint8_t>codes[start + i]
            if keep:
                for i in range(whole_blocks(length)):
                    batch[n + i] |= <uint8_t>(keep[start + i] - 1)  # NOT_COUNTED, unless kept
            n += length
    count_matches(batch, n, n_bins, counts)


cdef void count(const Patch* patch, Py_ssize_t n_bins, int64_t* counts) noexcept nogil:
    if n_bins <= FEW_BINS and patch.width >= 16 and patch.height * patch.width >= 24 * n_bins:
        count_few_bins(patch, n_bins, counts)
    else:
        count_many_bins(patch, n_bins, counts)


cdef void count_many_bins(const Patch* patch, Py_ssize_t n_bins, int64_t* counts) noexcept nogil:
    # Equal codes come in streaks, and each increment of a bin waits for the one before.
    # Separate copies of the histogram break the chain, if the patch repays clearing them.
    cdef uint32_t lanes[LANES][LANE_BINS + 16]
    cdef Py_ssize_t i, y, width = patch.width
    cdef bint in_lanes = n_bins <= LANE_BINS and patch.height * width >= 4 * n_bins + 64
    cdef const uint32_t* codes
    cdef const uint8_t* keep
    if in_lanes:
        for i in range(LANES):
            memset(lanes[i], 0, n_bins * sizeof(uint32_t))
    for y in range(patch.height):
        codes = patch.codes + y * patch.pitch
        keep = &patch.keep[y * patch.pitch] if patch.keep else patch.keep
        if in_lanes and keep:
            count_in_lanes(codes, keep, width, &lanes[0][0])
        elif in_lanes:
            count_in_lanes(codes, NULL, width, &lanes[0][0])
        else:
            for i in range(width):
                counts[codes[i]] += keep[i] if keep else 1
    if in_lanes:
        for i in range(n_bins):
            counts[i] += lanes[0][i] + lanes[1][i] + lanes[2][i] + lanes[3][i]


cdef void count_by(
    const Patch* patch, const item* labels, uint64_t n_labels, Py_ssize_t stride, int64_t* counts
) noexcept nogil:
    cdef Py_ssize_t i, y, pitch = patch.pitch, width = patch.width
    cdef const uint8_t* keep = patch.keep
    cdef const uint32_t* codes = patch.codes
    for y in range(patch.height):
        for i in range(y * pitch, y * pitch + width):
            if labels[i] < n_labels:
                counts[labels[i] * stride + codes[i]] += keep[i] if keep else 1


cdef void count_labelled(
    const Patch* patch, const void* labels, int size, Py_ssize_t n_labels, Py_ssize_t stride,
    int64_t* counts,
) noexcept nogil:
    """Count by labels of `size` bytes. Read as unsigned, a negative one is past the last."""
    if size == 1:
        count_by(patch, <const uint8_t*>labels, n_labels, stride, counts)
    elif size == 2:
        count_by(patch, <const uint16_t*>labels, n_labels, stride, counts)
    elif size == 4:
        count_by(patch, <const uint32_t*>labels, n_labels, stride, counts)
    else:
        count_by(patch, <const uint64_t*>labels, n_labels, stride, counts)


cdef void summarise(
    const double* values, const uint8_t* keep, Py_ssize_t n, double* summary
) noexcept nogil:
    """Add a row to a (sum, count, maximum), in an order that no instruction set changes."""
    cdef double sums[16]
    cdef double maxima[16]
    cdef Py_ssize_t i, x, kept = 0, whole = 0 if keep else n - n % 16
    for i in range(16):
        sums[i], maxima[i] = 0, -INFINITY
    for x in range(0, whole, 16):
        for i in range(16):
            sums[i] += values[x + i]
            maxima[i] = max(maxima[i], values[x + i])
    for x in range(whole, n):
        if not keep or keep[x]:
            sums[x % 16] += values[x]
            maxima[x % 16] = max(maxima[x % 16], values[x])
            kept += 1
    for i in range(16):
        summary[0] += sums[i]
        summary[2] = max(summary[2], maxima[i])
    summary[1] += whole + kept


cdef void normalise(const int64_t* counts, Py_ssize_t n, Norm norm, float* out) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t total = 0, squares = 0
    cdef double scale = 0
    for i in range(n):
        total += counts[i]
    if norm != Norm.L2:
        scale = total
    elif total < 1 << 30:
        for i in range(n):
            squares += <int64_t><int32_t>counts[i] * <int32_t>counts[i]
        scale = sqrt(<double>squares)
    else:
        for i in range(n):
            scale += <double>counts[i] * counts[i]
        scale = sqrt(scale)
    scale = 1 / scale if total else 0
    if total < 1 << 30:  # before AVX-512, only 32-bit integers convert in vectors
        for i in range(n):
            out[i] = <float>(<int32_t>counts[i] * scale)
    else:
        for i in range(n):
            out[i] = <float>(counts[i] * scale)
    if norm == Norm.HELLINGER:
        for i in range(n):
            out[i] = sqrtf(out[i])


table.store = store
table.count = count
table.count_labelled = count_labelled
table.summarise = summarise
table.normalise = normalise
