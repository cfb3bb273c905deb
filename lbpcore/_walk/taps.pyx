"""Where a pixel's neighbours lie, and their weights for each kernel."""

from libc.math cimport fabs, floor, isfinite, llrint
from libc.stdint cimport int64_t

from lbpcore._kernels.table cimport GROUP, SHARED_REACH

import numpy as np

MAX_RADIUS = 512

cdef int64_t UNIT = 100_000  # offsets have five decimals


def circle_offsets(P, radii, skimage=False):
    """Return the (row, column) offsets of P neighbours, east first and anticlockwise."""
    angles = 2 * np.pi * np.arange(P, dtype=np.float64) / P
    sines = np.sin(angles)
    cosines = np.cos(angles)
    if P % 4 == 0 and not skimage:
        # Turn the first quarter. Where an offset ends in a 5 at its sixth decimal, the last bit of
        # a sine decides the rounding, and scikit-image's quarters can differ.
        s = sines[:P // 4]
        c = cosines[:P // 4]
        sines = np.concatenate([s, c, -s, -c])
        cosines = np.concatenate([c, -s, -c, s])
    return np.round(np.column_stack([-radii[0] * sines, radii[1] * cosines]), 5)


cdef class Taps(Buffers):
    """Neighbours at offsets within a halo. One whose offset is not finite is outside the image.

    `error` bounds that of their samples in fixed point: first_pass.pxi derives it.
    """

    def __init__(self, offsets, halo):
        cdef const double[:, :] places = offsets
        self.count = places.shape[0]
        self.each = <Tap*>self.allocate(self.count * sizeof(Tap))
        inside = np.isfinite(offsets).all(axis=1)
        if (np.abs(offsets[inside]) > halo).any():
            raise ValueError("a neighbour lies beyond the halo")
        self.all_inside = inside.all()
        self.on_pixels = self.all_inside and not (offsets % 1).any()
        self.are_unit_circle = np.array_equal(offsets, circle_offsets(8, (1, 1)))
        cdef int p
        for p in range(self.count):
            self.error = max(self.error, set_tap(&self.each[p], places[p, 0], places[p, 1]))
            share_blend(self.each + p // GROUP * GROUP, p % GROUP)


cdef double set_tap(Tap* tap, double row, double col) noexcept:
    """Work out a tap's block and weights, and return the bound on its error in fixed point."""
    cdef int64_t shares[2]
    cdef double error = 2.04  # with what scikit-image's weights lose, 2^31 from the origin
    cdef double far_weight
    cdef int k
    tap.outside = not (isfinite(row) and isfinite(col))
    if tap.outside:
        return 0
    tap.row = row
    tap.col = col
    tap.top = <Py_ssize_t>floor(row)
    tap.left = <Py_ssize_t>floor(col)
    shares[:] = [llrint(row * UNIT) - tap.top * UNIT, llrint(col * UNIT) - tap.left * UNIT]
    tap.down = shares[0] != 0
    tap.right = shares[1] != 0
    for k in range(4):
        tap.weights[k] = ((shares[0] if k & 2 else UNIT - shares[0])
                          * (shares[1] if k & 1 else UNIT - shares[1]))
        tap.shares[k] = tap.weights[k] / 1e10
    for k in range(2):
        tap.from_last[k] = 2 * shares[k] > UNIT
        far_weight = min(shares[k], UNIT - shares[k]) * 65536.0 / UNIT
        tap.far_weight[k] = min(llrint(far_weight), 32767)
        error += fabs(tap.far_weight[k] - far_weight)
    return error


cdef void share_blend(Tap* group, int p) noexcept:
    """Let a tap use an earlier one's blend of two rows, if that is the same and lies near."""
    cdef Tap* tap = &group[p]
    cdef Tap* other
    cdef Py_ssize_t left, right
    cdef int k
    tap.blend = p
    tap.blend_left = tap.left
    tap.blend_right = tap.left + 1
    for k in range(p):
        other = &group[k]
        left = min(other.blend_left, tap.left)
        right = max(other.blend_right, tap.left + 1)
        if other.blend == k and other.row == tap.row and right - left <= SHARED_REACH:
            tap.blend = k
            other.blend_left = left
            other.blend_right = right
            return
