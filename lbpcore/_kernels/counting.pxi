"""Counting codes."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from .table cimport Patch, ceil_div, code, item

cdef enum:
    SLICE = 8 * BYTES  # codes whose bits fill eight vectors, one for each place
    BATCH = 16  # slices at a time: a byte can count their ones
    COPIES = 4  # of a histogram
    COPIED_BINS = 1024  # the most bins that get such copies

ctypedef fused tally:
    uint32_t
    int64_t

cdef struct Slice:
    # Which of its codes have each value in bits 0 to 2, in bits 3 to 5, and in bits 6 and 7.
    Lanes low[8]
    Lanes middle[8]
    Lanes high[4]


cdef inline void exchange(Lanes* a, Lanes* b, int distance, int places) noexcept nogil:
    """Swap the bits of b at `places` with those of a that lie `distance` higher."""
    cdef Lanes unlike = and_(xor(shift_right16(a[0], distance), b[0]), splat8(places))
    a[0] = xor(a[0], shift_left16(unlike, distance))
    b[0] = xor(b[0], unlike)


cdef inline void with_each_value(const Lanes* bits, int count, Lanes* out) noexcept nogil:
    """Turn `count` bit planes into one plane for each value that their bits can form."""
    cdef int k, value
    out[0] = xor(bits[0], splat8(-1))
    out[1] = bits[0]
    for k in range(1, count):
        for value in range(1 << k):
            out[value + (1 << k)] = and_(out[value], bits[k])
            out[value] = xor(out[value], out[value + (1 << k)])


cdef inline void transpose_bits(Lanes* bits) noexcept nogil:
    """In each byte of eight vectors, swap bit j of vector k with bit k of vector j."""
    cdef int k
    for k in range(4):
        exchange(&bits[k], &bits[k + 4], 4, 0x0F)
    for k in range(4):
        exchange(&bits[k + (k & 2)], &bits[k + (k & 2) + 2], 2, 0x33)
    for k in range(4):
        exchange(&bits[2 * k], &bits[2 * k + 1], 1, 0x55)


cdef inline void make_slice(const uint8_t* codes, Py_ssize_t n_bins, Slice* out) noexcept nogil:
    """Slice eight vectors of codes by their bits. That reorders the codes, which does no harm."""
    cdef Lanes bits[8]
    cdef Lanes values[8]
    cdef int k
    for k in range(8):
        bits[k] = load(codes + k * BYTES)
    transpose_bits(bits)
    with_each_value(bits, 3, values)
    for k in range(8):
        out.low[k] = values[k]
    with_each_value(bits + 3, 3, values)
    for k in range(8):
        if 8 * k < n_bins:
            out.middle[k] = values[k]
    if n_bins > 64:
        with_each_value(bits + 6, 2, values)
        for k in range(4):
            out.high[k] = values[k]


cdef inline void count_some(
    const Slice* slices, Py_ssize_t n_slices, Py_ssize_t first, int width, Py_ssize_t n_bins,
    int64_t* counts,
) noexcept nogil:
    """Add the counts of `width` bins, at most 8, from bin `first` on."""
    cdef Lanes ones[8]
    cdef Lanes chosen
    cdef Py_ssize_t i, k
    for k in range(width):
        ones[k] = splat8(0)
    for i in range(n_slices):
        chosen = slices[i].middle[first >> 3 & 7]
        if n_bins > 64:
            chosen = and_(chosen, slices[i].high[first >> 6])
        for k in range(width):
            ones[k] = add8(ones[k], ones8(and_(chosen, slices[i].low[k])))
    for k in range(width):
        if first + k < n_bins:
            counts[first + k] += total64(add_eights(splat8(0), ones[k]))


cdef void count_batch(
    uint8_t* codes, Py_ssize_t n, Py_ssize_t n_bins, int64_t* counts
) noexcept nogil:
    """Count n codes by slicing them. Each bin's count is then the ones in a bit plane."""
    cdef Slice slices[BATCH]
    cdef Py_ssize_t n_slices = ceil_div(n, SLICE)
    cdef Py_ssize_t i, first
    for i in range(8):
        store(codes + n + i * BYTES, splat8(0))
    counts[0] -= n_slices * SLICE - n
    for i in range(n_slices):
        make_slice(codes + i * SLICE, n_bins, &slices[i])
    for first in range(0, n_bins, 8):
        if n_bins - first > 3:
            count_some(slices, n_slices, first, 8, n_bins, counts)
        else:
            count_some(slices, n_slices, first, 3, n_bins, counts)


