"""Which files `lbpcore map` writes for each image."""

import os
from argparse import Namespace
from typing import NamedTuple

from lbpcore._cli import names
from lbpcore._cli.folders import Search
from lbpcore._maps import is_ours
from lbpcore._readers import TIFF


class MapFiles(NamedTuple):
    """The paths of an image's map, and of any distances and figure."""

    classes: str
    distances: str | None
    figure: str | None


def writes_folders(arguments: Namespace) -> bool:
    """Tell whether the outputs are folders, as they are for anything but one image."""
    names_folder = os.path.isdir(arguments.output) or arguments.output.endswith((os.sep, "/"))
    return len(arguments.paths) > 1 or os.path.isdir(arguments.paths[0]) or names_folder


def plan_files(arguments: Namespace, search: Search, fits_png: bool) -> list[MapFiles]:
    """Name each image's outputs. Refuse a name that two would have, or that another file has."""
    given = MapFiles(arguments.output, arguments.distances, arguments.figure)
    if not writes_folders(arguments):
        paths = [os.path.realpath(path) for path in given if path]
        if len(set(paths)) < len(paths):
            raise ValueError("-o, --distances and --figure must name different files")
        if not fits_png and given.classes.lower().endswith(".png"):
            raise ValueError("a PNG's palette cannot hold numbers above 255: name a .tif instead")
        return [given]

    for folder in filter(None, given):
        if os.path.isfile(folder) or (names.is_image(folder) and not os.path.isdir(folder)):
            raise ValueError(f"for several images, each output is a folder, and not {folder}")
    planned = [_in_folders(given, relative, fits_png) for relative in search.relatives()]
    inputs = {_identity(path) for path in search.files()}
    owners: dict[str, str] = {}
    for image, files in zip(search.images, planned, strict=True):
        for path in filter(None, files):
            identity = _identity(path)
            if identity in inputs:
                raise ValueError(f"{path} is both an input and an output")
            if os.path.exists(path) and not is_ours(path):
                raise FileExistsError(f"{path} is no earlier map, and would be lost")
            if owners.get(identity) == image:
                raise ValueError(f"{image} would have two outputs named {path}")
            if identity in owners:
                raise ValueError(f"{owners[identity]} and {image} would both give {path}")
            owners[identity] = image
    return planned


def _in_folders(folders: MapFiles, relative: str, fits_png: bool) -> MapFiles:
    stem = names.stem(relative)
    suffix = ".png" if fits_png and not relative.lower().endswith(TIFF.suffixes) else ".tif"
    return MapFiles(
        os.path.join(folders.classes, stem + suffix),
        folders.distances and os.path.join(folders.distances, stem + ".tif"),
        folders.figure and os.path.join(folders.figure, stem + ".png"),
    )


def _identity(path: str) -> str:
    """Give what two paths share if they could be one file, on any file system."""
    return names.composed(os.path.realpath(path)).casefold()
