"""The quickest ways to do our jobs with other libraries, and where their results may differ."""

import itertools

import cv2
import numba
import numpy as np
from skimage.feature import local_binary_pattern

import lbpcore as lc

METHODS = {"raw": "default", "riu2": "uniform", "u2": "nri_uniform"}


def inner(array: np.ndarray, margin: int) -> np.ndarray:
    return array[..., margin:-margin, margin:-margin]


def circle(P: int, R: float) -> np.ndarray:
    angles = 2 * np.pi * np.arange(P) / P
    return np.round(R * np.column_stack([-np.sin(angles), np.cos(angles)]), 5)


def ties(image: np.ndarray, P: int, R: int, rounding: float = 1e-12) -> np.ndarray:
    """Flag the centres that all but equal an interpolated sample, where rounding decides."""
    pixels = image.astype(float)
    found = False
    for row, col in circle(P, R):
        if row % 1 or col % 1:
            sample = sum(
                (1 - abs(y - row)) * (1 - abs(x - col)) * np.roll(pixels, (-y, -x), (-2, -1))
                for y in (int(row // 1), int(row // 1) + 1)
                for x in (int(col // 1), int(col // 1) + 1)
            )
            found |= np.abs(sample - pixels) <= rounding * pixels.max()
    return found


def skimage_codes(image: np.ndarray, descriptor: lc.Descriptor) -> np.ndarray:
    """Compute the codes of an LBP, a VAR, or a Joint of the two."""
    if isinstance(descriptor, lc.Joint):
        first, second = descriptor.parts
        return skimage_codes(image, first) * second.n_bins + skimage_codes(image, second)
    is_var = isinstance(descriptor, lc.VAR)
    method = "var" if is_var else METHODS[descriptor.mapping]
    found = inner(local_binary_pattern(image, descriptor.P, descriptor.R, method), descriptor.halo)
    return np.searchsorted(descriptor.cuts, np.nan_to_num(found), "right") if is_var else found


def skimage_histogram(image: np.ndarray, descriptor: lc.Descriptor) -> np.ndarray:
    codes = skimage_codes(image, descriptor).astype(np.intp)
    return np.bincount(codes.ravel(), minlength=descriptor.n_bins)


def numpy_square(image: np.ndarray) -> np.ndarray:
    centres = inner(image, 1)
    codes = np.zeros(np.subtract(image.shape, 2), np.uint8)
    for row, col in circle(8, 1).round().astype(int)[::-1]:
        codes += codes
        codes += image[1 + row :, 1 + col :][: len(codes), : codes.shape[1]] >= centres
    return codes


def opencv_lbph(image: np.ndarray) -> np.ndarray:
    recogniser = cv2.face.LBPHFaceRecognizer_create(1, 8, 8, 8)
    recogniser.train([image], np.zeros(1, np.int32))
    return recogniser.getHistograms()[0].reshape(8, 8, 256)


def opencv_bank(image: np.ndarray, filters: np.ndarray) -> np.ndarray:
    pixels = image.astype(np.float32)
    codes = np.zeros(image.shape, np.uint8 if len(filters) <= 8 else np.uint16)
    for weights in filters.astype(np.float32):
        codes += codes
        codes += cv2.filter2D(pixels, -1, weights) > 0
    return codes


def clear_responses(image: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Flag the bits whose response is too far from 0 for float32 to get its sign wrong."""
    bits = np.zeros(image.shape, np.uint16)
    for weights in filters:
        response = cv2.filter2D(image.astype(float), -1, weights)
        bits = 2 * bits + (np.abs(response) > 1e-6 * image.max() * np.abs(weights).sum())
    return bits


def opencv_letrist(image: np.ndarray) -> np.ndarray:
    pixels = image.astype(np.float32)
    found = []
    for sigma in (1, 2, 4):
        t = np.arange(-3 * sigma, 3 * sigma + 1) / sigma
        smooth = np.exp(-t * t / 2) / np.exp(-t * t / 2).sum()
        first = -t * smooth
        second = (t * t - t * t @ smooth) * smooth
        pairs = (first, smooth), (smooth, first), (second, smooth), (smooth, second), (first, first)
        x, y, xx, yy, xy = (
            cv2.sepFilter2D(pixels, -1, *np.float32(pair), borderType=cv2.BORDER_REPLICATE)
            for pair in pairs
        )
        g = cv2.magnitude(x, y)
        d = cv2.magnitude(xx - yy, 2 * xy)
        L = xx + yy
        bar = d * np.float32(3**-0.5)
        slopes = np.float32(np.tan(np.arange(1, 5) * np.pi / 10))
        G, D = ((size > 2 * cv2.mean(size)[0]).view(np.uint8) for size in (g, d))
        T = sum((d >= g * slope).view(np.uint8) for slope in slopes)
        found.append((G, D, (-bar <= L).view(np.uint8) + (bar <= L), T))
    parts = [
        (9 * (8 * a[0] + 4 * b[0] + 2 * a[1] + b[1]) + 3 * a[2] + b[2], 144)
        for a, b in itertools.pairwise(found)
    ]
    parts.append((25 * found[0][3] + 5 * found[1][3] + found[2][3], 125))
    return np.concatenate([cv2.calcHist([c], [0], None, [n], [0, n]).ravel() for c, n in parts])


def _ring(radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the corner of each tap's block, and its integer weights."""
    corners, shares = np.divmod(np.rint(circle(8, radius) * 1e5).astype(np.int64), 10**5)
    down, right = (np.stack([10**5 - share, share], axis=1) for share in shares.T)
    return corners, (down[:, :, None] * right[:, None, :]).reshape(8, 4).astype(float)


@numba.njit
def _sample_row(medians: np.ndarray, y: int, halo: int, ring: tuple, out: np.ndarray) -> None:
    """Sample a ring along row y, in loops that the compiler turns into vector instructions."""
    corners, weights = ring
    for p in range(8):
        top, left = corners[p]
        a, b, c, d = weights[p]
        samples = out[p]
        upper = medians[y + top, halo + left :]
        lower = medians[y + top + 1, halo + left :]
        for x in range(len(samples)):
            samples[x] = a * upper[x] + b * upper[x + 1] + c * lower[x] + d * lower[x + 1]


@numba.njit
def _count_rings(outer, outer_ring, inside, inside_ring, above_average, halo, riu2):
    counts = np.zeros(200, np.int64)
    width = outer.shape[1] - 2 * halo
    a = np.empty((8, width))
    b = np.empty((8, width))
    around = np.empty(width, np.uint8)
    radial = np.empty(width, np.uint8)
    for y in range(halo, outer.shape[0] - halo):
        _sample_row(outer, y, halo, outer_ring, a)
        _sample_row(inside, y, halo, inside_ring, b)
        for x in range(width):
            total = 0.0
            above_mean = 0
            above_inside = 0
            for p in range(8):
                total += a[p, x]
            for p in range(8):
                above_mean |= (8 * a[p, x] >= total) << p
                above_inside |= (a[p, x] >= b[p, x]) << p
            around[x] = above_mean
            radial[x] = above_inside
        for x in range(width):
            counts[(10 * riu2[around[x]] + riu2[radial[x]]) * 2 + above_average[y, halo + x]] += 1
    return counts


def opencv_mrelbp(image: np.ndarray) -> np.ndarray:
    medians = {radius: cv2.medianBlur(image, radius + 1) for radius in (2, 4, 6, 8)}
    medians[0] = medians[2]
    parts = []
    for r in (2, 4, 6, 8):
        halo = 3 * r // 2
        rings = (medians[r], _ring(r), medians[r - 2], _ring(r - 2))
        above_average = medians[0] >= cv2.mean(inner(medians[0], halo))[0]
        parts.append(_count_rings(*rings, above_average, halo, lc.LBP().table))
    return np.concatenate(parts)


def numpy_hamming(A: np.ndarray, B: np.ndarray, masks: np.ndarray, max_shift: int) -> np.ndarray:
    planes_a, planes_b = (np.unpackbits(codes[:, None], axis=1).view(bool) for codes in (A, B))
    best = np.ones((len(A), len(B)))
    for i, shift in itertools.product(range(len(A)), range(-max_shift, max_shift + 1)):
        turned, turned_mask = (np.roll(each[i], shift, -1) for each in (planes_a, masks[0]))
        for j, planes in enumerate(planes_b):
            both = turned_mask & masks[1][j]
            share = np.count_nonzero((turned ^ planes) & both) / (8 * np.count_nonzero(both))
            best[i, j] = min(best[i, j], share)
    return best
