"""Which descriptor for which trouble: accuracy in %, by chi-squared nearest neighbour.

Only the probes are spoilt. Noise, blur and lighting are simulated; the rotations are real.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

import kannala
import lbpcore as lc
import ojala
from common import best_times, describe_machine, duration, megapixel, print_table
from lbpcore._descriptors.naming import named

CHOICES = [
    "letrist+clbp:8,1+clbp:8,2",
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


class Trial(NamedTuple):
    """Training and test images, each with the class as its first axis."""

    models: np.ndarray
    probes: np.ndarray
    grid: int | None = None


def specked(images: np.ndarray) -> np.ndarray:
    """Set 15% of the pixels to 0 or 255."""
    draws = np.random.default_rng(0).random(images.shape)
    return np.where(draws < 0.15, np.uint8(255) * (draws < 0.075), images)


def side_lit(images: np.ndarray) -> np.ndarray:
    """Cast a soft shadow, at any angle, that leaves half of each image a twentieth of its light."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (*images.shape[:-2], 1, 1))
    y, x = np.indices(images.shape[-2:]) - np.reshape(images.shape[-2:], (2, 1, 1)) / 2
    light = 0.05 + 0.95 / (1 + np.exp((y * np.sin(angles) + x * np.cos(angles)) / 8))
    return np.rint(images * light).astype(np.uint8)


@cache
def trials() -> dict[str, Trial]:
    """Make the models and the probes of each column of the table."""
    outex = kannala.textures()
    turned = ojala.samples()
    sharp, blurred = kannala.faces()
    soft = gaussian_filter(outex[:, 1:].astype(float), (0, 0, 1, 1)).round().astype(np.uint8)
    return {
        "textures: clean": Trial(outex[:, 0], outex[:, 1:]),
        "rotated": Trial(turned[:, 0], turned[:, 1:]),
        "noisy": Trial(outex[:, 0], specked(outex[:, 1:])),
        "blurred": Trial(outex[:, 0], soft),
        "faces: clean": Trial(sharp[:, 0], sharp[:, 1:], grid=4),
        "blurred faces": Trial(sharp[:, 0], blurred[:, 1:], grid=4),
        "unevenly lit": Trial(sharp[:, 0], side_lit(sharp[:, 1:]), grid=4),
    }


def accuracy(descriptor: lc.Descriptor, trial: Trial) -> float:
    def labelled(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = describe(images.reshape(-1, *images.shape[-2:]))
        return rows, np.arange(len(images)).repeat(len(rows) // len(images))

    describe: Callable = partial(lc.extract, descriptor.fitted(trial.models), grid=trial.grid)
    classifier = lc.HistogramClassifier("chi2").fit(*labelled(trial.models))
    return 100 * classifier.score(*labelled(trial.probes))


def row(name: str) -> list[object]:
    descriptor = named(name).descriptor
    image = megapixel()
    scores = [f"{accuracy(descriptor, trial):.1f}" for trial in trials().values()]
    (time,) = best_times(partial(descriptor.fitted(image).histogram, image))
    return [f"`{name}`", descriptor.n_bins, *scores, duration(time / image.size)]


if __name__ == "__main__":
    describe_machine()
    print_table(["`-d`", "bins", *trials(), "time for a pixel"], map(row, CHOICES))
