"""Paths that do something when a worker process opens them. Workers import this module."""

import os
import time
import warnings
from pathlib import Path


class Probe(os.PathLike):
    """A path that calls `in_worker` whenever another process uses it."""

    def __init__(self, path):
        self.path = os.fspath(path)
        self.caller = os.getpid()

    def __fspath__(self):
        if os.getpid() != self.caller:
            self.in_worker()
        return self.path


class Meeting(Probe):
    """Signs in, and waits until two workers have. One worker alone would never get past it."""

    def in_worker(self):
        Path(f"worker{os.getpid()}").touch()
        deadline = time.monotonic() + 60
        while len(list(Path().glob("worker*"))) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.01)


class Endless(Probe):
    def in_worker(self):
        Path(f"worker{os.getpid()}").touch()
        time.sleep(600)


class Deadly(Probe):
    def in_worker(self):
        os._exit(1)


class DeadlyOnce(Probe):
    def in_worker(self):
        if not Path("died").exists():
            Path("died").touch()
            os._exit(1)


class Noisy(Probe):
    def in_worker(self):
        warnings.warn("from a worker", FutureWarning, stacklevel=1)


class Buggy(Probe):
    def in_worker(self):
        raise LookupError("a bug")
