"""The descriptor and the settings that a command line gives, or that come with a file."""

from argparse import Namespace
from typing import Any

from lbpcore import _storage
from lbpcore._cli.options import DEFAULT_DESCRIPTOR
from lbpcore._descriptors import Named, from_json, named
from lbpcore._feature_files import load_features


def feature_parameters(
    arguments: Namespace, default: str | None = DEFAULT_DESCRIPTOR, has_labels: bool = False
) -> dict[str, Any]:
    """Return the descriptor, and any grid, norm and channel axis, as `TextureFeatures` names them.

    A descriptor from a model or feature file brings that file's settings, so that the features can
    be compared. An option overrides them, and windows or labels take the place of its grid.
    """
    name = arguments.descriptor or default
    found = named(name) if name else None
    parameters = _settings_of_file(found) if found else {}
    if arguments.window is not None or has_labels:
        parameters.pop("grid", None)
    if arguments.grid is not None:
        parameters["grid"] = arguments.grid[0] if len(arguments.grid) == 1 else arguments.grid
    if arguments.norm is not None:
        parameters["norm"] = None if arguments.norm == "none" else arguments.norm
    if arguments.channels is not None:
        parameters["channel_axis"] = -1 if arguments.channels else None
    if found and found.source and "norm" not in parameters:
        raise ValueError(
            f"{found.source} is from release 0.1, and does not say whether its norm is l2 or "
            "hellinger: give --norm"
        )
    return parameters | {"descriptor": found and found.descriptor}


def _settings_of_file(found: Named) -> dict[str, Any]:
    if found.source is None:
        return {}
    if found.kind == "features":
        with load_features(found.source) as table:
            settings = table.settings
    else:
        with _storage.reading(found.source, "a model") as file:
            settings = from_json(_storage.read(file, "model")["settings"])["features"]
    return {name: settings[name] for name in ("grid", "norm", "channel_axis") if name in settings}
