"""What the batches that have been timed say about those to come."""

from lbpcore._scheduling.budget import Budget

# Opening an image holds the GIL for about 50 us. Threads wait for each other unless it is a small
# part of the image's time.
SLOW_IMAGE_SECONDS = 2.5e-4
_WORTH_THREADS_SECONDS = 1e-3
# Starting processes takes a large part of a second. Where threads scale well, it is repaid slowly.
_WORTH_PROCESSES_SECONDS = 0.6
_WORTH_PROCESSES_OVER_THREADS_SECONDS = 5


class Pace:
    """The pace of a job of `count` sources, which is None for an iterator.

    Attributes
    ----------
    latest : Budget or None
        What the last batch to finish used.
    """

    def __init__(self, count: int | None, n_finished: int) -> None:
        self.count = count
        self.n_finished = n_finished
        self.latest: Budget | None = None
        self._seconds_each = [0.0, 0.0]  # These are for a source of the last two batches.

    def note(self, used: Budget) -> None:
        """Take in the time of a batch that has finished."""
        self.latest = used
        self._seconds_each = [self._seconds_each[1], used.seconds / used.n_sources]

    @property
    def n_left(self) -> int:
        """The number of sources that are not done. An iterator may have as many again to come."""
        return self.n_finished + 1 if self.count is None else self.count - self.n_finished

    @property
    def suits_threads(self) -> bool:
        """Whether threads would gain."""
        if self.latest is None or self.n_left * self._seconds_each[1] < _WORTH_THREADS_SECONDS:
            return False
        return self.latest.seconds > SLOW_IMAGE_SECONDS * self.latest.n_opened

    @property
    def suits_processes(self) -> bool:
        """Whether processes would gain. Two batches must agree, since the first loads decoders."""
        seconds_left = self.n_left * min(self._seconds_each)
        if self.suits_threads:
            return seconds_left > _WORTH_PROCESSES_OVER_THREADS_SECONDS
        return seconds_left > _WORTH_PROCESSES_SECONDS

    def n_within(self, seconds: float, n_bytes: float) -> float:
        """Return how many sources would stay within this time and this size of results."""
        latest = self.latest
        assert latest is not None
        share = max(latest.seconds / seconds, latest.n_bytes / n_bytes, 1e-9)
        return latest.n_sources / share
