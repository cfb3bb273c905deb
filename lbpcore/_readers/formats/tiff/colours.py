"""A TIFF page's colour space and alpha, which tifffile leaves to us."""

from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from lbpcore._readers.errors import BadSource
from lbpcore._readers.formats.tiff.codecs import JPEG, JPEG2000, ycbcr_to_rgb
from lbpcore._readers.samples import Samples
from lbpcore._util.types import Array

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_USUAL_YCBCR: dict[str, list[float]] = {  # These are the values that JPEG uses.
    "YCbCrCoefficients": [0.299, 0.587, 0.114],
    "ReferenceBlackWhite": [0, 255, 128, 255, 128, 255],
}


def has_alpha(page: Any) -> bool:
    """Tell whether a page tags one of its samples as alpha."""
    return any(kind in _ALPHAS for kind in page.extrasamples)


def split_alpha(stored: Array, page: Any) -> tuple[Array, Array | None]:
    """Return the samples that are not alpha, and the alpha if there is one."""
    extras = page.extrasamples
    if not has_alpha(page) or stored.shape[-1] != page.samplesperpixel:
        return stored, None
    if len(extras) >= stored.shape[-1]:
        raise BadSource("it is damaged: all its samples are tagged as extra")
    kinds = [EXTRASAMPLE.UNSPECIFIED] * (stored.shape[-1] - len(extras)) + list(extras)
    kept = [i for i, kind in enumerate(kinds) if kind not in _ALPHAS]
    alpha = stored[..., next(i for i, kind in enumerate(kinds) if kind in _ALPHAS)]
    is_contiguous = kept[-1] == len(kept) - 1
    return stored[..., : len(kept)] if is_contiguous else stored[..., kept], alpha


def check_not_premultiplied(alpha: Array, page: Any) -> None:
    """Refuse colours that a partial alpha has darkened."""
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples and alpha[alpha != white_of(page)].any():
        raise BadSource(
            "its colours are premultiplied by a partial alpha, which has changed them: save it "
            "without alpha, or with unassociated alpha"
        )


def white_of(page: Any) -> Any:
    """Return the value of a sample at its brightest."""
    bits = np.max(page.bitspersample).item()
    return {"i": 2 ** (bits - 1) - 1, "f": 1}.get(page.dtype.kind, 2**bits - 1)


def interpret(stored: Array, page: Any, as_stored: bool) -> tuple[Array, Samples]:
    """Apply a page's colour space to samples without alpha, and say what the result holds.

    With `as_stored`, a palette or an inversion counts only as a way of showing the values.
    """
    space = page.photometric
    if as_stored and space in (*_GREYS, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK):
        return stored.view(np.uint8) if stored.dtype == bool else stored, Samples.BANDS
    if space in _GREYS:
        return _to_black_is_zero(stored, page), Samples.BANDS
    if space == PHOTOMETRIC.PALETTE:
        return _look_up_colours(stored[..., 0], page.colormap), Samples.COLOURS
    if stored.shape[-1] < 3 and space in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        return stored, Samples.BANDS
    is_converted = page.compression in (*JPEG, *JPEG2000) and page.planarconfig == 1
    if space == PHOTOMETRIC.RGB or (space == PHOTOMETRIC.YCBCR and is_converted):
        return stored, Samples.COLOURS
    if space == PHOTOMETRIC.YCBCR and all(_is_usual(page, tag) for tag in _USUAL_YCBCR):
        return ycbcr_to_rgb(stored), Samples.COLOURS
    if space == PHOTOMETRIC.SEPARATED and stored.dtype.kind == "u" and stored.shape[-1] == 4:
        light = white_of(page) - stored
        colours = light[..., :3] * (light[..., 3:] / white_of(page))
        return colours.round().astype(stored.dtype), Samples.COLOURS
    name = getattr(space, "name", space)
    raise BadSource(f"its colour space, {name}, is not supported: convert it to RGB")


def _to_black_is_zero(stored: Array, page: Any) -> Array:
    """Stretch fewer than 8 bits to 8, and invert a page in which white is zero."""
    is_shallow = isinstance(page.bitspersample, int) and page.bitspersample < 8
    if is_shallow:
        stored = (stored * (255 / (2**page.bitspersample - 1))).round().astype(np.uint8)
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        return stored
    if is_shallow or stored.dtype.kind == "i":
        return ~stored
    return stored.dtype.type(white_of(page)) - stored


def _look_up_colours(indices: Array, colormap: Any) -> Array:
    is_table = isinstance(colormap, np.ndarray) and colormap.shape[:-1] == (3,)
    if not is_table or indices.dtype.kind not in "bu" or indices.max() >= colormap.shape[1]:
        raise BadSource("its palette is missing, or does not suit its pixels")
    palette = colormap.T
    if palette.max() < 256:
        palette = palette.astype(np.uint8)
    elif not (palette % 257).any() or not (palette % 256).any():  # 8 bits were stretched to 16.
        palette = (palette >> 8).astype(np.uint8)
    return palette.take(indices, axis=0)


def _is_usual(page: Any, tag: str) -> bool:
    """Tell whether one of YCbCr's tags is absent, or has its usual fractions."""
    fractions = page.tags.valueof(tag)
    if fractions is None:
        return True
    usual = _USUAL_YCBCR[tag]
    if np.shape(fractions) != (2 * len(usual),) or not all(fractions[1::2]):
        return False
    return np.allclose(np.divide(fractions[::2], fractions[1::2]), usual, atol=1e-3)
