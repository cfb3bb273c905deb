"""Writing to the terminal."""

import re
import sys


def printable(text: object) -> str:
    """Escape control characters, so that a file name cannot break a line or drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def say(message: str) -> None:
    """Write a message to stderr, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(f"lbpcore: {printable(message)}", file=sys.stderr)
