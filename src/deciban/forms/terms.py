"""The pieces in which a form explains itself: terms for some rows, and items for a model."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Tokeniser
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Batch, Column

#: Decibans in one unit of natural log odds.
DECIBANS = 10 / math.log(10)

#: The value and the note of each of some terms.
Findings = list[tuple[Any, str]]


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each row, the position of the class to explain and of the class to set it against."""

    labels: Ints
    rivals: Ints

    def of(self, scores: Floats, lines: Ints | None = None, rows: Any = slice(None)) -> Floats:
        """The decibans in `scores[lines]`, where each line belongs to one of `rows`."""
        lines = np.arange(len(scores)) if lines is None else lines
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = scores[lines, self.labels[rows]] - scores[lines, self.rivals[rows]]
            return np.asarray(DECIBANS * gaps)

    def of_constant(self, scores: Floats) -> Floats:
        return self.of(scores[None], np.zeros(len(self.labels), np.intp))


@dataclass(frozen=True, eq=False)
class Terms:
    """Items of evidence. Spelling is slow, so `describe` gives only the values that are wanted.

    Terms of the same columns with equal keys list the same items, and are added. An item that
    all of them flag as `silent` gets the note `why`.
    """

    key: Hashable
    rows: Ints
    decibans: Floats
    describe: Callable[[Ints], Findings]
    silent: Flags | None = None
    why: str = ""
    #: Where the values are runs of a text's tokens: how it was cut, and their length.
    runs: tuple[Tokeniser, int] | None = None

    @classmethod
    def alike(cls, rows: Ints, decibans: Floats, value: Any, note: str) -> "Terms":
        return cls((value, note), rows, decibans, lambda items: [(value, note)] * len(items))

    def plus(self, other: "Terms") -> "Terms":
        silent = None if self.silent is None or other.silent is None else self.silent & other.silent
        with np.errstate(invalid="ignore"):
            return replace(self, decibans=self.decibans + other.decibans, silent=silent)

    def findings(self, items: Ints) -> Findings:
        found = self.describe(items)
        for at in () if self.silent is None else np.flatnonzero(self.silent[items]).tolist():
            found[at] = found[at][0], self.why
        return found


@dataclass(frozen=True, eq=False)
class Items:
    """Words, levels or cells, with their scores and their training rows: both (items, classes)."""

    scores: Floats
    counts: Floats
    #: From positions to names, unless the items mean nothing alone, as the bins of a number do not.
    spell: Callable[[Ints], Sequence[str]] | None = None
    #: Whether any number of them may be rare.
    sparse: bool = False


def cell_terms(columns: Sequence[Column], batch: Batch, decibans: Floats) -> Terms:
    """One term per row, whose value is the row's cell, or its cells in a pair."""

    def describe(rows: Ints) -> Findings:
        cells = [_cells(column, batch, rows) for column in columns]
        if len(columns) > 1:
            return [(values, "") for values in zip(*cells, strict=True)]
        return [(value, "missing" * (value is None)) for value in cells[0]]

    return Terms("cells", np.arange(batch.n_rows), decibans, describe)


def _cells(column: Column, batch: Batch, rows: Ints) -> list[Any]:
    if column.stored == "levels":
        levels = batch.levels(column.name)
        return [levels.values[code] if code >= 0 else None for code in levels.codes[rows].tolist()]
    return list(map(column.traits.value, batch.numbers(column.name)[rows].tolist()))
