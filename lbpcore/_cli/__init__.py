"""The `lbpcore` command."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from lbpcore._batch.sources import FAILURES
from lbpcore._cli.arguments import parser
from lbpcore._cli.messages import say


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 1 if anything failed, and 2 for a wrong command line."""
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a file name is whatever bytes it is

    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # --max-pixels takes its place
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (*FAILURES, ModuleNotFoundError) as error:
        say(f"error: {str(error) or type(error).__name__}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return status
