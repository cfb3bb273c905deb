"""Checks on images and on the arrays that go with them."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lbpcore._util import checks
from lbpcore._util.types import Array, DType

PIXEL_KINDS = "8-bit", "wider integer", "float", "bool"

_COMMONEST = frozenset(map(np.dtype, ["uint8", "uint16", "float32", "float64"]))


class MaskedStack(NamedTuple):
    """Checked pixels, with rows and columns last, and what goes with them in the same shape."""

    pixels: Array
    mask: Array | None = None
    nodata: Array | None = None


def computed(value: Any) -> Any:
    """A Dask array in memory. `np.asarray` would drop its mask."""
    if type(value) is np.ndarray or not hasattr(value, "__dask_graph__"):
        return value
    return value.compute()


def numbers(name: str, value: Any) -> Array:
    """An array of a dtype that the engine reads. An ordinary array is not copied."""
    if type(value) is np.ndarray and value.dtype in _COMMONEST:
        return value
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


def is_pillow(value: Any) -> bool:
    return hasattr(value, "getpalette")


def as_image(image: Any, channel_axis: int | None = None) -> Array:
    """What an object stands for, as an array that keeps any mask."""
    if type(image) is np.ndarray:
        return numbers("image", image)
    if isinstance(image, list | tuple) and image and hasattr(image[0], "__array_interface__"):
        image = [as_image(each, channel_axis) for each in image]
    elif is_pillow(image) and image.mode in ("P", "PA"):
        colours = image.convert("RGBA").convert("L" if channel_axis is None else "RGB")
        image = (
            colours if channel_axis is None else np.moveaxis(np.asarray(colours), -1, channel_axis)
        )
    if isinstance(image, list | tuple):
        image = list(map(computed, image))
        if any(map(is_masked, image)):
            image = np.ma.stack(image)
    image = computed(image)
    pixels = numbers("image", image)
    return np.ma.masked_array(pixels, image.mask) if is_masked(image) else pixels


def as_masked_stack(
    image: Any, channel_axis: int | None = None, mask: Any = None, n_axes: int = 2
) -> MaskedStack:
    """`n_axes` is 3 for volumes. The channels' axis goes just before an image's own."""
    if type(image) is np.ndarray and channel_axis is mask is None:  # small images feel each step
        check_shape(image.shape, None, n_axes)
        return MaskedStack(numbers("image", image))
    is_listed = isinstance(image, list | tuple) and bool(image) and hasattr(image[0], "shape")
    pixels = as_image(image, channel_axis)
    axis = check_shape(pixels.shape, channel_axis, n_axes, is_listed)
    if axis is not None:
        pixels = np.moveaxis(pixels, axis, -1 - n_axes)
    if mask is not None:
        mask = spread("mask", as_mask("mask", mask), pixels.shape, axis is not None, n_axes)
    return split_no_data(pixels, mask)


def as_pixels(image: Any, channel_axis: int | None) -> Array:
    """For a result that has no way to mark no-data."""
    return without_no_data(as_masked_stack(image, channel_axis)).pixels


def split_no_data(pixels: Array, mask: Array | None = None) -> MaskedStack:
    if type(pixels) is np.ndarray:
        return MaskedStack(pixels, mask)
    return MaskedStack(
        np.asarray(pixels), mask, np.ma.getmaskarray(pixels) if is_masked(pixels) else None
    )


def without_no_data(masked_stack: MaskedStack) -> MaskedStack:
    if masked_stack.nodata is not None:
        raise ValueError(
            "image has masked pixels, which a code image cannot mark: fill them, or use histogram"
        )
    return masked_stack


def check_shape(
    shape: tuple[int, ...], channel_axis: int | None, n_axes: int = 2, is_listed: bool = False
) -> int | None:
    """Check an image's shape, and return its channel axis. A list of images is surely a stack."""
    if len(shape) < n_axes:
        axes = "rows and columns" if n_axes == 2 else "slices, rows and columns"
        raise ValueError(f"image must have {axes}, but its shape is {shape}")
    if 0 in shape:
        raise ValueError(f"image is empty: its shape is {shape}")
    if channel_axis is not None:
        if len(shape) == n_axes:
            raise ValueError(
                f"channel_axis needs an image of {n_axes + 1} or more axes, not of shape {shape}"
            )
        return checks.integer("channel_axis", channel_axis, -len(shape), len(shape) - 1)
    if len(shape) > 2 and shape[-1] <= 4:
        raise ValueError(
            f"image has shape {shape}, like a colour image: pass channel_axis=-1 to describe "
            "each channel, or convert it to grey"
        )
    if len(shape) > 2 and n_axes == 2 and not is_listed and ends_with_bands(shape):
        raise ValueError(
            f"image has shape {shape}, like an image of {shape[-1]} bands: pass channel_axis=-1 to "
            "describe each band. If it is a stack of narrow images, pass it as list(stack)"
        )
    return None


def ends_with_bands(shape: tuple[int, ...]) -> bool:
    """Whether the last of three or more axes is too short to be taken for columns."""
    return 8 * shape[-1] <= min(128, *shape[-3:-1])


def training_set(images: Any) -> Iterable[Any]:
    """Anything with a shape is one image or stack, and anything else yields them."""
    is_one = len(getattr(images, "shape", ())) > 1 and getattr(images, "dtype", None) != np.object_
    return [images] if is_one or is_pillow(images) else images


def same_kind(kind_so_far: str | None, dtype: DType) -> str:
    kind = pixel_kind(dtype)
    if kind_so_far not in (None, kind):
        raise ValueError(f"images mix {kind_so_far} and {kind} pixels: convert them to one scale")
    return kind


def pixel_kind(dtype: DType) -> str:
    """The families of dtype within which pixels may have one scale."""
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
    mask = computed(mask)
    array = numbers(name, mask.filled(0) if is_masked(mask) else mask)
    return array.view(bool) if array.itemsize == 1 else array != 0


def as_labels(labels: Any) -> Array:
    """Integers, which are -1 where they are masked."""
    labels = computed(labels)
    array = numbers("labels", labels.filled(0) if is_masked(labels) else labels)
    if array.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            wholes = array.astype(np.int64)
        if (wholes != array).any():
            raise TypeError(f"labels must be whole numbers, but one is {array[wholes != array][0]}")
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
        raise ValueError(
            f"{name} has shape {array.shape}, which does not broadcast to the image's {wanted}"
        ) from None
    if not has_channels:
        return array
    return np.broadcast_to(array[(..., None, *[slice(None)] * n_axes)], shape)


def check_out(out: Any, shape: tuple[int, ...], dtype: DType, image: Array) -> None:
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
