"""Comparing neighbours with their centre in 16 or 32 bits, which settles all but a few bits.

A first pass sets bit p where tap p's excess over the centre is surely at least a threshold, and
marks the bits that its error leaves in doubt. No sample is below the lowest pixel of its block,
and that settles flat areas.
"""

from libc.math cimport ceil, fabs
from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t

from .compiler cimport FOUR_VECTORS_OF_FLOATS, muladdf
from .table cimport BLOCK, WORD, Run, Tap

cdef enum:
    SINGLES_SPAN = FOUR_VECTORS_OF_FLOATS


cdef inline uint16_t high_half(uint16_t a, uint16_t b) noexcept nogil:
    return (<uint32_t>a * b) >> 16


cdef inline int16_t signed_order(uint16_t level) noexcept nogil:
    """Less 2^15, since vectors compare signed numbers in one step and unsigned ones in two."""
    return <int16_t>(level ^ 0x8000)


cdef struct Neighbour:
    # A tap, with all that is the same for a whole run worked out.
    const uint16_t* upper
    const uint16_t* minima
    uint16_t weights[4]
    uint16_t bit
    int16_t widest


cdef inline void blend_levels(
    const Neighbour* tap, Py_ssize_t x, Py_ssize_t pitch, const int16_t* target, uint16_t* low,
    uint16_t* doubt,
) noexcept nogil:
    cdef const uint16_t* upper = tap.upper + x
    cdef const uint16_t* lower = upper + pitch
    cdef const uint16_t* minima = tap.minima + x
    cdef uint16_t w0 = tap.weights[0], w1 = tap.weights[1], w2 = tap.weights[2], w3 = tap.weights[3]
    cdef uint16_t sample, bit = tap.bit
    cdef int16_t widest = tap.widest
    cdef Py_ssize_t i
    for i in range(BLOCK):
        sample = (high_half(upper[i], w0) + high_half(upper[i + 1], w1)
                  + high_half(lower[i], w2) + high_half(lower[i + 1], w3))
        sample = max(sample, minima[i])
        low[i] |= bit & -<uint16_t>(signed_order(sample) < target[i])
        doubt[i] |= bit & -<uint16_t>(<int16_t>(target[i] - sample) < widest)


cdef int in_levels(double threshold, int shift) noexcept nogil:
    """The fewest whole levels whose excess reaches the threshold."""
    cdef int64_t unit = 10_000_000_000
    cdef int64_t excess = <int64_t>ceil(max(min(threshold, 1e15), -1e15)) * (1 << shift)
    return excess // unit + (excess % unit > 0)  # C's division rounds negatives up already


