"""Reading a text file of paths."""

import io
import os
from collections.abc import Iterator


def read_list(path: str) -> Iterator[str]:
    """Yield the paths in a text file. Windows may add a byte order mark, UTF-16 and quotes."""
    with open(path, "rb") as file:
        encoding = "utf-16" if file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        for line in io.TextIOWrapper(file, encoding, "surrogateescape"):
            name = line.removesuffix("\n")
            if name != name.strip() and not os.path.lexists(name):
                name = name.strip()
            if name:
                yield name[1:-1] if name[0] == name[-1] == '"' else name
