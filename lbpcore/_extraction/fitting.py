"""Fitting a descriptor on a batch of sources."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lbpcore._descriptors import Descriptor, Fitter
from lbpcore._extraction.describing import Describer, Settings
from lbpcore._scheduling import Budget, Deferred, Schedule, ordered_map
from lbpcore._sources import Batch, Failure, OpenSource, Page, Sources, is_one_source
from lbpcore._util import inputs


def fit_descriptor(descriptor: Any, images: Any, channel_axis: int | None, workers: Any) -> Any:
    """Do the work of `Descriptor.fitted`. `images` is one source, or an iterable of them."""
    sources = [images] if is_one_source(images) else inputs.training_set(images)
    describer = Describer(descriptor, Settings(channel_axis=channel_axis))
    given = Sources(sources, channel_axis=channel_axis)
    return fit_on_sources(describer, given, Schedule.checked(workers), in_a_model=False)


def fit_on_sources(
    describer: Describer,
    sources: Sources,
    schedule: Schedule,
    skips_bad: bool = False,
    in_a_model: bool = True,
) -> Descriptor:
    """Fit a describer's descriptor. The sources are read only as far as it has things to learn."""
    fitter = Fitter(describer.descriptor, in_a_model)
    if not fitter.is_needed:
        return describer.descriptor
    work = _FitBatch(describer, fitter)

    # The first good source sets the kind of pixel, so no other may overtake it.
    first_error = None
    while fitter.dtype is None and (batch := sources.draw(1)):
        for result in Budget(threads=schedule.workers).spend(work, batch):
            if isinstance(result, Failure) and not skips_bad:
                raise result.error
            first_error = first_error or (result and result.error)
    if fitter.dtype is None and first_error:
        raise ValueError(f"no image could be used: {first_error}")

    if not fitter.is_complete:
        # Only our own workers are sure to get a copy of the fitter for each batch.
        own_workers = schedule._replace(executor=None)
        with closing(ordered_map(work, sources, own_workers)) as results:
            for _, result in results:
                if isinstance(result, Fitter):
                    fitter.merge(result)
                elif isinstance(result, Failure) and not skips_bad:
                    raise result.error
    fitted: Descriptor = fitter.result()
    return fitted


@dataclass
class _FitBatch:
    """The work of adding a batch to a fitter.

    Threads share the caller's fitter. Another process gets an empty copy, and sends that back.
    """

    describer: Describer
    fitter: Fitter
    is_copy: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _FitBatch, (self.describer, self.fitter.empty_copy(), True)

    def __call__(self, batch: Batch, budget: Budget) -> Generator[Any, None, None]:
        without_labels = replace(batch, labels=None)
        yield from budget.each_source(
            without_labels, self.describer.open, partial(self._add, budget)
        )
        if self.is_copy:
            yield self.fitter

    def _add(self, budget: Budget, opened: OpenSource, number: int) -> Iterator[Deferred | None]:
        if budget.defers(opened):
            yield Deferred(number)
            return
        image = opened.image
        workers = budget.threads
        is_read_whole = not (image.chunks or image.has_separate_pages or opened.mask)
        for page in [Page(image.read())] if is_read_whole else opened.pages():
            self.fitter.add(page.blocks(), workers)
        yield None  # It is done, and has no result of its own.
