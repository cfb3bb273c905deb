"""Which of the files in a folder or an archive are images to be read."""

import os
from collections import Counter
from fnmatch import fnmatch

from lbpcore._cli import names
from lbpcore._cli.companions import Companions
from lbpcore._cli.messages import counted, say


class Selection:
    """Takes the files that match any pattern or, with none, those with an image's extension.

    It never takes one of the `companions`, and it counts the others that it passes over.
    """

    def __init__(self, patterns: list[str] | None, companions: dict[str, Companions]) -> None:
        self.companions = companions
        self._patterns = list(map(names.composed, patterns or ()))
        self._passed_over = Counter[str]()

    def takes(self, name: str) -> bool:
        """Tell whether the file of this name is an image to be read."""
        if self._patterns:
            is_wanted = any(fnmatch(names.composed(name), each) for each in self._patterns)
        else:
            is_wanted = names.is_image(name)
        if self.companions and self.is_companion(name) and (is_wanted or names.is_image(name)):
            return False
        if not is_wanted:
            self._passed_over[os.path.splitext(name)[1].lower() or "with none"] += 1
        return is_wanted

    def is_companion(self, name: str) -> bool:
        """Tell whether a file's name has the suffix of a mask or labels."""
        return any(each.is_one(name) for each in self.companions.values())

    def report(self, is_silent: bool = False) -> None:
        """Say what has been passed over, if anything has, and start to count again."""
        if self._passed_over and not is_silent:
            files = counted(self._passed_over.total(), "file")
            kinds = ", ".join(f"{n:,} {kind}" for kind, n in self._passed_over.most_common(5))
            if self._patterns:
                say(f"passed over {files} that --include does not match: {kinds}")
            else:
                advice = "To read any of them, give --include 'PATTERN'"
                say(f"passed over {files} without an image's extension: {kinds}. {advice}")
        self._passed_over.clear()
