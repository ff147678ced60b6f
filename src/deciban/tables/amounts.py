"""A target of amounts or grades, and the steps that are its classes."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import msgspec
import numpy as np

from deciban.errors import DecibanError, listing, suggestion
from deciban.tables.arrays import Coded, Floats
from deciban.tables.kinds.base import Origin
from deciban.tables.kinds.number import Number
from deciban.tables.labels import label_key
from deciban.tables.notes import Notes
from deciban.tables.values import from_values, likeness

#: Up to this many different values are kept as grades, if the rows repeat them.
MOST_GRADES = 20
#: Where in a step's rows its amounts are recorded. The ends are closer, for the tails.
SHARES = (0.0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1.0)
_FEWEST_ROWS_PER_STEP = 8
_LARGEST = 1e150


class Amounts(msgspec.Struct, frozen=True, tag="amounts"):
    """Each class is a number: a grade, or else the mean of the amounts between two `cuts`.

    An amount that equals a cut is in the step above. Grades that have `names` count from 1.
    """

    name: ClassVar[str] = "amount"
    #: The rows have one class while their amounts are sampled, to cut the steps.
    is_settled: bool = False
    names: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    means: tuple[float, ...] = ()
    #: The amounts of each step at `SHARES` of its rows.
    quantiles: tuple[tuple[float, ...], ...] = ()
    #: The decimal mark of the training file, if it came up.
    spelling: str | None = None

    def __post_init__(self) -> None:
        amounts = [x for step in self.quantiles for x in step]
        n_steps = len(self.cuts) + 1 if self.cuts or self.means else 0
        if not (
            len(self.means) == len(self.quantiles) == n_steps
            and all(len(step) == len(SHARES) for step in self.quantiles)
            and all(a <= b for run in (self.cuts, self.means, amounts) for a, b in pairwise(run))
        ):
            raise ValueError("the steps of the target are out of order")

    @property
    def are_grades(self) -> bool:
        return not self.means

    def beside(self, y: Any) -> Any:
        """Values given beside the rows, with one item for each."""
        return y

    def read(self, cells: Any, labels: Callable[[], Coded], at: Origin) -> Coded:
        """Each row's amount, or -1. `labels` reads the same cells as classes."""
        if self.names:
            found = labels()
            return Coded(found.codes, [self.grade(value, at.place) for value in found.values])
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "c":
            labels()  # It refuses them in the words that scikit-learn expects.
        array = from_values(cells)
        try:
            amounts = Number().cast(array, at)
        except DecibanError:
            raise DecibanError(
                f"Unknown label type: most of {at.place} is not numbers, but "
                f"{listing(labels().values, most=4)}. If these are grades, give their order, "
                "lowest first, with --order low,medium,high (order= in Python)."
            ) from None
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "f" and np.isinf(cells).any():
            raise DecibanError("Input y contains infinity, which is no amount. Drop those rows.")
        if (np.abs(amounts) > _LARGEST).any():
            raise DecibanError(f"An amount in {at.place} is above {_LARGEST:g}. Scale it down.")
        known, codes = ~np.isnan(amounts), np.full(len(amounts), -1, np.int32)
        values, codes[known] = np.unique(amounts[known], return_inverse=True)
        return Coded(codes, values.tolist())

    def grade(self, name: Any, place: str) -> float:
        """The number of a named grade."""
        for same in (str, likeness):
            if (key := same(label_key(name))) in (keys := list(map(same, self.names))):
                return keys.index(key) + 1.0
        raise DecibanError(
            f"The grade {name!r} in {place} is not in the order. {suggestion(name, self.names)}"
        )

    def classes(self, found: Coded, notes: Notes) -> tuple[Floats, Coded]:
        """Each row's amount, and its class."""
        amounts = np.array(found.values, np.float64)[found.codes]
        if not self.is_settled:
            return amounts, Coded(np.zeros(len(amounts), np.int32), [0.0])
        if self.are_grades:
            return amounts, found
        low, high = self.quantiles[0][0], self.quantiles[-1][-1]
        far = np.abs(amounts - (low + high) / 2) > high - low
        message = (
            f"The steps were cut for amounts from {low:,.6g} to {high:,.6g}, and the nearest takes "
            "{n} row{s} from far outside that. If such amounts are usual, train again."
        )
        notes.count("far amounts", int(far.sum()), message, part=amounts[far].tobytes())
        steps = np.searchsorted(self.cuts, amounts, side="right").astype(np.int32)
        return amounts, Coded(steps, list(self.means)).take(slice(None))

    def settled(self, amounts: Floats, weights: Floats | None, n_steps: int) -> "Amounts":
        """The kind with steps that suit a sample of the amounts."""
        values, places, rows = np.unique(amounts, return_inverse=True, return_counts=True)
        if self.names or len(values) <= max(min(MOST_GRADES, len(amounts) / 2), 2):
            return msgspec.structs.replace(self, is_settled=True)
        totals = np.bincount(places, weights).astype(np.float64)
        starts = _starts(values, rows, n_steps)
        steps = [(values[a:b], totals[a:b]) for a, b in pairwise([*starts, len(values)])]
        cuts = tuple(((values[starts[1:] - 1] + values[starts[1:]]) / 2).tolist())
        means = tuple(float(np.average(x, weights=w).clip(x[0], x[-1])) for x, w in steps)
        quantiles = tuple(_quantiles(x, w) for x, w in steps)
        return Amounts(True, self.names, cuts, means, quantiles, self.spelling)

    def spans(self, classes: Sequence[float]) -> Floats:
        """The amounts of each of these classes at `SHARES` of its rows: (classes, shares)."""
        if self.are_grades:
            return np.repeat(np.array(classes, np.float64)[:, None], len(SHARES), axis=1)
        return np.array(self.quantiles)[np.searchsorted(self.means, classes)]

    def shown(self, classes: Sequence[float]) -> dict[int, Any]:
        """By its position, each grade as it was given, or each step as its range."""
        found: list[Any] = list(classes)
        if self.names:
            found = [self.names[int(grade) - 1] for grade in classes]
        elif not self.are_grades:
            digits = 6 + max(int(np.log10(abs(self.means[0]) / np.ptp(self.means) + 1e-9)), 0)
            ends = self.spans(classes)[:, [0, -1]].tolist() if classes else []
            found = [" to ".join(dict.fromkeys(f"{x:,.{digits}g}" for x in two)) for two in ends]
        elif all(grade % 1 == 0 and abs(grade) < 2**53 for grade in classes):
            found = list(map(int, classes))
        return dict(enumerate(found))


