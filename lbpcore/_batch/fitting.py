"""Fitting a descriptor on a batch of sources."""

from contextlib import closing
from functools import partial

from lbpcore._batch import scheduling
from lbpcore._batch.describing import Describer
from lbpcore._batch.scheduling import Schedule
from lbpcore._batch.sources import FAILURES, Batch, Sources
from lbpcore._descriptors.fitting import Fitter


def fitted(
    describer: Describer, sources: Sources, schedule: Schedule, skips_bad: bool
) -> Describer:
    """With a descriptor for a model. The sources are read only as far as it has things to learn."""
    learning = Fitter(describer.descriptor, in_a_model=True)
    if not learning.is_needed:
        return describer
    workers = schedule.threads_for_each(sources)

    def learn(batch: Batch) -> list[Exception]:
        errors = []
        for source in batch.sources():
            try:
                with describer.load(source._replace(labels=None)) as loaded:
                    for image in loaded.pages():
                        counter, pixels = partial(image.counter, workers=workers), image.pixels
                        learning.add_from(counter, pixels.shape, pixels.dtype, workers)
            except FAILURES as error:
                errors.append(source.blame(error))
        return errors

    first_error = None
    # The first good source sets the kind of pixel, so no other may overtake it.
    batches = scheduling.run(
        learn, sources, schedule._replace(cluster=None), must_wait=lambda: learning.dtype is None
    )
    with closing(batches):
        for _, _, errors in batches:
            if errors and not skips_bad:
                raise errors[0]
            first_error = first_error or next(iter(errors), None)
            if learning.is_complete:
                break
    if learning.dtype is None and first_error:
        raise ValueError(f"no image could be used: {first_error}")
    return describer.with_descriptor(learning.result())
