"""Descriptors as the command line writes them: ``lbp:16,2/var:16,2+lpq:7@median:3``."""

import re
from typing import Any

from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.combinations import Concat, Joint
from lbpcore._descriptors.prefiltered import Prefiltered
from lbpcore._descriptors.prefilters import Prefilter
from lbpcore._descriptors.value import Notation, Value, classes

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _families(base: type[Value]) -> dict[str, tuple[Any, Notation]]:
    """Give each subclass of `base` that has a notation, by the name that it has there."""
    found = {
        kind._notation.example.partition(":")[0]: (kind, kind._notation)
        for kind in classes().values()
        if issubclass(kind, base) and kind._notation
    }
    return dict(sorted(found.items()))


def is_notation(text: str) -> bool:
    """Tell whether a text starts with the name of a family of descriptors."""
    start = re.split("[:+@]", text)[0]
    return start.strip().lower() in _families(Descriptor)


def list_notations() -> list[tuple[str, str]]:
    """List an example of each form of the notation, with its meaning."""
    lines = []
    for prefix, base in (("", Descriptor), ("A@", Prefilter)):
        for _, notation in _families(base).values():
            values = ",".join(notation.by_position).upper()
            meaning = f"{values}; {notation.meaning}" if values else notation.meaning
            lines.append((prefix + notation.example, meaning))
    lines.append(("A/B", "the joint histogram: lbp:16,2/var:16,2"))
    lines.append(("A+B", "histograms side by side: lbp:8,1+lbp:16,2"))
    return lines


def parse(text: str, unfiltered: Descriptor | None = None) -> Descriptor:
    """Make the descriptor that a text names. If given, `unfiltered` stands for all before any @."""
    start, *prefilters = text.split("@")
    try:
        descriptor = unfiltered or _combined(Concat, list(map(_joint, start.split("+"))))
        for prefilter in reversed(prefilters):  # The outermost is applied first.
            descriptor = Prefiltered(descriptor, _single(prefilter, Prefilter))
    except (TypeError, ValueError) as error:
        has_example = ", as in " in str(error)
        advice = "" if has_example else "; write it as in lbp:16,2/var:16,2 or letrist@median:3"
        raise ValueError(f"descriptor {text!r}: {error}{advice}") from None
    return descriptor


def _joint(text: str) -> Descriptor:
    return _combined(Joint, [_single(part, Descriptor) for part in text.split("/")])


def _combined(kind: type[Joint | Concat], parts: list[Descriptor]) -> Descriptor:
    return parts[0] if len(parts) == 1 else kind(*parts)


def _single(text: str, base: type[Value]) -> Any:
    """Make the one descriptor or prefilter that a text such as ``lbp:8,1,border=wrap`` names."""
    family, _, listed = "".join(text.split()).partition(":")
    families = _families(base)
    if base is Prefilter and ("+" in text or "/" in text):
        raise ValueError("@ comes last, and applies to all before it, as in lbp+lpq@median:3")
    if family.lower() not in families:
        what = "a file, or one" if base is Descriptor else "one"
        example = "lbp:16,2" if base is Descriptor else "letrist@median:3"
        raise ValueError(
            f"{family!r} is unknown: give {what} of {', '.join(families)}, as in {example}"
        )
    kind, (example, names, _) = families[family.lower()]
    arguments = {}
    try:
        for position, item in enumerate(listed.split(",") if listed else ()):
            name, _, value = item.rpartition("=")
            if not name and position >= len(names):
                raise ValueError(f"too many values: {family} takes {','.join(names) or 'none'}")
            name = name or names[position]
            if name in arguments:
                raise ValueError(f"{name} is given twice")
            arguments[name] = _value(value.lower())
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{error}; write it, for example, as in {example}") from None


def _value(text: str) -> Any:
    """Read a setting's value: a number, numbers joined by x, a yes or no, or else a word."""
    try:
        numbers = tuple(int(part) if part.isdecimal() else float(part) for part in text.split("x"))
    except ValueError:
        return _BOOLEANS.get(text, text)
    return numbers if len(numbers) > 1 else numbers[0]
