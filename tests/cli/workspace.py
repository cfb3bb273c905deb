"""The images that the `run` fixture lays out."""

import numpy as np
from skimage import data

CLASSES = {"brick": data.brick(), "grass ü 草": data.grass()}


def images():
    return np.array([t[90 * i : 90 * i + 80, :100] for t in CLASSES.values() for i in range(4)])


def load(path):
    with np.load(path) as file:
        return dict(file)
