"""Write the median filters' sorting networks as straight-line Cython. setup.py runs this.

A *step* sorts two more rows of a window, and gives the medians of two windows, one above the other.
Those have all but one row in common, so the common rows are merged once. A step also records what
it has sorted and merged, for the steps below. The method follows A. Adams, "Fast median filters
using separable sorting networks", 2021. medians.pxi runs the steps.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SIZES = (3, 5, 7, 9)


class PixelKind(NamedTuple):
    """The Cython names that handle one type of pixel."""

    vector: str
    minimum: str
    maximum: str
    suffix: str  # of its load and store in medians.pxi


KINDS = (
    PixelKind("Lanes", "min8", "max8", "uint8"),
    PixelKind("Lanes", "min16", "max16", "int16"),
    PixelKind("Floats", "min_f", "max_f", "float32"),
    PixelKind("Doubles", "min_d", "max_d", "float64"),
)


class Statement(NamedTuple):
    """A line of code. Its text has the fields of a `PixelKind` in braces."""

    text: str
    reads: tuple[str, ...]
    defines: str | None  # None if the line is there for its effect


@dataclass
class Step:
    """The statements of one step. A sorted list is the names of its variables, lowest first."""

    size: int
    statements: list[Statement] = field(default_factory=list)
    record_length: int = 0

    def define(self, expression: str, *reads: str) -> str:
        name = f"v{len(self.statements)}"
        self.statements.append(Statement(f"{name} = {expression}", reads, name))
        return name

    def run(self, text: str, *reads: str) -> None:
        self.statements.append(Statement(text, reads, None))

    def merge(self, a: list[str], b: list[str]) -> list[str]:
        """Merge two sorted lists by Batcher's odd-even method."""
        if not a or not b:
            return a + b
        if len(a) == len(b) == 1:
            lower = self.define(f"{{minimum}}({a[0]}, {b[0]})", *a, *b)
            higher = self.define(f"{{maximum}}({a[0]}, {b[0]})", *a, *b)
            return [lower, higher]
        evens = self.merge(a[::2], b[::2])
        odds = self.merge(a[1::2], b[1::2])
        merged = evens[:1]
        for i in range(len(evens)):
            merged += self.merge(odds[i : i + 1], evens[i + 1 : i + 2])
        return merged

    def sort(self, values: list[str]) -> list[str]:
        half = len(values) // 2
        return self.merge(self.sort(values[:half]), self.sort(values[half:])) if half else values

    def sort_row(self, row: str) -> list[str]:
        loads = (f"load_{{suffix}}({row} + x, {k}, bias)" for k in range(self.size))
        return self.sort([self.define(load) for load in loads])

    def candidates(self, values: list[str], rows_to_come: int) -> list[str]:
        """Keep what can still be the median: with n values to come, the middle n + 1."""
        excess = max(len(values) - 1 - rows_to_come * self.size, 0) // 2
        return values[excess : len(values) - excess]

    def record(self, values: list[str]) -> range:
        """Store values for later steps, and return their places in the record."""
        places = range(self.record_length, self.record_length + len(values))
        self.record_length = places.stop
        for place, value in zip(places, values, strict=True):
            self.run(f"records0[at + {place}] = {value}", value)
        return places

    def recall(self, places: range, steps_ago: int) -> list[str]:
        return [self.define(f"records{steps_ago}[at + {place}]") for place in places]

    def live_statements(self) -> list[Statement]:
        """Return the statements, less those whose value nothing needs."""
        needed: set[str] = set()
        live = []
        for statement in reversed(self.statements):
            if statement.defines is None or statement.defines in needed:
                needed.update(statement.reads)
                live.append(statement)
        return live[::-1]


def build_step(size: int) -> Step:
    step = Step(size)
    upper = step.sort_row("upper")
    uppers = step.record(upper)
    lower = step.sort_row("lower")
    lowers = step.record(lower)

    # The rows that both windows have end with `upper`, and are merged in pairs.
    common = step.merge(step.recall(lowers, 1), upper)
    if size > 3:
        pairs = step.record(common)
        common = step.candidates(step.merge(step.recall(pairs, 1), common), size - 4)
    if size == 9:
        fours = step.record(common)
    step.run("if not upper_out: continue")
    if size == 7:
        common = step.merge(step.recall(pairs, 2), common)
    if size == 9:
        common = step.merge(step.recall(fours, 2), common)
    common = step.candidates(common, 1)

    for out, own_row in (("lower_out", lower), ("upper_out", step.recall(uppers, size // 2))):
        (median,) = step.candidates(step.merge(common, own_row), 0)
        step.run(f"store_{{suffix}}({out} + x, {median}, bias)", median)
    return step


def function_lines(step: Step, kind: PixelKind) -> list[str]:
    statements = step.live_statements()
    names = ", ".join(statement.defines for statement in statements if statement.defines)
    records = [
        f"    cdef {kind.vector}* records{ago} = <{kind.vector}*>step.records[{ago}]"
        for ago in range(step.size // 2 + 1)
    ]
    return [
        f"cdef void median_step_{step.size}_{kind.suffix}(const MedianStep* step) noexcept nogil:",
        "    cdef const char* upper = step.upper",
        "    cdef const char* lower = step.lower",
        "    cdef char* upper_out = step.upper_out",
        "    cdef char* lower_out = step.lower_out",
        "    cdef Lanes bias = splat16(step.bias)",
        "    cdef Py_ssize_t i, x, at, last = step.last",
        f"    cdef {kind.vector} {names}",
        *records,
        "    for i in range(step.n_vectors):",
        "        x = min(i * BYTES, last)",
        f"        at = i * {step.record_length}",
        *("        " + statement.text.format(**kind._asdict()) for statement in statements),
    ]


def generate(path: Path) -> None:
    """Write the steps, and the tables through which medians.pxi finds them."""
    lines = ["# Generated by tools/generate_medians.py."]
    for row, size in enumerate(SIZES):
        step = build_step(size)
        lines.append(f"RECORD_LENGTHS[{row}] = {step.record_length}")
        for column, kind in enumerate(KINDS):
            lines += function_lines(step, kind)
            lines.append(f"MEDIAN_STEPS[{row}][{column}] = median_step_{size}_{kind.suffix}")
    text = "\n".join(lines) + "\n"
    if not path.exists() or path.read_text() != text:  # a newer file would be compiled again
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
