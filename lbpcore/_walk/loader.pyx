"""Filling a tile with pixels: through any prefilters, and with note taken of no-data."""

cimport cython
from libc.string cimport memchr, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK, item_size

from .planes cimport Plane, contains, gather, grown, place_in, source_index, whole_of
from .prefilter cimport PixelBuffer, PrefilterStage
from .tile cimport SPARE_ROWS

cdef Border[2] REFLECTED = [Border.REFLECT, Border.REFLECT]
cdef Py_ssize_t STRIP = 8192  # pixels searched for no-data at a time; no tile is wider

cdef struct Segment:
    # Part of an area along one axis, and the range of the image that its pixels come from.
    Py_ssize_t start, stop, low, high


@cython.final
cdef class Loader(Buffers):
    """Fills a tile of up to `capacity` pixels, and keeps track of its no-data."""

    def __init__(self, Py_ssize_t capacity):
        self.capacity = capacity
        self.pixels = <char*>self.allocate(8 * capacity)
        self.flags[0] = <uint8_t*>self.allocate(capacity)
        self.flags[1] = <uint8_t*>self.allocate(capacity)
        self.missing = <uint8_t*>self.allocate(capacity)

    cdef int deepen(self, int depth) except -1:
        """Make room for this many prefilters."""
        if depth and not self.spare:
            self.spare = <char*>self.allocate(8 * self.capacity)
        while self.depth < depth:
            self.inputs[self.depth] = <char*>self.allocate(8 * self.capacity)
            self.outputs[self.depth] = <char*>self.allocate(8 * self.capacity)
            self.depth += 1
        return 0

    cdef Outcome load(
        self, Tile tile, const Job* job, const PixelInput* source, const Py_ssize_t* reach,
        bint is_strict,
    ) noexcept nogil:
        """Give the tile the pixels of `source`, unless it has them.

        `reach` is the furthest that the plan reads from a centre. Unless `is_strict`, any value is
        a pixel, even NaN.
        """
        if self.is_loaded(tile, job, source):
            return Outcome.DONE
        self.loaded = source
        self.has_missing = False
        self.reached = grown(tile.area, reach[0], reach[1])
        tile.pixels = self.pixels
        tile.kind = kind_after(source, source.depth, job.image.kind)
        tile.loading += 1
        cdef const char* in_image = job.image.data + tile.padded.top * job.image.row_stride
        if (not source.depth and not job.nodata.data and can_read_in_place(&job.image, tile)
                and not kernels.find_unusable(in_image, job.image.kind, tile.size, self.flags[0])):
            tile.pixels = in_image
        elif not is_strict:
            gather(&job.image, tile.padded, source.border, self.pixels, tile.pitch)
        elif not self.fill(job, source, source.depth, tile.padded, source.border, tile.scratch,
                           self.pixels, tile.pitch):
            return Outcome.NEGATIVE
        # No-data counts within the whole reach, which wraps further than a prefilter has read.
        if source.depth and (source.border[0] == Border.WRAP or source.border[1] == Border.WRAP):
            self.has_missing |= job.nodata.data != NULL or job.mask.data != NULL
        if self.has_missing and not self.find_missing(job, source.border):
            return Outcome.UNUSABLE
        return Outcome.DONE

    cdef bint store_filtered(
        self, const Job* job, const PixelInput* source, Rect area, Scratch* scratch
    ) noexcept nogil:
        """Filter an area straight into the job's `out`, and tell whether that worked.

        It does not where there is no-data or a bad pixel, which only a tile can deal with.
        """
        cdef Py_ssize_t size = item_size(job.out.kind)
        if job.out.col_stride != size or job.out.row_stride % size:
            return False
        self.has_missing = False
        cdef char* out = place_in(&job.out, area.top - job.out_top, area.left - job.out_left)
        if not self.fill(job, source, source.depth, area, source.border, scratch, out,
                         job.out.row_stride // size):
            return False
        return not self.has_missing

    cdef bint is_loaded(self, Tile tile, const Job* job, const PixelInput* source) noexcept nogil:
        """Tell whether the loaded pixels will do. Inside the image, borders make no difference."""
        cdef const PixelInput* loaded = self.loaded
        if not loaded or loaded.number != source.number:
            return False
        cdef bint rows_inside = self.reached.top >= 0 and self.reached.bottom <= job.image.height
        cdef bint cols_inside = self.reached.left >= 0 and self.reached.right <= job.image.width
        # Only behind a prefilter does "valid" look beyond the image, for no-data.
        cdef int unread = -1 if source.depth and self.has_missing else Border.VALID
        return ((rows_inside or <int>source.border[0] in (unread, <int>loaded.border[0]))
                and (cols_inside or <int>source.border[1] in (unread, <int>loaded.border[1])))

    cdef void read(
        self, const Job* job, Rect area, const Border* border, char* out
    ) noexcept nogil:
        """Copy an area of the image itself. No-data becomes 0, which keeps the kernels quick."""
        cdef Py_ssize_t pitch = area.right - area.left
        cdef Py_ssize_t n = (area.bottom - area.top) * pitch
        cdef uint8_t* flags = self.flags[0]
        gather(&job.image, area, border, out, pitch)
        if job.nodata.data:
            gather(&job.nodata, area, border, flags, pitch)
            if memchr(flags, 1, n):
                kernels.clear_flagged(out, item_size(job.image.kind), flags, n)
                self.has_missing = True
        if kernels.find_unusable(out, job.image.kind, n, flags):
            kernels.clear_flagged(out, item_size(job.image.kind), flags, n)
            self.has_missing = True

    cdef bint fill(
        self, const Job* job, const PixelInput* source, int depth, Rect area, const Border* border,
        Scratch* scratch, char* out, Py_ssize_t pitch,
    ) noexcept nogil:
        """Write an area of the image as it is after its first `depth` prefilters.

        `pitch` is that of `out`, and at a depth of 0 must be the area's width. False means that a
        prefilter cannot take some pixel.
        """
        if depth == 0:
            self.read(job, area, border, out)
            return True
        cdef void* prefilter = source.prefilters[depth - 1]
        cdef Py_ssize_t halo = (<PrefilterStage>prefilter).halo
        cdef Segment rows[3]
        cdef Segment cols[3]
        cdef int n_rows = cut_into_segments(area.top, area.bottom, job.image.height, border[0],
                                            rows)
        cdef int n_cols = cut_into_segments(area.left, area.right, job.image.width, border[1], cols)
        cdef int i, j
        cdef PixelBuffer buffer
        buffer.pixels = self.inputs[depth - 1]
        buffer.spare = self.spare
        buffer.kind = kind_after(source, depth - 1, job.image.kind)
        cdef Plane filtered = job.image  # only the part that was made may be read
        cdef Rect needed, piece
        cdef Py_ssize_t start
        # Where no border has to be added, the result needs no second copy.
        cdef bint is_direct = ((<PrefilterStage>prefilter).writes_any_pitch
                               and area.right - area.left >= BLOCK
                               and contains(whole_of(&job.image), area))
        filtered.kind = kind_after(source, depth, job.image.kind)
        filtered.swapped = False
        filtered.col_stride = item_size(filtered.kind)
        for i in range(n_rows):
            for j in range(n_cols):
                needed = Rect(rows[i].low, rows[i].high, cols[j].low, cols[j].high)
                needed = grown(needed, halo, halo)
                buffer.height = needed.bottom - needed.top
                buffer.pitch = needed.right - needed.left
                if not self.fill(job, source, depth - 1, needed, REFLECTED, scratch, buffer.pixels,
                                 buffer.pitch):
                    return False
                if is_direct:
                    buffer.out_pitch = pitch
                    return (<PrefilterStage>prefilter).apply(&buffer, scratch, out)
                buffer.out_pitch = buffer.pitch
                if not (<PrefilterStage>prefilter).apply(&buffer, scratch, self.outputs[depth - 1]):
                    return False
                filtered.row_stride = buffer.pitch * filtered.col_stride
                filtered.data = self.outputs[depth - 1] - (
                    rows[i].low * filtered.row_stride + cols[j].low * filtered.col_stride
                )
                piece = Rect(rows[i].start, rows[i].stop, cols[j].start, cols[j].stop)
                start = (piece.top - area.top) * pitch + piece.left - area.left
                gather(&filtered, piece, border, out + start * filtered.col_stride, pitch)
        return True

    cdef bint find_missing(self, const Job* job, const Border* border) noexcept nogil:
        """Flag the no-data. False means that an unusable pixel is not no-data."""
        cdef Rect strip = self.reached
        cdef Py_ssize_t pitch = strip.right - strip.left
        cdef Py_ssize_t i, n
        cdef uint8_t* missing = self.missing
        cdef uint8_t* unusable = self.flags[0]
        cdef uint8_t* chosen = self.flags[1]
        cdef uint8_t stray = 0
        cdef double pixels[8192]
        if job.nodata.data:
            gather(&job.nodata, strip, border, missing, pitch)
        else:
            memset(missing, 0, (strip.bottom - strip.top) * pitch)
        while strip.top < self.reached.bottom and may_be_unusable(job.image.kind):
            strip.bottom = min(strip.top + STRIP // pitch, self.reached.bottom)
            n = (strip.bottom - strip.top) * pitch
            gather(&job.image, strip, border, pixels, pitch)
            if kernels.find_unusable(pixels, job.image.kind, n, unusable):
                if job.mask.data:
                    gather(&job.mask, strip, border, chosen, pitch)
                else:
                    memset(chosen, 1, n)
                for i in range(n):
                    stray |= unusable[i] & chosen[i] & ~missing[i]
                kernels.merge_flags(missing, unusable, n, missing)
            strip.top = strip.bottom
            missing += n
        return not stray

    cdef void drop_near_missing(
        self, Tile tile, const Py_ssize_t* reach, uint8_t* keep
    ) noexcept nogil:
        """Clear `keep` at the centres that have no-data within `reach`."""
        cdef Py_ssize_t pitch = self.reached.right - self.reached.left
        cdef Py_ssize_t n = (self.reached.bottom - self.reached.top) * pitch
        cdef Py_ssize_t covered, more, unit, _y
        cdef const uint8_t* near = self.missing
        cdef int turn = 0
        cdef int axis
        for axis in range(2):
            covered = 1
            unit = 1 if axis else pitch
            while covered <= 2 * reach[axis]:  # each merge doubles the window
                more = min(covered, 2 * reach[axis] + 1 - covered)
                covered += more
                n -= more * unit
                kernels.merge_flags(near, near + more * unit, n, self.flags[turn])
                near = self.flags[turn]
                turn = 1 - turn
        near += ((tile.area.top - self.reached.top - reach[0]) * pitch
                 + tile.area.left - self.reached.left - reach[1])
        for _y in range(tile.area.top, tile.area.bottom):
            kernels.clear_flagged(keep, 1, near, tile.area.right - tile.area.left)
            keep += tile.pitch
            near += pitch


cdef inline bint may_be_unusable(PixelType kind) noexcept nogil:
    return kind >= PixelType.FLOAT16 or item_size(kind) == 8


cdef inline bint can_read_in_place(const Plane* image, Tile tile) noexcept nogil:
    """Tell whether the caller's own pixels are laid out as the tile, with room to read past it."""
    cdef Py_ssize_t size = item_size(image.kind)
    cdef Rect read = tile.padded
    read.bottom += SPARE_ROWS + 4 * BLOCK // tile.pitch + 1
    return (image.kind != PixelType.BOOL and not image.swapped and image.col_stride == size
            and image.width == tile.pitch and image.row_stride == tile.pitch * size
            and <size_t>image.data % size == 0 and contains(whole_of(image), read))


cdef PixelType kind_after(const PixelInput* source, int depth, PixelType kind) noexcept nogil:
    """Return the type that pixels of this `kind` have after the first `depth` prefilters."""
    cdef int i
    for i in range(depth):
        kind = (<PrefilterStage>source.prefilters[i]).result_kind(kind)
    return kind


cdef int cut_into_segments(
    Py_ssize_t start, Py_ssize_t stop, Py_ssize_t size, Border border, Segment* segments
) noexcept nogil:
    """Cut a range that overlaps an axis into up to three segments, and return their number.

    The pixels of each segment come from one short range of the axis, which has this `size`.
    """
    cdef Py_ssize_t low = max(start, 0)
    cdef Py_ssize_t high = min(stop, size)
    cdef Py_ssize_t index, source
    cdef int n = 1
    segments[0] = Segment(start, stop, low, high)
    if border == Border.WRAP and stop - start < size:
        segments[0] = Segment(low, high, low, high)
        if start < 0:
            segments[n] = Segment(start, 0, size + start, size)
            n += 1
        if stop > size:
            segments[n] = Segment(size, stop, 0, stop - size)
            n += 1
        return n
    for index in range(start - low, stop - high):
        source = source_index(index if index < 0 else size + index, size, border)
        if source >= 0:
            segments[0].low = min(segments[0].low, source)
            segments[0].high = max(segments[0].high, source + 1)
    return 1
