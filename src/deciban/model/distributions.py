"""What the probabilities of ordered steps say about an amount."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.tables import Batch
from deciban.tables.amounts import SHARES

#: The ends of the interval that predictions come with, which holds 80% of the amounts.
INTERVAL = (0.1, 0.9)
#: A trend is taken to be uncertain by this share of what it adds.
DOUBT = 0.25


@dataclass(frozen=True)
class Trend:
    """Each unit of a column below `low` or above `high` moves the amount by `slope`."""

    column: str
    low: float
    high: float
    slope: float

    def at(self, x: Any) -> Any:
        return self.slope * (x - np.clip(x, self.low, self.high))


def shifts(trends: Iterable[Trend], batch: Batch) -> Floats:
    """What the trends add to each row's amount."""
    found = (np.nan_to_num(trend.at(batch.numbers(trend.column))) for trend in trends)
    return sum(found, np.zeros(batch.n_rows))


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps, lowest first: their `means`, and their `spans`, the amounts at `SHARES` of each.

    Within a step, amounts are spread evenly from one of those to the next. Every method takes
    probabilities, (rows, steps), which may have a last column with each row's shift by trends.
    """

    means: Floats
    spans: Floats
    #: Above 1, quantiles are taken further from the median, and below 1 nearer to it.
    widening: float = 1.0

    def _parted(self, p: Floats) -> tuple[Floats, Floats]:
        return p[:, : len(self.means)], p[:, len(self.means) :].sum(axis=1)

    def mean(self, p: Floats) -> Floats:
        p, shift = self._parted(p)
        return np.asarray(p @ self.means + shift)

    def quantiles(self, p: Floats, shares: Any) -> Floats:
        """The lowest amounts that these shares of a row's probability do not exceed."""
        (p, shift), asked = self._parted(p), checked_shares(shares)
        every, through = np.arange(len(p)), p.cumsum(axis=1)
        # The steps lie apart on one line, so that one interpolation serves them all.
        places = (2 * np.arange(len(self.spans))[:, None] + SHARES).ravel()
        found = np.empty((len(p), len(asked)))
        for j, share in enumerate(self.widened(asked)):
            steps = (through[:, :-1] < share).sum(axis=1)
            within = 1 - (through[every, steps] - share) / np.maximum(p[every, steps], 1e-300)
            found[:, j] = np.interp(2 * steps + within.clip(0, 1), places, self.spans.ravel())
        if shift.any():
            from scipy.special import ndtri

            found += shift[:, None] + DOUBT * np.outer(np.abs(shift), ndtri(asked).clip(-8, 8))
        return found

    def above(self, p: Floats, amount: float) -> Floats:
        """The probability of more than an amount."""
        steps, shift = self._parted(p)
        found = self.widened((steps @ (1 - self.below(np.array([amount]))[0])).clip(0, 1), -1)
        if len(moved := np.flatnonzero(shift)):
            # Shifted quantiles have no inverse in closed form.
            evenly = self.quantiles(p[moved], np.arange(0.5, 200) / 200)
            found[moved] = (evenly > amount).mean(axis=1)
        return found

    def below(self, amounts: Floats) -> Floats:
        """The share of each step that is no more than each amount: (amounts, steps)."""
        shares = [np.interp(amounts, span, SHARES, left=0.0) for span in self.spans]
        return np.where(amounts[:, None] >= self.spans[:, -1], 1.0, np.column_stack(shares))

    def widened(self, shares: Any, power: int = 1) -> Floats:
        """Where in the steps' own probabilities some quantiles lie or, with -1, the reverse."""
        from scipy.special import ndtr, ndtri

        if self.widening == 1:
            return np.asarray(shares, np.float64)
        return np.asarray(ndtr(ndtri(shares) * self.widening**power))

    def nearest(self, amounts: Floats) -> Any:
        """The position of the step whose mean is nearest to each amount."""
        return np.searchsorted((self.means[1:] + self.means[:-1]) / 2, amounts)


def checked_shares(shares: Any) -> Floats:
    try:
        found = np.atleast_1d(np.asarray(shares, np.float64))
    except (TypeError, ValueError):
        found = np.array([np.nan])
    if found.ndim != 1 or not ((found >= 0) & (found <= 1)).all():
        raise DecibanError(f"The quantiles are {shares!r}. Give shares from 0 to 1, such as 0.9.")
    return found
