"""Telling a bad source from a bug of ours."""

import re
import struct
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from lbpcore._readers.format_table import PACKAGES
from lbpcore._util.errors import BadInput, BadInputType

Result = TypeVar("Result")


class BadSource(BadInput):
    """An image, mask or label source that cannot be read, or does not suit the job."""


class BadSourceType(BadSource, BadInputType):
    """A source that does not hold numbers."""


SOURCE_ERRORS = (BadInput, OSError, MemoryError)


def call_naming_errors(prefix: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that reads a source, and start the source's errors with `prefix`.

    They become `BadSource`. Any other error is a bug of ours, and passes unchanged. So does every
    error if the prefix is empty.
    """
    try:
        return function(*arguments)
    except Exception as error:
        if not prefix or not _is_fault_of_source(error):
            raise
        raise _as_bad_source(error, f"{prefix}: ") from error


def call_blaming_source(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that fails only on bad input, such as a check or a user's own `read`."""
    try:
        return function(*arguments)
    except Exception as error:
        raise _as_bad_source(error) from error


def _is_fault_of_source(error: Exception) -> bool:
    if isinstance(error, (*SOURCE_ERRORS, ModuleNotFoundError)):
        return True
    frames = traceback.walk_tb(error.__traceback__)
    # A compiled module's frames may have only a path, such as "imagecodecs/_png.pyx".
    places = (frame.f_globals.get("__name__", frame.f_code.co_filename) for frame, _ in frames)
    return any(re.split(r"[./\\]", place)[0] in PACKAGES for place in places)


def _as_bad_source(error: Exception, prefix: str = "") -> BadSource:
    cause = error.__cause__ if isinstance(error, SyntaxError) else error  # Pillow wraps its own.
    if isinstance(cause, struct.error):  # Its message speaks only of buffers.
        return BadSource(prefix + "it is cut short or damaged")
    kind = BadSourceType if isinstance(error, TypeError) else BadSource
    return kind(prefix + (str(error) or type(error).__name__))
