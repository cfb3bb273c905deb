"""Descriptors from the command line: the paper's notation, or a file that holds one."""

import os
from typing import Any

from lbpcore import BSIF, CLBP, LBP, LPQ, LTP, VAR, Concat, Descriptor, Joint
from lbpcore._batch.tables import sidecar
from lbpcore._descriptors import stored as _stored
from lbpcore._io import archives as _archive

# Each family's class, and the names of the arguments that may go by position.
_FAMILIES: dict[str, tuple[type[Descriptor], tuple[str, ...]]] = {
    "lbp": (LBP, ("P", "R", "mapping")),
    "var": (VAR, ("P", "R", "bins")),
    "bsif": (BSIF, ("size", "bits")),
    "lpq": (LPQ, ("size",)),
    "clbp": (CLBP, ("P", "R", "mapping")),
    "ltp": (LTP, ("P", "R", "mapping", "threshold")),
}


def descriptor(text: str) -> Descriptor:
    is_notation = text.partition(":")[0].lower() in _FAMILIES
    if not is_notation and (
        os.path.isfile(text) or text.lower().endswith((".npz", ".mat", ".csv"))
    ):
        return _from_file(text)
    joints = [_combined(Joint, list(map(_single, joint.split("/")))) for joint in text.split("+")]
    return _combined(Concat, joints)


def _combined(kind: type[Joint | Concat], parts: list[Descriptor]) -> Descriptor:
    return parts[0] if len(parts) == 1 else kind(*parts)


def _single(text: str) -> Descriptor:
    family, _, listed = "".join(text.split()).partition(":")
    if family.lower() not in _FAMILIES:
        raise ValueError(
            f"descriptor {text!r} is unknown: give a file, or one of {', '.join(_FAMILIES)} as in "
            "lbp:16,2"
        )
    kind, names = _FAMILIES[family.lower()]
    arguments = {}
    for position, item in enumerate(listed.split(",") if listed else ()):
        name, _, value = item.rpartition("=")
        if not name and position >= len(names):
            raise ValueError(
                f"descriptor {text!r} has too many values: {family} takes {','.join(names)}"
            )
        arguments[name or names[position]] = _value(value.lower())
    try:
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(f"descriptor {text!r}: {error}") from None


def _value(text: str) -> Any:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text, text)


def _from_file(path: str) -> Descriptor:
    if path.lower().endswith(".mat"):
        return BSIF.from_file(path)
    path = sidecar(path) if path.lower().endswith(".csv") else path
    with _archive.reading(path, "a bank, model or feature file") as file:
        arrays = _archive.read(file, "bank", "model", "features")
        if arrays["kind"] == "bank":
            return BSIF.from_filters(arrays["filters"])
        return _stored.descriptor_from_json(arrays["descriptor"])
