"""What the families of one number share: a support, an estimate per class, and a curve."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from deciban.counts import Counts, Measure, Moments, MomentsOf
from deciban.counts.moments import Transform
from deciban.errors import DecibanError
from deciban.families.base import Family
from deciban.families.values import Values
from deciban.forms import Curve, Support
from deciban.kernels.arrays import Flags, Floats
from deciban.tables import Batch, Column
from deciban.tables.kinds import kinds_like

#: Each parameter's value in each class.
Estimate: TypeAlias = dict[str, Floats]


class OutOfRange(DecibanError):
    """A family's parameters would not fit in a float."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Numeric(Family):
    """A distribution of one number. A subclass writes `estimate`, `curve` and `_in_scipy`."""

    kinds: ClassVar[tuple[str, ...]] = kinds_like("number")
    #: The functions of a value whose moments the estimate needs.
    transforms: ClassVar[tuple[Transform, ...]] = ("x",)

    @property
    def support(self) -> Support:
        """The values that training accepts."""
        return Support()

    @abstractmethod
    def estimate(self, column: Column, counts: Counts) -> Estimate:
        """The parameters of a column that has values. Empty if these do not determine any."""

    @abstractmethod
    def curve(self, name: str, estimate: Estimate) -> Curve:
        """The log density of a column under these parameters."""

    @abstractmethod
    def _in_scipy(self, stats: Any) -> Any: ...

    def to_scipy(self) -> Any:
        """This distribution as a frozen one of `scipy.stats`, which has `cdf`, `ppf` and more."""
        from scipy import stats

        self.check_given()
        return self._in_scipy(stats)

    def measures(self, column: Column) -> Sequence[Measure[Any]]:
        return [MomentsOf(column.name, transform) for transform in self.transforms]

    def check(self, column: Column, batch: Batch) -> None:
        if self.support == Support():
            return
        x = batch.numbers(column.name)
        if len(strays := x[self.support.strays(x)]):
            raise DecibanError(
                f"Column {column.name!r} holds {float(strays[0]):.15g}, but the {self.name} family "
                f"takes only {self.support}. {self._remedy(float(strays[0]))}"
            )

    def _remedy(self, stray: float) -> str:
        return "Mend the value, or choose another family."

    def parameters(self, column: Column, counts: Counts) -> Estimate:
        return self._estimate(column, counts)

    def _estimate(self, column: Column, counts: Counts) -> Estimate:
        if not counts[MomentsOf(column.name)].rows.any():
            return {}
        with np.errstate(all="ignore"):
            estimate = self.estimate(column, counts)
        self._check_range(column, estimate.values())
        return estimate

    def forms(self, column: Column, counts: Counts) -> list[Curve]:
        if not (estimate := self._estimate(column, counts)):
            return []
        with np.errstate(all="ignore"):
            curve = self.curve(column.name, estimate)
        self._check_range(column, [piece.shape for piece in curve.pieces])
        return [curve]

    def _check_range(self, column: Column, arrays: Iterable[Floats]) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            raise OutOfRange(
                f"The values of column {column.name!r} are too large or too small for the "
                f"{self.name} family. Change their units."
            )

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        estimate = self._estimate(column, counts)
        for values in zip(*(array.tolist() for array in estimate.values()), strict=True):
            yield replace(self, **dict(zip(estimate, values, strict=True)))

    def draw(
        self, column: Column, counts: Counts, sizes: Sequence[int], rng: np.random.Generator
    ) -> list[Any]:
        moments = counts[MomentsOf(column.name)]
        if (drawn := super().draw(column, counts, sizes, rng)) or not moments.rows.any():
            return drawn
        return [np.full(size, moments.means()[0]) for size in sizes]

    def _log_densities(self, values: Values) -> Floats:
        estimate = {name: np.array([value], float) for name, value in self.given.items()}
        return log_densities(self.curve(values.column.name, estimate), values.cells)[:, 0]

    def _draws(self, n: int, rng: np.random.Generator) -> Any:
        frozen, support = self.to_scipy(), self.support
        try:
            with np.errstate(over="raise", invalid="raise"):
                drawn = frozen.rvs(n, random_state=rng)
        except (FloatingPointError, ValueError) as error:
            raise OutOfRange(
                f"The values of {self!r} are too large to be drawn. Change their units."
            ) from error
        if not support.open:
            return drawn
        # A draw can round to an end that the support leaves out.
        return drawn.clip(np.nextafter(support.low, np.inf), np.nextafter(support.high, -np.inf))


def log_densities(curve: Curve, x: Floats) -> Floats:
    """(values, classes), with the shared term. It is -inf outside the support, NaN if missing."""
    inside = np.isfinite(x) & curve.support.holds(x)
    logs = curve.at(x)
    if curve.shared is not None:
        logs[inside] += curve.shared(x[inside])[:, None]
    logs[~inside], logs[np.isnan(x)] = -np.inf, np.nan
    return logs


def is_constant(moments: Moments) -> bool:
    return not moments.pooled().squares()[0]


def rows_and_sums(moments: Moments) -> tuple[Floats, Floats]:
    """Each class's n and Σx, for a posterior.

    In a constant column every class gets the whole column's, or a prior would tell them apart.
    """
    powers = moments.pooled().powers if is_constant(moments) else moments.powers
    n, total = np.broadcast_to(powers[:2].astype(float), (2, len(moments.rows)))
    return n, total


def inner_means(moments: Moments, support: Support) -> Floats:
    """Each class's mean, kept off the ends of the support unless the whole column lies there.

    A class of zeros alone would be ruled out by any other value, so it gets one more row, at the
    column's mean.
    """
    n, means, overall = moments.rows, moments.means(), moments.pooled().means()
    at_an_end = (means <= support.low) | (means >= support.high)
    return np.where(at_an_end, means + (overall - means) / (n + 1), means)


def pooled_dispersions(dispersions: Floats, rows: Floats, overall: float) -> Floats:
    """Each class's dispersion, with the normal family's rules where that is 0.

    A class without spread takes the mean of all, and one without values the whole column's.
    If no class has any spread, the column's is shrunk by the number of rows.
    """
    pooled = dispersions @ (rows / rows.sum()) or overall / max(rows.sum(), 1)
    return np.where(dispersions > 0, dispersions, np.where(rows > 0, pooled, overall))


def only_at(low: Flags, high: Flags, support: Support) -> Floats | None:
    """Bounds that confine the flagged classes to the low or the high end of the support."""
    if not (low | high).any():
        return None
    return np.where([high, ~low], float(support.high), support.low)
