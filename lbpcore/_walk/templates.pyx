"""Matching code images, which iris recognition calls templates, by their Hamming distance."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport PixelType, ceil_div, item_size

from .planes cimport Border, Plane, Rect, Stack, gather, place_in
from .tile cimport Buffers

cdef Border[2] NO_BORDER = [Border.VALID, Border.VALID]
cdef Py_ssize_t WIDEST_VECTOR = 64
cdef Py_ssize_t CACHED_BYTES = 1 << 18  # of the second stack, while the first goes by


@cython.final
cdef class Packer(Buffers):
    """Packs a stack of uint8 or uint16 templates into bit planes, the mask's plane first.

    A row of a plane holds eight rows of a template, and is 2 `max_shift` bytes longer. If the
    packer `wraps`, those continue the row cyclically on both sides. Otherwise they are masked off.
    So a shift between the two kinds is an offset into the first one's bytes.
    """

    cdef str name
    cdef Stack codes, masks
    cdef int bits
    cdef Py_ssize_t wrap, pitch
    cdef Py_ssize_t length  # the bytes of a plane that are compared
    cdef Py_ssize_t plane_size, template_size
    cdef uint8_t* gathered  # room for eight rows
    cdef bint has_excess  # whether a code had more than `bits`

    def __init__(self, str name, codes, masks, int bits, Py_ssize_t max_shift, bint wraps):
        self.name = name
        self.codes = Stack(codes)
        self.masks = Stack(masks)
        self.bits = bits
        self.wrap = max_shift if wraps else 0
        self.pitch = self.codes.first.width + 2 * max_shift
        self.length = whole_vectors(ceil_div(self.codes.first.height, 8) * self.pitch)
        self.plane_size = self.length + whole_vectors(2 * max_shift) + WIDEST_VECTOR
        self.template_size = (bits + 1) * self.plane_size
        self.gathered = <uint8_t*>self.allocate(8 * max(self.codes.first.width, WIDEST_VECTOR))

    cdef Plane eight_rows(self, Plane plane, Py_ssize_t top) noexcept nogil:
        """Return eight rows of bytes, at least a vector wide. Beyond the plane they are zeros."""
        cdef Rect area = Rect(top, top + 8, 0, max(plane.width, WIDEST_VECTOR))
        if plane.col_stride == 1 and area.bottom <= plane.height and area.right <= plane.width:
            plane.data = place_in(&plane, top, 0)
            return plane
        gather(&plane, area, NO_BORDER, self.gathered, area.right)
        return Plane(<char*>self.gathered, 8, area.right, area.right, 1, PixelType.UINT8, False)

    cdef void pack(self, Py_ssize_t index, uint8_t* out) noexcept nogil:
        """Pack one template into `out`, which holds zeros or an earlier template."""
        cdef Plane codes = self.codes.plane(index)
        cdef Plane mask = self.masks.plane(index)
        cdef Plane one_byte, rows
        cdef Py_ssize_t group, byte, _plane
        cdef uint8_t* row
        for group in range(ceil_div(codes.height, 8)):
            row = out + group * self.pitch + self.wrap
            rows = self.eight_rows(mask, 8 * group)
            kernels.pack_mask(<uint8_t*>rows.data, rows.row_stride, rows.width, row)
            for byte in range(item_size(codes.kind)):
                one_byte = codes
                one_byte.data += byte
                one_byte.kind = PixelType.UINT8
                rows = self.eight_rows(one_byte, 8 * group)
                self.has_excess |= not kernels.pack_codes(
                    <uint8_t*>rows.data, rows.row_stride, rows.width, self.bits - 8 * byte, byte,
                    row + (1 + 8 * byte) * self.plane_size, self.plane_size,
                )
            for _plane in range(self.bits + 1 if self.wrap else 0):
                memcpy(row - self.wrap, row + codes.width - self.wrap, self.wrap)
                memcpy(row + codes.width, row, self.wrap)
                row += self.plane_size

    cdef check_codes(self):
        if self.has_excess:
            raise ValueError(f"{self.name} holds codes that do not fit in {self.bits} bits")


cdef inline Py_ssize_t whole_vectors(Py_ssize_t n) noexcept nogil:
    return ceil_div(n, WIDEST_VECTOR) * WIDEST_VECTOR


cdef struct Match:
    double distance
    int64_t shift


cdef Match best_match(
    const uint8_t* a, const uint8_t* b, Packer layout, double least_overlap, int64_t* counts
) noexcept nogil:
    """Find the shift at which two packed templates differ least. Of equals, the smallest wins.

    `layout` packed the first, and `counts` is room for two numbers for each shift.
    """
    cdef Py_ssize_t n_shifts = 2 * layout.wrap + 1
    cdef int64_t* differing = counts + layout.wrap
    cdef int64_t* overlaps = differing + n_shifts
    cdef Match best = Match(INFINITY, 0)
    cdef Py_ssize_t turn, shift
    cdef double share
    memset(counts, 0, 2 * n_shifts * sizeof(int64_t))
    kernels.count_differing_bits(a, b, layout.bits, layout.length, layout.plane_size, n_shifts,
                                 counts, counts + n_shifts)
    for turn in range(n_shifts):
        shift = (turn + 1) // 2 if turn % 2 else -(turn // 2)
        if overlaps[shift] and overlaps[shift] >= least_overlap:
            share = differing[shift] / <double>(overlaps[shift] * layout.bits)
            if share < best.distance:
                best = Match(share, shift)
    return best if best.distance < INFINITY else Match(NAN, 0)


def match_templates(
    a, mask_a, b, mask_b, int bits, Py_ssize_t max_shift, double least_overlap,
    double[:, :] distances, int64_t[:, :] shifts,
):
    """Fill in the distance of each template of `a` from each of `b`, and any `shifts`.

    The first stack is packed whole, and the second as many templates at a time as the cache holds.
    A shift counts only if it leaves `least_overlap` pixels valid in both.
    """
    cdef Packer first = Packer("A", a, mask_a, bits, max_shift, wraps=True)
    cdef Packer second = Packer("B", b, mask_b, bits, max_shift, wraps=False)
    cdef Py_ssize_t size = first.template_size
    cdef Py_ssize_t n_first = first.codes.count
    cdef Py_ssize_t n_second = second.codes.count
    cdef Py_ssize_t n_cached = max(min(CACHED_BYTES // size, n_first, n_second), 1)
    cdef uint8_t* packed_first = <uint8_t*>first.allocate(n_first * size)
    cdef uint8_t* packed_second = <uint8_t*>second.allocate(n_cached * size)
    cdef int64_t* counts = <int64_t*>first.allocate(2 * (2 * max_shift + 1) * sizeof(int64_t))
    cdef Py_ssize_t i, j, block, start, stop
    cdef Match match
    with nogil:
        for i in range(n_first):
            first.pack(i, packed_first + i * size)
        for block in range(ceil_div(n_second, n_cached)):
            start = block * n_cached
            stop = min(start + n_cached, n_second)
            for j in range(start, stop):
                second.pack(j, packed_second + (j - start) * size)
            for i in range(n_first):
                for j in range(start, stop):
                    match = best_match(packed_first + i * size, packed_second + (j - start) * size,
                                       first, least_overlap, counts)
                    distances[i, j] = match.distance
                    if shifts is not None:
                        shifts[i, j] = match.shift
    first.check_codes()
    second.check_codes()
