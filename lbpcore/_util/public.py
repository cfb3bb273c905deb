"""Making pickles name what users import, which leaves us free to move the private modules."""

import copyreg
import sys
from abc import ABCMeta
from typing import Any, TypeVar

Function = TypeVar("Function")


def public(function: Function) -> Function:
    """Mark a function as one that `lbpcore` exports."""
    function.__module__ = "lbpcore"
    return function


class Public(ABCMeta):
    """The metaclass of classes that `lbpcore` may export.

    Such a class keeps its true `__module__`, in which `inspect` looks for its source.
    """


def _reduce_class(cls: type) -> Any:
    """Pickle an exported class by its public name, and any other class as usual."""
    from pkgutil import resolve_name

    package = sys.modules["lbpcore"]
    if cls.__module__.startswith("lbpcore.") and getattr(package, cls.__name__, None) is cls:
        return resolve_name, (f"lbpcore:{cls.__name__}",)
    return cls.__qualname__


copyreg.pickle(Public, _reduce_class)
