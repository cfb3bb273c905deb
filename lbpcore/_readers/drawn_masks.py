"""Recovering a mask or labels from a picture that has alpha, or was compressed with loss."""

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
    POSSIBLE = "the codec may be lossy or lossless, and the header does not tell"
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


def choose_rule(pieces: Iterable[Drawing], loss: Loss, role: Role) -> MaskRule:
    """Judge a whole file from its pieces, so that all of them are read in the same way.

    Transparent pixels are outside a mask, unless all are transparent. If the visible ones are all
    black, the mask was drawn in alpha alone. Labels heed alpha only if the transparent pixels
    have one value, as a canvas has.
    """
    shades = visible_shades = hidden_shades = alphas = np.empty(0)
    for drawing in pieces:
        values = np.ma.filled(drawing.values, 0)
        shades = _add_shades(shades, values, loss)
        if drawing.alpha is not None:
            visible_shades = _add_shades(visible_shades, values[drawing.alpha > 0], loss)
            hidden_shades = _add_shades(hidden_shades, values[drawing.alpha == 0], loss)
            alphas = _add_shades(alphas, drawing.alpha, loss)

    rule = MaskRule()
    is_cut_out = len(alphas) > 1 and alphas[0] == 0
    if is_cut_out and (role == "mask" or len(hidden_shades) == 1):
        shades = visible_shades
        rule.alpha_threshold = alphas[-1] / 2 if _is_rippled(alphas, loss, "mask") else 0
        rule.uses_values = shades[-1] > 0
    if _is_rippled(shades, loss, role):
        if role == "labels" or 0 < shades[-1] < 128:
            raise BadSource(
                "lossy compression such as JPEG changes values, so it can hold only a white mask: "
                "save it as PNG"
            )
        rule.threshold = float(shades[-1] // 2)
    return rule


def _add_shades(shades: Array, values: Array, loss: Loss) -> Array:
    """Add a piece's values to a sorted set. Only the extremes matter if the loss is known."""
    if loss is not Loss.POSSIBLE and values.size:
        values = np.array([values.min(), values.max()])
    return np.union1d(shades, np.unique(values))


def _is_rippled(shades: Array, loss: Loss, role: Role) -> bool:
    """Tell whether a file with these values must be cut at half, to lose its faint ripples.

    If the header does not tell, this refuses all but a file that reads the same either way, and a
    white mask: black and white, each among the shades next to it, with no grey between them.
    """
    if loss is not Loss.POSSIBLE:
        return loss is Loss.CERTAIN
    white = shades[-1]
    drawn = shades[shades != 0]
    if len(drawn) <= 1 or (role == "mask" and drawn[0] > white / 2):
        return False
    ends = shades[shades < white / 3], shades[shades > white * 2 / 3]
    has_no_grey = sum(map(len, ends)) == len(shades)
    if role == "mask" and white >= 250 and has_no_grey and all(1 in np.diff(end) for end in ends):
        return True
    raise BadSource(
        "its header does not say whether its compression has changed its values, and it is not a "
        "white mask: save it as PNG, or pass its values as an array if they are exact"
    )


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
