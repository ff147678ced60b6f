"""What the counts remember of one column, as a thing to compare new rows with."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from deciban.drift.shifts import Shift
from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Column

# Beyond this many unknown levels or words, the rarer ones are counted without their names.
_MOST_NAMED = 100_000


@dataclass(eq=False)
class Observed:
    """Sums over new rows: those with a value, a reference's own sums, and unknown items by name."""

    present: float
    sums: Floats
    unknown: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Observed") -> None:
        self.present, self.sums = self.present + other.present, self.sums + other.sums
        self.unknown.update(other.unknown)
        if len(self.unknown) > _MOST_NAMED:
            self.unknown = Counter(dict(self.unknown.most_common(_MOST_NAMED // 4)))


class Reference:
    """A column that had a value in `present` training rows. This base knows no more than that."""

    #: What a cell unlike any in training is called, if such cells can be told.
    strange_name = ""

    def __init__(self, column: Column, present: float) -> None:
        self.column, self.present = column, present

    def observe(self, batch: Batch) -> Observed:
        missing = np.isnan(batch.numbers(self.column.name))
        return Observed(batch.n_rows - int(missing.sum()), np.zeros(0))

    def compare(self, seen: Observed, level: float) -> Shift:
        """The shift in the values that are present. `level` is the p-value that counts as real."""
        return Shift()

    def strange(self, batch: Batch) -> tuple[int, int]:
        """How many values are of a sort that training hardly had, and how many there are."""
        return 0, 0
