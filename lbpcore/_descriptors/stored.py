"""Descriptors as JSON, for model and feature files."""

import json
from typing import Any

import numpy as np

from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.value import classes


def to_json(value: Any) -> str:
    """JSON for plain values, arrays and descriptors. Floats keep every bit."""
    return json.dumps(value, default=_plain)


def from_json(text: Any) -> Any:
    return json.loads(str(text), object_hook=_revived)


def descriptor_from_json(text: Any) -> Descriptor:
    return check_descriptor("its descriptor", from_json(text))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if type(value) is classes().get(type(value).__name__):
        return {"type": type(value).__name__, **value._settings}
    raise TypeError(f"cannot save {value!r}")


def _revived(fields: dict[str, Any]) -> Any:
    if "type" not in fields:
        return fields
    name = fields.pop("type")
    if name not in classes() or "__init__" not in vars(classes()[name]):
        raise ValueError(f"its descriptor, {name}, is unknown to this lbpcore")
    return classes()[name]._rebuild(fields)
