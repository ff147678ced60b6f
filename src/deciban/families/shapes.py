"""The gamma, beta and Dirichlet distributions, whose shapes have no closed estimate.

Their likelihood equations are written in h(a) = log a - ψ(a), which keeps its digits where a is
large, and solved by Newton's method in 1/a, in which they are nearly straight lines.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, Moments, MomentsOf, TokensOf
from deciban.errors import DecibanError
from deciban.families.base import Family, check_options, settle
from deciban.families.numeric import Estimate, Numeric, bell, is_constant, pooled_dispersions
from deciban.families.options import is_list, positive, table
from deciban.families.values import Random, Values
from deciban.forms import Curve, Piece, Support, TokenSum
from deciban.kernels.arrays import Flags, Floats
from deciban.tables import Batch, Column
from deciban.tables.kinds import kinds_like

#: Beyond this shape the equations are lost in rounding, and a gamma or a beta is as good as normal.
_NORMAL_SHAPE = 1e10

# From here on, four terms of a series are more exact than the difference of two functions.
_SERIES_FROM = 100.0
# Mean logs that fall short of one by less than this may be those of a single vector, rounded.
_NO_SPREAD = 1e-9


def _h(a: Floats) -> Floats:
    """log a - ψ(a)"""
    from scipy.special import digamma

    u = 1 / a
    series = u / 2 + u**2 / 12 - u**4 / 120 + u**6 / 252
    return np.where(a < _SERIES_FROM, np.log(a) - digamma(a), series)


def _q(a: Floats) -> Floats:
    """a·ψ'(a) - 1, which is -a·h'(a)."""
    from scipy.special import zeta

    u = 1 / a
    series = u / 2 + u**2 / 6 - u**4 / 30 + u**6 / 42
    return np.where(a < _SERIES_FROM, a * zeta(2, a) - 1, series)


def _gamma_shapes(gaps: Floats) -> Floats:
    """The k with log k - ψ(k) = gap, where a gap is log(mean x) - mean(log x)."""
    u = 2 * gaps
    for _ in range(8):
        u = u - (_h(1 / u) - gaps) * u / _q(1 / u)
    return 1 / u


def _inverse_digamma(y: Floats) -> Floats:
    from scipy.special import digamma, zeta

    a = np.where(y >= -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(5):
        a = a - (digamma(a) - y) / zeta(2, a)
    return a


def _shortfalls(logs: Floats) -> Floats:
    """1 - Σ exp(logs) down each column, exact even where one share is nearly the whole."""
    ordered = np.sort(logs, axis=0)
    return np.asarray(-np.expm1(ordered[-1]) - np.exp(ordered[:-1]).sum(axis=0))


def _concentrations(mean_logs: Floats) -> Floats:
    """The a with ψ(a) - ψ(Σa) = mean log share: (entries, classes). Each class must vary.

    A guess at the sum gives each a. It is right when the shares a / Σa fall short of one by 0.
    """
    total = (len(mean_logs) - 1) / (2 * _shortfalls(mean_logs))
    for _ in range(100):
        a = _inverse_digamma(np.log(total) - _h(total) + mean_logs)
        log_shares = mean_logs + _h(a) - _h(total)
        slope = (np.exp(log_shares) * (_q(a) - _q(total)) / (1 + _q(a))).sum(axis=0)
        step = _shortfalls(log_shares) / slope
        if (np.abs(step) < 1e-13 * np.maximum(a.min(axis=0), 1)).all():
            break
        total = total / np.maximum(1 + step, 0.1)
    return np.asarray(np.exp(log_shares) * total)


def _gamma_dispersions(moments: Moments, logs: Moments) -> Floats:
    """Each class's 1 / shape, which is 0 where it has no spread."""
    # This is the limit of 1 / shape as the values draw together.
    found = (moments.deviations() / moments.means()) ** 2
    wide = found > 1 / _NORMAL_SHAPE
    found[wide] = 1 / _gamma_shapes((np.log(moments.means()) - logs.means())[wide])
    return found


def _normal_where(narrow: Flags, mean: Floats, deviation: Floats, *pieces: Piece) -> list[Piece]:
    """The pieces, but a normal log density for the classes flagged as too `narrow` for them."""
    if not narrow.any():
        return list(pieces)
    normal = Piece.of("x", **bell(mean, deviation))
    kept = [Piece(piece.transform, np.where(narrow, 0.0, piece.shape)) for piece in pieces]
    return [*kept, Piece("x", np.where(narrow, normal.shape, 0.0))]


