"""Scoring a row that lacks cells which training nearly always had.

Weights that were fitted to complete rows cancel each other, so that some of them alone can be
wildly wrong. A tuned model therefore has two more sets of weights, for rows of which about half
and hardly anything is known. A row's gaps decide its shares of the three.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deciban.forms import Form
from deciban.kernels.arrays import Flags, Floats, byte_lengths
from deciban.tables import Batch, Column


@dataclass(frozen=True, eq=False)
class Part:
    """It adds (shares · factors) × (offsets + Σ form) to a row's score."""

    forms: tuple[Form, ...]
    offsets: Floats
    factors: Floats


@dataclass(frozen=True, eq=False)
class Gaps:
    """Three ramps each rise from 0 to 1 with a row's gaps: clip(starts + missing · costs, 0, 1).

    The first follows the importance of the unexpected gaps, and the second how unusual all the
    gaps are. Together they move a row off the weights of complete rows. The third moves it on from
    those of half-known rows to the last. `costs` is (columns, 3).
    """

    columns: tuple[Column, ...]
    starts: Floats
    costs: Floats
    #: Called only once a row has a gap, since every update makes a new scorer.
    make_parts: Callable[[], Sequence[Part]]

    @property
    def parts(self) -> Sequence[Part]:
        return self.make_parts()

    def shares(self, missing: Flags) -> Floats:
        """Each row's shares of the three sets of weights, from its gaps: (rows, 3)."""
        important, unusual, little_known = (self.starts + missing @ self.costs).clip(0, 1).T
        moved = np.minimum(important + unusual, 1)
        return np.column_stack([1 - moved, moved * (1 - little_known), moved * little_known])

    def unknown(self, names: Collection[str]) -> "Gaps":
        """The same, where a gap in one of these columns never passes for one of training's."""
        is_named = np.array([column.name in names for column in self.columns])
        is_usual = is_named & (self.costs[:, 0] == 0)
        return replace(self, costs=self.costs + np.outer(is_usual, [1, 0, 0]))


def missing_cells(batch: Batch, columns: Collection[Column]) -> Flags:
    """Which cells are gaps, (rows, columns), in columns of numbers, levels or texts."""
    missing = np.empty((len(columns), batch.n_rows), bool)
    for line, column in zip(missing, columns, strict=True):
        if column.stored == "numbers":
            line[:] = ~np.isfinite(batch.raw_numbers(column.name))
        elif column.stored == "levels":
            line[:] = batch.levels(column.name).codes < 0
        else:
            line[:] = byte_lengths(batch.text(column.name)) == 0
    return missing.T
