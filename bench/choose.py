"""Which descriptor for which trouble: accuracy in %, by chi-squared nearest neighbour.

Only the probes are spoilt. Noise, blur and lighting are simulated; the rotations are real.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter

import kannala
import lbpcore as lc
import ojala
from common import best_times, describe_machine, duration, megapixel, print_table
from lbpcore._descriptors.naming import named

CHOICES = [
    "lbp:8,1,u2",
    "lbp:24,3",
    "lbp:16,2/var:16,2",
    "clbp:24,3",
    "bsif:11,8",
    "lpq:7",
    "bsif:7,8@tantriggs",
    "lpq:7@tantriggs",
    "letrist",
    "letrist@median:3",
    "mrelbp",
]


def specked(images: np.ndarray) -> np.ndarray:
    """15% of the pixels become 0 or 255."""
    draws = np.random.default_rng(0).random(images.shape)
    return np.where(draws < 0.15, np.uint8(255) * (draws < 0.075), images)


def side_lit(images: np.ndarray) -> np.ndarray:
    """A soft shadow, at any angle, leaves half of each a twentieth of its light."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (*images.shape[:-2], 1, 1))
    y, x = np.indices(images.shape[-2:]) - np.reshape(images.shape[-2:], (2, 1, 1)) / 2
    light = 0.05 + 0.95 / (1 + np.exp((y * np.sin(angles) + x * np.cos(angles)) / 8))
    return np.rint(images * light).astype(np.uint8)


@cache
def trials() -> dict[str, tuple[np.ndarray, np.ndarray, int | None]]:
    """The models and the probes, each with the class first, and the grid."""
    outex, turned, (sharp, blurred) = kannala.textures(), ojala.samples(), kannala.faces()
    soft = gaussian_filter(outex[:, 1:].astype(float), (0, 0, 1, 1)).round().astype(np.uint8)
    return {
        "textures: clean": (outex[:, 0], outex[:, 1:], None),
        "rotated": (turned[:, 0], turned[:, 1:], None),
        "noisy": (outex[:, 0], specked(outex[:, 1:]), None),
        "blurred": (outex[:, 0], soft, None),
        "faces: clean": (sharp[:, 0], sharp[:, 1:], 4),
        "blurred faces": (sharp[:, 0], blurred[:, 1:], 4),
        "unevenly lit": (sharp[:, 0], side_lit(sharp[:, 1:]), 4),
    }


def accuracy(descriptor: lc.Descriptor, models: np.ndarray, probes: np.ndarray, grid: int) -> float:
    def labelled(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = describe(images.reshape(-1, *images.shape[-2:]))
        return rows, np.arange(len(images)).repeat(len(rows) // len(images))

    describe: Callable = partial(lc.extract, descriptor.fitted(models), grid=grid)
    return 100 * lc.HistogramClassifier("chi2").fit(*labelled(models)).score(*labelled(probes))


def row(name: str) -> list[object]:
    descriptor, image = named(name).descriptor, megapixel()
    scores = [f"{accuracy(descriptor, *trial):.1f}" for trial in trials().values()]
    (time,) = best_times(partial(descriptor.fitted(image).histogram, image))
    return [f"`{name}`", descriptor.n_bins, *scores, duration(time / image.size)]


if __name__ == "__main__":
    describe_machine()
    print_table(["`-d`", "bins", *trials(), "time for a pixel"], map(row, CHOICES))
