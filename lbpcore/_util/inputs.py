"""Checks on images and on the arrays that go with them."""

import os
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lbpcore._util import checks
from lbpcore._util.errors import BadInput, BadInputType
from lbpcore._util.types import Array, DType

PIXEL_KINDS = "8-bit", "wider integer", "float", "bool"
# Some callers have no such option: a model, for one, keeps the setting that it was trained with.
CHANNELS_ADVICE = "describe each channel, if the call takes channel_axis or --channels"

_COMMONEST = frozenset(map(np.dtype, ["uint8", "uint16", "float32", "float64"]))


class MaskedStack(NamedTuple):
    """Checked pixels, with rows and columns last. A mask or no-data flags have the same shape."""

    pixels: Array
    mask: Array | None = None
    nodata: Array | None = None


def computed(value: Any) -> Any:
    """Bring a Dask array into memory with its mask, which `np.asarray` would drop."""
    if type(value) is np.ndarray or not hasattr(value, "__dask_graph__"):
        return value
    return value.compute()


def numbers(name: str, value: Any) -> Array:
    """Convert a value to an array that the engine reads. An ordinary array is not copied."""
    if type(value) is np.ndarray and value.dtype in _COMMONEST:
        return value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise BadInput(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind not in "buif":
        first = array.flat[0] if array.size else None
        if name in ("image", "mask", "labels") and isinstance(first, str | bytes | os.PathLike):
            raise BadInputType(
                f"{name} must be an array, not a file: pass lbpcore.read_image(file), or describe "
                "files with lbpcore.extract(descriptor, files)"
            )
        raise BadInputType(f"{name} must hold bool, integer or float values, not {array.dtype}")
    return array.astype(np.float64) if array.dtype.char == "g" else array


def is_masked(value: Any) -> bool:
    # Whoever has a masked array has imported numpy.ma, and nobody else should wait for it.
    return type(value) is not np.ndarray and "numpy.ma" in sys.modules and np.ma.is_masked(value)


def is_pillow(value: Any) -> bool:
    return hasattr(value, "getpalette")


def as_image(image: Any, channel_axis: int | None = None) -> Array:
    """Convert an image, or a list of them, to an array. Any masked pixels stay masked."""
    if type(image) is np.ndarray:
        return numbers("image", image)
    if isinstance(image, list | tuple) and image and hasattr(image[0], "__array_interface__"):
        image = [as_image(each, channel_axis) for each in image]
    elif is_pillow(image) and image.mode in ("P", "PA"):
        image = _palette_colours(image, channel_axis)
    if isinstance(image, list | tuple):
        image = list(map(computed, image))
        if any(map(is_masked, image)):
            image = np.ma.stack(image)
    image = computed(image)
    pixels = numbers("image", image)
    return np.ma.masked_array(pixels, image.mask) if is_masked(image) else pixels


def _palette_colours(image: Any, channel_axis: int | None) -> Array:
    """Give the grey values or the colours that a Pillow palette image stands for."""
    colours = image.convert("RGBA")
    if channel_axis is None:
        return np.asarray(colours.convert("L"))
    return np.moveaxis(np.asarray(colours.convert("RGB")), -1, channel_axis)


def as_pixels(image: Any, channel_axis: int | None, n_axes: int = 2) -> Array:
    """Check an image or a stack, and put any channel axis just before an image's own `n_axes`."""
    if type(image) is np.ndarray and channel_axis is None:  # Small images feel each step.
        check_shape(image.shape, None, n_axes)
        return numbers("image", image)
    is_listed = isinstance(image, list | tuple) and bool(image) and hasattr(image[0], "shape")
    pixels = as_image(image, channel_axis)
    axis = check_shape(pixels.shape, channel_axis, n_axes, is_listed)
    return pixels if axis is None else np.moveaxis(pixels, axis, -1 - n_axes)


def as_masked_stack(
    image: Any, channel_axis: int | None = None, mask: Any = None, n_axes: int = 2
) -> MaskedStack:
    """Check an image and its mask, as `histogram` takes them. `n_axes` is 3 for volumes."""
    pixels = as_pixels(image, channel_axis, n_axes)
    if mask is not None:
        mask = spread("mask", as_mask("mask", mask), pixels.shape, channel_axis is not None, n_axes)
    return split_no_data(pixels, mask)


def split_no_data(pixels: Array, mask: Array | None = None) -> MaskedStack:
    """Part an array that may be a `numpy.ma` one into its pixels and its no-data flags."""
    if type(pixels) is np.ndarray:
        return MaskedStack(pixels, mask)
    nodata = np.ma.getmaskarray(pixels) if is_masked(pixels) else None
    return MaskedStack(np.asarray(pixels), mask, nodata)


def check_shape(
    shape: tuple[int, ...], channel_axis: int | None, n_axes: int = 2, is_listed: bool = False
) -> int | None:
    """Check an image's shape, and return its channel axis.

    `is_listed` says that it was given as a list of images, which is surely a stack.
    """
    if len(shape) < n_axes:
        axes = "rows and columns" if n_axes == 2 else "slices, rows and columns"
        raise BadInput(f"image must have {axes}, but its shape is {shape}")
    if 0 in shape:
        raise BadInput(f"image is empty: its shape is {shape}")
    if channel_axis is not None:
        if len(shape) == n_axes:
            raise BadInput(
                f"channel_axis needs an image of {n_axes + 1} or more axes, not of shape {shape}"
            )
        axis = checks.integer("channel_axis", channel_axis, -len(shape), len(shape) - 1)
        _check_channels_are_not_elsewhere(shape, axis % len(shape) - len(shape), n_axes)
        return axis
    if len(shape) > 2 and shape[-1] <= 4:
        raise BadInput(
            f"image has shape {shape}, like a colour image: convert it to grey, or "
            f"{CHANNELS_ADVICE}"
        )
    if len(shape) > 2 and n_axes == 2 and not is_listed and ends_with_bands(shape):
        raise BadInput(
            f"image has shape {shape}, like an image of {shape[-1]} bands: pick one, or "
            f"{CHANNELS_ADVICE}. If it is a stack of narrow images, pass it as list(stack)"
        )
    return None


def _check_channels_are_not_elsewhere(shape: tuple[int, ...], axis: int, n_axes: int) -> None:
    """Refuse a shape that would be a sliver with many channels, where it looks like an image.

    `axis` is negative. Many bands are common, but not in an image of a few rows or columns.
    """
    first = -1 - n_axes
    if shape[axis] < 16 or axis not in (first, -1):
        return
    other = first if axis == -1 else -1
    size = shape[-2:] if axis == -1 else shape[-3:-1]
    most_channels = 16 if size[0] == size[1] else 4
    if shape[other] <= most_channels and min(size) >= max(4 * shape[other], 16):
        raise BadInput(
            f"image has shape {shape}, like one with its channels on axis {other}, but they are "
            f"expected on axis {axis}: move them there, or change channel_axis if the call takes it"
        )


def ends_with_bands(shape: tuple[int, ...]) -> bool:
    """Tell whether the last of three or more axes is too short to be taken for columns."""
    return 8 * shape[-1] <= min(128, *shape[-3:-1])


def training_set(images: Any) -> Iterable[Any]:
    """Give training images as an iterable. An object with a shape is one image or stack."""
    is_one = len(getattr(images, "shape", ())) > 1 and getattr(images, "dtype", None) != np.object_
    return [images] if is_one or is_pillow(images) else images


def same_kind(kind_so_far: str | None, dtype: DType) -> str:
    """Give an image's kind of pixel, which must be that of any images before it."""
    kind = pixel_kind(dtype)
    if kind_so_far not in (None, kind):
        raise BadInput(f"images mix {kind_so_far} and {kind} pixels: convert them to one scale")
    return kind


def pixel_kind(dtype: DType) -> str:
    """Name the family of dtypes within which pixels may have one scale."""
    if dtype.kind in "bf":
        return "bool" if dtype.kind == "b" else "float"
    return "8-bit" if dtype.itemsize == 1 else "wider integer"


def check_batch_axis(channel_axis: int | None) -> None:
    if channel_axis not in (None, -1, -3):
        raise ValueError(
            "channel_axis must be -1 or -3 here, which mean the same for an image and a stack, "
            f"not {channel_axis!r}"
        )


def as_mask(name: str, mask: Any) -> Array:
    """Convert a mask to booleans. Zeros, NaN and masked entries exclude their pixels."""
    mask = computed(mask)
    array = numbers(name, mask.filled(0) if is_masked(mask) else mask)
    if array.dtype.kind != "f":
        return array.view(bool) if array.itemsize == 1 else array != 0
    if array.ndim == 0 and np.isnan(array):
        raise BadInput(f"{name} is NaN, as a table's blank cell is: pass None for no mask")
    return (array > 0) | (array < 0)


def as_labels(labels: Any) -> Array:
    """Convert labels to integers. Masked ones become -1, which leaves them out."""
    labels = computed(labels)
    array = numbers("labels", labels.filled(0) if is_masked(labels) else labels)
    if array.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            wholes = array.astype(np.int64)
        if (wholes != array).any():
            raise BadInputType(
                f"labels must be whole numbers, but one is {array[wholes != array][0]}"
            )
        array = wholes
    return np.where(labels.mask, -1, array.astype(np.int64)) if is_masked(labels) else array


def spread(
    name: str, array: Any, shape: tuple[int, ...], has_channels: bool = False, n_axes: int = 2
) -> Any:
    """Broadcast an array over a stack of this shape. It has no channel axis of its own."""
    wanted = shape[: -1 - n_axes] + shape[-n_axes:] if has_channels else shape
    try:
        array = array if array.shape == wanted else np.broadcast_to(array, wanted)
    except ValueError:
        raise BadInput(
            f"{name} has shape {array.shape}, which does not broadcast to the image's {wanted}"
        ) from None
    if not has_channels:
        return array
    return np.broadcast_to(array[(..., None, *[slice(None)] * n_axes)], shape)


def check_out(out: Any, shape: tuple[int, ...], dtype: DType, image: Array) -> None:
    """Check that a result of this shape and dtype can safely be written to the caller's `out`."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, not {out.shape} and {out.dtype}"
        )
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    bytes_spanned = out.itemsize
    for stride, size in sorted(zip(map(abs, out.strides), out.shape, strict=True)):
        if size > 1 and stride < bytes_spanned:
            raise ValueError("out overlaps itself")
        bytes_spanned += (size - 1) * stride
    if np.shares_memory(out, image):
        raise ValueError("out overlaps the image")
