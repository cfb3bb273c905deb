"""NumPy's array files, which are memory-mapped."""

import numpy as np

from lbpcore._readers.drawn_masks import convert_picture
from lbpcore._readers.errors import BadSource, call_blaming_source
from lbpcore._readers.files import EncodedFile
from lbpcore._readers.images import LazyImage, ReadOptions, without_ones
from lbpcore._readers.samples import Samples, convert_samples
from lbpcore._util import checks, inputs
from lbpcore._util.types import Array


def open_npy(file: EncodedFile, options: ReadOptions) -> LazyImage:
    """Open an array file. Nothing in it says what its axes are, so its shape must."""
    array = call_blaming_source(_load, file)
    if array.ndim < 2:
        raise BadSource(f"an image has rows and columns, but its shape is {array.shape}")
    has_channels = array.ndim > 2 and options.channel_axis is not None
    if has_channels:
        array = np.moveaxis(array, _find_channel_axis(array.shape, options), -1)
    elif array.ndim == 2 or array.shape[-1] > 4:
        array = array[..., None]
    options.check_size(array.shape[-3:-1])
    if array.size == 0:
        raise BadSource("it is empty")
    stack = without_ones(array.shape[:-3])
    array = array.reshape(stack + array.shape[-3:])

    def decode() -> Array:
        if has_channels or array.shape[-1] == 2:
            return convert_samples(array, Samples.BANDS, options)
        return convert_picture(array, options)

    image = LazyImage(stack, array.shape[-3:-1], decode)
    image.is_memory_mapped = True
    return image


def _load(file: EncodedFile) -> Array:
    if file.path is not None:
        return inputs.numbers("it", np.load(file.path, mmap_mode="r", allow_pickle=False))
    with file.open() as stream:
        return inputs.numbers("it", np.load(stream, allow_pickle=False))


def _find_channel_axis(shape: tuple[int, ...], options: ReadOptions) -> int:
    """Return the axis that was asked for, unless the channels are clearly at the other end."""
    limits = -len(shape), len(shape) - 1
    asked = call_blaming_source(checks.integer, "channel_axis", options.channel_axis, *limits)
    asked = asked % len(shape) - len(shape)
    if asked not in (-1, -3):
        return asked
    other = -1 if asked == -3 else -3
    if 2 * shape[other] > min(shape[asked], shape[-2]):
        return asked
    if shape[other] <= 4 or shape[asked] == shape[-2]:
        return other
    raise BadSource(
        f"its shape, {shape}, suggests that its channels are on axis {other}, not {asked}: save "
        f"it with them on axis {asked}, or change channel_axis if the call takes it"
    )
