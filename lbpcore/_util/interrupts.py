"""Stopping long walks, in the main thread and in the threads that work for it."""

from contextvars import ContextVar
from threading import Event

# In a worker thread, this holds an event for each parallel call that the thread is part of.
stop_events: ContextVar[tuple[Event, ...]] = ContextVar("stop_events", default=())


class Stopped(BaseException):
    """Ends a worker whose call has already failed or been interrupted."""


def checkpoint() -> None:
    """Raise if this thread should stop. In the main thread, running Python delivers Ctrl-C."""
    if any(event.is_set() for event in stop_events.get()):
        raise Stopped