cdef void count_in_slices(const Patch* patch, Py_ssize_t n_bins, int64_t* counts) noexcept nogil:
    """Count a patch of bytes in batches. Codes that are not kept become 0, and leave that bin."""
    cdef uint8_t batch[(BATCH + 2) * SLICE]
    cdef const char* codes = patch.codes
    cdef const uint8_t* keep = patch.keep
    cdef Py_ssize_t n = 0
    cdef Py_ssize_t width = patch.width
    cdef Py_ssize_t pitch = patch.pitch
    cdef Py_ssize_t i, x, y, start, length
    cdef Lanes n_kept = splat8(0)
    cdef Lanes kept
    for y in range(patch.height):
        x = 0
        while x < width:
            start = y * pitch + x
            length = min(width - x, BATCH * SLICE - n)
            for i in range(ceil_div(length, BYTES)):
                if keep:
                    kept = and_(load(keep + start + i * BYTES), first_lanes(length - i * BYTES))
                    n_kept = add_eights(n_kept, kept)
                    store(batch + n + i * BYTES,
                          and_(load(codes + start + i * BYTES), sub8(splat8(0), kept)))
                else:
                    store(batch + n + i * BYTES, load(codes + start + i * BYTES))
            x += length
            n += length
            if n == BATCH * SLICE:
                count_batch(batch, n, n_bins, counts)
                n = 0
    if n:
        count_batch(batch, n, n_bins, counts)
    if keep:
        counts[0] -= patch.height * width - total64(n_kept)


cdef uint8_t[128] ONES_THEN_ZEROS
memset(ONES_THEN_ZEROS, 1, 64)


cdef inline Lanes first_lanes(Py_ssize_t count) noexcept nogil:
    """Return 1 in each of the first `count` bytes, and 0 in the rest."""
    return load(ONES_THEN_ZEROS + 64 - min(count, 64))


