"""The measures of a model of amounts, and of a model of tags."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from deciban.estimators.regressor import r_squared
from deciban.kernels.arrays import Flags, Floats
from deciban.model.explanations.wording import amount


class Table(NamedTuple):
    """Figures to print or to put on a page. All columns but the first hold numbers."""

    title: str
    headings: list[str]
    rows: list[list[str]]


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

    @classmethod
    def of(cls, truth: Floats, found: Floats, weights: Floats, graded: bool) -> "AmountMeasures":
        """`found` has each row's mean, and the two ends of its interval."""
        mean, low, high = found.T

        def average(values: Any) -> float:
            return float(np.average(values, weights=weights))

        return cls(
            math.sqrt(average((truth - mean) ** 2)),
            average(np.abs(truth - mean)),
            r_squared(truth, mean, weights),
            average((low <= truth) & (truth <= high)),
            average(high - low),
            _kappa(truth, mean, weights) if graded else None,
        )


def _kappa(truth: Floats, mean: Floats, weights: Floats) -> float:
    grades, own = np.unique(truth, return_inverse=True)
    given, shares = np.searchsorted((grades[1:] + grades[:-1]) / 2, mean), weights / weights.sum()
    by_chance = shares @ own**2 + shares @ given**2 - 2 * (shares @ own) * (shares @ given)
    return float(1 - shares @ (own - given) ** 2 / by_chance) if by_chance > 1e-12 else 0.0


@dataclass(frozen=True)
class Tenth:
    """Rows with like predictions: how many, their mean prediction and amount, and the coverage."""

    rows: float
    predicted: float
    actual: float
    coverage: float


@dataclass(frozen=True, repr=False)
class AmountEvaluation(AmountMeasures):
    """The `baseline` answers every row with the distribution of the training rows."""

    n_rows: int
    method: str
    baseline: AmountMeasures
    tenths: list[Tenth]
    notes: list[str]

    @property
    def headline(self) -> str:
        return (
            f"R² is {self.r2:z.3f} and the typical error (RMSE) is {amount(self.rmse)}, "
            f"on {self.n_rows:,} rows {self.method}."
        )

    def tables(self) -> list[Table]:
        both = self, self.baseline
        rows = [
            ["RMSE", *(amount(x.rmse) for x in both)],
            ["MAE", *(amount(x.mae) for x in both)],
            ["R²", *(f"{x.r2:z.3f}" for x in both)],
            ["Rows within the 80% interval", *(f"{x.coverage:.1%}" for x in both)],
            ["Width of that interval", *(amount(x.width) for x in both)],
        ]
        if self.kappa is not None:
            rows.append(["Weighted kappa", *(f"{x.kappa:.3f}" for x in both)])
        tenths = [
            [amount(x.predicted), amount(x.actual), f"{x.coverage:.1%}", f"{x.rows:,.10g}"]
            for x in self.tenths
        ]
        headings = ["Predicted", "Actual", "Within the interval", "Rows"]
        return [
            Table("Overall", ["Measure", "Model", "Prior alone"], rows),
            Table("The rows in tenths, from the lowest prediction", headings, tenths),
        ]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return self.headline


def tenths(truth: Floats, found: Floats, weights: Floats) -> list[Tenth]:
    mean, low, high = found.T
    bands = np.searchsorted(np.quantile(mean, np.arange(1, 10) / 10), mean)
    rows = np.bincount(bands, weights)
    sums = [
        np.bincount(bands, weights * x) for x in (mean, truth, (low <= truth) & (truth <= high))
    ]
    return [Tenth(float(n), *(float(x[at] / n) for x in sums)) for at, n in enumerate(rows) if n]


@dataclass(frozen=True)
class TagMeasure:
    precision: float
    recall: float
    f1: float
    #: The rows that have the tag, and those that were given it.
    rows: float
    given: float


@dataclass(frozen=True)
class TagMeasures:
    """The macro F1 is the mean over the tags that some row has or was given.

    `accuracy` is the share of rows with all their tags right, and `log_loss` is per row and tag.
    """

    micro_f1: float
    macro_f1: float
    precision: float
    recall: float
    accuracy: float
    log_loss: float

    @classmethod
    def of(cls, truth: Flags, given: Flags, p: Floats, weights: Floats) -> "TagMeasures":
        each = per_tag(truth, given, weights)
        met = [x.f1 for x in each if x.rows or x.given]
        micro = _measure(*(float((weights @ x).sum()) for x in (truth & given, truth, given)))
        losses = -np.log(np.where(truth, p, 1 - p).clip(1e-15)).mean(axis=1)
        return cls(
            micro.f1,
            float(np.mean(met)) if met else 0.0,
            micro.precision,
            micro.recall,
            float(np.average((truth == given).all(axis=1), weights=weights)),
            float(np.average(losses, weights=weights)),
        )


def _measure(right: float, rows: float, given: float) -> TagMeasure:
    f1 = 2 * right / ((rows + given) or 1)
    return TagMeasure(right / (given or 1), right / (rows or 1), f1, rows, given)


def per_tag(truth: Flags, given: Flags, weights: Floats) -> list[TagMeasure]:
    return list(map(_measure, *((weights @ x).tolist() for x in (truth & given, truth, given))))


@dataclass(frozen=True, repr=False)
class TagEvaluation(TagMeasures):
    """The `baseline` gives every row the tags that over half of the training rows have."""

    n_rows: int
    method: str
    baseline: TagMeasures
    per_tag: dict[Any, TagMeasure]
    notes: list[str]

    @property
    def headline(self) -> str:
        return (
            f"F1 is {self.micro_f1:.3f} over all tags given (micro) and {self.macro_f1:.3f} for "
            f"the average tag (macro), on {self.n_rows:,} rows {self.method}."
        )

    def tables(self) -> list[Table]:
        both = self, self.baseline
        rows = [
            ["Micro F1", *(f"{x.micro_f1:.3f}" for x in both)],
            ["Macro F1", *(f"{x.macro_f1:.3f}" for x in both)],
            ["Precision", *(f"{x.precision:.1%}" for x in both)],
            ["Recall", *(f"{x.recall:.1%}" for x in both)],
            ["Rows with every tag right", *(f"{x.accuracy:.1%}" for x in both)],
            ["Log loss", *(f"{x.log_loss:.4f}" for x in both)],
        ]
        tags = [
            [str(tag), f"{x.precision:.1%}", f"{x.recall:.1%}", f"{x.f1:.3f}", f"{x.rows:,.10g}"]
            for tag, x in sorted(self.per_tag.items(), key=lambda found: -found[1].rows)
        ]
        return [
            Table("Overall", ["Measure", "Model", "Prior alone"], rows),
            Table("Each tag, commonest first", ["Tag", "Precision", "Recall", "F1", "Rows"], tags),
        ]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        return self.headline
