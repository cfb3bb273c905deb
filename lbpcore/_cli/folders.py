"""Finding the images under the paths that the user gave, and the masks that go with them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from lbpcore._cli.messages import say
from lbpcore._io.opening import SUFFIXES

_NOT_FOR_PEOPLE = "__MACOSX", "@eaDir"  # what archivers and file servers leave beside the pictures


class Search:
    """The images that were found, in order, and where each lies under its folder."""

    def __init__(
        self, paths: Iterable[str], listed: Iterable[str] = (), apart: Iterable[str | None] = ()
    ) -> None:
        """A `listed` file that is missing is only that file's error. Folders `apart` hold masks."""
        self.images: list[str] = []
        self.roots: list[str | None] = []
        self.passed_over = Counter[str]()
        self.apart = {os.path.realpath(folder) for folder in apart if folder}
        for path in paths:
            if not os.path.exists(path):
                raise FileNotFoundError(f"{path} does not exist")
        for path in (*paths, *listed):
            root = path if os.path.isdir(path) else None
            self.images += self._walk(path, ()) if root else [path]
            self.roots += [root] * (len(self.images) - len(self.roots))
        if self.passed_over:
            kinds = ", ".join(f"{n:,} {kind}" for kind, n in self.passed_over.most_common(5))
            count = self.passed_over.total()
            files = f"{count:,} file{'s' * (count > 1)}"
            say(f"passed over {files} without an image's extension: {kinds}")
        if not self.images:
            raise ValueError(f"found no images in {', '.join(paths) or 'the list'}")

    def _walk(self, folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(folder)
        if real in ancestors or (ancestors and real in self.apart):  # such as a link up the tree
            return
        try:
            names = sorted((entry.name, _is_folder(entry)) for entry in os.scandir(folder))
        except OSError:
            yield folder  # it fails again as a file, and so is named and counted
            return
        for name, is_folder in names:
            if is_hidden(name):
                continue
            if is_folder:
                if not name.endswith((".npz.partial", ".csv.partial")):
                    yield from self._walk(os.path.join(folder, name), (*ancestors, real))
            elif stem(name) is not None:
                yield os.path.join(folder, name)
            else:
                self.passed_over[os.path.splitext(name)[1].lower() or "with none"] += 1

    def relative(self) -> Iterator[str]:
        """Each path under the folder that was searched, or else its name alone."""
        for path, root in zip(self.images, self.roots, strict=True):
            yield path[len(os.path.join(root, "")) :] if root else os.path.basename(path)

    def companions(self, folder: str | None, what: str) -> list[str | Exception] | None:
        """Each image's file under another folder, or why it has none."""
        if folder is None:
            return None
        if not os.path.isdir(folder):
            raise NotADirectoryError(f"{folder} is not a folder")
        listing, found = lru_cache(64)(_by_stem), list[str | Exception]()
        for path in self.relative():
            parent, name = os.path.split(os.path.join(folder, path))
            wanted = stem(name) or os.path.splitext(name)[0]
            names = listing(parent).get(wanted, [])
            if len(names) == 1:
                found.append(os.path.join(parent, names[0]))
                continue
            ambiguous = f"its {what} file is ambiguous: {' or '.join(names)} in {parent}"
            missing = f"it has no {what} file: {os.path.join(parent, wanted)}.* is missing"
            found.append(ValueError(ambiguous if names else missing))
        return found


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _NOT_FOR_PEOPLE


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def stem(name: str) -> str | None:
    """An image's name without its extension, and None for any other file."""
    lower = name.lower()
    if not lower.endswith(SUFFIXES):
        return None
    has_two = lower.endswith((".nii.gz", ".ome.tif", ".ome.tiff", ".ome.btf"))
    return name.rsplit(".", 1 + has_two)[0]


def _by_stem(folder: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if (own := stem(name)) is not None:
            found.setdefault(own, []).append(name)
    return found


def read_list(path: str) -> list[str]:
    """One path to a line. Windows may add a byte order mark, UTF-16 and quotes."""
    with open(path, "rb") as file:
        content = file.read()
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    lines = content.decode(encoding, "surrogateescape").replace("\r", "\n").split("\n")
    stripped = (line if os.path.lexists(line) else line.strip() for line in lines)
    return [line[1:-1] if line[0] == line[-1] == '"' else line for line in stripped if line]


def find_classes(folder: str, masks: str | None) -> tuple[Search, list[str], list[str]]:
    """The images in the subfolders, the class of each, and every subfolder's name."""
    if not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is not a folder")
    search, images, classes = Search([folder], apart=[masks]), [], []
    for path, relative in zip(search.images, search.relative(), strict=True):
        name, is_under, _ = relative.partition(os.sep)
        if is_under:
            images.append(path)
            classes.append(name)
        else:
            say(f"warning: passing over {path}, which is in no class's subfolder")
    search.images, search.roots = images, [folder] * len(images)
    folders = (entry for entry in os.scandir(folder) if _is_folder(entry))
    not_classes = search.apart | {os.path.realpath(folder)}
    names = [
        e.name for e in folders if not is_hidden(e.name) and os.path.realpath(e) not in not_classes
    ]
    return search, classes, sorted(names)
