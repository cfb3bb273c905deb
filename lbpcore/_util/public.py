"""Marking what users import."""

from typing import TypeVar

Exported = TypeVar("Exported")


def public(exported: Exported) -> Exported:
    """Pickles then name it as users do, which leaves us free to move it."""
    exported.__module__ = "lbpcore"
    return exported
