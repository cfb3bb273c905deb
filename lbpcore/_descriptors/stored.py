"""Descriptors as JSON, for model and feature files."""

import json
from inspect import getattr_static
from typing import Any

import numpy as np

from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.value import Value, classes, library_class


def to_json(value: Any) -> str:
    """Write plain values, arrays and descriptors as JSON. Floats keep every bit."""
    return json.dumps(value, default=_plain)


def from_json(text: Any) -> Any:
    return json.loads(str(text), object_hook=_restored)


def descriptor_from_json(text: Any) -> Descriptor:
    descriptor = from_json(text)
    if not isinstance(descriptor, Descriptor):
        raise TypeError(f"its descriptor must be one such as LBP(8, 1), not {descriptor!r}")
    return descriptor


def _plain(value: Any) -> Any:
    """Convert what `json` cannot write by itself."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Value):
        return {"type": _stored_class(type(value)).__name__, **value._settings}
    raise TypeError(f"cannot save {value!r}")


def _stored_class(kind: type[Value]) -> type[Value]:
    """Find the class that an object is stored as. For a user's subclass, that is its parent.

    A file holds no code, so a subclass that changes what its parent does cannot be stored.
    """
    parent = library_class(kind)
    if kind is parent and classes().get(kind.__name__) is kind:
        return kind
    inherited = {name for name in dir(parent) if not name.startswith(("__", "_abc"))}
    overridden = [n for n in inherited if getattr_static(kind, n) is not getattr_static(parent, n)]
    if overridden:
        raise TypeError(
            f"cannot save {kind.__name__}: it overrides {', '.join(sorted(overridden))}, and our "
            f"files hold settings but no code. Use a plain {parent.__name__}, or pickle it"
        )
    return parent


def _restored(fields: dict[str, Any]) -> Any:
    """Turn a JSON object into the descriptor or prefilter that it names, if it names one."""
    if "type" not in fields:
        return fields
    name = fields.pop("type")
    if name not in classes() or "__init__" not in vars(classes()[name]):
        raise ValueError(f"its descriptor, {name}, is unknown to this lbpcore")
    members = [fields.get("descriptor"), *fields.get("parts", ())]
    if any(isinstance(member, str) for member in members):  # Text could name another file.
        raise TypeError(f"its {name} holds text in place of a descriptor")
    return classes()[name]._rebuild(fields)
