"""Opening an image, a mask or labels from any kind of source."""

import os
from contextlib import ExitStack, suppress
from typing import Any

from lbpcore._readers import arrays, files, format_table, matching
from lbpcore._readers.arrays import chunk_shape, is_lazy_array
from lbpcore._readers.channels import ChannelFiles
from lbpcore._readers.errors import (
    SOURCE_ERRORS,
    BadSource,
    call_blaming_source,
    call_naming_errors,
)
from lbpcore._readers.images import LazyImage, ReadOptions, Role
from lbpcore._util import inputs
from lbpcore._util.types import Array

__all__ = [
    "chunk_shape",
    "companion_files",
    "is_content",
    "is_lazy_array",
    "is_path",
    "open_file",
    "open_image",
    "open_mask",
]

_ROLE_NOUNS = {"image": "an image", "mask": "a mask", "labels": "labels"}


def is_path(source: Any) -> bool:
    """Tell whether a source is a file's path."""
    return isinstance(source, str) or hasattr(source, "__fspath__")


def is_content(source: Any) -> bool:
    """Tell whether a source is a file's content: bytes, or a file object."""
    if isinstance(source, (bytes, bytearray)):
        return True
    if isinstance(source, memoryview):
        return source.ndim == 1
    return hasattr(source, "read") and not hasattr(source, "shape")


def open_image(source: Any, options: ReadOptions, name: str | None = None) -> LazyImage:
    """Open a file, a tuple of channel files, a Pillow image, or an array of any kind.

    `name` stands for the source in errors.
    """
    if _is_file(source):
        image = open_file(source, options, name)
        if image.stack and options.n_axes == 2 and options.channel_axis is None:
            _refuse_bands_as_columns(image)
        return image
    if isinstance(source, tuple) and source and all(map(_is_file, source)):
        name = name or _default_name(source[0])
        return call_naming_errors(name, _open_channel_files, source, options)
    name = name or "the array"
    image = call_naming_errors(name, _open_array, source, options)
    image.error_prefix = name
    return image


def open_mask(
    source: Any,
    image: LazyImage,
    options: ReadOptions,
    role: Role = "mask",
    name: str | None = None,
) -> LazyImage:
    """Open a mask or labels, matched to an image that was opened with these options.

    The result has the image's size, and either its stack or none.
    """
    own_options = ReadOptions(max_pixels=options.max_pixels, n_axes=options.n_axes, role=role)
    if _is_file(source):
        mask = open_file(source, own_options, name)
        subject = f"its {role} file {name or _default_name(source)}"
    else:
        subject = f"its {role}"
        name = name or role
        mask = call_naming_errors(name, _open_mask_array, source, image, own_options)
        mask.error_prefix = name
    try:
        return matching.match_mask(mask, image, options.level, subject)
    except BaseException:
        mask.close()
        raise


def open_file(source: Any, options: ReadOptions, name: str | None = None) -> LazyImage:
    """Open a path, bytes or a binary file object."""
    if is_path(source):
        file = files.from_path(source if type(source) is str else os.fsdecode(source))
        prefix = f"cannot read {name or file.name} as {_ROLE_NOUNS[options.role]}"
    else:
        name = name or _default_name(source)
        prefix = f"cannot read {name} as {_ROLE_NOUNS[options.role]}"
        file = call_naming_errors(prefix, files.from_content, source, name)
    image = call_naming_errors(prefix, _open_any_format, file, options)
    image.error_prefix = prefix
    return image


def _open_any_format(file: files.EncodedFile, options: ReadOptions) -> LazyImage:
    if not file.head:
        raise BadSource("it is empty")
    file_format = format_table.find_format(file.head, file.name)
    if options.level and file_format is not format_table.TIFF:
        options.check_level(1)
    return format_table.load(file_format.reader)(file, options)


def companion_files(path: str | os.PathLike[str]) -> list[str]:
    """List the further files that a file's pixels depend on. A bad file has none."""
    path = os.fsdecode(path)
    lower_case = path.lower()
    for each in format_table.FORMATS:
        if each.companions and lower_case.endswith(each.suffixes):
            with suppress(*SOURCE_ERRORS):
                return call_blaming_source(format_table.load(each.companions), path)
    return []


def _convert_pillow_image(image: Any, options: ReadOptions) -> Array:
    return format_table.load("formats.pillow:convert_pillow_image")(image, options)


def _is_file(source: Any) -> bool:
    return isinstance(source, (str, bytes)) or is_path(source) or is_content(source)


def _default_name(source: Any) -> str:
    if is_path(source):
        return os.fsdecode(source)
    if not hasattr(source, "read"):
        return "the bytes"
    name: Any = getattr(source, "name", None)
    return os.fsdecode(name) if is_path(name) else "the file object"


def _refuse_bands_as_columns(image: LazyImage) -> None:
    """Refuse a stack that is more likely one image, whose bands were saved as its columns."""
    shape = image.stack + image.size
    if inputs.ends_with_bands(shape):
        image.close()
        raise BadSource(
            f"{image.error_prefix}: it has shape {shape}, like an image of {shape[-1]} bands: save "
            f"one alone, or {inputs.CHANNELS_ADVICE}"
        )


def _open_channel_files(sources: tuple[Any, ...], options: ReadOptions) -> LazyImage:
    if options.channel_axis is None:
        raise BadSource(
            f"a tuple has a file for each channel: pass one, or {inputs.CHANNELS_ADVICE}"
        )
    as_grey = options._replace(channel_axis=None)
    with ExitStack() as opened:
        image = ChannelFiles([opened.enter_context(open_file(each, as_grey)) for each in sources])
        opened.pop_all()
    return image


def _open_array(source: Any, options: ReadOptions) -> LazyImage:
    if options.level:
        raise BadSource(f"an array has no level {options.level}")
    if is_lazy_array(source):
        return arrays.ChunkedImage(source, options)
    if inputs.is_pillow(source):
        return arrays.wrap_pixels(_convert_pillow_image(source, options), options)
    return arrays.open_array(source, options)


def _open_mask_array(source: Any, image: LazyImage, options: ReadOptions) -> LazyImage:
    if is_lazy_array(source) and len(source.shape) >= 2 and min(source.shape[-2:]) > 1:
        mask: LazyImage = arrays.ChunkedImage(source, options)
        if mask.stack in ((), image.stack):
            return mask
    if inputs.is_pillow(source):
        source = _convert_pillow_image(source, options)
    values = arrays.as_mask_array(source)
    return arrays.wrap_pixels(matching.broadcast_mask(values, image), options)