cdef inline void count_in_copies(
    const code* codes, const uint8_t* keep, Py_ssize_t n, uint32_t* copies
) noexcept nogil:
    """Count a row of codes, which take turns between the copies of the histogram."""
    cdef Py_ssize_t i, k
    for i in range(n // (2 * COPIES)):
        for k in range(2 * COPIES):
            (copies + k % COPIES * (COPIED_BINS + 16))[codes[2 * COPIES * i + k]] += (
                keep[2 * COPIES * i + k] if keep else 1
            )
    for i in range(n - n % (2 * COPIES), n):
        copies[codes[i]] += keep[i] if keep else 1


cdef void count_one_by_one(
    const Patch* patch, const code* codes, Py_ssize_t n_bins, int64_t* counts
) noexcept nogil:
    # Equal codes come in streaks, and each increment of a bin waits for the one before.
    # Separate copies of the histogram break the chain, if the patch repays clearing them.
    cdef uint32_t copies[COPIES][COPIED_BINS + 16]
    cdef Py_ssize_t width = patch.width
    cdef Py_ssize_t pitch = patch.pitch
    cdef Py_ssize_t i, _y
    cdef bint in_copies = n_bins <= COPIED_BINS and patch.height * width >= 4 * n_bins + 64
    cdef const uint8_t* keep = patch.keep
    if in_copies:
        for i in range(COPIES):
            memset(copies[i], 0, n_bins * sizeof(uint32_t))
    for _y in range(patch.height):
        if in_copies and keep:
            count_in_copies(codes, keep, width, &copies[0][0])
        elif in_copies:
            count_in_copies(codes, NULL, width, &copies[0][0])
        else:
            for i in range(width):
                counts[codes[i]] += keep[i] if keep else 1
        codes += pitch
        if keep:
            keep += pitch
    if in_copies:
        for i in range(n_bins):
            counts[i] += copies[0][i] + copies[1][i] + copies[2][i] + copies[3][i]


cdef void count(const Patch* patch, Py_ssize_t n_bins, int64_t* counts) noexcept nogil:
    """Add a patch's kept codes to `counts`, in whichever way should be quicker."""
    cdef Py_ssize_t area = patch.height * patch.width
    # Rough numbers of instructions.
    cdef Py_ssize_t in_slices = (ceil_div(area, SLICE) * (140 + n_bins * (ONES_COST + 2))
                                 + ceil_div(area, BATCH * SLICE) * 14 * n_bins)
    if patch.size == 1 and in_slices < 3 * area:
        count_in_slices(patch, n_bins, counts)
    elif patch.size == 1:
        count_one_by_one(patch, <const uint8_t*>patch.codes, n_bins, counts)
    elif patch.size == 2:
        count_one_by_one(patch, <const uint16_t*>patch.codes, n_bins, counts)
    else:
        count_one_by_one(patch, <const uint32_t*>patch.codes, n_bins, counts)


cdef inline void count_rows(
    const code* codes, const uint8_t* keep, const item* labels, int n_rows, Py_ssize_t width,
    Py_ssize_t pitch, Py_ssize_t label_pitch, uint64_t n_labels, Py_ssize_t stride, tally* counts,
) noexcept nogil:
    """Count `n_rows` rows by label, a column at a time. `stride` parts the labels' histograms."""
    cdef Py_ssize_t x, y
    cdef uint64_t label
    for x in range(width):
        for y in range(n_rows):
            label = labels[y * label_pitch + x]
            if label < n_labels:
                counts[label * stride + codes[y * pitch + x]] += keep[y * pitch + x] if keep else 1


cdef void count_by(
    const Patch* patch, const code* codes, const item* labels, Py_ssize_t label_pitch,
    uint64_t n_labels, Py_ssize_t stride, tally* counts,
) noexcept nogil:
    """Count a patch by label. Distant rows take turns, since they seldom wait for one bin."""
    cdef Py_ssize_t pitch = patch.pitch
    cdef Py_ssize_t apart = 0 if patch.keep else patch.height // 4
    cdef Py_ssize_t y
    cdef const uint8_t* keep = NULL
    for y in range(apart):
        count_rows(codes + y * pitch, NULL, labels + y * label_pitch, 4, patch.width,
                   apart * pitch, apart * label_pitch, n_labels, stride, counts)
    for y in range(4 * apart, patch.height):
        if patch.keep:
            keep = patch.keep + y * pitch
        count_rows(codes + y * pitch, keep, labels + y * label_pitch, 1, patch.width, 0, 0,
                   n_labels, stride, counts)


cdef inline void count_codes_by(
    const Patch* patch, const item* labels, Py_ssize_t label_pitch, Py_ssize_t n_labels,
    Py_ssize_t stride, tally* counts,
) noexcept nogil:
    if patch.size == 1:
        count_by(patch, <const uint8_t*>patch.codes, labels, label_pitch, n_labels, stride, counts)
    elif patch.size == 2:
        count_by(patch, <const uint16_t*>patch.codes, labels, label_pitch, n_labels, stride, counts)
    else:
        count_by(patch, <const uint32_t*>patch.codes, labels, label_pitch, n_labels, stride, counts)


cdef inline void count_by_size(
    const Patch* patch, const void* labels, int size, Py_ssize_t label_pitch, Py_ssize_t n_labels,
    Py_ssize_t stride, tally* counts,
) noexcept nogil:
    if size == 1:
        count_codes_by(patch, <const uint8_t*>labels, label_pitch, n_labels, stride, counts)
    elif size == 2:
        count_codes_by(patch, <const uint16_t*>labels, label_pitch, n_labels, stride, counts)
    elif size == 4:
        count_codes_by(patch, <const uint32_t*>labels, label_pitch, n_labels, stride, counts)
    else:
        count_codes_by(patch, <const uint64_t*>labels, label_pitch, n_labels, stride, counts)


cdef void count_labelled(
    const Patch* patch, const void* labels, int size, Py_ssize_t label_pitch, Py_ssize_t n_labels,
    Py_ssize_t stride, void* counts, bint are_narrow,
) noexcept nogil:
    """Count by labels of `size` bytes. Read as unsigned, a negative one is past the last.

    The counts are int64, or uint32 if they `are_narrow`.
    """
    if are_narrow:
        count_by_size(patch, labels, size, label_pitch, n_labels, stride, <uint32_t*>counts)
    else:
        count_by_size(patch, labels, size, label_pitch, n_labels, stride, <int64_t*>counts)


table.count = count
table.count_labelled = count_labelled
