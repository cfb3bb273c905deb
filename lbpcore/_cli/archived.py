"""The images in archives as sources, with their masks and labels."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from lbpcore._cli import members, names
from lbpcore._cli.companions import Companions, by_stem
from lbpcore._cli.selection import Selection
from lbpcore._readers import TIFF, BadSource
from lbpcore._sources import Source


class Archives:
    """The archives among a command's paths, and what reading them has shown."""

    def __init__(self, selection: Selection, max_pixels: float) -> None:
        self.paths: set[str] = set()
        self._selection = selection
        self._max_bytes = min(members.MAX_BYTES, 32 * max_pixels + (1 << 20))
        self._n_members: dict[str, int] = {}
        self._damaged: set[str] = set()

    @property
    def have_been_read(self) -> bool:
        return len(self._n_members) == len(self.paths)

    def n_lost(self) -> int:
        """Guess how many files could not be reached in damaged archives.

        Each has lost more than it gave, and at least as many as the largest archive gave.
        """
        most = max(self._n_members.values(), default=0)
        return sum(max(self._n_members[path] + 1, most) for path in self._damaged)

    def sources_in(self, archive: str) -> Iterator[Source]:
        """Yield an archive's images. A damaged archive is itself a bad source, after them."""

        def is_wanted(name: str) -> bool:
            return _is_visible(name) and self._selection.takes(name.rpartition("/")[2])

        companions_of = self._companion_finder(archive)
        with_sidecars = cache(partial(members.names_with_no_data_beside, archive))
        count = 0
        try:
            for name, content in members.read_members(archive, is_wanted, self._max_bytes):
                count += 1
                if name.lower().endswith(TIFF.suffixes) and name in with_sidecars():
                    content = BadSource(
                        "its .msk or .aux.xml file cannot be read in an archive: unpack it"
                    )
                found = companions_of(name)
                path = f"{archive}/{name}"
                yield Source(content, name=path, mask=found.get("mask"), labels=found.get("label"))
            if not count:
                yield Source(BadSource("found no images in it"), name=archive)
        except BadSource as error:
            self._damaged.add(archive)
            yield Source(error, name=archive)
        self._n_members[archive] = count

    def _companion_finder(self, archive: str) -> Callable[[str], dict[str, Any]]:
        """Make a function that gives a member's mask and labels, by role.

        Those that lie in the archive are read first, since they may come in any order.
        """
        by_role = self._selection.companions
        inside = [each for each in by_role.values() if each.is_beside]

        def is_inside(name: str) -> bool:
            return _is_visible(name) and any(each.is_one(name) for each in inside)

        contents = members.contents_of(archive, is_inside, self._max_bytes) if inside else {}
        listing = by_stem(contents)

        def find(companions: Companions, name: str) -> Any:
            if not companions.is_beside:
                return companions.find(f"{archive}/{name}", name.replace("../", ""))
            found = companions.find_member(listing, archive, name)
            return contents[found] if isinstance(found, str) else found

        return lambda name: {role: find(each, name) for role, each in by_role.items()}


def _is_visible(member: str) -> bool:
    return not any(names.is_hidden(part) for part in member.split("/") if part != "..")
