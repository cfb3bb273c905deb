"""What every descriptor can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from lbpcore._engine.operators import Operator
from lbpcore._engine.plan import Plan
from lbpcore._execution import histograms as _histograms
from lbpcore._execution import inputs as _images
from lbpcore._execution import walks as _passes
from lbpcore._util import threads as _workers
from lbpcore._util.types import Array, ArrayLike, Border, Pair


class Descriptor(ABC):
    """A way to give each pixel a code. Immutable, comparable, picklable and thread-safe.

    Attributes
    ----------
    n_bins : int
        The number of possible codes, and the length of a histogram.
    halo : int
        How many pixels a code reads on each side of its centre.
    """

    n_bins: int
    halo: int
    _settings: dict[str, Any]

    def _define(self, *, n_bins: int, halo: int, **settings: Any) -> None:
        """Set the attributes. The settings say all there is to say, and `_rebuild` takes them."""
        for value in settings.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(settings, n_bins=n_bins, halo=halo, _settings=settings)

    @classmethod
    def _rebuild(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    @abstractmethod
    def _outputs(self) -> list[list[Operator]]:
        """For each histogram side by side, the operators whose joint code it counts."""

    @abstractmethod
    def _names(self) -> Iterable[str]: ...

    def _leaves(self) -> list["Descriptor"]:
        """The descriptors that this one combines, or else itself."""
        return [self]

    def _replacing(self, leaves: Mapping[Any, "Descriptor"]) -> "Descriptor":
        return leaves.get(self, self)

    def _check_pixels(self, dtype: np.dtype[Any]) -> None:  # noqa: B027
        """Refuse pixels on another scale than this descriptor's numbers."""

    def bin_names(self) -> list[str]:
        """A distinct name for each bin of the histogram."""
        _histograms.check_bins(self.n_bins)
        return list(self._names())

    def codes(
        self,
        image: ArrayLike,
        *,
        channel_axis: int | None = None,
        out: Array | None = None,
        workers: int | None = None,
    ) -> Array:
        """The code of every pixel.

        Parameters
        ----------
        image : array_like
            Rows and columns are the last two axes; axes before them are a stack.
        channel_axis : int, optional
            The axis of colour channels. It becomes the last stack axis.
        out : ndarray, optional
            Where to write. It must have the result's shape and dtype, and not overlap `image`.
        workers : int, optional
            Threads. None is one, and -1 is all.

        Returns
        -------
        ndarray
            In the smallest unsigned dtype that holds ``n_bins - 1``. A ``"valid"`` border makes it
            smaller than the image by `halo` on each side.
        """
        dtype, pixels = self._code_dtype, whole_pixels(image, channel_axis)
        self._check_pixels(pixels.dtype)
        return _passes.store(self._plan, pixels, dtype, out, _workers.resolve(workers))

    def histogram(
        self,
        image: ArrayLike,
        *,
        grid: Pair | None = None,
        window: Pair | None = None,
        step: Pair | None = None,
        labels: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        norm: str | None = None,
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> Array:
        """Count the codes, over the whole image or in regions. No code image is made.

        A code counts in the region that holds its centre, and reads its real surroundings.

        Parameters
        ----------
        image : array_like
            As for `codes`. Codes that would read a masked pixel of a ``numpy.ma`` array, or a NaN
            that `mask` excludes, are not counted.
        grid : int or (int, int), optional
            The number of even cells down and across.
        window, step : int or (int, int), optional
            The size and spacing of windows. `step` defaults to `window`.
        labels : array_like of int, optional
            A region for each label from 0 to the highest. Negative labels are left out.
        mask : array_like of bool, optional
            The centres to count.
        norm : {None, "l1", "l2", "hellinger"}
            None gives int64 counts, the others float32.
        channel_axis, workers
            As for `codes`.

        Returns
        -------
        ndarray
            The stack's axes, then the regions' axes, then `n_bins`.
        """
        pixels, nodata = _images.as_stack(image, channel_axis)
        self._check_pixels(pixels.dtype)
        has_channels = channel_axis is not None
        if mask is not None:
            mask = _images.spread("mask", _images.as_mask("mask", mask), pixels.shape, has_channels)
        if labels is not None:
            labels = _images.spread("labels", _images.as_labels(labels), pixels.shape, has_channels)
        return _histograms.histogram(
            self._counting_plan,
            pixels,
            grid=grid,
            window=window,
            step=step,
            labels=labels,
            mask=mask,
            nodata=nodata,
            norm=norm,
            workers=_workers.resolve(workers),
        )

    def fitted(
        self,
        images: ArrayLike | Iterable[ArrayLike],
        *,
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> Self:
        """A descriptor that is ready to use: every `VAR` in it without cuts has learnt them.

        Parameters
        ----------
        images : ndarray or iterable of array_like
            A stack, or images of any sizes. They are read once, and only if there is a need.
        channel_axis : {None, -1, -3}
            The axis of colour channels, whose values are pooled.
        workers : int, optional
            Threads. None is one, and -1 is all.
        """
        from lbpcore._descriptors.var import Learning  # which builds on this module

        _images.check_batch_axis(channel_axis)
        learning, threads = Learning(self), _workers.resolve(workers)
        if not learning.is_needed:
            return self
        for image in _images.training_set(images):
            learning.add(image, channel_axis, threads)
        return learning.result()  # type: ignore[return-value]

    @cached_property
    def _plan(self) -> Plan:
        return _shared_plan(self)

    @cached_property
    def _counting_plan(self) -> Plan:
        for leaf_or_joint in self._side_by_side():
            _histograms.check_bins(leaf_or_joint.n_bins)
        return self._plan

    def _side_by_side(self) -> list["Descriptor"]:
        """The descriptors with one code image each, whose histograms make up this one's."""
        return [self]

    @cached_property
    def _code_dtype(self) -> np.dtype[Any]:
        if self._side_by_side() != [self]:
            raise TypeError(
                f"{type(self).__name__} has no single code image: call codes on each of its .parts"
            )
        return np.min_scalar_type(self.n_bins - 1)

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        return type(self), *(
            (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value
            for value in self._settings.values()
        )

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Descriptor) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, (self._settings,)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: make a new one to change {name}")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"

    def _arguments(self) -> Iterable[str]:
        for name, value in self._settings.items():
            if isinstance(value, np.ndarray):
                yield f"{name}=<{value.size} values>"
            elif value is not None:
                yield f"{name}={value!r}"


@lru_cache(maxsize=32)
def _shared_plan(descriptor: Descriptor) -> Plan:
    """Equal descriptors share a plan, so making one anew for each image costs little."""
    return Plan(descriptor._outputs())


def whole_pixels(image: ArrayLike, channel_axis: int | None) -> Array:
    """A stack without no-data."""
    pixels, nodata = _images.as_stack(image, channel_axis)
    refuse_no_data(nodata is not None)
    return pixels


def refuse_no_data(is_masked: bool) -> None:
    if is_masked:
        raise ValueError(
            "image has masked pixels, which a code image cannot mark: fill them, or use histogram"
        )


def per_axis(border: Border) -> tuple[str, str]:
    return (border, border) if isinstance(border, str) else border


def check_descriptor(name: str, value: object) -> Descriptor:
    if not isinstance(value, Descriptor):
        raise TypeError(f"{name} must be a descriptor such as LBP(8, 1), not {value!r}")
    return value
