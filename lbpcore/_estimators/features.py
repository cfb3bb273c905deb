"""From images to feature rows, for scikit-learn."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lbpcore._descriptors import LBP, Descriptor, Fitter, check_descriptor, settings_by_name
from lbpcore._extraction import Describer, Settings, feature_matrix, fit_on_sources
from lbpcore._readers.errors import SOURCE_ERRORS
from lbpcore._readers.images import MAX_PIXELS
from lbpcore._scheduling import Schedule
from lbpcore._sources import Sources
from lbpcore._util.public import Public
from lbpcore._util.types import Array

_PREFIX = "descriptor__"


class TextureFeatures(TransformerMixin, BaseEstimator, metaclass=Public):  # type: ignore[misc]
    """Turn a stack, or any sources that `extract` takes, into one row of histograms each.

    Parameters
    ----------
    descriptor : Descriptor, optional
        Defaults to ``LBP()``. `set_params` reaches into it, as in ``descriptor__R``.
    grid, norm, channel_axis : optional
        As for `extract`.
    workers : int, optional
        The cores to use. None is one, and -1 is all.

    Attributes
    ----------
    descriptor_ : Descriptor
        The fitted descriptor.
    n_channels_ : int
        The training images' channels: 1 without `channel_axis`.

    Examples
    --------
    >>> lc.TextureFeatures(grid=2).fit_transform(np.zeros((5, 32, 32))).shape
    (5, 40)
    """

    descriptor_: Descriptor
    n_channels_: int

    def __init__(
        self,
        descriptor: Descriptor | None = None,
        *,
        grid: int | tuple[int, ...] | None = None,
        norm: str | None = "l1",
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> None:
        self.descriptor = descriptor
        self.grid = grid
        self.norm = norm
        self.channel_axis = channel_axis
        self.workers = workers

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and those of the descriptor.

        Parameters
        ----------
        deep : bool
            Include each of the descriptor's settings, under a name such as ``descriptor__R``.
            Where its parts differ, the value is a list of theirs.

        Returns
        -------
        dict
            It has every name that `set_params` takes.
        """
        params: dict[str, Any] = super().get_params(deep=False)
        if deep and isinstance(self.descriptor, Descriptor | None):
            params |= _descriptor_params(_or_default(self.descriptor))
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or those of the descriptor.

        Parameters
        ----------
        **params
            A name such as ``descriptor__R`` goes to `Descriptor.replace`.

        Returns
        -------
        TextureFeatures
            Itself.

        Raises
        ------
        ValueError
            If a name is unknown, or the descriptor refuses a value.
        """
        given = {name: params.pop(name) for name in list(params) if name.startswith(_PREFIX)}
        if given:
            descriptor = _or_default(params.get("descriptor", self.descriptor))
            present = _descriptor_params(descriptor)
            changes = {
                name.removeprefix(_PREFIX): value
                for name, value in given.items()
                if not (name in present and _same(present[name], value))
            }
            if changes:
                params["descriptor"] = descriptor.replace(**changes)
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the descriptor, which then refuses images on another scale if that matters to it.

        Parameters
        ----------
        X : array_like or iterable of source
            The training images.
        y : None
            Ignored.

        Returns
        -------
        TextureFeatures
            Itself.

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source, which the message names.
        """
        fit_features(self, self._sources(X), Schedule.checked(self.workers))
        return self

    def transform(self, X: Any) -> Array:
        """Describe images.

        Parameters
        ----------
        X : array_like or iterable of source
            Images of any sizes.

        Returns
        -------
        (n, n_features) ndarray

        Raises
        ------
        ValueError, TypeError, OSError
            For a bad source, or one whose channels or scale are not the training images'.
        """
        check_is_fitted(self)
        describer = describer_of(self)
        features = feature_matrix(describer, self._sources(X), Schedule.checked(self.workers))
        n_channels = features.shape[1] // describer.width
        if len(features) and n_channels != self.n_channels_:
            raise ValueError(f"X has {n_channels} channels, but fit saw {self.n_channels_}")
        return features

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Call `fit`, then `transform`.

        Parameters
        ----------
        X, y : optional
            As for `fit`. An iterator's images are kept in memory if the descriptor learns.

        Returns
        -------
        (n, n_features) ndarray

        Raises
        ------
        ValueError, TypeError, OSError
            As `fit` does.
        """
        if not isinstance(X, Iterator):
            return self.fit(X, y).transform(X)
        if Fitter(_or_default(self.descriptor), in_a_model=True).is_needed:
            return self.fit_transform(self._sources(X).kept(), y)
        first = self._sources(islice(X, 1)).kept()
        return self.fit(first, y).transform(chain(first, X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name each column, by its channel, its cell and its bin.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of object

        Raises
        ------
        sklearn.exceptions.NotFittedError
            Before `fit`.
        """
        check_is_fitted(self)
        return describer_of(self).names(self.n_channels_).astype(object)

    def _sources(self, X: Any) -> Sources:
        return Sources(X, channel_axis=self.channel_axis)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def fit_features(
    features: TextureFeatures,
    sources: Sources,
    schedule: Schedule,
    max_pixels: float = MAX_PIXELS,
    skips_bad: bool = False,
) -> None:
    """Do the work of `TextureFeatures.fit`. With `skips_bad`, a bad source is passed over."""
    describer = Describer(_or_default(features.descriptor), _settings(features), max_pixels)
    n_channels = _n_channels(describer, sources, skips_bad)
    features.descriptor_ = fit_on_sources(describer, sources, schedule, skips_bad)
    features.n_channels_ = n_channels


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
        f"no image could be used: {first_error}" if first_error else "X holds no images"
    )


def restored_features(
    parameters: dict[str, Any], descriptor: Descriptor, n_channels: int
) -> TextureFeatures:
    """Make the fitted transformer that a model file describes."""
    features = TextureFeatures(**parameters)
    features.descriptor_ = descriptor
    features.n_channels_ = n_channels
    return features


def describer_of(
    features: TextureFeatures, max_pixels: float = MAX_PIXELS, **more_settings: Any
) -> Describer:
    """Return what describes images as a fitted transformer does, with any further settings."""
    settings = _settings(features)._replace(**more_settings)
    return Describer(features.descriptor_, settings, max_pixels)


def _settings(features: TextureFeatures) -> Settings:
    return Settings(grid=features.grid, norm=features.norm, channel_axis=features.channel_axis)


def _descriptor_params(descriptor: Descriptor) -> dict[str, Any]:
    return {
        _PREFIX + name: values[0] if all(_same(values[0], each) for each in values) else values
        for name, values in settings_by_name(descriptor).items()
    }


def _same(first: Any, second: Any) -> bool:
    """Compare two values of a setting. A list of the parts' values is not the same as a tuple."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return bool(np.array_equal(first, second))
    return bool(first == second)


def _or_default(descriptor: Descriptor | None) -> Descriptor:
    return LBP() if descriptor is None else check_descriptor("descriptor", descriptor)
