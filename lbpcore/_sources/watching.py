"""Noticing that an iterator changes the files whose paths it gives."""

import os
import time
from dataclasses import dataclass
from typing import Any

from lbpcore._readers import BadSource


@dataclass(frozen=True, slots=True)
class WatchedPath:
    """A path that will be read later, with the state that its file must then still have."""

    path: Any
    state: tuple[int, ...]

    def __fspath__(self) -> str:
        return os.fsdecode(self.path)

    def check_unchanged(self) -> None:
        if state_of(os.stat(self.path)) != self.state:
            raise BadSource(
                f"{os.fspath(self)} changed after the iterator gave it, and before it was read: "
                "yield its bytes instead"
            )


def state_of(status: os.stat_result) -> tuple[int, ...]:
    """Give what tells a file from another. Outside Windows, no program can set `st_ctime`."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def has_changed_since(status: os.stat_result, start_ns: int) -> bool:
    """Tell whether a file was written between some moment and now. A later date says nothing."""
    now = time.time_ns()
    for changed in status.st_ctime_ns, status.st_mtime_ns:
        # A file system's clock is coarse: by as much as two seconds if it counts only whole ones.
        lag = 50_000_000 if changed % 10**9 else 2 * 10**9
        if start_ns - lag < changed < now + lag:
            return True
    return False
