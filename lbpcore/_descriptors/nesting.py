"""Going through the descriptors that lie inside one another."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lbpcore._util.types import DType
from lbpcore._walk import Operator

if TYPE_CHECKING:
    from lbpcore._descriptors.base import BaseDescriptor
    from lbpcore._descriptors.prefilters import Prefilter

SomeOperator = TypeVar("SomeOperator", bound=Operator)


class Nested(NamedTuple):
    """A descriptor, and the prefilters that the image goes through before it gets there."""

    descriptor: Any
    prefilters: tuple["Prefilter", ...] = ()

    def dtype_seen(self, image_dtype: DType) -> DType:
        """Find the dtype of the pixels that reach the descriptor."""
        for prefilter in self.prefilters:
            image_dtype = prefilter._result_dtype(image_dtype)
        return image_dtype

    def behind_prefilters(self, operator: SomeOperator) -> SomeOperator:
        """Make a new operator read the same pixels as the descriptor, and return it."""
        operator.prefilters = tuple(prefilter._stage for prefilter in self.prefilters)
        return operator

    def members(self) -> list["Nested"]:
        """List the descriptors that lie directly inside this one."""
        own = getattr(self.descriptor, "prefilter", None)
        prefilters = self.prefilters if own is None else (*self.prefilters, own)
        return [Nested(member, prefilters) for member in self.descriptor._members]

    def and_all_within(self) -> Iterator["Nested"]:
        yield self
        for member in self.members():
            yield from member.and_all_within()

    def with_settings(self, changes: dict["Nested", dict[str, Any]]) -> Any:
        """Copy the descriptor, with new settings for any of those that lie within it."""
        members = [member.with_settings(changes) for member in self.members()]
        descriptor = self.descriptor._with_members(members) if members else self.descriptor
        return descriptor._with_settings(changes[self]) if self in changes else descriptor


def all_within(descriptor: "BaseDescriptor") -> Iterator[Nested]:
    """Yield a descriptor, and every one that lies inside it at any depth."""
    return Nested(descriptor).and_all_within()


def settings_by_name(descriptor: "BaseDescriptor") -> dict[str, list[Any]]:
    """Give each name that `replace` takes, with its value in each part that has it."""
    found: dict[str, list[Any]] = {}
    for nested in all_within(descriptor):
        for name, value in nested.descriptor._replaceable().items():
            found.setdefault(name, []).append(value)
    return found
