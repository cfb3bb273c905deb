"""What descriptors and prefilters share: they are their settings, and are known by name."""

import copyreg
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np


class Notation(NamedTuple):
    """How `-d` names a class: as in `example`, whose values go to the settings `by_position`."""

    example: str
    by_position: tuple[str, ...]
    meaning: str


_classes: dict[str, type["Value"]] = {}


class Value:
    """Immutable, comparable and picklable. A subclass in this package can be stored by its name."""

    _notation: ClassVar[Notation | None] = None
    _settings: dict[str, Any]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}."):
            _classes[cls.__name__] = cls

    def _define(self, settings: dict[str, Any], **derived: Any) -> None:
        """Set the attributes. The settings say all there is to say, and `_rebuild` takes them."""
        for value in settings.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(settings, _settings=settings, **derived)

    @classmethod
    def _rebuild(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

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
        vars(self).update(vars(self._rebuild(settings)))

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: make a new one to change {name}")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"

    def _arguments(self) -> Iterable[str]:
        for name, value in self._settings.items():
            if isinstance(value, np.ndarray):
                yield f"{name}=<{value.size} values>"
            elif value is not None:
                yield f"{name}={value!r}"


@cache
def classes() -> dict[str, type[Value]]:
    """Every class, by name. Each enters itself as its module is imported."""
    import pkgutil

    for module in pkgutil.iter_modules(import_module(__package__).__path__):
        import_module(f".{module.name}", __package__)
    return _classes