def _starts(values: Floats, rows: Any, n_steps: int) -> Any:
    """The position of each step's first value.

    Steps of equal rows would lump a long tail together, and steps of equal width would leave most
    rows in one. So they are halfway between. A value that fills a step, as 0 may, gets its own.
    """
    n_rows, ends = int(rows.sum()), np.cumsum(rows)
    n_steps = max(min(n_steps, n_rows // (2 * _FEWEST_ROWS_PER_STEP)), 2)
    fewest = min(max(_FEWEST_ROWS_PER_STEP, n_rows // 1000), n_rows // 2)
    low, high = values[ends.searchsorted([fewest / 2, n_rows - fewest / 2])]
    widths = (values.clip(low, high) - low) / ((high - low) or 1.0)
    bands = np.minimum(((ends - rows / 2) / n_rows + widths) / 2 * n_steps // 1, n_steps - 1)
    heavy = rows >= n_rows / n_steps
    starts = [0]
    for at in np.flatnonzero((np.diff(bands) > 0) | heavy[1:] | heavy[:-1]) + 1:
        before = ends[at - 1]
        if min(before - (ends - rows)[starts[-1]], n_rows - before) >= fewest:
            starts.append(int(at))
    return np.array(starts if len(starts) > 1 else [0, len(values) // 2])


def _quantiles(values: Floats, weights: Floats) -> tuple[float, ...]:
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    return tuple(np.maximum.accumulate(np.interp(SHARES, ranks, values)).tolist())
