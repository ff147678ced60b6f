"""The evaluation of a model of amounts or grades."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from deciban.display.wording import amount
from deciban.estimators.regressor import r_squared
from deciban.evaluation.base import Measure, Mistake, Result, Share, Tested
from deciban.evaluation.metrics import Reliability
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Floats
from deciban.model.distributions import INTERVAL
from deciban.tables import Notes
from deciban.tables.output import Table
from deciban.tuning.folds import bands

_SIZE, _FIT = (0, math.inf), (-math.inf, 1)


@dataclass(frozen=True)
class Tenth:
    """Rows with like predictions: how many, their mean prediction and amount, and the coverage."""

    rows: float
    predicted: float
    actual: float
    coverage: float


@dataclass(frozen=True, eq=False, repr=False)
class AmountEvaluation(Result):
    """`chosen` is each row's mean. The `baseline` answers with the training rows' amounts."""

    rmse = Measure("RMSE", None, lambda x: math.sqrt(x.mean(x.losses())), _SIZE)
    mae = Measure("MAE", None, lambda x: x.mean(np.abs(x.truth - x.chosen)), _SIZE)
    r2 = Measure("R²", ".3f", lambda x: r_squared(x.truth, x.chosen, x.weights), _FIT)
    coverage = Measure("Within the 80% interval")
    width = Measure("Width of that interval", None, lambda x: x.mean(x.doubts()), _SIZE)
    #: For grades: Cohen's, with quadratic weights, of the grade nearest to the mean.
    kappa = Measure("Weighted kappa", ".3f", lambda x: x._kappa() if x.are_grades else None, _FIT)

    leading, loss = ("rmse", "mae", "coverage"), "squared error"
    weaknesses: ClassVar = {
        "coverage": "of the amounts lie within their interval",
        "close": "of the errors are below the median error",
    }

    #: The ends of each row's 80% interval.
    low: Any = None
    high: Any = None
    are_grades: bool = False

    @classmethod
    def of(cls, known: Labelled, parts: list[Tested], model: Any, notes: Notes) -> Self:
        given, usual = np.zeros((2, 3, len(known.truth)))
        for part in parts:
            # The widening was fitted for the model's answers, and the prior needs none.
            own, plain = part.answers.steps, replace(part.answers.steps, widening=1.0)
            for out, steps, p in [(given, own, part.p), (usual, plain, part.prior)]:
                out[:, part.at] = np.vstack([steps.mean(p), steps.quantiles(p, INTERVAL).T])
        if graded := all(part.answers.kind.are_grades for part in parts):
            notes.add("An interval of grades includes its ends, so it holds over 80% of the rows.")
        names = getattr(known.kind, "names", ())
        values = [names.index(name) + 1 for name in known.values] if names else known.values
        truth = np.array(values, np.float64)[known.truth]
        guesses = cls([], truth, usual[0], None, *known.beside, usual[1], usual[2], graded)
        return replace(guesses, chosen=given[0], low=given[1], high=given[2], guesses=guesses)

    def _kappa(self) -> float:
        grades, own = np.unique(self.truth, return_inverse=True)
        given = np.searchsorted((grades[1:] + grades[:-1]) / 2, self.chosen)
        by_chance = self.mean(own**2 + given**2) - 2 * self.mean(own) * self.mean(given)
        return 1 - self.mean((own - given) ** 2) / by_chance if by_chance > 1e-12 else 0.0

    @cached_property
    def shares(self) -> dict[str, Share]:
        within, losses = (self.low <= self.truth) & (self.truth <= self.high), self.losses()
        return {"coverage": (within, None), "close": (losses <= np.median(losses), None)}

    @property
    def summary(self) -> str:
        return f"R² {self.r2:z.3f} and typical error (RMSE) {amount(self.rmse)}"

    def losses(self) -> Floats:
        return np.asarray((self.truth - self.chosen) ** 2)

    def doubts(self) -> Floats:
        return np.asarray(self.high - self.low)

    def spelled(self, at: int) -> tuple[Any, Any]:
        return float(self.truth[at]), float(self.chosen[at])

    @cached_property
    def tenths(self) -> list[Tenth]:
        """The rows by their prediction, lowest first."""
        numbers, each = (
            bands(self.chosen, 10),
            (self.chosen, self.truth, self.shares["coverage"][0]),
        )
        parts = (numbers == number for number in np.unique(numbers))
        return [Tenth(self.total(own), *(self.mean(x, own) for x in each)) for own in parts]

    def calibration(self) -> Reliability:
        return Reliability(*np.transpose([astuple(tenth)[:3] for tenth in self.tenths]))

    def breakdown(self, fewest: float = 0) -> Table:
        rows = [
            [amount(x.predicted), amount(x.actual), f"{x.coverage:.1%}", f"{x.rows:,.10g}"]
            for x in self.tenths
            if x.rows >= fewest
        ]
        headings = ["Predicted", "Actual", "Within the interval", "Rows"]
        return Table("The rows in tenths, from the lowest prediction", headings, rows)

    def mistakes(self, most: int) -> Iterator[Mistake]:
        misses = [("high", self.low - self.truth, 1), ("low", self.truth - self.high, -1)]
        for way, beyond, sign in misses:
            if len(at := np.flatnonzero(beyond > 0)):
                # It may be of one row, and more digits would tell that row's amount.
                error = float(f"{self.mean(np.abs(self.chosen - self.truth), beyond > 0):.3g}")
                title, at = f"The whole interval too {way}", at[np.argsort(-beyond[at])]
                yield Mistake(title, at, f"by {amount(error)} on average", sign=sign)

    def _json(self) -> dict[str, Any]:
        return {"tenths": self.tenths}
