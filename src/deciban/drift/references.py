"""What the counts remember of each column, as a thing to compare new rows with."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from deciban.counts import Bins, CellsOf, LevelsOf, Moments, MomentsOf, SketchOf, Tally, TokensOf
from deciban.counts.moments import transformed
from deciban.display.wording import share
from deciban.errors import listing
from deciban.forms.slots import slot_names
from deciban.kernels.arrays import Floats, Ints
from deciban.model import Model
from deciban.tables import Batch, Column

# Beyond this many unknown levels or words, the rarer ones are counted without their names.
_MOST_NAMED = 100_000
# An item has a slot to itself if the smaller sample can expect it this often.
_FEWEST_EXPECTED = 5
# An item surges if it gains this share of the rows, and is this many times as common as it was.
_SURGE_SHARE, _SURGE_FACTOR = 0.01, 3
_MOST_SURGING = 10
# With more levels than this to a row, or fewer words in all, unknown ones are to be expected.
_MOSTLY_UNIQUE, _FEW_WORDS = 0.25, 100
#: Bins are joined into slots of about this many rows, which hold 2% to 10% of them.
_ROWS_PER_SLOT = 50
# An outer bin of less than this share lies at the edge of the range.
_EDGE = 0.1
_FAR = 4.0
_LIGHT_TAILS = 6.0
# A value is far outside the trained range beyond this share of its width.
_BEYOND = 0.5
_SKETCH_BINS = 50


class Shift(NamedTuple):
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

    #: What a cell unlike any in training is called.
    strange_name = "out of range"

    def __init__(self, column: Column, present: float) -> None:
        self.column, self.present = column, present

    def observe(self, batch: Batch) -> Observed:
        missing = np.isnan(batch.numbers(self.column.name))
        return Observed(batch.n_rows - int(missing.sum()), np.zeros(0))

    def compare(self, seen: Observed, level: float) -> Shift:
        """The shift in the values that are present. `level` is the p-value that counts as real."""
        return Shift()

    def strange(self, batch: Batch) -> tuple[float, float]:
        """How many values are of a sort that training hardly had, and how many there are."""
        return 0, 0


class CountedItems(Reference):
    """Levels, words, or the entries of a vector.

    `observe` sums the rows that hold each item, and its amount as the model counts it. The last
    item stands for all that are new or were forgotten.
    """

    strange_name = "unknown"

    def __init__(self, column: Column, measure: Any, counted: Any, unit: float) -> None:
        super().__init__(column, float(counted.rows.sum()) / unit)
        self._measure, self._counted, self._unit = measure, counted, unit
        self._of_levels = isinstance(measure, LevelsOf)
        self._once = measure if self._of_levels else replace(measure, weighting="binary")

    def _known(self, ids: Ints) -> Ints:
        is_known = ids >= 0
        is_known[is_known] = self._counted.seen(ids[is_known])
        return np.where(is_known, ids, self._counted.size)

    def _found(self, measure: Any, batch: Batch) -> tuple[Tally, Ints]:
        """The batch's own tally, and the id here of each of its items."""
        found = measure.count(batch, np.zeros(batch.n_rows, np.int32), 1)
        if found.vocabulary is None:
            return found, self._known(np.arange(found.size))
        return found, self._known(self._counted.vocabulary.ids_of(found.vocabulary))

    def _spell(self, counted: Any, ids: Any) -> Any:
        if self._of_levels:
            return counted.vocabulary.spell(ids)
        return self._measure.spell(counted, ids, self.column.features)

    def observe(self, batch: Batch) -> Observed:
        (found, ids), (amounts, _) = (self._found(x, batch) for x in (self._once, self._measure))
        rows = found.sums()
        new = np.flatnonzero((ids == self._counted.size) & (rows > 0))
        unknown = dict(zip(self._spell(found, new), rows[new].astype(int).tolist(), strict=True))
        sums = [np.bincount(ids, x, self._counted.size + 1) for x in (rows, amounts.sums())]
        return Observed(float(amounts.rows[0]), np.array(sums, float), Counter(unknown))

    def strange(self, batch: Batch) -> tuple[float, float]:
        if self._of_levels and self._counted.n_seen <= _MOSTLY_UNIQUE * self.present:
            levels = batch.levels(self.column.name)  # A tally would slow a small prediction.
            ids = self._known(self._counted.vocabulary.word_ids(levels.values))
            rows: Any = levels.counts()
        elif self.column.stored == "text" and self._counted.n_seen >= _FEW_WORDS:
            found, ids = self._found(self._once, batch)
            rows = found.sums()
        else:
            return 0, 0
        return rows[ids == self._counted.size].sum(), rows.sum()

    def _trained_rows(self, seen: Observed) -> Floats:
        """The model keeps amounts, and the new rows show how much one row adds to an item's."""
        rows, amounts = seen.sums
        usual = amounts.sum() / rows.sum() if amounts.any() else 1.0
        sure = (rows >= _FEWEST_EXPECTED) & (amounts > 0)
        per_row = np.divide(amounts, rows, out=np.full(len(rows), usual), where=sure)
        before: Floats = self._counted.sums() / self._unit / per_row[:-1]
        if self.column.stored == "text" and self._measure.weighting == "counts":
            # A word that is rare now may have been just as rare, and repeated in a single text.
            most = _FEWEST_EXPECTED * max(self.present / seen.present, 1)
            before = np.where(sure[:-1], before, np.minimum(before, most))
        return before

    def compare(self, seen: Observed, level: float) -> Shift:
        known, found, unknown = self._trained_rows(seen), seen.sums[0], seen.unknown.most_common()
        before = np.concatenate([known, np.zeros(len(unknown))])
        after = np.concatenate([found[:-1], [rows for _, rows in unknown]])
        totals = before.sum(), found.sum()
        if not all(totals):
            return Shift()

        def name(at: int) -> Any:
            if at < len(known):
                return self._spell(self._counted, np.array([at]))[0]
            return unknown[at - len(known)][0]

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
            noun = "values" if self._of_levels else "words"
            finding = f"{part} of the {noun} are unknown, such as {examples}"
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


