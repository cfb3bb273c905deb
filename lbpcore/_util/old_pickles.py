"""Opening pickles of release 0.1.0, which name the private modules of that time."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

_MODULES = frozenset(
    f"lbpcore._{name}"
    for name in (
        *("bsif", "classifier", "clbp", "combinations", "config", "descriptor", "distances"),
        *("dropin", "extract", "features", "hamming", "lbp", "lpq", "ltp", "models"),
        *("multiblock", "top", "var"),
    )
)


def _find(name: str) -> Any:
    """Find what an old pickle means by a name in one of the old modules."""
    package = sys.modules["lbpcore"]
    if name == "LTPHalf":
        return import_module("lbpcore._descriptors.ltp").LTPHalf
    if name == "Models":  # This was a classifier's cache, which it now makes anew.
        return SimpleNamespace
    if name not in package.__all__:
        raise AttributeError(name)
    return getattr(package, name)


class Finder:
    """An entry for `sys.meta_path`, which makes each old module a view of today's names."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, cls) if name in _MODULES else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        vars(module)["__getattr__"] = _find
