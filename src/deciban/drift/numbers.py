"""Comparing numbers: by their bins or, where a model keeps only those, by their moments."""

import math
from typing import Any

import numpy as np

from deciban.counts import Bins, CellsOf, Measure, Moments, MomentsOf, SketchOf
from deciban.counts.moments import root, transformed
from deciban.display.wording import share
from deciban.drift.base import Observed, Reference, Shift, between
from deciban.forms.slots import slot_names
from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Column

#: Bins are joined into slots of about this many rows, which hold 2% to 10% of them.
_ROWS_PER_SLOT = 50
# An outer bin of less than this share lies at the edge of the range.
_EDGE = 0.1
_FAR = 4.0
_LIGHT_TAILS = 6.0
# A value is far outside the trained range beyond this share of its width.
_BEYOND = 0.5
_SKETCH_BINS = 50


class BinnedNumbers(Reference):
    strange_name = "out of range"

    def __init__(self, column: Column, bins: Bins, counts: Floats) -> None:
        """`counts` are the training rows in each bin, without the slot for missing."""
        super().__init__(column, float(counts.sum()))
        self._bins, self._counts = bins, counts

    def _n_beyond(self, batch: Batch) -> int:
        """The outer bins have no end, so what lies far past the trained range is counted apart."""
        low, high = self._bins.span or (-math.inf, math.inf)
        x, slack = batch.numbers(self.column.name), _BEYOND * (high - low)
        return int(np.count_nonzero((x < low - slack) | (x > high + slack)))

    def _binned(self, batch: Batch) -> Floats:
        return np.bincount(self._bins.slots(batch), minlength=self._bins.size)[:-1].astype(float)

    def observe(self, batch: Batch) -> Observed:
        counts = self._binned(batch)
        return Observed(counts.sum(), np.append(counts, self._n_beyond(batch)))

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

    def strange(self, batch: Batch) -> tuple[int, int]:
        if self.column.traits.binary:
            return 0, 0
        counts, ends = self._binned(batch), [0, -1]
        outside = counts[ends] * (self._counts[ends] < _EDGE * self.present)
        return max(int(outside.max()), self._n_beyond(batch)), int(counts.sum())


class SummedNumbers(Reference):
    """The index is that of two normal distributions, as 8 times their Bhattacharyya distance."""

    strange_name = "out of range"

    def __init__(self, column: Column, measure: MomentsOf, pooled: Moments, unit: float) -> None:
        super().__init__(column, float(pooled.rows[0]) / unit)
        self._transform, self.mean = measure.transform, float(pooled.means()[0])
        self.deviation = root(pooled.squares()[0] / pooled.powers[0, 0])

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

    def strange(self, batch: Batch) -> tuple[int, int]:
        z = self._standardised(batch)
        return int(np.count_nonzero(np.abs(z) > _FAR)), len(z)


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def of_numbers(column: Column, statistics: dict[Measure[Any], Any], unit: float) -> Reference:
    """The best reference that a model's statistics of one number give."""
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
