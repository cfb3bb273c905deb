"""Checks on images and on the arrays that go with them."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from lbpcore._util import checks as _checks
from lbpcore._util.types import Array


def numbers(name: str, value: Any) -> Array:
    """An array of a dtype that the engine reads. An ordinary array is not copied."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold bool, integer or float values, not {array.dtype}")
    return array.astype(np.float64) if array.dtype.char == "g" else array


def is_masked(value: Any) -> bool:
    # Whoever has a masked array has imported numpy.ma, and nobody else should wait for it.
    return type(value) is not np.ndarray and "numpy.ma" in sys.modules and np.ma.is_masked(value)


def as_stack(image: Any, channel_axis: int | None) -> tuple[Array, Array | None]:
    """The pixels and, of a masked array, its mask, with rows and columns as the last two axes."""
    if isinstance(image, list | tuple) and any(map(is_masked, image)):
        image = np.ma.stack(image)
    pixels = numbers("image", image)
    axis = check_shape(pixels.shape, channel_axis)
    nodata = np.ma.getmaskarray(image) if is_masked(image) else None
    if axis is None:
        return pixels, nodata
    return np.moveaxis(pixels, axis, -3), None if nodata is None else np.moveaxis(nodata, axis, -3)


def check_shape(shape: tuple[int, ...], channel_axis: int | None) -> int | None:
    """Check an image's shape, and return its channel axis."""
    if len(shape) < 2:
        raise ValueError(f"image must have rows and columns, but its shape is {shape}")
    if 0 in shape:
        raise ValueError(f"image is empty: its shape is {shape}")
    if channel_axis is None:
        if len(shape) > 2 and shape[-1] <= 4:
            raise ValueError(
                f"image has shape {shape}, like a colour image: pass channel_axis=-1 to describe "
                "each channel, or convert it to grey"
            )
        return None
    if len(shape) == 2:
        raise ValueError(f"channel_axis needs an image of 3 or more axes, not of shape {shape}")
    return _checks.integer("channel_axis", channel_axis, -len(shape), len(shape) - 1)


def training_set(images: Any) -> Iterable[Any]:
    """An array is one image or stack, and anything else yields them."""
    return [images] if isinstance(images, np.ndarray) and images.dtype != object else images


def same_kind(kind_so_far: str | None, dtype: np.dtype[Any]) -> str:
    kind = pixel_kind(dtype)
    if kind_so_far not in (None, kind):
        raise ValueError(f"images mix {kind_so_far} and {kind} pixels: convert them to one scale")
    return kind


def check_batch_axis(channel_axis: int | None) -> None:
    if channel_axis not in (None, -1, -3):
        raise ValueError(
            "channel_axis must be -1 or -3 here, which mean the same for an image and a stack, "
            f"not {channel_axis!r}"
        )


def as_mask(name: str, mask: Any) -> Array:
    array = numbers(name, mask.filled(0) if is_masked(mask) else mask)
    return array.view(bool) if array.itemsize == 1 else array != 0


def as_labels(labels: Any) -> Array:
    array = numbers("labels", labels)
    if array.dtype.kind == "f":
        raise TypeError(f"labels must be integers, not {array.dtype}")
    return np.where(labels.mask, -1, array.astype(np.int64)) if is_masked(labels) else array


def spread(name: str, array: Any, shape: tuple[int, ...], has_channels: bool = False) -> Any:
    """Broadcast an array over a stack of this shape. It has no channel axis of its own."""
    wanted = shape[:-3] + shape[-2:] if has_channels else shape
    try:
        array = array if array.shape == wanted else np.broadcast_to(array, wanted)
    except ValueError:
        raise ValueError(
            f"{name} has shape {array.shape}, which does not broadcast to the image's {wanted}"
        ) from None
    return np.broadcast_to(array[..., None, :, :], shape) if has_channels else array


def check_out(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], image: Array) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, not {out.shape} and {out.dtype}"
        )
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    reach = out.itemsize
    for stride, size in sorted(zip(map(abs, out.strides), out.shape, strict=True)):
        if size > 1 and stride < reach:
            raise ValueError("out overlaps itself")
        reach += (size - 1) * stride
    if np.shares_memory(out, image):
        raise ValueError("out overlaps the image")


def pixel_kind(dtype: np.dtype[Any]) -> str:
    """The families of dtype within which pixels are taken to have one scale."""
    if dtype.kind in "bf":
        return "bool" if dtype.kind == "b" else "float"
    return "8-bit" if dtype.itemsize == 1 else "wider integer"
