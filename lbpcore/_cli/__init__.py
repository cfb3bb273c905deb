"""The `lbpcore` command."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from lbpcore._cli import classifying, demo, evaluating, extracting, mapping, pictures, training
from lbpcore._cli.messages import say
from lbpcore._util.version import __version__

# Each module's `register` adds its commands. This is their order in the help.
_COMMAND_MODULES = demo, extracting, training, classifying, evaluating, mapping, pictures


class _PrintCMakeFolder(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        print(Path(__file__).resolve().parent.parent / "cmake")
        parser.exit()


def parser() -> argparse.ArgumentParser:
    """Build the parser of the whole command line."""
    top = argparse.ArgumentParser(prog="lbpcore", description="Texture features from image files.")
    top.add_argument("--version", action="version", version=f"lbpcore {__version__}")
    top.add_argument(
        "--cmake-dir", action=_PrintCMakeFolder, nargs=0, help="print the folder for find_package"
    )
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMAND_MODULES:
        module.register(commands)
    return top


def _write_any_name() -> None:
    """Let the output hold any file's name. Redirected on Windows, it would have a code page."""
    for stream, errors in (sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors=errors)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 1 if anything failed, and 2 for a wrong command line."""
    _write_any_name()
    arguments = parser().parse_args(argv)

    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # --max-pixels takes its place.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Temporary files are then removed.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, TypeError, ValueError, MemoryError, ModuleNotFoundError) as error:
        say(f"error: {str(error) or type(error).__name__}")
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return status
