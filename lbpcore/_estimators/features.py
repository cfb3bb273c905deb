"""From images to feature rows, for scikit-learn."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lbpcore._descriptors import LBP, Descriptor, Fitter, check_descriptor, settings_by_name
from lbpcore._extraction import Describer, feature_matrix
from lbpcore._model import Features, fit_features
from lbpcore._scheduling import Schedule
from lbpcore._sources import Sources
from lbpcore._util.public import Public
from lbpcore._util.types import Array

_PREFIX = "descriptor__"


class TextureFeatures(TransformerMixin, BaseEstimator, metaclass=Public):  # type: ignore[misc]
    """Turn a stack, or any sources that `extract` takes, into one row of histograms each.

    Parameters
    ----------
    descriptor : Descriptor or str, optional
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
        descriptor: Descriptor | str | None = None,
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
        if deep:
            with suppress(OSError, TypeError, ValueError):  # A bad descriptor is `fit`'s error.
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
        descriptor = _or_default(self.descriptor)
        schedule = Schedule.checked(self.workers)
        fitted = fit_features(descriptor, self.get_params(deep=False), self._sources(X), schedule)
        self.descriptor_ = fitted.descriptor
        self.n_channels_ = fitted.n_channels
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
        describer = _describer_of(self)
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
        return _describer_of(self).names(self.n_channels_).astype(object)

    def _sources(self, X: Any) -> Sources:
        return Sources(X, channel_axis=self.channel_axis)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def features_of(transformer: TextureFeatures) -> Features:
    """Give what a fitted transformer stands for. It needs no file that a string named."""
    check_is_fitted(transformer)
    parameters = transformer.get_params(deep=False)
    if isinstance(transformer.descriptor, str):
        parameters["descriptor"] = transformer.descriptor_
    return Features(transformer.descriptor_, transformer.n_channels_, parameters)


def transformer_of(features: Features) -> TextureFeatures:
    """Make the fitted transformer that stands for a model's features."""
    transformer = TextureFeatures(**features.parameters)
    transformer.descriptor_ = features.descriptor
    transformer.n_channels_ = features.n_channels
    return transformer


def _describer_of(transformer: TextureFeatures) -> Describer:
    check_is_fitted(transformer)
    # `get_params` would take a sixth of the time for a small image.
    features = Features(transformer.descriptor_, transformer.n_channels_, transformer.__dict__)
    return Describer(features.descriptor, features.settings())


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


def _or_default(descriptor: Descriptor | str | None) -> Descriptor:
    return LBP() if descriptor is None else check_descriptor("descriptor", descriptor)
