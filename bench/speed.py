"""lbpcore beside its peers, on arrays. Arguments pick tables by name.

Each cell is the peer's time over ours, then our time for a pixel, on one thread unless stated.
Results must equal the peer's, except where its own rounding decides them.
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from skimage import color, data
from skimage.feature import local_binary_pattern as skimage_lbp
from sklearn.metrics.pairwise import additive_chi2_kernel

import lbpcore as lc
import peers
from common import LBP_SETS, Ratio, Rows, cut, four_photographs, megapixel, race, run_tables

IMAGE = megapixel()
DEEP = IMAGE.astype("u2") * 16 + np.random.default_rng(0).integers(0, 16, IMAGE.shape, np.uint16)
FLOAT = IMAGE / np.float32(255)
FROM_COLOUR = color.rgb2gray(four_photographs())
SMALL = IMAGE[600:632, 200:232].copy()


def identical(ours: Callable, peer: Callable, units: int = IMAGE.size) -> Ratio:
    """Race two calls whose results must be equal."""
    assert_array_equal(ours(), peer())
    return race(ours, peer, units)


def dropin(image: np.ndarray, method: str, P: int, R: int) -> Ratio:
    calls = (partial(lbp, image, P, R, method) for lbp in (lc.local_binary_pattern, skimage_lbp))
    return identical(*calls, image.size)


def is_clear(image: np.ndarray, descriptor: lc.Descriptor) -> np.ndarray:
    """Flag the centres at which scikit-image's rounding cannot change the code."""
    clear = np.ones(image.shape, bool)
    for part in getattr(descriptor, "parts", [descriptor]):
        if isinstance(part, lc.VAR):
            values = part.replace(border="constant").values(image)
            clear &= np.abs(values[..., None] - part.cuts).min(axis=-1) > 1e-9
        else:
            clear &= ~peers.ties(image, part.P, part.R)
    return clear


def codes(image: np.ndarray, mapping: str, P: int, R: int) -> Ratio:
    lbp = lc.LBP(P, R, mapping)
    ours = partial(lbp.codes, image)
    peer = partial(peers.skimage_codes, image, lbp)
    clear = peers.inner(is_clear(image, lbp), R)
    assert_array_equal(ours()[clear], peer()[clear])
    if mapping == "raw":  # at a tie, it can only lose a bit
        assert not (peer().astype(np.uint32) & ~ours()).any()
    return race(ours, peer, image.size)


def histogram(image: np.ndarray, descriptor: lc.Descriptor, P: int, R: int) -> Ratio:
    descriptor = descriptor.replace(P=P, R=R).fitted(image)
    stack = image.reshape(-1, *image.shape[-2:])
    clear = is_clear(image, descriptor)
    found = np.reshape([peers.skimage_codes(each, descriptor) for each in stack], -1)
    expected = np.bincount(
        found[peers.inner(clear, R).ravel()].astype(int), None, descriptor.n_bins
    )
    counts = descriptor.histogram(image, mask=clear)
    assert_array_equal(counts.reshape(len(stack), -1).sum(axis=0), expected)
    return race(
        partial(descriptor.histogram, image),
        lambda: [peers.skimage_histogram(each, descriptor) for each in stack],
        image.size,
    )


def variance(P: int, R: int) -> Ratio:
    ours = partial(lc.VAR(P, R).values, IMAGE)
    peer = partial(skimage_lbp, IMAGE, P, R, "var")
    assert_allclose(ours(), np.nan_to_num(peers.inner(peer(), R)), atol=1e-9)
    return race(ours, peer, IMAGE.size)


def square() -> Ratio:
    ours = partial(lc.LBP(8, 1, "raw", sampling="nearest").codes, IMAGE)
    return identical(ours, partial(peers.numpy_square, IMAGE))


def lbph() -> Ratio:
    """Race OpenCV's LBPH. It samples in float32, so each tie may move a count to another bin."""
    image = np.pad(IMAGE, 1, "reflect")
    lbp = lc.LBP(8, 1, "raw")
    expected = np.rint(peers.opencv_lbph(image) * 128**2).reshape(64, 256)
    cells = np.pad(np.arange(64).reshape(8, 8).repeat(128, 0).repeat(128, 1), 1)
    sure = lbp.histogram(image, labels=cells, mask=~peers.ties(image, 8, 1, 2e-5))
    assert (sure <= expected).all()
    return race(
        partial(lbp.histogram, image, grid=8), partial(peers.opencv_lbph, image), image.size
    )


def bank(descriptor: lc.Descriptor) -> Ratio:
    ours = partial(descriptor.replace(border="mirror").codes, IMAGE)
    peer = partial(peers.opencv_bank, IMAGE, descriptor.filters)
    assert not ((ours() ^ peer()) & peers.clear_responses(IMAGE, descriptor.filters)).any()
    return race(ours, peer, IMAGE.size)


def letrist() -> Ratio:
    """Race OpenCV, which adds float32 in another order. That moves under one code in 10,000."""
    ours = partial(lc.LETRIST().histogram, IMAGE)
    peer = partial(peers.opencv_letrist, IMAGE)
    assert np.abs(ours() - peer()).sum() / 2 < 3 * IMAGE.size / 10_000
    return race(ours, peer, IMAGE.size)


def mrelbp() -> Ratio:
    return identical(partial(lc.MRELBP().histogram, IMAGE), partial(peers.opencv_mrelbp, IMAGE))


def median(size: int) -> Ratio:
    """Race OpenCV, whose result differs only at the border."""
    ours = partial(lc.Median(size), IMAGE)
    peer = partial(cv2.medianBlur, IMAGE, size)
    assert_array_equal(peers.inner(ours(), size), peers.inner(peer(), size))
    return race(ours, peer, IMAGE.size)


