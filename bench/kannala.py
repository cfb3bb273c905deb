"""Kannala and Rahtu's comparison of BSIF with LBP and LPQ, by chi-squared nearest neighbour.

The paper's sets (its Outex splits, CUReT and FRGC) are not available to us. A 24-class Outex subset
and the ORL faces stand in for them, so these figures cannot be compared with the paper's.
"""

from functools import cache

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import lbpcore as lc
from common import data_folder, print_table

COLUMNS = ["Outex", "faces, sharp", "faces, blurred"]


@cache
def textures() -> np.ndarray:
    """Load the Outex images, by class, image, row and column."""
    classes = sorted(path for path in data_folder("outex-24").iterdir() if path.is_dir())
    return np.array(
        [[Image.open(p).convert("L") for p in sorted(c.glob("*.png"))] for c in classes]
    )


@cache
def faces() -> tuple[np.ndarray, np.ndarray]:
    """Load the faces, sharp and blurred, each by person, image, row and column."""
    folder = data_folder("orl-faces")
    sharp = np.array(
        [[Image.open(folder / f"s{p}/{i}.pgm") for i in range(1, 11)] for p in range(1, 41)]
    )
    return sharp, gaussian_filter(sharp.astype(float), (0, 0, 2, 2)).round().astype(np.uint8)


def texture_accuracy(descriptor: lc.Descriptor) -> float:
    """Average the accuracy over 30 seeded splits, with one training image a class."""
    n_classes, n_each = textures().shape[:2]
    histograms = descriptor.histogram(textures(), workers=-1).reshape(n_classes * n_each, -1)
    distances = lc.pairwise_distances(histograms, workers=-1)
    truth = np.arange(n_classes).repeat(n_each)
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(30):
        train = np.arange(n_classes) * n_each + rng.integers(n_each, size=n_classes)
        scores.append(np.delete(distances[:, train].argmin(axis=1) == truth, train).mean())
    return 100 * np.mean(scores)


def face_accuracies(descriptor: lc.Descriptor) -> list[float]:
    """Score sharp and blurred probes on a 4x4 grid, against each person's first sharp image."""
    sharp, blurred = (
        descriptor.histogram(f, grid=4, workers=-1).reshape(40, 10, -1) for f in faces()
    )
    gallery = lc.HistogramClassifier("chi2", workers=-1).fit(sharp[:, 0], np.arange(40))
    truth = np.arange(40).repeat(9)
    return [
        100 * gallery.score(probes[:, 1:].reshape(360, -1), truth) for probes in (sharp, blurred)
    ]


def accuracies(descriptor: lc.Descriptor) -> list[float]:
    return [texture_accuracy(descriptor), *face_accuracies(descriptor)]


def authors_bank(size: int, bits: int) -> lc.BSIF:
    return lc.BSIF.from_file(
        data_folder("bsif-oulu") / f"ICAtextureFilters_{size}x{size}_{bits}bit.mat"
    )


def both_banks(size: int, bits: int) -> list[str]:
    pairs = zip(accuracies(lc.BSIF(size, bits)), accuracies(authors_bank(size, bits)), strict=True)
    return [
        f"{size}x{size}, {bits} bits",
        *(f"{ours:.1f} / {theirs:.1f}" for ours, theirs in pairs),
    ]


def main() -> None:
    print(__doc__, "Accuracy (%)\n", sep="\n")
    baselines = {
        "LBP (8,1) raw": lc.LBP(8, 1, "raw", border="constant"),
        "LTP (8,1) u2": lc.LTP(8, 1, "u2"),
        "CLBP (8,1)": lc.CLBP(8, 1),
        **{f"LPQ {size}x{size}": lc.LPQ(size) for size in (3, 7, 11)},
    }
    rows = ([name, *(f"{a:.1f}" for a in accuracies(d))] for name, d in baselines.items())
    print_table(["Descriptor", *COLUMNS], rows)
    banks = [(size, 8) for size in range(3, 18, 2)] + [
        (7, bits) for bits in (5, 6, 7, 9, 10, 11, 12)
    ]
    print_table(["BSIF: ours / the authors'", *COLUMNS], (both_banks(*bank) for bank in banks))


if __name__ == "__main__":
    main()
