"""Finding the mask or label file that goes with each image."""

import os
import posixpath
from argparse import Namespace
from collections.abc import Iterable
from functools import lru_cache

from lbpcore._cli import names
from lbpcore._readers import BadSource

_OPTIONS = {"mask": "--mask-suffix", "label": "--label-suffix"}


class NoCompanion(BadSource):
    """An image has no mask or label file."""


class Companions:
    """The masks or the labels of a command.

    Parameters
    ----------
    role : {"mask", "label"}
    folder : str or None
        They lie under it as the images lie under theirs. With None, each is beside its image.
        A file in its place serves every image.
    suffix : str or None
        It follows the image's name, before the extension.
    searched : list of str
        The command's paths. An archive among them may stand as its own images' folder.
    """

    def __init__(
        self, role: str, folder: str | None, suffix: str | None, searched: list[str]
    ) -> None:
        if folder and suffix and folder in searched and os.path.isfile(folder):
            folder = None
        self.file = None
        if folder is not None and os.path.isfile(folder) and not suffix:
            self.file = os.path.realpath(folder)
            folder = None
        if folder is not None and not os.path.exists(folder):
            raise FileNotFoundError(f"{folder} does not exist")
        if folder is not None and not os.path.isdir(folder):
            raise NotADirectoryError(f"{folder} is not a folder")
        if suffix == "":
            raise ValueError(f"{_OPTIONS[role]} is empty")
        self.role = role
        self.folder = folder
        self.suffix = suffix or ""
        self._listing = lru_cache(64)(_listing)
        self._real_path = lru_cache(64)(os.path.realpath)

    @property
    def is_beside(self) -> bool:
        """Whether each lies beside its image."""
        return self.folder is None and self.file is None

    def is_one(self, name: str) -> bool:
        """Tell whether a file has the suffix, and so is not an image."""
        return bool(self.suffix) and (
            names.stem(name).endswith(self.suffix) or name.endswith(self.suffix)
        )

    def find(self, path: str, relative: str) -> str | Exception:
        """Return an image's file, or why it has none. `relative` is its path under its folder."""
        if self.file is not None:
            return self.file
        own_folder, own_name = os.path.split(path)
        folder = own_folder
        if self.folder is not None:
            folder = os.path.dirname(os.path.join(self.folder, relative))
        if not self.suffix and self._real_path(folder) == self._real_path(own_folder):
            advice = f"give another folder, or {_OPTIONS[self.role]}"
            return BadSource(f"it would be its own {self.role} file: {advice}")
        wanted = names.stem(own_name) + self.suffix
        found = self._only(self._listing(folder), wanted, folder)
        return os.path.join(folder, found) if isinstance(found, str) else found

    def find_member(
        self, listing: dict[str, list[str]], archive: str, name: str
    ) -> str | Exception:
        """Return the name of a member's file in the same archive, or why it has none.

        `listing` is what `by_stem` makes of the archive's names.
        """
        folder, own_name = posixpath.split(name)
        return self._only(
            listing, posixpath.join(folder, names.stem(own_name)) + self.suffix, archive
        )

    def _only(self, listing: dict[str, list[str]], wanted: str, folder: str) -> str | Exception:
        found = listing.get(wanted, [])
        if len(found) == 1:
            return found[0]
        if found:
            return BadSource(f"its {self.role} file is ambiguous: {' or '.join(found)} in {folder}")
        return NoCompanion(
            f"it has no {self.role} file: {os.path.join(folder, wanted)}.* is missing"
        )


def _listing(folder: str) -> dict[str, list[str]]:
    return by_stem(os.listdir(folder or ".") if os.path.isdir(folder or ".") else ())


def by_stem(files: Iterable[str]) -> dict[str, list[str]]:
    """List images under their stems, and under their whole names for a suffix like _m.png."""
    found: dict[str, list[str]] = {}
    for name in sorted(filter(names.is_image, files)):
        found.setdefault(names.stem(name), []).append(name)
        found.setdefault(name, []).append(name)
    return found


def companions_of(arguments: Namespace, paths: list[str]) -> dict[str, Companions]:
    """Return the masks and the labels that a command line asks for, by role."""
    found = {}
    for role in "mask", "label":
        folder = getattr(arguments, f"{role}s", None)
        suffix = getattr(arguments, f"{role}_suffix", None)
        if folder is not None or suffix is not None:
            found[role] = Companions(role, folder, suffix, paths)
    return found
