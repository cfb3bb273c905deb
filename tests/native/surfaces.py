"""Parts to inspect, and inspectors of them."""

import numpy as np
from skimage import data

import lbpcore as lc

SIDE = 128


def parts():
    """Cut a texture into 16 good parts."""
    return data.gravel().reshape(4, SIDE, 4, SIDE).swapaxes(1, 2).reshape(-1, SIDE, SIDE)


def scratched(part, top, left):
    """Put stripes on 16 by 16 pixels of a part. Give the part, and their outline."""
    outline = np.zeros(part.shape, bool)
    outline[top : top + 16, left : left + 16] = True
    stripes = (np.arange(part.shape[1]) // 2 % 2 * 255).astype(np.uint8)
    return np.where(outline, stripes, part), outline


def inspector(has_outlines=False):
    good = list(parts()[:12])
    if not has_outlines:
        return lc.train_inspector(good)
    bad, outlines = zip(*(scratched(part, 40, 56) for part in parts()[12:15]), strict=True)
    return lc.train_inspector([*good, *bad], defects=[None] * 12 + list(outlines))