def chi2() -> Ratio:
    A, B = np.random.default_rng(0).dirichlet(np.ones(4096), (2, 200)).astype(np.float32)
    assert_allclose(lc.pairwise_distances(A, B), -additive_chi2_kernel(A, B), rtol=1e-4)  # float32
    calls = (
        partial(distances, A, B) for distances in (lc.pairwise_distances, additive_chi2_kernel)
    )
    return race(*calls, len(A) * B.size)


def hamming() -> Ratio:
    rng = np.random.default_rng(0)
    A, B = rng.integers(0, 256, (2, 10, 64, 512), np.uint8)
    masks = rng.random((2, *A.shape)) < 0.8
    ours = partial(lc.hamming_distances, A, B, 8, mask_a=masks[0], mask_b=masks[1], max_shift=8)
    return identical(ours, partial(peers.numpy_hamming, A, B, masks, 8), 17 * len(A) * B.size)


def over_sets(measure: Callable[..., Ratio], *arguments: object) -> list[Ratio]:
    """Measure at each of the three usual (P, R)."""
    return [measure(*arguments, P, R) for P, R in LBP_SETS]


def common_jobs() -> Rows:
    yield "Against scikit-image", LBP_SETS
    yield "drop-in, uint8", over_sets(dropin, IMAGE, "uniform")
    yield "drop-in, float64 from `rgb2gray`", over_sets(dropin, FROM_COLOUR, "uniform")
    yield "`LBP.histogram`, uint8", over_sets(histogram, IMAGE, lc.LBP())


def other_libraries() -> Rows:
    yield "Job", ["Peer", "Ratio"]
    yield "`BSIF(7, 8).codes`", ["OpenCV's `filter2D`", bank(lc.BSIF(7, 8))]
    yield "`LETRIST().histogram`", ["OpenCV's `sepFilter2D` and NumPy", letrist()]
    yield "`MRELBP().histogram`", ["OpenCV's `medianBlur` and numba", mrelbp()]
    for size in (3, 5, 9):
        yield f"`Median({size})`", ["OpenCV's `medianBlur`", median(size)]
    yield "chi2, 200 x 200 rows of 4096 float32 (time for a bin)", ["scikit-learn", chi2()]
    yield "Hamming, 64x512x8 (time for a pixel and shift)", ["NumPy", hamming()]


def scikit_image() -> Rows:
    yield "Against scikit-image", LBP_SETS
    fractions = {"float32": FLOAT, "float64 from colour": FROM_COLOUR}
    for method in ("default", "ror", "uniform", "nri_uniform", "var"):
        yield f"drop-in, `{method}`", over_sets(dropin, IMAGE, method)
    for name, image in {"12 bits": DEEP, **fractions, "32x32": SMALL}.items():
        yield f"drop-in, `uniform`, {name}", over_sets(dropin, image, "uniform")
    for mapping in peers.METHODS:
        yield f"`LBP.codes`, {mapping}", over_sets(codes, IMAGE, mapping)
    for name, image in {"12 bits": DEEP, **fractions}.items():
        yield f"`LBP.codes`, riu2, {name}", over_sets(codes, image, "riu2")
    for mapping in ("riu2", "u2"):
        yield f"`LBP.histogram`, {mapping}", over_sets(histogram, IMAGE, lc.LBP(mapping=mapping))
    for name, image in {"32x32": SMALL, "a stack of 64x64": cut(IMAGE, 64)}.items():
        yield f"`LBP.histogram`, riu2, {name}", over_sets(histogram, image, lc.LBP())
    yield "`VAR.values`", over_sets(variance)
    yield "`Joint(LBP, VAR).histogram`", over_sets(histogram, IMAGE, lc.Joint(lc.LBP(), lc.VAR()))
    rich_in_ties = {
        "a diagonal ramp": np.indices(IMAGE.shape).sum(axis=0).astype(np.uint8),
        "text": np.tile(data.page(), (6, 3))[:1024, :1024].copy(),
        "a flat image": np.full_like(IMAGE, 200),
    }
    for name, image in rich_in_ties.items():
        yield f"drop-in, `default`, {name}", over_sets(dropin, image, "default")
        yield f"`LBP.codes`, raw, {name}", over_sets(codes, image, "raw")


def more_jobs() -> Rows:
    yield "Job", ["Peer", "Ratio"]
    yield "the 3x3 square, raw codes", ["NumPy", square()]
    yield "`LBP(8, 1, 'raw').histogram(grid=8)`", ["OpenCV's LBPH", lbph()]
    yield "`LBP(283, 45).codes`", ["scikit-image", codes(IMAGE, "riu2", 283, 45)]
    for size, bits in [(3, 8), (11, 8), (17, 12)]:
        yield f"`BSIF({size}, {bits}).codes`", ["OpenCV's `filter2D`", bank(lc.BSIF(size, bits))]
    for size in (3, 7):
        yield f"`LPQ({size}).codes`", ["OpenCV's `filter2D`", bank(lc.LPQ(size))]


def threads() -> Rows:
    def scaling(method: str, image: np.ndarray, P: int, R: int) -> Ratio:
        calls = (partial(getattr(lc.LBP(P, R), method), image, workers=n) for n in (2, 1))
        return identical(*calls, image.size)

    yield "Two threads against one, 16 megapixels", LBP_SETS
    large = np.tile(IMAGE, (4, 4))
    for method in ("codes", "histogram"):
        for name, image in [("one image", large), ("a stack", cut(large, 256))]:
            yield f"`LBP.{method}`, {name}", over_sets(scaling, method, image)


if __name__ == "__main__":
    run_tables(common_jobs, other_libraries, scikit_image, more_jobs, threads)
