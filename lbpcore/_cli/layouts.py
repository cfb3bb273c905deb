"""What the subfolders of a training or test folder mean, and layouts that could be misread."""

import os
import shlex
from argparse import Namespace
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lbpcore._cli import names
from lbpcore._cli.companions import Companions, NoCompanion
from lbpcore._cli.folders import Search
from lbpcore._model import GOOD
from lbpcore._sources import Source
from lbpcore._util.types import Array

_SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")


class ClassFolders(NamedTuple):
    """The images in a folder's subfolders, the class of each, and the name of every subfolder."""

    root: str
    search: Search
    classes: list[str]
    folders: list[str]

    @classmethod
    def find(cls, root: str, arguments: Namespace, known: Array | None = None) -> "ClassFolders":
        """Search a folder. A class gets the spelling that it has among any `known` classes."""
        if not os.path.isdir(root):
            raise NotADirectoryError(f"{root} is not a folder")
        search = Search([root], arguments, in_subfolders=True)
        spellings = {name: _spelling(name, known) for name in search.subfolders(root)}
        classes = [spellings[path.partition(os.sep)[0]] for path in search.relatives()]
        return cls(root, search, classes, sorted(set(spellings.values())))

    def labels_like(self, known: Array) -> Array:
        """Give the images' classes in a model's kind of label, which from Python may be numbers."""
        labels = [_label_like(name, known) for name in self.classes]
        if None in labels:
            raise ValueError("the model's classes are numbers, so the subfolders' names must be")
        return np.array(labels)

    def groups(self) -> list[Any]:
        """Give each image's subfolder within its class, if the class has several, or else None."""
        inner = [self._inner_folder(path) for path in self.search.relatives()]
        by_class: dict[str, set[str | None]] = defaultdict(set)
        for name, folder in zip(self.classes, inner, strict=True):
            by_class[name] |= {folder} - {None}
        return [
            (name, folder) if folder and len(by_class[name]) > 1 else None
            for name, folder in zip(self.classes, inner, strict=True)
        ]

    @staticmethod
    def _inner_folder(relative: str) -> str | None:
        parts = relative.split(os.sep)
        return parts[1] if len(parts) > 2 else None

    def check_are_not_splits(self, command: str) -> None:
        present = set(self.classes)
        if present and all(map(_is_split, present)):
            raise _splits_error(self.root, present, for_testing=command == "evaluate")

    def check_is_no_wrapper(self, other_advice: str) -> None:
        """Refuse one class with several subfolders, which may be the real classes."""
        if len(set(self.classes)) == 1 and any(self.groups()):
            inner = os.path.join(self.root, next(self.search.relatives()).partition(os.sep)[0])
            raise ValueError(
                f"{self.root} would have one class, which has several subfolders. If those are the "
                f"classes, give {shlex.quote(inner)}{other_advice}"
            )


def _spelling(name: str, known: Array | None) -> str:
    """Spell a folder's name as the known class that it is, or else in Unicode's composed form."""
    if known is not None and known.dtype.kind in "biuf":
        label = _label_like(name, known)
        return name if label is None else str(label)
    composed = names.composed(name)
    if known is None or composed.isascii() or name in known.tolist():
        return composed if known is None else name
    spellings = (each for each in map(str, known) if names.composed(each) == composed)
    return next(spellings, composed)


def _label_like(name: str, known: Array) -> Any:
    """Read a folder's name as a label of the known ones' kind, or give None."""
    if known.dtype.kind == "b":
        return {"False": False, "True": True}.get(name)
    with suppress(ValueError):
        return {"i": int, "u": int, "f": float}.get(known.dtype.kind, str)(name)
    return None


def _is_split(name: str) -> bool:
    return name.lower() in _SPLITS


def _splits_error(folder: str, splits: Collection[str], for_testing: bool) -> ValueError:
    ordered = sorted(splits, key=lambda name: _SPLITS.index(name.lower()))
    likeliest = os.path.join(folder, ordered[-1 if for_testing else 0])
    return ValueError(
        f"the subfolders of {folder} look like the splits of a data set ({', '.join(ordered)}): "
        f"give one of them, such as {shlex.quote(likeliest)}"
    )


def is_flat(paths: list[str]) -> bool:
    """Tell whether some paths have no subfolders, which could be classes."""
    entries = (entry for path in filter(os.path.isdir, paths) for entry in os.scandir(path))
    return not any(entry.is_dir() and not names.is_hidden(entry.name) for entry in entries)


def check_stems(search: Search) -> None:
    """Refuse two images in one folder with the same stem, since one may be the other's mask."""
    seen: dict[str, str] = {}
    for path in search.images:
        other = seen.setdefault(names.stem(path), path)
        if other != path:
            pattern = "*" + other.removeprefix(names.stem(other))
            raise ValueError(
                f"{other} and {path} have the same stem, so one may be the other's mask: say which "
                f"are the images, as with --include {shlex.quote(pattern)}"
            )


def check_are_parts(search: Search, has_outlines: bool) -> None:
    """Refuse subfolders which say that some of the parts may be bad."""
    subfolders = defaultdict(set)
    for path, relative in zip(search.images, search.relatives(), strict=True):
        folder = path.removesuffix(relative)
        for name in relative.split(os.sep)[:-1]:
            subfolders[folder].add(name)
            folder = os.path.join(folder, name, "")
    for folder, inside in subfolders.items():
        if splits := set(filter(_is_split, inside)):
            raise _splits_error(os.path.normpath(folder), splits, for_testing=False)
        good = [name for name in inside if name.lower() == GOOD]
        if good and len(inside) > 1 and not has_outlines:
            others = ", ".join(sorted(inside - {good[0]}))
            raise ValueError(
                f"--inspect would learn the parts in {others} as good: give "
                f"{shlex.quote(os.path.join(folder, good[0]))}, or their outlines with --labels"
            )


def labelled_sources(search: Search) -> list[Source]:
    """List the images, with None for the labels of those that have no label file."""
    sources = list(search.each_source())
    if search.companions["label"].file and len(sources) > 1:
        raise ValueError("one label file cannot serve several images: give --labels a folder")
    if all(isinstance(source.labels, NoCompanion) for source in sources):
        raise ValueError(f"no image has a label file. For {sources[0].image}, {sources[0].labels}")
    for source in sources:
        if isinstance(source.labels, NoCompanion):
            source.labels = None
    return sources


def check_outlines_match(search: Search, sources: list[Source], roots: list[str]) -> None:
    """Refuse an outline that belongs to no part, whose defect would be learnt as good."""
    outlines = search.companions["label"]
    for source in sources:
        if isinstance(source.labels, Exception):
            raise ValueError(f"{source.image}: {source.labels}")
    files = (each for source in sources for each in (source.labels, source.mask))
    used = {os.path.realpath(each) for each in files if isinstance(each, str)}
    for folder in [] if outlines.file else [outlines.folder] if outlines.folder else roots:
        for path in _files_like(outlines, folder):
            if os.path.realpath(path) not in used:
                raise ValueError(
                    f"the outline {path} matches no part: outlines must have their parts' "
                    "subfolders and names"
                )


def _files_like(companions: Companions, root: str) -> list[str]:
    found = []
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not names.is_hidden(name))
        for name in sorted(filter(names.is_image, files)):
            if not names.is_hidden(name) and (companions.is_one(name) or not companions.suffix):
                found.append(os.path.join(folder, name))
    return found
