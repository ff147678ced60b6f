"""The Bernoulli distribution, of a flag or of each token's presence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from deciban.counts import Bins, CellsOf, Counts, Measure
from deciban.errors import DecibanError
from deciban.families.base import Family, check_options, log_shares
from deciban.families.lexical import Lexical, Lexicon, tables
from deciban.families.options import beta_prior, probability, table
from deciban.families.values import Values
from deciban.forms import Form, Lookup, TokenSum
from deciban.kernels.arrays import Floats, Ints, log
from deciban.tables import Column
from deciban.tables.kinds import kinds_like


def _flag(column: Column) -> CellsOf:
    return CellsOf((Bins(column.name, (0.5,)),))


@dataclass(frozen=True, kw_only=True, repr=False)
class Bernoulli(Lexical):
    """Yes or no. In a text or a vector, each known token is a flag, so absent ones count too.

    `p` is the chance of a yes, or a table with one for each token. `prior` is the (a, b) of a beta
    distribution, and takes the place of `alpha`.
    """

    name = "bernoulli"
    kinds = kinds_like("boolean", "text", "vector")
    parameter_names = ("p",)

    p: float | Mapping[str, float] | Sequence[float] | None = field(default=None, kw_only=False)
    prior: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_options(self, prior=beta_prior, p=probability if isinstance(self.p, Real) else table)

    @property
    def counts_once(self) -> bool:
        return True

    def measures(self, column: Column) -> Sequence[Measure[Any]]:
        if not column.traits.binary:
            return super().measures(column)
        if not isinstance(self.alpha, float | None):
            raise DecibanError(f"Column {column.name!r} is one flag. Give it one number as alpha.")
        return [_flag(column)]

    def forms(self, column: Column, counts: Counts) -> Sequence[Form]:
        if not column.traits.binary:
            return [_presence(lexicon, self.prior) for lexicon in self.lexicons(column, counts)]
        scores = np.zeros((3, len(counts.classes)))
        scores[:2] = self._log_probabilities(column, counts)
        return [Lookup(_flag(column).axes, scores)]

    def _log_probabilities(self, column: Column, counts: Counts) -> Floats:
        """Of no and of yes: (2, classes)."""
        seen = counts[_flag(column)].table[:2]
        alpha = np.array(self.prior)[::-1, None] if self.prior else self.usual_alpha
        if seen.any(axis=1).all():
            smoothed = seen + alpha
            return log_shares(smoothed, smoothed.sum(axis=0), 2)
        # A constant flag gives no evidence; smoothed by class, it would favour the largest.
        smoothed = seen.sum(axis=1, keepdims=True) + alpha
        return np.broadcast_to(log_shares(smoothed, smoothed.sum(axis=0), 2), seen.shape)

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        if not column.traits.binary:
            return {}
        return {"p": np.exp(self._log_probabilities(column, counts)[1])}

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        probabilities: Any
        if column.traits.binary:
            probabilities = self.parameters(column, counts)["p"].tolist()
        else:
            lexicons = self.lexicons(column, counts)
            present = [np.exp(_token_probabilities(x, self.prior, x.ids)[0]) for x in lexicons]
            probabilities = tables(lexicons, present)
        return (replace(self, p=p) for p in probabilities)

    def _for_values(self, values: Values) -> Family:
        x = values.cells
        if values.column.traits.binary and len(strays := x[(x != 0) & (x != 1) & (x == x)]):
            raise DecibanError(f"The values hold {strays[0]:g}, but a flag is 0 or 1. Mend it.")
        return super()._for_values(values)

    def _log_densities(self, values: Values) -> Floats:
        if isinstance(self.p, float):
            x = values.cells
            return log(np.select([x == 1, x == 0, x == x], [self.p, 1 - self.p, 0.0], np.nan))
        p = self._chances
        present = self._bags(values)[:, :-1].sign()
        certain = p == 1
        log_absent = np.log1p(-np.where(certain, 0.0, p))
        logs = present @ (log(p) - log_absent) + log_absent.sum()
        logs[present @ certain.astype(float) < certain.sum()] = -np.inf
        return values.blanked(logs)

    def _draws(self, n: int, rng: "np.random.Generator") -> Any:
        if isinstance(self.p, float):
            return rng.random(n) < self.p
        p = self._chances
        drawn = [np.flatnonzero(rng.random(len(p)) < p) for _ in range(n)]
        return self._rows(drawn)


def _token_probabilities(
    lexicon: Lexicon, prior: Sequence[float] | None, ids: Ints
) -> tuple[Floats, Floats]:
    """The log probabilities that each token is present, and absent."""
    rows, present = lexicon.counted.rows, lexicon.counted.take(ids)
    if not rows.all():
        # Smoothing alone would expect half of the vocabulary in a class that has no texts.
        present = np.where(rows > 0, present, present.sum(axis=1, keepdims=True))
        rows = np.where(rows > 0, rows, rows.sum())
    a, b = prior or (lexicon.alphas(ids),) * 2
    absent = np.where(rows - present > 1e-12 * rows, rows - present, 0.0)
    totals = present + absent + a + b
    return log_shares(present + a, totals, 2), log_shares(absent + b, totals, 2)


def _presence(lexicon: Lexicon, prior: Sequence[float] | None) -> TokenSum:
    """Every token's absence as a constant, from which each present token's odds take over."""

    def odds(ids: Ints) -> Floats:
        log_present, log_absent = _token_probabilities(lexicon, prior, ids)
        return log_present - np.nan_to_num(log_absent, neginf=0.0)

    counted, required = lexicon.counted, None
    constant = np.zeros(len(counted.rows))
    for ids in counted.blocks(lexicon.ids):
        log_absent = _token_probabilities(lexicon, prior, ids)[1]
        if (certain := np.isneginf(log_absent)).any():
            if required is None:
                required = np.zeros((counted.size, len(constant)), bool)
            required[ids] = certain
        constant += log_absent.sum(axis=0, where=~certain)
    return TokenSum(lexicon.measure, lexicon.counted, odds, lexicon.known, constant, 0.0, required)
