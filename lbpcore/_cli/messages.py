"""Writing to the terminal."""

import re
import sys


def printable(text: object) -> str:
    """Escape control characters, so that a file name cannot break a line or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, as in "1 class" or "2,000 files"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def say(message: str) -> None:
    """Write a message to stderr, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(f"lbpcore: {printable(message)}", file=sys.stderr)
