"""How a model turns an image into rows."""

import math
from typing import Any, NamedTuple

from lbpcore._descriptors import Descriptor
from lbpcore._extraction import Describer, Settings, fit_on_sources
from lbpcore._readers import MAX_PIXELS, SOURCE_ERRORS, BadSource
from lbpcore._regions import Windows
from lbpcore._scheduling import Schedule
from lbpcore._sources import OpenSource, Sources


class Features(NamedTuple):
    """A fitted descriptor, the training images' channels, and `TextureFeatures`'s parameters."""

    descriptor: Descriptor
    n_channels: int
    parameters: dict[str, Any]

    @property
    def width(self) -> int:
        """The length of a row."""
        return Describer(self.descriptor, self.settings()).width * self.n_channels

    def settings(self, **more: Any) -> Settings:
        """Give the settings that the model describes with, and any further ones."""
        return _settings(self.parameters)._replace(**more)

    def windows_of(self, describer: Describer, opened: OpenSource, workers: int) -> Windows:
        """Lay a describer's windows out over a source, which must be like the training images."""
        if opened.labels is not None:
            raise BadSource("it has labels, which only training takes")
        page = opened.only_page()
        n_channels = math.prod(page.pixels.shape[:-2])
        if n_channels != self.n_channels:
            raise BadSource(f"it has {n_channels} channels, and the model {self.n_channels}")
        return describer.windows(page, workers)


def fit_features(
    descriptor: Descriptor,
    parameters: dict[str, Any],
    sources: Sources,
    schedule: Schedule,
    max_pixels: float = MAX_PIXELS,
    skips_bad: bool = False,
) -> Features:
    """Fit a descriptor on the sources. With `skips_bad`, a bad one is passed over."""
    describer = Describer(descriptor, _settings(parameters), max_pixels)
    n_channels = _n_channels(describer, sources, skips_bad)
    return Features(fit_on_sources(describer, sources, schedule, skips_bad), n_channels, parameters)


def _settings(parameters: dict[str, Any]) -> Settings:
    names = parameters.keys() & {"grid", "norm", "channel_axis"}
    return Settings(**{name: parameters[name] for name in names})


def _n_channels(describer: Describer, sources: Sources, skips_bad: bool) -> int:
    """Count the channels of the first source that opens, and leave that source to be drawn."""
    first_error = None
    while batch := sources.peek():
        try:
            return describer.n_channels(next(batch.sources()))
        except SOURCE_ERRORS as error:
            if not skips_bad:
                raise
            first_error = first_error or error
        sources.draw(1)
    raise ValueError(
        f"no image could be used: {first_error}" if first_error else "there are no images"
    )