@dataclass(frozen=True, kw_only=True, repr=False)
class Gamma(Numeric):
    """A positive number with a `shape` and a `rate`. The mean is shape / rate."""

    name = "gamma"
    parameter_names = ("shape", "rate")
    support = Support(0, open=True)
    transforms = ("x", "log")

    shape: float | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        check_options(self, shape=positive, rate=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments, logs = (counts[MomentsOf(column.name, t)] for t in self.transforms)
        if is_constant(moments):
            return {}
        overall = _gamma_dispersions(moments.pooled(), logs.pooled())[0]
        shape = 1 / pooled_dispersions(_gamma_dispersions(moments, logs), moments.rows, overall)
        return {"shape": shape, "rate": shape / moments.means()}

    def curve(self, name: str, estimate: Estimate) -> Curve:
        from scipy.special import gammaln

        shape, rate = estimate["shape"], estimate["rate"]
        # Measured from log(1 / rate), so that the units of x cancel before they are multiplied.
        constant = np.log(rate) - gammaln(shape)
        power = Piece.of("log", centre=-np.log(rate), constant=constant, slope=shape - 1)
        decay = Piece.of("x", slope=-rate)
        narrow = shape > _NORMAL_SHAPE
        pieces = _normal_where(narrow, shape / rate, np.sqrt(shape) / rate, power, decay)
        return Curve(name, tuple(pieces), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.gamma(self.shape, scale=1 / self.given["rate"])


def _beta_fit(moments: Moments, *logs: Moments) -> tuple[Floats, Floats]:
    """Each class's shares a / (a + b) and b / (a + b), and 1 / (a + b), which is 0 if no spread."""
    shares = np.array([moments.means(), 1 - moments.means()])
    # variance / (mean·(1 - mean)) is the limit of 1 / (a + b) as the values draw together.
    dispersions = (moments.deviations() / shares).prod(axis=0)
    wide = dispersions > shares.min(axis=0) / _NORMAL_SHAPE
    solved = _concentrations(np.array([found.means() for found in logs])[:, wide])
    shares[:, wide], dispersions[wide] = solved / solved.sum(axis=0), 1 / solved.sum(axis=0)
    return shares, dispersions


@dataclass(frozen=True, kw_only=True, repr=False)
class Beta(Numeric):
    """A proportion, strictly between 0 and 1, with shapes `a` and `b`. The mean is a / (a + b)."""

    name = "beta"
    parameter_names = ("a", "b")
    support = Support(0, 1, open=True)
    transforms = ("x", "log", "log1m")

    a: float | None = field(default=None, kw_only=False)
    b: float | None = field(default=None, kw_only=False)

    def __post_init__(self) -> None:
        check_options(self, a=positive, b=positive)

    def estimate(self, column: Column, counts: Counts) -> Estimate:
        moments = [counts[MomentsOf(column.name, transform)] for transform in self.transforms]
        if is_constant(moments[0]):
            return {}
        rows, (shares, dispersions) = moments[0].rows, _beta_fit(*moments)
        if not dispersions.all():
            overall_shares, overall = _beta_fit(*(found.pooled() for found in moments))
            shares = np.where(rows > 0, shares, overall_shares)
            dispersions = pooled_dispersions(dispersions, rows, overall[0])
        return dict(zip(self.parameter_names, shares / dispersions, strict=True))

    def curve(self, name: str, estimate: Estimate) -> Curve:
        from scipy.special import betaln

        a, b = estimate["a"], estimate["b"]
        pieces = (
            Piece.of("log", constant=-betaln(a, b), slope=a - 1),
            Piece.of("log1m", slope=b - 1),
        )
        mean, narrow = a / (a + b), np.minimum(a, b) > _NORMAL_SHAPE
        deviation = np.sqrt(mean * b / (a + b)) / np.sqrt(a + b + 1)
        return Curve(name, tuple(_normal_where(narrow, mean, deviation, *pieces)), self.support)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)


def _proportions(column: Column) -> TokensOf:
    return TokensOf(column.name, "log", width=column.width)


def _dirichlet_fit(mean_logs: Floats) -> tuple[Floats, Floats]:
    """Each class's mean shares, and 1 / Σ concentration, which is 0 where it has no spread."""
    shares, dispersions = np.exp(mean_logs), np.zeros(mean_logs.shape[1])
    varied = _shortfalls(mean_logs) > _NO_SPREAD
    solved = _concentrations(mean_logs[:, varied])
    shares[:, varied], dispersions[varied] = solved / solved.sum(axis=0), 1 / solved.sum(axis=0)
    return shares, dispersions


def _log_normaliser(concentration: Floats) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(concentration.sum(axis=0)) - gammaln(concentration).sum(axis=0))


