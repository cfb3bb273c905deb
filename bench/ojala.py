"""The experiments of Ojala, Pietikainen and Maenpaa (2000): error rates in %, beside the paper's.

The images of experiment 1 are not available. Its protocol runs on a STAND-IN: the quarters of the
0-degree sipi-rotated images, turned by bilinear interpolation. The paper's figures for it come from
other textures, and are only a rough guide.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage
from sklearn.pipeline import make_pipeline

import lbpcore as lc
from common import LBP_SETS, cut, data_folder, print_table

ANGLES = (0, 30, 60, 90, 120, 150)
STAND_IN_ANGLES = np.array([0, 20, 30, 45, 60, 70, 90, 120, 135, 150])


def joint(P: int, R: int, bins: int = 16) -> lc.Joint:
    return lc.Joint(lc.LBP(P, R), lc.VAR(P, R, bins=bins))


OPERATORS = {
    "LBP 8": lc.LBP(8, 1),
    "LBP 16": lc.LBP(16, 2),
    "VAR 8": lc.VAR(8, 1, bins=128),
    "VAR 16": lc.VAR(16, 2, bins=128),
    "LBP 8 / VAR 8": joint(8, 1),
    "LBP 16 / VAR 16": joint(16, 2),
}
BEYOND_THE_PAPER = {
    "LBP 24": lc.LBP(24, 3),
    "LBP 24 / VAR 24": joint(24, 3),
    "LBP, three radii": lc.Concat(*(lc.LBP(*s) for s in LBP_SETS)),
    "LBP / VAR, three radii": lc.Concat(*(joint(*s) for s in LBP_SETS)),
    "LTP 8": lc.LTP(8, 1),
    "LTP 16": lc.LTP(16, 2),
    "CLBP 8": lc.CLBP(8, 1),
    "CLBP 16": lc.CLBP(16, 2),
    "CLBP, three radii": lc.Concat(*(lc.CLBP(*s) for s in LBP_SETS)),
}

# The paper's figures, in the order of OPERATORS.
TABLE_1 = (11.76, 1.49, 4.46, 11.61, 1.64, 0.15)
TABLE_2_AVERAGES = (20.00, 1.68, 5.12, 11.62, 3.56, 0.40)
TABLE_3 = (5.05, 3.12, 2.48, 3.21, 0.40, 0.48)
TABLE_4 = (  # each training angle, then the average
    (20.2, 13.7, 13.7, 17.7, 17.0, 8.8, 15.18),
    (10.4, 8.2, 8.5, 8.6, 8.3, 6.9, 8.46),
    (7.9, 6.2, 4.2, 5.2, 3.9, 3.5, 5.14),
    (7.6, 6.3, 4.6, 3.8, 3.7, 4.7, 5.11),
    (2.1, 2.5, 0.8, 0.5, 1.2, 0.5, 1.25),
    (1.9, 1.0, 0.5, 0.3, 0.2, 0.3, 0.69),
)
UNIFORM_SHARES = {(8, 1): 90.9, (16, 2): 76.3}
VAR_BINS_SWEEP = {2: 1.31, 4: 0.71, 8: 0.64, 16: 0.69, 32: 0.71, 64: 0.74}


@cache
def textures() -> np.ndarray:
    """Load the 512x512 images, by class and angle."""
    folder = data_folder("sipi-rotated")
    names = sorted({path.name.split(".")[0] for path in folder.glob("*.tiff")})
    return np.array([[Image.open(folder / f"{n}.{a:03}.tiff") for a in ANGLES] for n in names])


@cache
def samples() -> np.ndarray:
    """Cut each image into 16 samples of 128x128, by class, angle and sample."""
    return np.array([[cut(image, 128) for image in turned] for turned in textures()])


@cache
def stand_in() -> np.ndarray:
    """Make the 180x180 stand-ins, by class, angle and quarter.

    Angles that need no interpolation get a slight blur in its place.
    """
    quarters = np.array([cut(image, 256) for image in textures()[:, 0]], float)
    turned = [
        ndimage.rotate(quarters, a, (-1, -2), reshape=False, order=1) for a in STAND_IN_ANGLES
    ]
    turned = [
        images if angle % 90 else ndimage.gaussian_filter(images, (0, 0, 0.45, 0.45))
        for angle, images in zip(STAND_IN_ANGLES, turned, strict=True)
    ]
    return np.stack(turned, axis=1)[..., 38:218, 38:218].round().astype(np.uint8)


def error(
    descriptor: lc.Descriptor, train: np.ndarray, test: np.ndarray, models: str = "sample"
) -> float:
    """Give the error rate in %. The first axis of `train` and `test` is the class."""

    def labelled(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = images.reshape(-1, *images.shape[-2:])
        return flat, np.arange(len(images)).repeat(len(flat) // len(images))

    features = lc.TextureFeatures(descriptor, norm=None, workers=-1)
    pipeline = make_pipeline(features, lc.HistogramClassifier(models=models)).fit(*labelled(train))
    return 100 * (1 - pipeline.score(*labelled(test)))


def all_angles(descriptor: lc.Descriptor) -> float:
    """Follow Table 3, in which each colour of a checkerboard of samples trains in turn."""
    black = np.indices((4, 4)).sum(axis=0).ravel() % 2 == 0
    return np.mean(
        [error(descriptor, samples()[:, :, s], samples()[:, :, ~s]) for s in (black, ~black)]
    )


def one_angle(descriptor: lc.Descriptor) -> list[float]:
    """Follow Table 4, in which each angle trains in turn. The last error is the average."""
    errors = [
        error(descriptor, samples()[:, a], np.delete(samples(), a, 1)) for a in range(len(ANGLES))
    ]
    return [*errors, np.mean(errors)]


def stand_in_error(descriptor: lc.Descriptor, training_angles: list[int]) -> float:
    """Pool 16x16 samples of the first quarter into class models, and test the other quarters."""
    trains = np.isin(STAND_IN_ANGLES, training_angles)
    train = np.array([[cut(image, 16) for image in images] for images in stand_in()[:, trains, 0]])
    return error(descriptor, train, stand_in()[:, ~trains, 1:], "class")


def stand_in_rows() -> Iterator[list[str]]:
    for (name, descriptor), *paper in zip(
        OPERATORS.items(), TABLE_1, TABLE_2_AVERAGES, strict=True
    ):
        single = [stand_in_error(descriptor, [angle]) for angle in STAND_IN_ANGLES]
        ours = stand_in_error(descriptor, [0, 30, 45, 60]), np.mean(single)
        yield [name, *map(beside, ours, paper), *(f"{e:.1f}" for e in single)]


def beside(ours: float, paper: float) -> str:
    return f"{ours:.2f} / {paper:.2f}"


def main() -> None:
    print(__doc__, "Experiment 2: ours / the paper's\n", sep="\n")
    print_table(
        ["Operator", "Table 3", *(f"Table 4: {a}" for a in ANGLES), "average"],
        (
            [name, beside(all_angles(d), table_3), *map(beside, one_angle(d), table_4)]
            for (name, d), table_3, table_4 in zip(OPERATORS.items(), TABLE_3, TABLE_4, strict=True)
        ),
    )
    shares = {
        s: 100 - 100 * lc.LBP(*s).histogram(samples(), norm="l1")[..., -1].mean()
        for s in UNIFORM_SHARES
    }
    print_table(
        ["(P, R)", "uniform patterns (%)"],
        ([s, beside(shares[s], p)] for s, p in UNIFORM_SHARES.items()),
    )
    print_table(
        ["VAR bins in LBP 16 / VAR 16", "Table 4, average"],
        ([b, beside(one_angle(joint(16, 2, b))[-1], p)] for b, p in VAR_BINS_SWEEP.items()),
    )
    print_table(
        ["Beyond the paper", "bins", "as Table 3", "as Table 4, average"],
        (
            [n, d.n_bins, f"{all_angles(d):.2f}", f"{one_angle(d)[-1]:.2f}"]
            for n, d in BEYOND_THE_PAPER.items()
        ),
    )
    print("Experiment 1's protocol on STAND-IN images: ours / the paper's on its own images\n")
    print_table(["Operator", "Table 1", "Table 2, average", *STAND_IN_ANGLES], stand_in_rows())


if __name__ == "__main__":
    main()
