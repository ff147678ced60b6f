"""The evaluation of a model of amounts or grades."""

import math
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deciban.display.wording import amount
from deciban.estimators.regressor import r_squared
from deciban.evaluation.base import Answered, Result, Share, Tested
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Floats, Ints
from deciban.model.distributions import INTERVAL
from deciban.tables import Notes
from deciban.tables.output import Table
from deciban.tuning.folds import bands

_NAMES = {
    "rmse": ("RMSE", None),
    "mae": ("MAE", None),
    "r2": ("R²", ".3f"),
    "coverage": ("Within the 80% interval", ".1%"),
    "width": ("Width of that interval", None),
    "kappa": ("Weighted kappa", ".3f"),
}
# So few that the rows of one person or one copied row mostly share theirs.
_STRATA = 4


@dataclass(frozen=True)
class AmountMeasures:
    """`coverage` is the share of rows within their 80% interval, whose mean size is `width`.

    `kappa` is for grades: Cohen's, with quadratic weights, of the grade nearest to the mean.
    """

    rmse: float
    mae: float
    r2: float
    coverage: float
    width: float
    kappa: float | None


@dataclass(frozen=True, eq=False)
class AmountPredictions(Answered):
    """Each row's amount, its predicted mean, and the ends of its 80% interval."""

    rows: Ints
    truth: Floats
    predicted: Floats
    low: Floats
    high: Floats
    weights: Floats | None
    folds: Ints | None
    groups: Ints | None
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


def _amounts(known: Labelled) -> Floats:
    names = getattr(known.kind, "names", ())
    values = [names.index(name) + 1 for name in known.values] if names else known.values
    return np.array(values, np.float64)[known.truth]


@dataclass(frozen=True, eq=False, repr=False)
class AmountEvaluation(Result, AmountMeasures):
    """The `baseline` answers every row with the distribution of the training rows."""

    names, leading, loss = _NAMES, ("rmse", "mae", "coverage"), "squared error"

    @staticmethod
    def strata(known: Labelled) -> Ints:
        return bands(_amounts(known), _STRATA)

    @classmethod
    def answered(
        cls, known: Labelled, parts: list[Tested], model: Any, positive: Any, notes: Notes
    ) -> tuple[AmountPredictions, AmountPredictions]:
        given, usual = np.zeros((2, len(known.rows), 3))
        for part in parts:
            # The widening was fitted for the model's answers, and the prior needs none.
            own, plain = part.answers.steps, replace(part.answers.steps, widening=1.0)
            for out, steps, p in [(given, own, part.p), (usual, plain, part.prior)]:
                out[part.at] = np.column_stack([steps.mean(p), steps.quantiles(p, INTERVAL)])
        if graded := all(part.answers.kind.are_grades for part in parts):
            notes.add("An interval of grades includes its ends, so it holds over 80% of the rows.")
        beside = known.weights, known.folds, known.groups, graded
        found = AmountPredictions(known.rows, _amounts(known), *given.T, *beside)  # type: ignore[call-arg]
        return found, replace(found, predicted=usual[:, 0], low=usual[:, 1], high=usual[:, 2])

    @property
    def summary(self) -> str:
        return f"R² {self.r2:z.3f} and typical error (RMSE) {amount(self.rmse)}"

    @cached_property
    def tenths(self) -> list[Tenth]:
        """The rows by their prediction, lowest first."""
        found = self.predictions
        numbers, within = bands(found.predicted, 10), found.shares()["coverage"][1]
        rows = np.bincount(numbers, found.weights).astype(float).tolist()
        return [
            Tenth(
                n, *(found.mean(x, numbers == at) for x in (found.predicted, found.truth, within))
            )
            for at, n in enumerate(rows)
        ]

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
