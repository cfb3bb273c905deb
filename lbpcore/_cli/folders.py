"""Finding the images under the paths that the user gave."""

import io
import os
from argparse import Namespace
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

from lbpcore._cli import members, names
from lbpcore._cli.companions import Companions, by_stem
from lbpcore._cli.messages import say
from lbpcore._readers import suffixes
from lbpcore._readers.errors import BadSource
from lbpcore._sources.batch import Source
from lbpcore._sources.drawing import PlainColumn, Sources

_WORKING_FOLDERS = ".npz.partial", ".csv.partial", ".parquet.partial"


class Search:
    """The images that were found, in order, with their masks and labels.

    Parameters
    ----------
    paths : list of str
        Files and folders, which must exist.
    arguments : Namespace
        The command's options, for the masks, the labels and the limit on size.
    listed : iterable of str
        More paths. One that is missing is only that file's error.
    archives : bool
        Whether an archive among the paths is read like a folder.
    in_subfolders : bool
        Whether to pass over the images that lie directly in one of the folders.
    """

    def __init__(
        self,
        paths: list[str],
        arguments: Namespace,
        listed: Iterable[str] = (),
        archives: bool = False,
        in_subfolders: bool = False,
    ) -> None:
        for path in paths:
            if not os.path.exists(path):
                raise FileNotFoundError(f"{path} does not exist")
        self.images = names.PathList()
        self._companions = _companions_of(arguments, paths)
        folders = (each.folder for each in self._companions.values())
        self.folders_apart = {os.path.realpath(folder) for folder in folders if folder}
        self._max_member_bytes = min(members.MAX_BYTES, 32 * arguments.max_pixels + (1 << 20))
        self._in_subfolders = in_subfolders
        self._has_loose_images = False
        self._archives: set[str] = set()
        self._n_members: dict[str, int] = {}
        self._damaged_archives: set[str] = set()
        self._passed_over = Counter[str]()
        # From each of these indices on, the images were found under that root, or named directly.
        self._root_starts = [0]
        self._roots: list[str | None] = [None]

        for path in chain(paths, listed):
            root = path if os.path.isdir(path) else None
            if root != self._roots[-1]:
                self._root_starts.append(len(self.images))
                self._roots.append(root)
            if root:
                self._walk(root, ())
            elif archives and path.lower().endswith(members.SUFFIXES):
                self._archives.add(path)
                self.images.extend([path])
            elif not self._is_companion(os.path.basename(path)):
                self.images.extend([path.replace("\0", "\\0")])
        self._report_passed_over()
        if not (self.images or self._has_loose_images):
            raise ValueError(f"found no images in {', '.join(paths) or 'the list'}")

    def sources(self) -> Sources:
        """Return the images as sources, with their masks and labels."""
        if self._archives:
            return Sources(_Repeatable(self._each_source))
        columns = {role: _CompanionColumn(self, each) for role, each in self._companions.items()}
        return Sources(self.images, columns.get("mask"), columns.get("label"))

    def files(self) -> Iterator[str]:
        """Yield the path of every image, archive, mask and label file."""
        for index, path in enumerate(self.images):
            yield path
            found = (
                each.find(path, self.relative(index, path)) for each in self._companions.values()
            )
            yield from (each for each in found if isinstance(each, str))

    def relative(self, index: int, path: str) -> str:
        """Return an image's path under the folder that was searched, or else its name alone."""
        root = self._roots[bisect_right(self._root_starts, index) - 1]
        return path[len(os.path.join(root, "")) :] if root else os.path.basename(path)

    def n_lost(self) -> int:
        """Guess how many files could not be reached in damaged archives.

        Each has lost more than it gave, and at least as many as the largest archive gave.
        """
        most = max(self._n_members.values(), default=0)
        return sum(max(self._n_members[path] + 1, most) for path in self._damaged_archives)

    def _walk(self, folder: str, ancestors: tuple[str, ...]) -> None:
        """Add a folder's images. `ancestors` are the real paths of the folders above it."""
        real = os.path.realpath(folder)
        if real in ancestors or (ancestors and real in self.folders_apart):
            return
        try:
            entries = {entry.name: _is_folder(entry) for entry in os.scandir(folder)}
        except OSError:
            self.images.extend([folder])  # It fails again as a file, and so is named and counted.
            return
        prefix = os.path.join(folder, "")
        visible = [name for name in sorted(entries) if not names.is_hidden(name)]
        for are_folders, run in groupby(visible, entries.get):
            if are_folders:
                for name in run:
                    if not name.endswith(_WORKING_FOLDERS):
                        self._walk(prefix + name, (*ancestors, real))
                continue
            images = [prefix + name for name in run if self._is_image(name)]
            if ancestors or not self._in_subfolders:
                self.images.extend(images)
            else:
                for path in images:
                    self._has_loose_images = True
                    say(f"warning: passing over {path}, which is in no class's subfolder")

    def _is_image(self, name: str) -> bool:
        """Tell whether a file is an image, and count it if it has another extension."""
        if names.is_image(name):
            return not (self._companions and self._is_companion(name))
        self._passed_over[os.path.splitext(name)[1].lower() or "with none"] += 1
        return False

    def _is_companion(self, name: str) -> bool:
        return any(each.is_one(name) for each in self._companions.values())

    def _report_passed_over(self) -> None:
        if count := self._passed_over.total():
            kinds = ", ".join(f"{n:,} {kind}" for kind, n in self._passed_over.most_common(5))
            files = f"{count:,} file{'s' * (count > 1)}"
            say(f"passed over {files} without an image's extension: {kinds}")
        self._passed_over.clear()

    def _each_source(self) -> Iterator[Source]:
        """Yield the images, and in each archive's place the images in it."""
        self._passed_over.clear()
        has_been_reported = len(self._n_members) == len(self._archives)
        for index, path in enumerate(self.images):
            if path in self._archives:
                yield from self._sources_in(path)
            else:
                relative = self.relative(index, path)
                found = {role: each.find(path, relative) for role, each in self._companions.items()}
                yield Source(path, mask=found.get("mask"), labels=found.get("label"))
        if not has_been_reported:
            self._report_passed_over()

    def _sources_in(self, archive: str) -> Iterator[Source]:
        """Yield an archive's images. A damaged archive is itself a bad source, after them."""

        def is_wanted(name: str) -> bool:
            return _is_visible(name) and self._is_image(name.rpartition("/")[2])

        companions_of = self._companion_finder(archive)
        gdal_masks = cache(partial(members.names_in, archive, _is_gdal_mask))
        count = 0
        try:
            for name, content in members.read_members(archive, is_wanted, self._max_member_bytes):
                count += 1
                is_tiff = name.lower().endswith(suffixes.TIFF)
                if is_tiff and not gdal_masks().isdisjoint((f"{name}.msk", f"{name}.MSK")):
                    content = BadSource("its .msk file cannot be read in an archive: unpack it")
                found = companions_of(name)
                path = f"{archive}/{name}"
                yield Source(content, name=path, mask=found.get("mask"), labels=found.get("label"))
            if not count:
                yield Source(BadSource("found no images in it"), name=archive)
        except BadSource as error:
            self._damaged_archives.add(archive)
            yield Source(error, name=archive)
        self._n_members[archive] = count

    def _companion_finder(self, archive: str) -> Callable[[str], dict[str, Any]]:
        """Make a function that gives a member's mask and labels, by role.

        Those that lie in the archive are read first, since they may come in any order.
        """
        inside = [each for each in self._companions.values() if each.folder is None]

        def is_inside(name: str) -> bool:
            return _is_visible(name) and any(each.is_one(name) for each in inside)

        contents = members.contents_of(archive, is_inside, self._max_member_bytes) if inside else {}
        listing = by_stem(contents)

        def find(companions: Companions, name: str) -> Any:
            if companions.folder is not None:
                return companions.find(f"{archive}/{name}", name.replace("../", ""))
            found = companions.find_member(listing, archive, name)
            return contents[found] if isinstance(found, str) else found

        return lambda name: {role: find(each, name) for role, each in self._companions.items()}


