"""From images to feature rows, for scikit-learn."""

from collections.abc import Iterator
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lbpcore._batch.extract import Extractor, as_sources, extract
from lbpcore._descriptors.base import Descriptor
from lbpcore._descriptors.lbp import LBP
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, Pair


class TextureFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn a stack, or a list of images or paths, into one row of histograms each.

    Parameters
    ----------
    descriptor : Descriptor, optional
        Defaults to ``LBP()``.
    grid, norm, channel_axis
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
    >>> import numpy as np
    >>> TextureFeatures(grid=2).fit_transform(np.zeros((5, 32, 32))).shape
    (5, 40)
    """

    def __init__(
        self,
        descriptor: Descriptor | None = None,
        *,
        grid: Pair | None = None,
        norm: str | None = "l1",
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> None:
        self.descriptor = descriptor
        self.grid = grid
        self.norm = norm
        self.channel_axis = channel_axis
        self.workers = workers

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the descriptor on the images in X. y is ignored."""
        extractor = self._extractor(LBP() if self.descriptor is None else self.descriptor)
        sources = list(as_sources(X))
        if not sources:
            raise ValueError("X holds no images")
        n_channels = 1 if self.channel_axis is None else extractor.n_channels(sources[0])
        self.descriptor_ = extractor.fitted(sources, _workers.resolve(self.workers)).descriptor
        self.n_channels_ = n_channels
        return self

    def transform(self, X: Any) -> Array:
        """The ``(len(X), features)`` matrix."""
        check_is_fitted(self)
        settings = {"grid": self.grid, "norm": self.norm, "channel_axis": self.channel_axis}
        features = extract(self.descriptor_, X, workers=self.workers, **settings)  # type: ignore[arg-type]
        n_channels = features.shape[1] // self._extractor(self.descriptor_).n_features(1)
        if len(features) and n_channels != self.n_channels_:
            raise ValueError(f"X has {n_channels} channels, but fit saw {self.n_channels_}")
        return features

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `transform`."""
        images = list(X) if isinstance(X, Iterator) else X
        return self.fit(images, y).transform(images)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each column, from its channel, its cell and its bin."""
        check_is_fitted(self)
        return self._extractor(self.descriptor_).names(self.n_channels_).astype(object)

    def _extractor(self, descriptor: Descriptor) -> Extractor:
        return Extractor(descriptor, grid=self.grid, norm=self.norm, channel_axis=self.channel_axis)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
