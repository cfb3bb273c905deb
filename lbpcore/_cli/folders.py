"""Finding the images under the paths that the user gave."""

import os
from argparse import Namespace
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from lbpcore._cli import members, names
from lbpcore._cli.archived import Archives
from lbpcore._cli.companions import Companions, companions_of
from lbpcore._cli.messages import say
from lbpcore._cli.selection import Selection
from lbpcore._sources import PlainColumn, Source, Sources

_WORKING_FOLDERS = ".npz.partial", ".csv.partial", ".parquet.partial"


class Search:
    """The images that were found, in order, with their masks and labels.

    Parameters
    ----------
    paths : list of str
        Files and folders, which must exist.
    arguments : Namespace
        The command's options, for the patterns, the masks, the labels and the limit on size.
    listed : iterable of str
        More paths. One that is missing is only that file's error.
    archives : bool
        Whether an archive among the paths is read like a folder.
    in_subfolders : bool
        Whether to pass over the images that lie directly in one of the folders.
    apart : iterable of str
        Folders to keep out of, as those of the masks and labels are.
    """

    def __init__(
        self,
        paths: list[str],
        arguments: Namespace,
        listed: Iterable[str] = (),
        archives: bool = False,
        in_subfolders: bool = False,
        apart: Iterable[str] = (),
    ) -> None:
        for path in paths:
            if not os.path.exists(path):
                raise FileNotFoundError(f"{path} does not exist")
        self.images = names.PathList()
        self.companions = companions_of(arguments, paths)
        self._selection = Selection(arguments.include, self.companions)
        self.archives = Archives(self._selection, arguments.max_pixels)
        places = (each.folder for each in self.companions.values())
        self._apart = {os.path.realpath(place) for place in chain(places, apart) if place}
        self._shared_files = [each.file for each in self.companions.values() if each.file]
        self._in_subfolders = in_subfolders
        self._has_loose_images = False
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
                self.archives.paths.add(path)
                self.images.extend([path])
            elif not self._selection.is_companion(os.path.basename(path)):
                self.images.extend([path.replace("\0", "\\0")])
        self._selection.report()
        if not (self.images or self._has_loose_images):
            raise ValueError(f"found no images in {', '.join(paths) or 'the list'}")

    def sources(self) -> Sources:
        """Return the images as sources, with their masks and labels."""
        if self.archives.paths:
            return Sources(_Repeatable(self.each_source))
        columns = {role: _CompanionColumn(self, each) for role, each in self.companions.items()}
        return Sources(self.images, columns.get("mask"), columns.get("label"))

    def files(self) -> Iterator[str]:
        """Yield the path of every image, archive, mask and label file."""
        for index, path in enumerate(self.images):
            yield path
            found = (
                each.find(path, self.relative(index, path)) for each in self.companions.values()
            )
            yield from (each for each in found if isinstance(each, str))

    def relative(self, index: int, path: str) -> str:
        """Return an image's path under the folder that was searched, or else its name alone."""
        root = self._roots[bisect_right(self._root_starts, index) - 1]
        return path[len(os.path.join(root, "")) :] if root else os.path.basename(path)

    def relatives(self) -> Iterator[str]:
        """Yield `relative` for each image."""
        return (self.relative(index, path) for index, path in enumerate(self.images))

    def subfolders(self, folder: str) -> list[str]:
        """Name the subfolders of a folder that a search goes into."""
        left_out = self._apart | {os.path.realpath(folder)}
        return sorted(
            entry.name
            for entry in os.scandir(folder)
            if _is_folder(entry)
            and not (names.is_hidden(entry.name) or entry.name.endswith(_WORKING_FOLDERS))
            and os.path.realpath(entry) not in left_out
        )

    def _walk(self, folder: str, ancestors: tuple[str, ...]) -> None:
        """Add a folder's images. `ancestors` are the real paths of the folders above it."""
        real = os.path.realpath(folder)
        if real in ancestors or (ancestors and real in self._apart):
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
            images = [prefix + name for name in run if self._selection.takes(name)]
            for shared in self._shared_files:
                if os.path.dirname(shared) == real:
                    images = [path for path in images if path != prefix + os.path.basename(shared)]
            if ancestors or not self._in_subfolders:
                self.images.extend(images)
            else:
                for path in images:
                    self._has_loose_images = True
                    say(f"warning: passing over {path}, which is in no class's subfolder")

    def each_source(self) -> Iterator[Source]:
        """Yield the images, and in each archive's place the images in it."""
        has_been_reported = self.archives.have_been_read
        self._selection.report(is_silent=True)
        for index, path in enumerate(self.images):
            if path in self.archives.paths:
                yield from self.archives.sources_in(path)
            else:
                relative = self.relative(index, path)
                found = {role: each.find(path, relative) for role, each in self.companions.items()}
                yield Source(path, mask=found.get("mask"), labels=found.get("label"))
        self._selection.report(is_silent=has_been_reported)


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


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link may lead to itself.
        return False
