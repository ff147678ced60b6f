"""The evaluation of a model of amounts or grades."""

import math
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from deciban.display.wording import amount
from deciban.estimators.regressor import r_squared
from deciban.evaluation.base import Answered, Result, Share, Tested, names_of
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Floats
from deciban.model.distributions import INTERVAL
from deciban.tables import Notes
from deciban.tables.output import Table
from deciban.tuning.folds import bands


@dataclass(frozen=True)
class AmountMeasures:
    """`coverage` is the share of rows within their 80% interval, whose mean size is `width`.

    `kappa` is for grades: Cohen's, with quadratic weights, of the grade nearest to the mean.
    """

    rmse: Annotated[float, "RMSE", None]
    mae: Annotated[float, "MAE", None]
    r2: Annotated[float, "R²", ".3f"]
    coverage: Annotated[float, "Within the 80% interval", ".1%"]
    width: Annotated[float, "Width of that interval", None]
    kappa: Annotated[float | None, "Weighted kappa", ".3f"]


@dataclass(frozen=True, eq=False)
class AmountPredictions(Answered):
    """Each row's amount, its predicted mean, and the ends of its 80% interval."""

    truth: Floats
    predicted: Floats
    low: Floats
    high: Floats
    are_grades: bool

    def measures(self) -> AmountMeasures:
        return AmountMeasures(
            math.sqrt(self.mean(self.losses())),
            self.mean(np.abs(self.truth - self.predicted)),
            r_squared(self.truth, self.predicted, self.weights),
            self.mean(self.shares()["coverage"][1]),
            self.mean(self.high - self.low),
            self._kappa() if self.are_grades else None,
        )

    def _kappa(self) -> float:
        grades, own = np.unique(self.truth, return_inverse=True)
        given = np.searchsorted((grades[1:] + grades[:-1]) / 2, self.predicted)
        by_chance = self.mean(own**2 + given**2) - 2 * self.mean(own) * self.mean(given)
        return 1 - self.mean((own - given) ** 2) / by_chance if by_chance > 1e-12 else 0.0

    def losses(self) -> Floats:
        return (self.truth - self.predicted) ** 2

    def shares(self) -> dict[str, Share]:
        every, losses = np.ones(len(self.rows), bool), self.losses()
        return {
            "coverage": (every, (self.low <= self.truth) & (self.truth <= self.high)),
            "close": (every, losses <= np.median(losses)),
        }

    def spelled(self, at: int) -> tuple[Any, Any]:
        return float(self.truth[at]), float(self.predicted[at])


@dataclass(frozen=True)
class Tenth:
    """Rows with like predictions: how many, their mean prediction and amount, and the coverage."""

    rows: float
    predicted: float
    actual: float
    coverage: float


@dataclass(frozen=True, eq=False, repr=False)
class AmountEvaluation(Result, AmountMeasures):
    """The `baseline` answers every row with the distribution of the training rows."""

    names, leading, loss = names_of(AmountMeasures), ("rmse", "mae", "coverage"), "squared error"

    @classmethod
    def answered(
        cls, known: Labelled, parts: list[Tested], model: Any, positive: Any, notes: Notes
    ) -> tuple[AmountPredictions, AmountPredictions]:
        given, usual = np.zeros((2, 3, len(known.rows)))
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
        found = AmountPredictions(truth, given[0], given[1], given[2], graded, **known.beside())
        return found, replace(found, predicted=usual[0], low=usual[1], high=usual[2])

    @property
    def summary(self) -> str:
        return f"R² {self.r2:z.3f} and typical error (RMSE) {amount(self.rmse)}"

    @cached_property
    def tenths(self) -> list[Tenth]:
        """The rows by their prediction, lowest first."""
        found = self.predictions
        numbers, within = bands(found.predicted, 10), found.shares()["coverage"][1]
        rows = np.bincount(numbers, found.weights).astype(float).tolist()
        each = found.predicted, found.truth, within
        return [Tenth(n, *(found.mean(x, numbers == i) for x in each)) for i, n in enumerate(rows)]

    def calibration(self) -> tuple[Floats, Floats, Floats]:
        rows, predicted, actual, _ = np.array([astuple(tenth) for tenth in self.tenths]).T
        return predicted, actual, rows

    def _details(self) -> tuple[list[Table], dict[str, Any]]:
        rows = [
            [amount(x.predicted), amount(x.actual), f"{x.coverage:.1%}", f"{x.rows:,.10g}"]
            for x in self.tenths
        ]
        headings = ["Predicted", "Actual", "Within the interval", "Rows"]
        table = Table("The rows in tenths, from the lowest prediction", headings, rows)
        return [table], {"tenths": self.tenths}