def _is_visible(member: str) -> bool:
    return not any(names.is_hidden(part) for part in member.split("/") if part != "..")


def _is_gdal_mask(name: str) -> bool:
    return name.endswith((".msk", ".MSK"))


class _Repeatable:
    """An iterable that calls a generator function for each pass."""

    def __init__(self, generate: Any) -> None:
        self._generate = generate

    def __iter__(self) -> Iterator[Source]:
        return self._generate()


class _CompanionColumn(PlainColumn):
    """Each image's mask or label file, which is looked for when it is needed."""

    def __init__(self, search: Search, companions: Companions) -> None:
        self._search = search
        self._companions = companions

    def __len__(self) -> int:
        return len(self._search.images)

    def __getitem__(self, span: Any) -> list[str | Exception]:
        numbered = enumerate(self._search.images[span], span.start)
        return [self._companions.find(path, self._search.relative(i, path)) for i, path in numbered]


def _companions_of(arguments: Namespace, paths: list[str]) -> dict[str, Companions]:
    """Return the masks and the labels that a command line asks for, by role."""
    found = {}
    for role in "mask", "label":
        folder = getattr(arguments, f"{role}s", None)
        suffix = getattr(arguments, f"{role}_suffix", None)
        if folder is not None or suffix is not None:
            found[role] = Companions(role, folder, suffix, paths)
    return found


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link may lead to itself.
        return False


def read_list(path: str) -> Iterator[str]:
    """Yield the paths in a text file. Windows may add a byte order mark, UTF-16 and quotes."""
    with open(path, "rb") as file:
        encoding = "utf-16" if file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        for line in io.TextIOWrapper(file, encoding, "surrogateescape"):
            name = line.removesuffix("\n")
            if name != name.strip() and not os.path.lexists(name):
                name = name.strip()
            if name:
                yield name[1:-1] if name[0] == name[-1] == '"' else name


def find_classes(folder: str, arguments: Namespace) -> tuple[Search, list[str], list[str]]:
    """Return the images in a folder's subfolders, the class of each, and each subfolder's name."""
    if not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is not a folder")
    search = Search([folder], arguments, in_subfolders=True)
    relatives = (search.relative(index, path) for index, path in enumerate(search.images))
    classes = [relative.partition(os.sep)[0] for relative in relatives]
    not_classes = search.folders_apart | {os.path.realpath(folder)}
    subfolders = [
        entry.name
        for entry in os.scandir(folder)
        if _is_folder(entry)
        and not (names.is_hidden(entry.name) or entry.name.endswith(_WORKING_FOLDERS))
        and os.path.realpath(entry) not in not_classes
    ]
    return search, classes, sorted(subfolders)
