"""Evidence that never falls as a number rises, for a column that the user declared monotone."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from deciban.counts import Bins, CellsOf, Counts
from deciban.counts.saved import expect
from deciban.forms import Lookup
from deciban.kernels.arrays import Floats
from deciban.tables import Column, kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable


@dataclass(frozen=True, kw_only=True, repr=False)
class Rising(Tunable):
    """Fixed `heights`, one for each bin, which count against every class but `label`.

    The heights never fall and the weights are never negative. So the odds of `label` against each
    other class never fall either, whatever the counts become.
    """

    name = "rising"
    kinds = kinds_like("number", "date", "boolean")

    axis: Bins
    heights: tuple[float, ...]
    #: The key of the class.
    label: str

    def __post_init__(self) -> None:
        ends = (-math.inf, *self.heights, math.inf)
        sound = len(self.heights) == self.axis.size - 1 and all(map(math.isfinite, self.heights))
        expect(sound and all(a <= b for a, b in pairwise(ends)), "a rising view falls")

    def measures(self, column: Column) -> list[CellsOf]:
        # The score does not read them, but pictures and drift do.
        return [CellsOf((self.axis,))]

    def _table(self, counts: Counts) -> Floats:
        others = np.array([key != self.label for key in counts.keys])
        return np.outer([*self.heights, 0.0], -1.0 * others)

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        return [Lookup((self.axis,), self._table(counts))]

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        return self._table(counts).T.astype(np.float32).take(self.axis.slots(rows.batch), axis=1)

    def summary(self, column: Column, counts: Counts) -> str:
        return f"more never counts against {self.label}"
