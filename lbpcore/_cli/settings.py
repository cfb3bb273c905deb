"""The descriptor and the settings that a command line gives, or that come with a file."""

from argparse import Namespace
from typing import Any

from lbpcore._batch.describing import Describer, Settings
from lbpcore._batch.feature_files import load_features
from lbpcore._cli.options import DEFAULT_DESCRIPTOR
from lbpcore._descriptors import stored
from lbpcore._descriptors.naming import Named, named
from lbpcore._io import archives


def given_settings(arguments: Namespace) -> dict[str, Any]:
    given: dict[str, Any] = {}
    if arguments.grid is not None:
        given["grid"] = arguments.grid[0] if len(arguments.grid) == 1 else arguments.grid
    if arguments.norm is not None:
        given["norm"] = None if arguments.norm == "none" else arguments.norm
    if arguments.channels is not None:
        given["channel_axis"] = -1 if arguments.channels else None
    return given


def describer(arguments: Namespace, **more: Any) -> Describer:
    """Features that are to be compared with a file's take its grid, norm and channels."""
    found, given = named(arguments.descriptor or DEFAULT_DESCRIPTOR), given_settings(arguments)
    has_labels = getattr(arguments, "labels", None) is not None
    inherited = _settings_of(found)
    if found.source and "norm" not in inherited | given:
        raise ValueError(
            f"{found.source} is from release 0.1, and does not say whether its norm is l2 or "
            "hellinger: give --norm"
        )
    if more.get("window") or has_labels:
        inherited.pop("grid", None)
    settings = Settings(**inherited | given | more)
    return Describer(found.descriptor, settings, arguments.max_pixels, has_labels)


def _settings_of(found: Named) -> dict[str, Any]:
    if found.source is None:
        return {}
    if found.kind == "features":
        with load_features(found.source) as table:
            settings = table.settings
    else:
        with archives.reading(found.source, "a model") as file:
            settings = stored.from_json(archives.read(file, "model")["settings"])["features"]
    return {name: settings[name] for name in ("grid", "norm", "channel_axis") if name in settings}