class BinnedNumbers(Reference):
    def __init__(self, column: Column, bins: Bins, counts: Floats) -> None:
        """`counts` are the training rows in each bin, without the slot for missing."""
        super().__init__(column, float(counts.sum()))
        self._bins, self._counts = bins, counts

    def observe(self, batch: Batch) -> Observed:
        counts = np.bincount(self._bins.slots(batch), minlength=self._bins.size)[:-1]
        # The outer bins have no end, so what lies far past the trained range is counted apart.
        low, high = self._bins.span or (-math.inf, math.inf)
        x, slack = batch.numbers(self.column.name), _BEYOND * (high - low)
        n_beyond = np.count_nonzero((x < low - slack) | (x > high + slack))
        return Observed(float(counts.sum()), np.append(counts, float(n_beyond)))

    def compare(self, seen: Observed, level: float) -> Shift:
        counts, n_beyond = seen.sums[:-1], seen.sums[-1]
        old, new = self._counts / self.present, counts / seen.present
        size = np.clip(_ROWS_PER_SLOT / min(self.present, seen.present), 0.02, 0.1)
        both = (old + new) / 2
        slots = ((np.cumsum(both) - both / 2) // size).astype(np.intp)
        tables = (np.bincount(slots, x).astype(np.float64) for x in (self._counts, counts))
        within = Shift(*between(*tables), self._widest_gap(np.cumsum(old), np.cumsum(new)))
        far = n_beyond / seen.present
        psi, p_value = between(np.array([0, self.present]), seen.present * np.array([far, 1 - far]))
        finding = f"{share(far)} of the values lie far outside those of training"
        return Shift(psi, p_value, finding) if psi > within.psi else within

    def _widest_gap(self, old: Floats, new: Floats) -> str:
        if not self._bins.edges:
            return ""
        at = int(np.abs(new - old)[:-1].argmax())
        side = int(new[at] < old[at])
        name = slot_names(Bins(self.column.name, (self._bins.edges[at],)), self.column)[side]
        before, after = (abs(side - float(x[at])) for x in (old, new))
        return f"{share(after)} of the values are {name}, against {share(before)} in training"

    def strange(self, batch: Batch) -> tuple[float, float]:
        if self.column.traits.binary:
            return 0, 0
        seen, is_edge = self.observe(batch), self._counts[[0, -1]] < _EDGE * self.present
        return max(*seen.sums[[0, -2]] * is_edge, seen.sums[-1]), seen.present


class SummedNumbers(Reference):
    """The index is that of two normal distributions, as 8 times their Bhattacharyya distance."""

    def __init__(self, column: Column, measure: MomentsOf, pooled: Moments, unit: float) -> None:
        super().__init__(column, float(pooled.rows[0]) / unit)
        self._transform, self.mean = measure.transform, float(pooled.means()[0])
        self.deviation = float(pooled.deviations()[0])

    def _standardised(self, batch: Batch) -> Floats:
        x = batch.numbers(self.column.name)
        x = transformed(x[~np.isnan(x)], self._transform)
        with np.errstate(over="ignore"):
            z = (x - self.mean) / self.deviation
        # A value that has no logarithm is as far out as can be.
        return np.asarray(np.nan_to_num(z, nan=-1e6).clip(-1e6, 1e6))

    def observe(self, batch: Batch) -> Observed:
        z = self._standardised(batch)
        squares = z * z
        return Observed(len(z), np.array([z.sum(), z @ z, squares @ z, squares @ squares]))

    def compare(self, seen: Observed, level: float) -> Shift:
        mean, second, third, fourth = (seen.sums / seen.present).tolist()
        variance, noise = max(second - mean**2, 1e-12), 1 / self.present + 1 / seen.present
        psi = max(2 * mean**2 / (1 + variance) - noise, 0.0)
        p_value = _two_sided(mean / math.sqrt(max(variance, 1) * noise))
        side = "above" if mean > 0 else "below"
        finding = f"the mean is {abs(mean):,.1f} standard deviations {side} that of training"
        central = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        kurtosis = max(central / variance**2, 3.0)
        # Under heavy tails, a few outliers in training would make any new sample seem narrow.
        if variance > 1 or (variance > 1e-12 and kurtosis < _LIGHT_TAILS):
            error = max(variance, 1) * math.sqrt((kurtosis - 1) * noise)
            if (of_width := _two_sided((variance - 1) / error)) < level:
                widening = 4 * math.log((1 + variance) / (2 * math.sqrt(variance)))
                if widening > psi:
                    finding = f"the values spread {variance**0.5:,.3g} times as far as in training"
                psi, p_value = psi + widening, min(p_value, of_width)
        return Shift(psi, p_value, finding)

    def strange(self, batch: Batch) -> tuple[float, float]:
        z = self._standardised(batch)
        return int(np.count_nonzero(np.abs(z) > _FAR)), len(z)


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def _of_numbers(column: Column, statistics: dict[Any, Any], unit: float) -> Reference:
    """By bins or, where the model keeps only those, by moments."""
    for measure, counted in statistics.items():
        if isinstance(measure, SketchOf):
            edges = counted.edges(_SKETCH_BINS)
            bins = Bins(column.name, tuple(edges.tolist()))
            return BinnedNumbers(column, bins, counted.binned(edges).sum(axis=1) / unit)
        if isinstance(measure, CellsOf):
            (axis,) = measure.axes
            if isinstance(axis, Bins) and not axis.part:
                return BinnedNumbers(column, axis, counted.table[:-1].sum(axis=1) / unit)
    moments = [m for m, x in statistics.items() if isinstance(m, MomentsOf) and x.rows.any()]
    if not moments:
        return Reference(column, max(float(x.rows.sum()) for x in statistics.values()) / unit)
    measure = min(moments, key=lambda m: m.transform != "x")
    summed = SummedNumbers(column, measure, statistics[measure].pooled(), unit)
    if summed.deviation:
        return summed
    if measure.transform != "x":
        return Reference(column, summed.present)
    constant = Bins(column.name, (math.nextafter(summed.mean, -math.inf), summed.mean))
    return BinnedNumbers(column, constant, np.array([0, summed.present, 0]))


def references(model: Model) -> list[Reference]:
    """One for each column of which the model has counted something, in the order of the schema.

    Their counts are in rows, whatever the scale of the training weights.
    """
    by_column, found = dict[tuple[str, ...], dict[Any, Any]](), list[Reference]()
    for measure, statistic in model.disjoint.counts.statistics.items():
        by_column.setdefault(measure.columns, {})[measure] = statistic
    for column in model.schema.used:
        statistics, unit = by_column.get((column.name,), {}), model.schema.unit or 1.0
        if (levels := LevelsOf(column.name)) in statistics:
            found.append(CountedItems(column, levels, statistics[levels], unit))
        elif tokens := [measure for measure in statistics if isinstance(measure, TokensOf)]:
            measure = min(tokens, key=lambda m: (m.tokeniser.mode == "characters", m.order))
            found.append(CountedItems(column, measure, statistics[measure], unit))
        elif column.stored == "numbers" and statistics:
            best = _of_numbers(column, statistics, unit)
            # New rows are later than the old, so dates always shift. Only their gaps are compared.
            found.append(Reference(column, best.present) if column.traits.parts else best)
    return found
