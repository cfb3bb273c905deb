"""Fitting a descriptor, from one pass over the training images."""

import threading
from collections.abc import Callable
from typing import Any

from lbpcore._engine.plan import Plan
from lbpcore._execution import inputs, walks
from lbpcore._execution.inputs import MaskedStack
from lbpcore._execution.sketches import Sketcher
from lbpcore._util.types import DType


class Learning:
    """Threads may add images at once. The first sets the kind of pixel."""

    def __init__(self, descriptor: Any, in_a_model: bool = False) -> None:
        self.descriptor, self.in_a_model = descriptor, in_a_model
        self.is_needed: bool = descriptor._can_learn(in_a_model)
        self.dtype: DType | None = None
        self.sketcher: Sketcher | None = None
        self.lock = threading.Lock()

    @property
    def is_complete(self) -> bool:
        """Whether more images would change nothing: all that it wanted was their kind."""
        return self.dtype is not None and self.sketcher is None

    def add(self, masked_stack: MaskedStack, workers: int) -> None:
        pixels = masked_stack.pixels
        self.add_from(
            lambda plan: walks.ArrayCounter(plan, masked_stack, 1),
            pixels.shape,
            pixels.dtype,
            workers,
        )

    def add_from(
        self,
        counter: Callable[[Plan], walks.Counter],
        shape: tuple[int, ...],
        dtype: DType,
        workers: int,
    ) -> None:
        with self.lock:
            if self.dtype is None:  # it sets the kind only once it has proved to be good
                lessons = self.descriptor._lessons(dtype, self.in_a_model)
                sketcher = Sketcher(lessons) if lessons else None
                _add(sketcher, counter, shape, dtype, workers)
                self.dtype, self.sketcher = dtype, sketcher
                return
        inputs.same_kind(inputs.pixel_kind(self.dtype), dtype)
        _add(self.sketcher, counter, shape, dtype, workers)

    def result(self) -> Any:
        sketches = self.sketcher.result() if self.sketcher else []
        if self.dtype is None or not all(sketch.bins.size for sketch in sketches):
            raise ValueError("images hold no pixels to fit the descriptor on")
        return self.descriptor._taught(iter(sketches), self.dtype, self.in_a_model)


def _add(
    sketcher: Sketcher | None,
    counter: Callable[[Plan], walks.Counter],
    shape: tuple[int, ...],
    dtype: DType,
    workers: int,
) -> None:
    if sketcher:
        walks.check(sketcher.plan, shape, dtype)
        sketcher.add(counter(sketcher.plan), shape, workers)
