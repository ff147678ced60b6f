"""Rows in the order of time: the periods that they fall in, and the measures of each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.evaluation.folds import check_length
from deciban.evaluation.predictions import Measures, Predictions
from deciban.kernels.arrays import Floats, Ints
from deciban.model.explanations.wording import spelled
from deciban.tables import KINDS, Notes, Reading, Source, as_source, infer_schema
from deciban.tables.arrays import is_string
from deciban.tables.names import is_name, locate
from deciban.tables.source import stack

# The class goes with time if the period removes this share of its entropy, and not by chance.
_NOTABLE_INFORMATION = 0.01
_CHANCE = 0.001
_PERIODS_COMPARED = 10


@dataclass(frozen=True)
class Period(Measures):
    """The measures on the rows from `start` to `end`, which are dates or numbers."""

    start: Any
    end: Any
    rows: int

    @property
    def name(self) -> str:
        """The period, to be read. Times of day are left out where it spans days."""
        ends = [spelled(self.start), spelled(self.end)]
        if not isinstance(self.start, float) and ends[0][:10] != ends[1][:10]:
            ends = [end[:10] for end in ends]
        return " to ".join(dict.fromkeys(ends))

    def to_json(self) -> dict[str, Any]:
        start, end = (x if isinstance(x, float) else x.isoformat() for x in (self.start, self.end))
        return {"start": start, "end": end, "rows": self.rows} | super().to_json()


@dataclass(frozen=True, eq=False)
class Times:
    """When each row happened, as a number or in seconds. NaN where that is not known."""

    values: Floats
    kind: str

    def take(self, rows: Any) -> "Times":
        return Times(self.values[rows], self.kind)


def read_times(source: Source, time: Any, notes: Notes) -> Times:
    """The dates or numbers in a column of the source, or given beside it."""
    if is_name(time):
        at = locate(source, time)
        name = source.names[at]
        parts = [pa.Table.from_arrays([c.column(at)], [name]) for c in source.chunks()]
        own = as_source(stack(parts, [name]))
        own.name, own.options, own.untyped = source.name, source.options, source.untyped
    else:
        name, own = "time", as_source({"time": time})
        check_length("time", own.n_rows or 0, source)
    own = _with_first_days(own)
    refusal = DecibanError(
        f"The time {name!r} holds neither dates nor numbers, so the rows cannot be put in order. "
        "Give dates such as 2025-06-16, or numbers that grow with time."
    )
    try:
        schema = infer_schema(own, {name: ("number", "date")}, Notes())
        values = np.concatenate([batch.numbers(name) for batch in Reading(own, schema, notes)])
    except DecibanError as error:
        raise refusal from error
    if np.isnan(values).all():
        raise refusal
    return Times(values, schema[name].kind)


def _with_first_days(times: Source) -> Source:
    """Months such as 2025-06 as their first days, which are dates."""
    cells = times.to_arrow().column(0)
    if not is_string(cells.type):
        return times
    import pyarrow.compute as pc

    days = pc.replace_substring_regex(cells, r"^\s*(\d{4}-(?:0[1-9]|1[0-2]))\s*$", r"\1-01")
    found = as_source(pa.Table.from_arrays([days], times.names))
    found.name, found.options, found.untyped = times.name, times.options, times.untyped
    return found


def period_numbers(times: Floats, n_periods: int) -> Ints:
    """Each row's period, from 0. They are of about equal size, and never part equal times.

    >>> period_numbers(np.array([5.0, 1, 1, 1, 1, 2, 3, 4]), 4).tolist()
    [3, 0, 0, 0, 0, 1, 2, 3]
    """
    _, inverse, sizes = np.unique(times, return_inverse=True, return_counts=True)
    ends, periods, first = np.cumsum(sizes), np.zeros(len(sizes), np.intp), 0
    for left in range(min(n_periods, len(sizes)), 1, -1):
        before = ends[first] - sizes[first]
        nearest = int(np.abs(ends - before - (ends[-1] - before) / left).argmin())
        first = min(max(nearest, first), len(sizes) - left) + 1
        periods[first:] += 1
    return np.asarray(periods[inverse])


def by_period(found: Predictions, times: Times, numbers: Ints) -> list[Period]:
    periods = []
    for number in np.unique(numbers).tolist():
        own = numbers == number
        start, end = (
            KINDS[times.kind].value(float(x(times.values[own]))) for x in (np.min, np.max)
        )
        measures = vars(found.take(own).measures())
        periods.append(Period(**measures, start=start, end=end, rows=int(own.sum())))
    return periods


def predicts_class(times: Floats, truth: Ints) -> bool:
    """Whether the shares of the classes differ between periods, notably and beyond chance."""
    from scipy.special import chdtrc, xlogy

    times, truth = (
        times[~np.isnan(times)],
        np.unique(truth[~np.isnan(times)], return_inverse=True)[1],
    )
    if not truth.any():
        return False
    table = np.zeros((_PERIODS_COMPARED, truth.max() + 1))
    np.add.at(table, (period_numbers(times, _PERIODS_COMPARED), truth), 1)
    table = table[table.any(axis=1)]
    shares, freedom = table.sum(axis=0) / len(truth), (len(table) - 1) * (table.shape[1] - 1)
    expected = np.outer(table.sum(axis=1), shares)
    g = 2 * xlogy(table, table / expected).sum()
    information, entropy = (g - freedom) / (2 * len(truth)), -shares @ np.log(shares)
    return bool(information > _NOTABLE_INFORMATION * entropy and chdtrc(freedom, g) < _CHANCE)
