"""The categorical distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Counts, Levels, LevelsOf
from deciban.errors import DecibanError
from deciban.families.base import settle
from deciban.families.forms import Lookup
from deciban.families.smoothing import Smoothed, log_shares
from deciban.kernels.arrays import Floats
from deciban.tables import Column, label_key


@dataclass(frozen=True, kw_only=True, repr=False)
class Categorical(Smoothed):
    """One of several levels. Smoothing spreads over those seen and those declared in `levels`."""

    name = "categorical"
    kinds = ("category",)

    levels: Sequence[Any] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.levels, str):
            raise DecibanError(f"levels is {self.levels!r}. Give a list of levels.")
        levels = dict.fromkeys(label_key(level).strip() for level in self.levels)
        settle(self, levels=tuple(levels))

    def measures(self, column: Column) -> list[LevelsOf]:
        if isinstance(self.alpha, tuple) and len(self.alpha) != len(self.levels):
            raise DecibanError(
                f"Column {column.name!r} has {len(self.alpha)} alphas for {len(self.levels)} "
                "declared levels. Give one for each, or a mapping from level to alpha."
            )
        return [LevelsOf(column.name)]

    def _own_alphas(self) -> Mapping[str, float]:
        if isinstance(self.alpha, tuple):
            return dict(zip(self.levels, self.alpha, strict=True))
        return self.alpha if isinstance(self.alpha, Mapping) else {}

    def table(self, column: Column, counts: Counts) -> tuple[tuple[str, ...], Floats]:
        """The levels, sorted, and their counts: (levels, classes)."""
        tally = counts[LevelsOf(column.name)]
        assert tally.vocabulary is not None
        seen = tally.vocabulary.spell(np.flatnonzero(tally.seen()))
        levels = tuple(sorted({*seen, *self.levels, *self._own_alphas()}))
        ids = tally.vocabulary.word_ids(levels)
        table = np.zeros((len(levels), len(counts.classes)))
        table[ids >= 0] = tally.table[ids[ids >= 0]]
        return levels, table

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        levels, table = self.table(column, counts)
        own = self._own_alphas()
        smoothed = table + np.array([own.get(level, self.usual_alpha) for level in levels])[:, None]
        scores = np.zeros((len(levels) + 2, table.shape[1]))
        scores[:-2] = log_shares(smoothed, smoothed.sum(axis=0), len(levels))
        return [Lookup((Levels(column.name, levels),), scores)]

    def summary(self, column: Column, counts: Counts) -> str:
        n_levels = len(self.table(column, counts)[0])
        return f"{n_levels:,} level{'s' * (n_levels != 1)}"
