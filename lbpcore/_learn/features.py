"""From images to feature rows, for scikit-learn."""

from collections.abc import Iterator
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lbpcore._batch import fitting
from lbpcore._batch.describing import Describer, Settings
from lbpcore._batch.extract import matrix, refuse
from lbpcore._batch.scheduling import Schedule
from lbpcore._batch.sources import Sources, snapshot
from lbpcore._descriptors.base import Descriptor, check_descriptor
from lbpcore._descriptors.fitting import Fitter
from lbpcore._descriptors.lbp import LBP
from lbpcore._util import threads
from lbpcore._util.public import Public
from lbpcore._util.types import Array


class TextureFeatures(TransformerMixin, BaseEstimator, metaclass=Public):  # type: ignore[misc]
    """Turn a stack, or a list of images or paths, into one row of histograms each.

    Parameters
    ----------
    descriptor : Descriptor, optional
        Defaults to ``LBP()``. `set_params` reaches into it, as in ``descriptor__R``.
    grid, norm, channel_axis : optional
        As for `extract`.
    workers : int, optional
        Threads. None is one, and -1 is all.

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
        inner = [name for name in params if name.startswith("descriptor__")]
        if inner:
            changes = {name.removeprefix("descriptor__"): params.pop(name) for name in inner}
            descriptor = _or_default(params.get("descriptor", self.descriptor))
            params["descriptor"] = descriptor.replace(**changes)
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the descriptor, which then refuses images on another scale if that matters to it.

        Parameters
        ----------
        X : array_like or iterable of array_like or path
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
        describer = self._describer(_or_default(self.descriptor))
        sources = Sources(X, channel_axis=self.channel_axis)
        first = sources.peek()
        if first is None:
            raise ValueError("X holds no images")
        n_channels = 1 if self.channel_axis is None else describer.n_channels(first)
        fitted = fitting.fitted(describer, sources, self._schedule(), skips_bad=False)
        self.descriptor_, self.n_channels_ = fitted.descriptor, n_channels
        return self

    def transform(self, X: Any) -> Array:
        """Describe images.

        Parameters
        ----------
        X : array_like or iterable of array_like or path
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
        describer = self._describer(self.descriptor_)
        sources = Sources(X, channel_axis=self.channel_axis)
        features = matrix(describer, sources, self._schedule(), refuse, describer.dtype)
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
            return self.fit_transform([snapshot(image, self.channel_axis) for image in X], y)
        sources = Sources(X, channel_axis=self.channel_axis)
        first = sources.peek()
        return self.fit([first.image] if first else [], y).transform(sources.images)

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
        return self._describer(self.descriptor_).names(self.n_channels_).astype(object)

    def _describer(self, descriptor: Descriptor) -> Describer:
        settings = Settings(grid=self.grid, norm=self.norm, channel_axis=self.channel_axis)
        return Describer(descriptor, settings)

    def _schedule(self) -> Schedule:
        return Schedule(threads.resolve(self.workers))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _or_default(descriptor: Descriptor | None) -> Descriptor:
    return LBP() if descriptor is None else check_descriptor("descriptor", descriptor)
