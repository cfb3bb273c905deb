"""Progress bars for the steps that come after the images are read."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from lbpcore._scheduling import Schedule

Step = TypeVar("Step")


def shown(steps: Sequence[Step], title: str, unit: str, schedule: Schedule) -> Iterable[Step]:
    """Go over some steps, with a bar if the schedule asks for progress."""
    if not schedule.progress:
        return steps
    from tqdm.auto import tqdm

    return tqdm(steps, title, unit=unit)
