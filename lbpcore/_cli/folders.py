"""Finding the images under the paths that the user gave."""

import os
from collections.abc import Iterable, Iterator

from lbpcore._cli.messages import say

_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".ras", ".sun", ".npy"),
)


def find_images(paths: Iterable[str]) -> list[str]:
    """Files as they are given, and each folder's images in order of their names."""
    found: list[str] = []
    for path in paths:
        if not os.path.exists(path):
            raise FileNotFoundError(f"{path} does not exist")
        found += _walk(path, ()) if os.path.isdir(path) else [path]
    if not found:
        raise ValueError(f"found no images in {', '.join(paths)}")
    return found


def find_classes(folder: str) -> dict[str, str]:
    """The class of each image: the name of the subfolder that it is under."""
    if not os.path.isdir(folder):
        raise NotADirectoryError(f"{folder} is not a folder")
    classes = {}
    for path in find_images([folder]):
        name, is_under, _ = os.path.relpath(path, folder).partition(os.sep)
        if is_under:
            classes[path] = name
        else:
            say(f"warning: passing over {path}, which is in no class's subfolder")
    if len(set(classes.values())) < 2:
        raise ValueError(f"{folder} needs a subfolder of images for each of at least two classes")
    return classes


def _walk(folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link back up the tree
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, (*ancestors, real))
        elif entry.name.lower().endswith(_SUFFIXES):
            yield entry.path