cdef void pass_levels(
    const Tap* taps, int count, const Run* run, double threshold, uint16_t* bits, uint16_t* doubts
) noexcept nogil:
    """Weights and products are rounded down: the sum is low, by less than the tap's slack."""
    cdef Neighbour blended[WORD]
    cdef Neighbour whole[WORD]
    cdef Neighbour* entry
    cdef int16_t target[BLOCK]
    cdef uint16_t low[BLOCK]
    cdef uint16_t doubt[BLOCK]
    cdef const uint16_t* levels = run.levels
    cdef const uint16_t* upper
    cdef uint16_t bit, used = (1 << count) - 1
    cdef Py_ssize_t piece, i, x, corner, pitch = run.pitch
    cdef int p, n_blended = 0, n_whole = 0, rise = in_levels(threshold, run.scale.shift)
    for p in range(count):
        if taps[p].down | taps[p].right:
            entry, n_blended = &blended[n_blended], n_blended + 1
        else:
            entry, n_whole = &whole[n_whole], n_whole + 1
        corner = taps[p].top * pitch + taps[p].left
        entry.upper, entry.minima = levels + corner, <const uint16_t*>run.minima + corner
        entry.bit = 1 << p
        for i in range(4):
            entry.weights[i] = taps[p].coarse[i]
        # A threshold was rounded up to a whole level, which widens the doubt by one.
        entry.widest = signed_order(taps[p].slack + (threshold != 0))

    for piece in range(run.length // BLOCK):
        x = piece * BLOCK
        for i in range(BLOCK):
            target[i], low[i], doubt[i] = signed_order(levels[x + i]), 0, 0
        if rise:
            for i in range(BLOCK):
                target[i] = min(max(target[i] + rise, -0x8000), 0x7FFF)
        for p in range(n_blended):
            blend_levels(&blended[p], x, pitch, target, low, doubt)
        for i in range(BLOCK):
            doubt[i] &= low[i]
        for p in range(n_whole):
            upper, bit = whole[p].upper + x, whole[p].bit
            for i in range(BLOCK):
                low[i] |= bit & -<uint16_t>(signed_order(upper[i]) < target[i])
        if rise > 0:
            for i in range(BLOCK):
                if levels[x + i] + rise > 65535:  # no sample is as high as this target
                    low[i], doubt[i] = used, 0
        for i in range(BLOCK):
            bits[x + i] = low[i] ^ used
        for i in range(BLOCK):
            doubts[x + i] = doubt[i]


cdef void pass_singles(
    const Tap* taps, int count, const Run* run, double threshold, uint16_t* bits, uint16_t* doubts
) noexcept nogil:
    """The sum is within a tolerance, which is set by the tile's largest pixel."""
    # Twelve float32 roundings, and what scikit-image's weights lose this far from the origin.
    cdef double relative = 12.0 / 2**24 + (run.top + run.left + run.start + 4096.0) * 1e-15
    cdef float rise = threshold / 1e10
    cdef float tolerance = relative * (run.largest + fabs(rise)) + 1e-36
    cdef bint ties_are_exact = run.lossless and threshold == 0
    cdef float target[SINGLES_SPAN]
    cdef int32_t sure[SINGLES_SPAN]
    cdef int32_t maybe[SINGLES_SPAN]
    cdef Py_ssize_t piece, i, x
    cdef int p
    for piece in range(run.length // SINGLES_SPAN):
        x = piece * SINGLES_SPAN
        for i in range(SINGLES_SPAN):
            target[i], sure[i], maybe[i] = run.singles[x + i] + rise, 0, 0
        for p in range(count):
            pass_single_tap(&taps[p], run, x, target, 1 << p, tolerance, ties_are_exact, sure,
                            maybe)
        for i in range(SINGLES_SPAN):
            bits[x + i] = <uint16_t>sure[i]
        for i in range(SINGLES_SPAN):
            doubts[x + i] = <uint16_t>(maybe[i] & ~sure[i])


cdef inline void pass_single_tap(
    const Tap* tap, const Run* run, Py_ssize_t x, const float* target, int32_t bit, float tolerance,
    bint ties_are_exact, int32_t* sure, int32_t* maybe,
) noexcept nogil:
    cdef Py_ssize_t i, corner = x + tap.top * run.pitch + tap.left
    cdef const float* upper = run.singles + corner
    cdef const float* lower = upper + tap.down * run.pitch
    cdef const float* minima = <const float*>run.minima + corner
    cdef const float* w = &tap.shares[0]
    cdef float low, margin = 0 if ties_are_exact else tolerance
    if not (tap.down | tap.right):
        for i in range(SINGLES_SPAN):
            sure[i] |= bit & -<int32_t>(upper[i] - margin >= target[i])
            maybe[i] |= bit & -<int32_t>(upper[i] + margin >= target[i])
        return
    for i in range(SINGLES_SPAN):
        low = muladdf(w[0], upper[i], muladdf(w[1], upper[i + tap.right], -tolerance))
        low = muladdf(w[2], lower[i], muladdf(w[3], lower[i + tap.right], low))
        maybe[i] |= bit & -<int32_t>(low + (tolerance + tolerance) >= target[i])
        low = max(low, minima[i] - margin)
        sure[i] |= bit & -<int32_t>(low >= target[i])


cdef Py_ssize_t count_doubtful(const uint16_t* doubts, Py_ssize_t n, uint16_t taps) noexcept nogil:
    """The number of pixels where one of these taps is in doubt."""
    cdef uint16_t doubtful = 0
    cdef Py_ssize_t i
    for i in range(n):
        doubtful += <uint16_t>(doubts[i] & taps) != 0
    return doubtful


cdef unsigned take_crowded(uint16_t* doubts, Py_ssize_t n, int count) noexcept nogil:
    """Remove the taps whose doubts are quicker to settle all at once, and return them as bits."""
    cdef uint16_t crowded = 0
    cdef Py_ssize_t i
    cdef int p
    for p in range(count):
        if count_doubtful(doubts, n, 1 << p) > n // 16:
            crowded |= 1 << p
    for i in range(n):
        doubts[i] &= ~crowded
    return crowded


table.pass_levels = pass_levels
table.pass_singles = pass_singles
table.count_doubtful = count_doubtful
table.take_crowded = take_crowded
