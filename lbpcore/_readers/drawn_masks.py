"""Recovering a mask or labels from a picture that has alpha, or was compressed with loss."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from lbpcore._readers.errors import BadSource
from lbpcore._readers.images import ReadOptions, Role
from lbpcore._readers.samples import Samples, convert_samples, to_grey
from lbpcore._util.types import Array


class Loss(Enum):
    """Whether a file's compression has changed its values."""

    NONE = "it has not"
    POSSIBLE = "the codec has a lossless mode, and the header does not tell"
    CERTAIN = "it has"


class Drawing(NamedTuple):
    """A piece of a mask or label file, with one value for each pixel."""

    values: Array
    alpha: Array | None = None


@dataclass
class MaskRule:
    """How to read every piece of one file.

    Values count above `threshold`, and alpha above `alpha_threshold`, if those are set.
    """

    threshold: float | None = None
    alpha_threshold: float | None = None
    uses_values: bool = True

    def apply(self, drawing: Drawing) -> Array:
        """Return the mask or labels of one piece."""
        values = drawing.values if self.threshold is None else drawing.values > self.threshold
        if drawing.alpha is None or self.alpha_threshold is None:
            return values
        is_visible = drawing.alpha > self.alpha_threshold
        return values * is_visible if self.uses_values else is_visible


@dataclass
class _DrawingSummary:
    """What the pieces of a file hold, taken together."""

    darkest: float = math.inf
    brightest: float = 0
    brightest_visible: float = 0
    lowest_alpha: float = math.inf
    highest_alpha: float = 0
    n_edges: int = 0
    n_ripples: int = 0

    def add(self, drawing: Drawing, counts_ripples: bool) -> None:
        values = np.ma.filled(drawing.values, 0)
        self.darkest = min(self.darkest, float(values.min()))
        self.brightest = max(self.brightest, float(values.max()))
        if drawing.alpha is not None:
            visible = values[drawing.alpha > 0]
            self.brightest_visible = max(self.brightest_visible, float(visible.max(initial=0)))
            self.lowest_alpha = min(self.lowest_alpha, float(drawing.alpha.min()))
            self.highest_alpha = max(self.highest_alpha, float(drawing.alpha.max()))
        if counts_ripples:
            is_edge = values[..., 1:] != values[..., :-1]
            # Three different values in a row are rare in a drawing, and usual in ripples.
            is_ripple = is_edge[..., 1:] & is_edge[..., :-1] & (values[..., 2:] != values[..., :-2])
            self.n_edges += int(is_edge.sum())
            self.n_ripples += int(is_ripple.sum())


def choose_rule(pieces: Iterable[Drawing], loss: Loss, role: Role) -> MaskRule:
    """Judge a whole file from its pieces, so that all of them are read in the same way.

    Transparent pixels are outside a mask, unless all are transparent. If the visible ones are all
    black, the mask was drawn in alpha alone. Labels heed alpha only if they have one value. Lossy
    compression leaves faint ripples beside every edge, so such a mask is cut at half its height.
    """
    found = _DrawingSummary()
    for drawing in pieces:
        found.add(drawing, counts_ripples=loss is Loss.POSSIBLE)

    rule = MaskRule()
    brightest = found.brightest
    is_cut_out = found.lowest_alpha == 0 < found.highest_alpha
    if is_cut_out and (role == "mask" or found.darkest == found.brightest):
        brightest = found.brightest_visible
        rule.alpha_threshold = 0 if loss is Loss.NONE else found.highest_alpha / 2
        rule.uses_values = brightest > 0
    if loss is Loss.CERTAIN or found.n_ripples > found.n_edges / 8:
        if role == "labels" or 0 < brightest < 128:
            raise BadSource(
                "lossy compression such as JPEG changes values, so it can hold only a white mask: "
                "save it as PNG"
            )
        rule.threshold = brightest // 2
    return rule


def convert_picture(pixels: Array, options: ReadOptions, loss: Loss = Loss.NONE) -> Array:
    """Convert pixels whose last axis is grey or RGB, either perhaps followed by alpha."""
    n_samples = pixels.shape[-1]
    if options.role == "image" and options.channel_axis is None:
        return to_grey(pixels) if n_samples > 2 else pixels[..., 0]
    if n_samples > 2:
        values = convert_samples(pixels[..., :3], Samples.COLOURS, options)
    else:
        values = convert_samples(pixels[..., 0], Samples.GREY, options)
    if options.role == "image":
        return values
    alpha = pixels[..., -1] if n_samples in (2, 4) else None
    return recover_mask(Drawing(values, alpha), loss, options.role)


def recover_mask(drawing: Drawing, loss: Loss, role: Role) -> Array:
    """Return the mask or labels of a file that has been decoded whole."""
    if drawing.alpha is None and loss is Loss.NONE:
        return drawing.values
    return choose_rule([drawing], loss, role).apply(drawing)