@dataclass(frozen=True, kw_only=True, repr=False)
class Dirichlet(Family):
    """A vector of positive proportions that sum to one, with a `concentration` for each entry."""

    name = "dirichlet"
    kinds = kinds_like("vector")
    parameter_names = ("concentration",)

    concentration: Sequence[float] | None = field(default=None, kw_only=False)

    def __post_init__(self) -> None:
        if (given := self.concentration) is None:
            return
        if not is_list(given) or len(given) < 2:
            raise DecibanError(f"concentration is {given!r}. Give a list of two or more numbers.")
        settle(self, concentration=table(given, "concentration", positive))

    def measures(self, column: Column) -> list[TokensOf]:
        if column.width == 1:
            raise DecibanError(
                f"Column {column.name!r} has one entry, and a dirichlet needs two or more. "
                "For a single proportion, use beta."
            )
        return [_proportions(column)]

    def check(self, column: Column, batch: Batch) -> None:
        if len(strays := _proportions(column).strays(batch)):
            cell = batch.vector(column.name)[strays[:1]].toarray()[0]
            shown = ", ".join(f"{x:g}" for x in cell[:12]) + ", ..." * (len(cell) > 12)
            raise DecibanError(
                f"Column {column.name!r} holds [{shown}], but the dirichlet family takes only "
                "proportions above 0 that sum to 1. Mend the vector, or use multinomial for counts."
            )

    def _mean_logs(self, column: Column, counts: Counts) -> Floats | None:
        """(entries, classes + 1), the last being the whole column's, as is an empty class's."""
        tally = counts[_proportions(column)]
        if not tally.rows.any():
            return None
        overall = tally.table.sum(axis=1, keepdims=True) / tally.rows.sum()
        means = np.tile(overall, len(tally.rows) + 1)
        np.divide(tally.table, tally.rows, out=means[:, :-1], where=tally.rows > 0)
        return -means

    def _estimate(self, column: Column, counts: Counts) -> Floats | None:
        """(entries, classes), or None if the column does not vary."""
        if (mean_logs := self._mean_logs(column, counts)) is None:
            return None
        shares, dispersions = _dirichlet_fit(mean_logs)
        if not dispersions[-1]:
            return None
        rows = counts[_proportions(column)].rows
        return shares[:, :-1] / pooled_dispersions(dispersions[:-1], rows, dispersions[-1])

    def forms(self, column: Column, counts: Counts) -> list[TokenSum]:
        if (concentration := self._estimate(column, counts)) is None:
            return []
        # An entry's amount is minus the log of its share.
        measure, scores, known = _proportions(column), 1 - concentration, concentration[:, 0] > 0
        constant = _log_normaliser(concentration)
        return [TokenSum(measure, counts[measure], scores.__getitem__, known.__getitem__, constant)]

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        if (concentration := self._estimate(column, counts)) is None:
            return {}
        names = column.features or range(len(concentration))
        return {f"concentration[{n}]": row for n, row in zip(names, concentration, strict=True)}

    def summary(self, column: Column, counts: Counts) -> str:
        return f"{column.width:,} entries"

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        if (concentration := self._estimate(column, counts)) is not None:
            yield from (replace(self, concentration=own) for own in concentration.T.tolist())

    def _only_cell(self, column: Column, counts: Counts) -> Any:
        mean_logs = self._mean_logs(column, counts)
        return None if mean_logs is None else np.exp(mean_logs[:, -1])

    def _log_densities(self, values: Values) -> Floats:
        concentration, measure = np.array(self.concentration), _proportions(values.column)
        values.check_width(len(concentration))
        cells, inside = values.cells.toarray(), measure.present(values.batch)
        shares = cells[inside] / cells[inside].sum(axis=1, keepdims=True)
        logs = np.full(len(cells), -np.inf)
        logs[inside] = np.log(shares) @ (concentration - 1) + _log_normaliser(concentration)
        return logs

    def _draws(self, n: int, rng: Random) -> Floats:
        # A small concentration can round a share to 0, which the support leaves out.
        return rng.dirichlet(np.array(self.concentration), n).clip(np.finfo(float).tiny)
