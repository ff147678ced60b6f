"""What the families of one number share, and the first of them: the normal and the log-normal."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from deciban.counts import Counts, Measure, Moments, MomentsOf
from deciban.counts.moments import Transform, root
from deciban.errors import DecibanError
from deciban.families.base import Family, check_options, settle
from deciban.families.options import above_one, conjugate, finite, positive
from deciban.families.values import Random, Values
from deciban.forms import Curve, Piece, Support
from deciban.kernels.arrays import Flags, Floats
from deciban.tables import Batch, Column
from deciban.tables.kinds import kinds_like

#: Each parameter's value in each class.
Estimate: TypeAlias = dict[str, Floats]

_NORMAL_PRIOR = conjugate(
    "normal-inverse-gamma", mean=finite, rows=positive, shape=above_one, scale=positive
)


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

    def _only_cell(self, column: Column, counts: Counts) -> Any:
        moments = counts[MomentsOf(column.name)]
        return moments.means()[0] if moments.rows.any() else None

    def _log_densities(self, values: Values) -> Floats:
        estimate = {name: np.array([value], float) for name, value in self.given.items()}
        return self.curve(values.column.name, estimate).log_densities(values.cells)[:, 0]

    def _draws(self, n: int, rng: Random) -> Any:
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
    """Each class's dispersion, with a stand-in where that is 0. All may be fractions.

    A class without spread takes the mean of all, and one without values the whole column's.
    If no class has any spread, the column's is shrunk by the number of rows, since each row is
    evidence that the classes really are that sharp.
    """
    pooled = dispersions @ (rows / rows.sum()) or overall / max(rows.sum(), 1)
    return np.where(dispersions > 0, dispersions, np.where(rows > 0, pooled, overall))


def only_at(low: Flags, high: Flags, support: Support) -> Floats | None:
    """Bounds that confine the flagged classes to the low or the high end of the support."""
    if not (low | high).any():
        return None
    return np.where([high, ~low], float(support.high), support.low)


def deviations(moments: Moments) -> Floats:
    """Each class's maximum-likelihood standard deviation. All are 0 if the column is constant."""
    if not (variances := moments.variances()).all():
        overall = moments.pooled().variances()[0]
        variances = pooled_dispersions(variances, moments.powers[0], overall)
    return np.array(list(map(root, variances)))


def _mean_and_deviation(moments: Moments, prior: Sequence[float] | None) -> tuple[Floats, ...]:
    """Each class's mean and standard deviation, or nothing if there is no spread to go by."""
    if prior is None:
        deviation = deviations(moments)
        return (moments.means(), deviation) if (deviation > np.finfo(float).tiny).all() else ()
    if is_constant(moments):
        moments = moments.pooled().regrouped(np.zeros(len(moments.rows), int))
    centre, rows, shape, scale = prior
    n, gap, squares = moments.rows, moments.means() - centre, moments.deviations() ** 2
    variance = (scale + n / 2 * (squares + rows / (rows + n) * gap**2)) / (shape + n / 2 - 1)
    return centre + n / (rows + n) * gap, np.sqrt(variance)


def bell(mean: Floats, deviation: Floats) -> dict[str, Floats]:
    """The fields of the Piece that is a normal log density."""
    constant = -np.log(deviation) - 0.5 * math.log(2 * math.pi)
    return {"centre": mean, "constant": constant, "scale": math.sqrt(0.5) / deviation}


@dataclass(frozen=True, kw_only=True, repr=False)
class Normal(Numeric):
    """Any real number, with a `mean`, and a `variance` or its root, `std`.

    `prior` is the (mean, rows, shape, scale) of a normal-inverse-gamma distribution.

    >>> round(Normal.fit([0, 2, 4, 10]).variance, 9)
    14.0
    """

    name = "normal"
    kinds = kinds_like("number", "date")
    parameter_names = ("mean", "std")

    mean: float | None = None
    variance: float | None = None
    std: float | None = None
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=_NORMAL_PRIOR, mean=finite, std=positive)
        if self.std is None:
            check_options(self, variance=positive)
            settle(self, std=self.variance and math.sqrt(self.variance))
        elif self.variance is None:
            settle(self, variance=self.std * self.std)
        elif not math.isclose(positive(self.variance, "variance"), self.std * self.std):
            raise DecibanError("The variance is not the square of std. Give only one of them.")

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        found = _mean_and_deviation(counts[MomentsOf(column.name)], self.prior)
        return dict(zip(self.parameter_names, found, strict=False))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        return Curve(name, (Piece.of("x", **bell(estimate["mean"], estimate["std"])),))

    def parameters(self, column: Column, counts: Counts) -> Estimate:
        means = counts[MomentsOf(column.name)].means()
        estimate = self._estimate(column, counts) or {"mean": means, "std": np.zeros(len(means))}
        with np.errstate(over="ignore"):
            return {"mean": estimate["mean"], "variance": estimate["std"] ** 2}

    def _in_scipy(self, stats: Any) -> Any:
        return stats.norm(self.mean, self.std)


@dataclass(frozen=True, kw_only=True, repr=False)
class LogNormal(Numeric):
    """A positive number whose log is normal, with mean `mu` and standard deviation `sigma`.

    `prior` is the normal family's, for the log.
    """

    name = "lognormal"
    parameter_names = ("mu", "sigma")
    support = Support(0, open=True)
    transforms = ("x", "log")

    mu: float | None = None
    sigma: float | None = None
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_options(self, prior=_NORMAL_PRIOR, mu=finite, sigma=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        found = _mean_and_deviation(counts[MomentsOf(column.name, "log")], self.prior)
        return dict(zip(self.parameter_names, found, strict=False))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        mu, fields = estimate["mu"], bell(estimate["mu"], estimate["sigma"])
        # The density is over x, which takes away log x = mu + (log x - mu).
        fields["constant"] -= mu
        return Curve(name, (Piece.of("log", slope=-1.0, **fields),), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.lognorm(self.sigma, scale=np.exp(self.given["mu"]))
