"""Comparing levels, words and the entries of vectors."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from deciban.counts import Tally, TokensOf
from deciban.display.wording import share
from deciban.drift.base import Observed, Reference, Shift, between
from deciban.errors import listing
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column

# An item has a slot to itself if the smaller sample can expect it this often.
_FEWEST_EXPECTED = 5
# An item surges if it gains this share of the rows, and is this many times as common as it was.
_SURGE_SHARE = 0.01
_SURGE_FACTOR = 3
_MOST_SURGING = 10
# With more levels than this to a row, unknown ones are to be expected.
_MOSTLY_UNIQUE = 0.25


class Items(Reference, ABC):
    """`observe` sums the rows that hold each known item, and last those of all unknown ones."""

    strange_name = "unknown"
    noun: str

    def __init__(self, column: Column, counted: Tally, unit: float) -> None:
        super().__init__(column, float(counted.rows.sum()) / unit)
        self._counted, self._unit = counted, unit

    @cached_property
    def _amounts(self) -> Floats:
        return self._counted.sums() / self._unit

    def _known(self, ids: Ints) -> Ints:
        """The ids, with one past the last for an item that is new or was forgotten."""
        known = ids >= 0
        known[known] = self._counted.seen(ids[known])
        return np.where(known, ids, self._counted.size)

    def _summed(self, ids: Ints, values: Floats) -> Floats:
        return np.bincount(ids, values, self._counted.size + 1).astype(np.float64)

    @abstractmethod
    def _in_rows(self, seen: Observed) -> tuple[Floats, Floats]:
        """The rows of each known item in training, and the new rows of each and of the unknown."""

    @abstractmethod
    def _spell(self, ids: Ints) -> list[str]:
        """The names of known items."""

    def compare(self, seen: Observed, level: float) -> Shift:
        known, found = self._in_rows(seen)
        unknown = seen.unknown.most_common()
        before = np.concatenate([known, np.zeros(len(unknown))])
        after = np.concatenate([found[:-1], [rows for _, rows in unknown]])
        totals = before.sum(), found.sum()
        if not all(totals):
            return Shift()

        def name(at: int) -> str:
            if at >= len(known):
                return unknown[at - len(known)][0]
            return self._spell(np.array([at]))[0]

        own = (before + after) * min(totals) / sum(totals) >= _FEWEST_EXPECTED
        # As Good and Turing saw, the items seen once foretell how many will be unknown.
        once = before[~own & (before < 1.5)].sum()
        new = found[-1] - after[own & (before == 0)].sum()
        if new / totals[1] < once / totals[0]:
            once = new = 0.0  # Fewer is no news: rows that the model has learned have none.
        old_slots, new_slots = (
            np.append(x[own], [rare, max(total - x[own].sum() - rare, 0)])
            for x, rare, total in [(before, once, totals[0]), (after, new, totals[1])]
        )
        psi, p_value = between(old_slots, new_slots)
        surging = self._surging(before, after, seen.present, level)
        old, now = before / self.present, after / seen.present
        at = int(surging[0] if len(surging) else np.abs(now - old).argmax())
        finding = (
            f"{listing([name(at)])} is in {share(min(now[at], 1))} of the rows, against "
            f"{share(min(old[at], 1))} in training"
        )
        if found[-1] / totals[1] - once / totals[0] > 1.5 * abs(now[at] - old[at]):
            examples, part = listing(item for item, _ in unknown[:3]), share(found[-1] / totals[1])
            finding = f"{part} of the {self.noun} are unknown, such as {examples}"
        names = tuple(map(name, surging.tolist()))
        return Shift(psi, p_value, finding, names, float(found[-1] / totals[1]))

    def _surging(self, before: Floats, after: Floats, n_rows: float, level: float) -> Ints:
        from scipy.special import betainc

        old, new = before / self.present, after / n_rows
        risen = np.flatnonzero((new - old >= _SURGE_SHARE) & (new >= _SURGE_FACTOR * old))
        # Without a change, each row of an item would be a new one with this probability.
        chance = n_rows / (n_rows + self.present)
        p_values = betainc(after[risen], before[risen] + 1, chance)
        real = p_values * np.count_nonzero(before + after >= _FEWEST_EXPECTED) < level
        return np.asarray(risen[real][np.argsort((old - new)[risen[real]])][:_MOST_SURGING])


class CountedLevels(Items):
    noun = "values"

    def _ids(self, batch: Batch) -> tuple[Ints, Floats]:
        assert self._counted.vocabulary is not None
        levels = batch.levels(self.column.name)
        ids = self._known(self._counted.vocabulary.word_ids(levels.values))
        return ids, levels.counts().astype(np.float64)

    def observe(self, batch: Batch) -> Observed:
        (ids, rows), names = self._ids(batch), batch.levels(self.column.name).values
        new = np.flatnonzero((ids == self._counted.size) & (rows > 0)).tolist()
        unknown = Counter({names[i]: int(rows[i]) for i in new})
        return Observed(rows.sum(), self._summed(ids, rows), unknown)

    def _in_rows(self, seen: Observed) -> tuple[Floats, Floats]:
        return self._amounts, seen.sums

    def _spell(self, ids: Ints) -> list[str]:
        assert self._counted.vocabulary is not None
        return self._counted.vocabulary.spell(ids)

    def strange(self, batch: Batch) -> tuple[int, int]:
        if self._counted.n_seen > _MOSTLY_UNIQUE * self.present:
            return 0, 0
        ids, rows = self._ids(batch)
        return int(rows[ids == self._counted.size].sum()), int(rows.sum())


class CountedTokens(Items):
    """Beside the rows of each token, `observe` sums its amount as the model counts it."""

    noun = "words"

    def __init__(self, column: Column, measure: TokensOf, counted: Tally, unit: float) -> None:
        super().__init__(column, counted, unit)
        self._measure, self._once = measure, replace(measure, weighting="binary")

    def _count(self, measure: TokensOf, batch: Batch) -> Tally:
        return measure.count(batch, np.zeros(batch.n_rows, np.int32), 1)

    def _ids(self, found: Tally) -> Ints:
        if self._counted.vocabulary is None or found.vocabulary is None:
            return self._known(np.arange(found.size))
        return self._known(self._counted.vocabulary.ids_of(found.vocabulary))

    def observe(self, batch: Batch) -> Observed:
        found, amounts = self._count(self._once, batch), self._count(self._measure, batch)
        ids, rows = self._ids(found), found.table[:, 0]
        new = np.flatnonzero((ids == self._counted.size) & (rows > 0))
        names = self._measure.spell(found, new, self.column.features)
        unknown = Counter(dict(zip(names, rows[new].astype(int).tolist(), strict=True)))
        sums = np.array([self._summed(ids, rows), self._summed(ids, amounts.table[:, 0])])
        return Observed(float(amounts.rows[0]), sums, unknown)

    def _in_rows(self, seen: Observed) -> tuple[Floats, Floats]:
        """The model keeps amounts, and the new rows show how much one row adds to a token's."""
        rows, amounts = seen.sums
        usual = amounts.sum() / rows.sum() if amounts.any() else 1.0
        sure = (rows >= _FEWEST_EXPECTED) & (amounts > 0)
        per_row = np.divide(amounts, rows, out=np.full(len(rows), usual), where=sure)
        before = self._amounts / per_row[:-1]
        if self._measure.weighting == "counts" and self._measure.width is None:
            # A word that is rare now may have been just as rare, and repeated in a single text.
            most = _FEWEST_EXPECTED * max(self.present / seen.present, 1)
            before = np.where(sure[:-1], before, np.minimum(before, most))
        return before, rows

    def _spell(self, ids: Ints) -> list[str]:
        return self._measure.spell(self._counted, ids, self.column.features)

    def strange(self, batch: Batch) -> tuple[int, int]:
        if self._measure.width is not None or self._counted.n_seen < 100:
            return 0, 0
        found = self._count(self._once, batch)
        rows = found.table[:, 0]
        return int(rows[self._ids(found) == self._counted.size].sum()), int(rows.sum())
