"""Recovering a mask or labels from a picture that has alpha, or was compressed with loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from lbpcore._io.errors import BadSource
from lbpcore._io.images import ReadOptions, Role
from lbpcore._io.samples import Samples, convert_samples, to_grey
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
    """How to read the pieces of one file. Pixels are selected above `threshold`, if it is set."""

    threshold: float | None = None
    uses_alpha: bool = False
    uses_values: bool = True

    def apply(self, drawing: Drawing) -> Array:
        """Return the mask or labels of one piece."""
        values = drawing.values if self.threshold is None else drawing.values > self.threshold
        if drawing.alpha is None or not self.uses_alpha:
            return values
        is_visible = drawing.alpha != 0
        return values * is_visible if self.uses_values else is_visible


def choose_rule(pieces: Iterable[Drawing], loss: Loss, role: Role) -> MaskRule:
    """Judge a whole file from its pieces, so that all of them are read in the same way.

    Transparent pixels are outside the mask, unless all are transparent. If the visible ones are
    all black, the mask was drawn in alpha alone. Lossy compression leaves faint ripples beside
    every edge, so such a mask is cut at half its brightness.
    """
    brightest = 0.0
    n_edges = n_ripples = 0
    has_visible = has_transparent = False
    for values, alpha in pieces:
        if alpha is not None:
            has_visible |= bool(alpha.any())
            has_transparent |= not alpha.all()
            if alpha.any():
                values = values * (alpha != 0)
        if alpha is None or alpha.any() or not has_visible:
            brightest = max(brightest, float(np.ma.filled(values, 0).max()))
        if loss is Loss.POSSIBLE:
            is_edge = values[..., 1:] != values[..., :-1]
            n_edges += int(is_edge.sum())
            # Three different values in a row are rare in a drawing, and usual in ripples.
            is_ripple = is_edge[..., 1:] & is_edge[..., :-1] & (values[..., 2:] != values[..., :-2])
            n_ripples += int(is_ripple.sum())

    rule = MaskRule(uses_alpha=has_visible and has_transparent, uses_values=brightest > 0)
    if loss is Loss.CERTAIN or n_ripples > n_edges / 8:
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
    return recover_mask(
        Drawing(values, pixels[..., -1] if n_samples in (2, 4) else None), loss, options.role
    )


def recover_mask(drawing: Drawing, loss: Loss, role: Role) -> Array:
    """Return the mask or labels of a file that has been decoded whole."""
    if drawing.alpha is None and loss is Loss.NONE:
        return drawing.values
    return choose_rule([drawing], loss, role).apply(drawing)
