"""NumPy's array files, which are memory-mapped."""

import numpy as np

from lbpcore._execution import inputs
from lbpcore._io.picture import Picture, Request, Samples, arranged, without_alpha
from lbpcore._util.types import Array


def open_picture(name: str, request: Request) -> Picture:
    array = np.asarray(np.load(name, mmap_mode="r", allow_pickle=False))
    if array.ndim < 2:
        raise ValueError(f"an image has rows and columns, but its shape is {array.shape}")
    pixels, samples = _samples(inputs.numbers("it", array), request)
    shape = pixels.shape if samples is Samples.GREY else pixels.shape[:-1]
    request.check_size(shape[-2:])
    stack = tuple(n for n in shape[:-2] if n != 1)
    pixels = pixels.reshape(stack + pixels.shape[len(shape) - 2 :])
    return Picture(stack, shape[-2:], lambda: arranged(pixels, samples, request))


def _samples(array: Array, request: Request) -> tuple[Array, Samples]:
    """Nothing in the file says what its axes are."""
    if array.ndim == 2:
        return array, Samples.GREY
    if request.channel_axis is not None:
        return np.moveaxis(array, request.channel_axis, -1), Samples.BANDS
    if array.shape[-1] in (1, 3, 4):
        return without_alpha(array, request)
    return array, Samples.BANDS if array.shape[-1] == 2 else Samples.GREY
