"""What the counts remember of one column, as a thing to compare new rows with."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Column

# Beyond this many unknown levels or words, the rarer ones are counted without their names.
_MOST_NAMED = 100_000


@dataclass(frozen=True)
class Shift:
    """A population stability index, the p-value of no shift, and the shift in words.

    `surging` are the levels or words that have become many times as common, beyond chance.
    """

    psi: float = 0.0
    p_value: float = 1.0
    finding: str = ""
    surging: tuple[str, ...] = ()
    unknown: float | None = None


def between(before: Floats, after: Floats) -> tuple[float, float]:
    """The index between counts in the same slots, less what chance gives, and a G-test's p-value.

    >>> round(between(np.array([5e5, 5e5]), np.array([2e5, 8e5]))[0], 3)  # 0.3 · ln 4
    0.416
    """
    table = np.array([before, after])[:, before + after > 0]
    sizes, freedom = table.sum(axis=1, keepdims=True), table.shape[1] - 1
    if freedom < 1 or not sizes.all():
        return 0.0, 1.0
    # Half a row of the smaller sample keeps an empty slot finite.
    old, new = table / sizes + 0.5 / max(sizes.min(), 1)
    psi = (new - old) @ np.log(new / old) - freedom * (1 / sizes).sum()
    return max(float(psi), 0.0), g_test(table)[1]


def g_test(table: Floats) -> tuple[float, float]:
    """G less what chance gives, and the p-value, for a table with no empty row or column."""
    from scipy.special import chdtrc, xlogy

    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    g, freedom = 2 * xlogy(table, table / expected).sum(), (len(table) - 1) * (len(table.T) - 1)
    return float(g - freedom), float(chdtrc(freedom, max(g, 0.0)))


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
