"""What descriptors and prefilters share: each is an immutable set of settings."""

import copyreg
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lbpcore._util.public import Public


class Notation(NamedTuple):
    """How the command line names a class. The values in `example` set `by_position`, in order."""

    example: str
    by_position: tuple[str, ...]
    meaning: str


_classes: dict[str, type["Value"]] = {}


class Value(metaclass=Public):
    """An object that its settings define wholly. It is immutable, comparable and picklable.

    A subclass's `__init__` checks its arguments and passes them to `_define`. Equality, `repr`,
    pickling, saving and `replace` all follow from that.
    """

    _notation: ClassVar[Notation | None] = None
    # A stored object that is older than one of these settings gets the value given here.
    _settings_when_absent: ClassVar[dict[str, Any]] = {}
    _settings: dict[str, Any]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}."):
            _classes[cls.__name__] = cls

    def _define(self, settings: dict[str, Any], **derived: Any) -> None:
        """Set an attribute for each setting, and for each value that is `derived` from them."""
        for value in settings.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(settings, _settings=settings, **derived)

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        """Make an object from what its `_settings` were."""
        return cls(**settings)

    @classmethod
    def _rebuild(cls, settings: dict[str, Any]) -> Self:
        """Make an object from the stored settings of any release. Pickles of 0.1.0 name this."""
        return cls._from_settings(cls._settings_when_absent | settings)

    def _with_settings(self, changes: dict[str, Any]) -> Self:
        """Make a copy with new values for some of its own settings, and no other change."""
        copy = object.__new__(type(self))
        copy.__setstate__(self._settings | changes)
        return copy

    def _replaced(self, changes: dict[str, Any]) -> Self:
        """Do `replace` with those of the changes that concern it. The others are ignored."""
        return self._with_settings({n: v for n, v in changes.items() if n in self._settings})

    def _replaceable(self) -> dict[str, Any]:
        """Give its own settings as `replace` names them."""
        return self._settings

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return type(self), *(
            (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value
            for value in self._settings.values()
        )

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Value) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self._settings  # type: ignore[attr-defined]

    def __setstate__(self, settings: dict[str, Any]) -> None:
        # A user's subclass may have an `__init__` that takes other arguments than the settings.
        vars(self).update(vars(library_class(type(self))._rebuild(settings)))

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: make a new one to change {name}")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"

    def _arguments(self) -> Iterable[str]:
        """Yield the arguments that `repr` shows."""
        for name, value in self._settings.items():
            if isinstance(value, np.ndarray):
                yield f"{name}=<{value.size} values>"
            elif value is not None:
                yield f"{name}={value!r}"


def library_class(kind: type[Value]) -> type[Value]:
    """Find the nearest of a class's ancestors that is ours: itself, unless it is a user's."""
    return next((base for base in kind.__mro__ if _classes.get(base.__name__) is base), kind)


@cache
def classes() -> dict[str, type[Value]]:
    """Give each of our classes by its name. A class enters itself as its module is imported."""
    import pkgutil

    for module in pkgutil.iter_modules(import_module(__package__).__path__):
        import_module(f".{module.name}", __package__)
    return _classes
