"""The colours of classes, which the figures and the palettes of files share."""

import colorsys

import numpy as np

from lbpcore._util.types import Array

# Okabe and Ito's colours, which people with any colour vision can tell apart.
_FIRST_COLOURS = ("e69f00", "56b4e9", "009e73", "f0e442", "0072b2", "d55e00", "cc79a7")
_GOLDEN_RATIO = 0.6180339887
UNKNOWN_COLOUR = (255, 0, 255)


def class_colours(n_classes: int) -> Array:
    """Give red, green and blue bytes for each class, and in a last row for unknown."""
    colours = [tuple(bytes.fromhex(colour)) for colour in _FIRST_COLOURS[:n_classes]]
    for number in range(len(colours), n_classes):
        hue = number * _GOLDEN_RATIO % 1
        shares = colorsys.hsv_to_rgb(hue, (0.75, 0.4)[number % 2], (0.55, 0.75, 0.95)[number % 3])
        colours.append(tuple(round(255 * share) for share in shares))
    return np.array([*colours, UNKNOWN_COLOUR], np.uint8)
