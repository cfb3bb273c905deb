"""Slow, obvious versions of the descriptors, which share no code with the library.

Each gives a code for every pixel of the image, and -1 where the border leaves none.
"""

import math

import numpy as np
from hypothesis import reject
from scipy import ndimage

import lbpcore as lc

PAD_MODES = {
    "valid": "constant",
    "constant": "constant",
    "nearest": "edge",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
}
UNIT = 10**5


def pair(value):
    return value if isinstance(value, tuple) else (value, value)


def halos(descriptor):
    """For rows, and for columns."""
    return tuple(map(math.ceil, pair(getattr(descriptor, "R", descriptor.halo))))


def is_bundle(descriptor):
    if isinstance(descriptor, lc.Prefiltered):
        return is_bundle(descriptor.descriptor)
    return isinstance(descriptor, lc.Concat | lc.LTP | lc.LETRIST | lc.MRELBP)


def shifter(image, halo, border):
    """A function from (dy, dx) to each pixel's neighbour there."""
    wide, (height, width) = padded(image, halo, border), image.shape
    return lambda dy, dx: wide[halo + dy : halo + dy + height, halo + dx : halo + dx + width]


def has_code(shape, halo, border):
    inside = np.zeros(shape, bool)
    rows, cols = (h * (name == "valid") for h, name in zip(pair(halo), pair(border), strict=True))
    inside[rows : max(shape[0] - rows, 0), cols : max(shape[1] - cols, 0)] = True
    return inside


def trimmed(codes):
    """Without the margin that has no codes."""
    return codes[np.ix_((codes >= 0).any(axis=1), (codes >= 0).any(axis=0))]


def offsets(P, R):
    angles, (down, across) = 2 * np.pi * np.arange(P) / P, pair(R)
    rows, cols = -down * np.sin(angles), across * np.cos(angles)
    return list(zip(np.round(rows, 5), np.round(cols, 5), strict=True))


