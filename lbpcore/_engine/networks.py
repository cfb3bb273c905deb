"""Sorting networks that find the medians of several rows at once.

Each row of a window is sorted. The windows of neighbouring rows have most of those in common, so
what they share is merged once, and only the ranks that can still be a median are kept. This is
the separable network of A. Adams, "Fast median filters using separable sorting networks", 2021.
"""

from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from lbpcore._util.types import Array


class Program(NamedTuple):
    """The inputs fill the first slots, row by row. A swap is (a, b, lower, higher), with -1 for a
    result that is not needed. `results` has the slot of each row's median.
    """

    rows: int
    swaps: Array
    results: Array
    n_slots: int


class _Builder:
    """Values are numbered: the inputs, then the lower and the higher result of each swap."""

    def __init__(self, size: int, rows: int) -> None:
        self.size, self.n_inputs = size, (rows + size - 1) * size
        self.swaps: list[tuple[int, int]] = []
        self.sorted_rows: dict[int, list[int]] = {}

    def merge(self, a: list[int], b: list[int]) -> list[int]:
        """Batcher's odd-even merge of two sorted lists."""
        if not a or not b:
            return a + b
        if len(a) == len(b) == 1:
            self.swaps.append((a[0], b[0]))
            lower = self.n_inputs + 2 * len(self.swaps) - 2
            return [lower, lower + 1]
        evens, odds = self.merge(a[::2], b[::2]), self.merge(a[1::2], b[1::2])
        pairs = (self.merge(odds[i : i + 1], evens[i + 1 : i + 2]) for i in range(len(evens)))
        return [evens[0], *chain.from_iterable(pairs)]

    def sort(self, values: list[int]) -> list[int]:
        half = len(values) // 2
        return self.merge(self.sort(values[:half]), self.sort(values[half:])) if half else values

    def sort_rows(self, rows: list[int]) -> list[int]:
        if half := len(rows) // 2:
            return self.merge(self.sort_rows(rows[:half]), self.sort_rows(rows[half:]))
        if rows and rows[0] not in self.sorted_rows:
            inputs = range(rows[0] * self.size, (rows[0] + 1) * self.size)
            self.sorted_rows[rows[0]] = self.sort(list(inputs))
        return self.sorted_rows[rows[0]] if rows else []

    def medians(self, first: int, stop: int, merged: range, candidates: list[int]) -> list[int]:
        """Of the windows that start in these rows, given the candidates from the rows `merged`."""
        common = range(stop - 1, first + self.size)
        new = self.sort_rows([row for row in common if row not in merged])
        candidates = self.merge(candidates, new)
        # With n values still to come, only the middle n + 1 can be the median.
        excess = max(len(candidates) - 1 - (self.size - len(common)) * self.size, 0) // 2
        candidates = candidates[excess : len(candidates) - excess]
        if stop - first == 1:
            return candidates
        middle = (first + stop) // 2
        halves = (first, middle), (middle, stop)
        return [median for half in halves for median in self.medians(*half, common, candidates)]

    def by_depth(self) -> list[int]:
        """An order of the swaps in which few must wait for the one before to store its results."""
        depths = [0] * self.n_inputs
        for a, b in self.swaps:
            depths += [max(depths[a], depths[b]) + 1] * 2
        return sorted(range(len(self.swaps)), key=lambda index: depths[self.n_inputs + 2 * index])


@cache
def median_program(size: int) -> Program:
    rows = 4 if size < 9 else 8  # the kernel for size 3 counts on it
    builder = _Builder(size, rows)
    results = builder.medians(0, rows, range(0), [])

    # Backwards: drop what no median needs, and note which swap is the last to read each value.
    needed, kept = set(results), []
    for index in reversed(builder.by_depth()):
        inputs, lower = builder.swaps[index], builder.n_inputs + 2 * index
        outputs = [value if value in needed else None for value in (lower, lower + 1)]
        if outputs != [None, None]:
            kept.append((inputs, outputs, [value for value in inputs if value not in needed]))
            needed.update(inputs)

    slots = {value: value for value in range(builder.n_inputs)}
    free, n_slots, swaps = list[int](), builder.n_inputs, []
    for inputs, outputs, spent in reversed(kept):
        swap = [slots[value] for value in inputs]
        free += [slots[value] for value in spent]
        for output in outputs:
            if output is not None:
                slots[output] = free.pop() if free else n_slots
                n_slots = max(n_slots, slots[output] + 1)
            swap.append(-1 if output is None else slots[output])
        swaps.append(swap)
    return Program(
        rows,
        np.array(swaps, np.int32).reshape(-1, 4),
        np.array([slots[value] for value in results], np.int32),
        n_slots,
    )