def excesses(image, P, R, border, sampling="bilinear"):
    """1e10 x (sample - centre) for each neighbour: in integers if the pixels are small ones."""
    whole = image.dtype.kind != "f" and np.abs(image.astype(float)).max() < 2**16
    image = image.astype(np.int64 if whole else np.float64)
    at = shifter(image, math.ceil(max(pair(R))) + 1, border)
    result = []
    circle = offsets(P, R)
    if P % 4 == 0 and pair(R)[0] == pair(R)[1]:  # each quarter is the one before, turned
        for p in range(P // 4, P):
            circle[p] = -circle[p - P // 4][1], circle[p - P // 4][0]
    for row, col in circle:
        if sampling == "nearest":
            row, col = (math.copysign(math.floor(abs(x) + 0.5), x) for x in (row, col))
        (top, down), (left, right) = (divmod(round(x * UNIT), UNIT) for x in (row, col))
        total = 0
        for dy, row_weight in ((0, UNIT - down), (1, down)):
            for dx, col_weight in ((0, UNIT - right), (1, right)):
                if row_weight * col_weight:
                    total = total + row_weight * col_weight * (at(top + dy, left + dx) - image)
        result.append(total)
    return np.array(result)


def rotations(pattern, P):
    return [(pattern >> turn | pattern << (P - turn)) & (2**P - 1) for turn in range(P)]


def labels(bits, mapping):
    """Labels from a (P, ...) array of bits."""
    P, ones = len(bits), bits.sum(axis=0)
    uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
    if isinstance(mapping, str) and mapping == "riu2":
        return np.where(uniform, ones, P + 1)
    if isinstance(mapping, str) and mapping == "u2":
        start = (bits & ~np.roll(bits, 1, axis=0)).argmax(axis=0)
        label = np.where(ones == 0, 0, 1 + (ones - 1) * P + -start % P)
        return np.where(uniform, label, P * (P - 1) + 2)
    raw = sum(bit.astype(np.int64) << p for p, bit in enumerate(bits))
    if not isinstance(mapping, str):
        return np.asarray(mapping, np.int64)[raw]
    if mapping == "raw":
        return raw
    smallest = np.min(rotations(raw, P), axis=0)
    if mapping == "ror":
        return smallest
    necklaces = np.arange(2**P)
    for turn in range(1, P):
        turned = (necklaces >> turn | necklaces << (P - turn)) & (2**P - 1)
        necklaces = necklaces[necklaces <= turned]
    return np.searchsorted(necklaces, smallest)


def variance(image, P, R, border, sampling="bilinear"):
    samples = excesses(image, P, R, border, sampling)
    return ((samples - samples[0]) / 1e10).var(axis=0)


def responses(image, filters, border):
    image, size = image.astype(np.float64), filters.shape[-1]
    at = shifter(image, size // 2, border)
    result = []
    for weights in filters:
        total = np.zeros(image.shape)
        for (y, x), weight in np.ndenumerate(weights):
            total += weight * (at(y - size // 2, x - size // 2) - image)
        if abs(weights.sum()) > 1e-6 * np.abs(weights).sum():
            total += weights.sum() * image
        result.append(total)
    return np.array(result)


def padded(image, halo, border):
    rows, cols = pair(border)
    taller = np.pad(image, ((halo, halo), (0, 0)), PAD_MODES[rows])
    return np.pad(taller, ((0, 0), (halo, halo)), PAD_MODES[cols])


def median(image, size):
    squares = np.lib.stride_tricks.sliding_window_view(
        padded(image, size // 2, "reflect"), (size,) * 2
    )
    return np.sort(squares.reshape(*image.shape, -1))[..., size * size // 2]


def gaussians(sigma):
    """The kernels that smooth, and that take the first and the second derivative."""
    t = np.arange(-3 * sigma, 3 * sigma + 1) / sigma
    smooth = np.exp(-t * t / 2) / np.exp(-t * t / 2).sum()
    return smooth, -t * smooth, (t * t - (t * t * smooth).sum()) * smooth


def separably(image, down, across):
    return ndimage.correlate1d(ndimage.correlate1d(image, down, 0), across, 1)


def tan_triggs(image):
    root = image.astype(np.float64) ** 0.25
    fine, coarse = (separably(root, *[gaussians(sigma)[0]] * 2) for sigma in (1, 2))
    return fine - coarse


def letrist(image, border, averaged):
    """The three parts' codes in float64, and where float32 is sure to agree."""
    wide, clear = padded(image.astype(np.float64), 12, border), np.ones(image.shape, bool)
    noise, found = 3e-6 * np.abs(wide).max(), {}

    def reaches(a, b):
        clear[np.abs(a - b) <= noise] = False
        return (a >= b).astype(int)

    for sigma in (1, 2, 4):
        smooth, first, second = gaussians(sigma)
        pairs = (smooth, first), (first, smooth), (smooth, second), (second, smooth), (first, first)
        x, y, xx, yy, xy = (separably(wide, *each)[12:-12, 12:-12] for each in pairs)
        g, d, L = np.hypot(x, y), np.hypot(xx - yy, 2 * xy), xx + yy
        found[sigma] = (
            reaches(g, 2 * g[averaged].mean()),
            reaches(d, 2 * d[averaged].mean()),
            reaches(L, -d / math.sqrt(3)) + reaches(L, d / math.sqrt(3)),
            sum(reaches(d, g * math.tan(j * math.pi / 10)) for j in range(1, 5)),
        )
    G, D, S, T = zip(*found.values(), strict=True)
    structures = [
        9 * (8 * G[k] + 4 * G[k + 1] + 2 * D[k] + D[k + 1]) + 3 * S[k] + S[k + 1] for k in (0, 1)
    ]
    return [*structures, 25 * T[0] + 5 * T[1] + T[2]], clear


def mrelbp(image, index, border, present):
    """Exact, on whole numbers of up to 16 bits."""
    wide, inside = padded(image.astype(np.int64), 12, border), np.s_[..., 12:-12, 12:-12]

    def samples(radius):
        medians = median(wide, radius + 1)
        return (excesses(medians, 8, radius, "nearest") + UNIT**2 * medians)[inside]

    centre, outer = median(wide, 3)[inside], samples(2 * index + 2)
    inner = samples(2 * index) if index else UNIT**2 * centre
    around, radial = labels(8 * outer >= outer.sum(axis=0), "riu2"), labels(outer >= inner, "riu2")
    return (10 * around + radial) * 2 + (centre * present.sum() >= centre[present].sum())


def codes(descriptor, image, absent=None, further=0, region=True):
    """`absent` marks no-data, which takes away every code whose window holds some.

    A prefilter makes that window reach `further`. Means cover the `region` by default.
    """
    d = descriptor
    if isinstance(d, lc.Joint):
        joint, present = 0, True
        for part in d.parts:
            own = codes(part, image, absent, further, region)
            joint, present = joint * part.n_bins + own, present & (own >= 0)
        return np.where(present, joint, -1)
    if absent is not None and not further:
        image = np.where(absent, image.dtype.type(0), image)
    if isinstance(d, lc.Prefiltered):
        is_median = isinstance(d.prefilter, lc.Median)
        # float32 is not defined to the bit, so `tan_triggs` checks that filter on its own.
        filtered = median(image, d.prefilter.size) if is_median else d.prefilter(image)
        return codes(d.descriptor, filtered, absent, further + d.prefilter.halo, region)

    border = getattr(d, "border", "valid")
    present = has_code(image.shape, halos(d), border)
    if absent is not None:
        (rows, cols), at = np.add(halos(d), further), shifter(absent, d.halo + further, border)
        for dy, dx in np.ndindex(2 * rows + 1, 2 * cols + 1):
            present &= ~at(dy - rows, dx - cols)
    averaged = present & region if getattr(d, "means", None) == "region" else present
    return np.where(present, _unbounded_codes(d, image, averaged), -1)


def _unbounded_codes(d, image, present):
    if hasattr(d, "filters"):
        bits = responses(image, d.filters, d.border) > 0
        return labels(bits[::-1], "raw")
    if hasattr(d, "index"):  # part of an MRELBP
        return mrelbp(image, d.index, d.border, present)
    if isinstance(d, lc.Intensity):
        return np.searchsorted(d.cuts, image.astype(np.float64), "right")
    if isinstance(d, lc.VAR):
        return np.searchsorted(d.cuts, variance(image, d.P, d.R, d.border, d.sampling), "right")
    excess = excesses(image, d.P, d.R, d.border, d.sampling)
    if isinstance(d, lc.LBP):
        return labels(excess >= 0, d.mapping)
    if hasattr(d, "side"):  # half of an LTP
        threshold = 1e10 * (5 if d.threshold is None else d.threshold)
        return labels(excess >= threshold if d.side == "upper" else excess <= -threshold, d.mapping)
    if not present.any():
        return 0
    sizes, pixels = np.abs(excess), image.astype(np.float64)
    magnitude = labels(sizes >= mean(sizes[:, present]), d.mapping)
    joint = labels(excess >= 0, d.mapping) * math.isqrt(d.n_bins // 2) + magnitude
    return joint * 2 + (pixels >= mean(pixels[present]))


def mean(values):
    result = min(math.fsum(values.ravel().tolist()) / values.size, values.max())
    rounded = (values % 1).any() and np.ptp(values)
    if rounded and np.isclose(values, result, rtol=1e-13, atol=1e-15).any():
        reject()  # a sum of fractions rounds, so either bit is right for a value at the mean
    return result


def histogram(descriptor, image, region=True, absent=None):
    """The counts over a region, given as a mask."""
    if is_bundle(descriptor):
        return np.concatenate([histogram(part, image, region, absent) for part in descriptor.parts])
    found = codes(descriptor, image, absent, region=region)
    return np.bincount(found[(found >= 0) & region], minlength=descriptor.n_bins)


def skimage_lbp(image, P, R, method):
    """scikit-image's arithmetic on x86-64, for machines where scikit-image rounds otherwise."""
    image = image.astype(np.float64)
    height, width = image.shape
    wide = np.pad(image, 1)

    def pixels(rows, cols):
        return wide[rows.clip(-1, height).astype(int) + 1, cols.clip(-1, width).astype(int) + 1]

    samples = []
    with np.errstate(all="ignore"):
        for row, col in offsets(P, R):
            y, x = np.arange(height)[:, None] + row, np.arange(width) + col
            down, right = y - np.floor(y), x - np.floor(x)
            upper, lower = (
                (1 - right) * pixels(line, np.floor(x)) + right * pixels(line, np.ceil(x))
                for line in (np.floor(y), np.ceil(y))
            )
            samples.append((1 - down) * upper + down * lower)
        if method == "var":
            total, squares = sum(samples), sum(sample * sample for sample in samples)
            result = (squares - total * total / P) / P
            return np.where(result == 0, np.nan, result)
        mapping = {"default": "raw", "ror": "ror", "uniform": "riu2", "nri_uniform": "u2"}[method]
        return labels(np.array(samples) - image >= 0, mapping).astype(np.float64)
