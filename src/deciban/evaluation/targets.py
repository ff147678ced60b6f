"""The evaluation of the targets that are no class: tags, and amounts or grades."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np

from deciban.display.wording import amount, share
from deciban.errors import DecibanError, listing
from deciban.estimators.regressor import r_squared
from deciban.evaluation import metrics
from deciban.evaluation.base import Measure, Mistake, Result, Share, Tested
from deciban.evaluation.classes import ByClass, ClassMeasures
from deciban.evaluation.rows import Labelled
from deciban.kernels.arrays import Flags, Floats
from deciban.model.distributions import INTERVAL
from deciban.tables import Coded, Notes
from deciban.tables.output import Table
from deciban.tuning.folds import bands

_SIZE, _FIT = (0, math.inf), (-math.inf, 1)


class TagEvaluation(ByClass):
    """`truth`, `chosen` and `probabilities` are (rows, tags).

    The `baseline` gives every row the commonest tags, as many as a row has on average.
    """

    micro_f1 = Measure("Micro F1", ".3f", lambda x: x._pooled.f1)
    #: The mean over the tags that some row has or was given.
    macro_f1 = Measure("Macro F1", ".3f", lambda x: x._mean_f1())
    precision = Measure("Precision", ".1%", lambda x: x._pooled.precision)
    recall = Measure("Recall", ".1%", lambda x: x._pooled.recall)
    accuracy = Measure("Every tag right")
    #: For each row and tag.
    log_loss = Measure("Log loss", ".4f", lambda x: x.mean(x.losses()), _SIZE)

    leading, details, noun = ("micro_f1", "accuracy", "log_loss"), ("per_tag",), "tag"

    @classmethod
    def of(cls, known: Labelled, parts: list[Tested], model: Any, notes: Notes) -> Self:
        cells = Coded(known.truth.astype(np.int32), known.values)
        marked = [part.answers.kind.matrix(cells.take(part.at)) for part in parts]
        tags = {str(tag): tag for part in parts for tag in part.answers.tags}
        if new := {tag: tag for _, own in marked for tag in own if tag not in tags}:
            if len(new) == len({tag for _, own in marked for tag in own}):
                raise DecibanError(
                    f"The rows have the tags {listing(new)}, and the model knows only "
                    f"{listing(tags)}. Check the target and the separator, and spell the tags as "
                    "in training."
                )
            notes.add(f"The model has never seen {listing(new)}, which count as missed.", lost=True)
        place = {key: at for at, key in enumerate(tags | new)}
        truth, given = np.zeros((2, len(known.truth), len(place)), bool)
        p, usual = np.zeros((2, *truth.shape), np.float32)
        for part, (matrix, own) in zip(parts, marked, strict=True):
            truth[part.at[:, None], [place[tag] for tag in own]] = matrix.astype(bool).toarray()
            at = part.at[:, None], [place[str(tag)] for tag in part.answers.tags]
            given[at] = part.answers.chosen(part.p)
            p[at], usual[at] = (x[:, part.answers.positions] for x in (part.p, part.prior))
        n_usual = max(round(float(usual.sum(axis=1).mean())), 1)
        commonest = (-usual).argsort(axis=1, kind="stable").argsort(axis=1) < n_usual
        guesses = cls([*(tags | new).values()], truth, commonest, usual, *known.beside)
        return replace(guesses, chosen=given, probabilities=p, guesses=guesses)

    @cached_property
    def _sums(self) -> Floats:
        both = self.truth & self.chosen
        return np.array([self.weights @ x for x in (both, self.truth, self.chosen)])

    @property
    def _pooled(self) -> ClassMeasures:
        return ClassMeasures.of(*self._sums.sum(axis=1).tolist())

    def _mean_f1(self) -> float:
        return float(np.mean([x.f1 for x in self.per_class.values() if x.rows or x.given] or 0))

    @property
    def per_tag(self) -> dict[Any, ClassMeasures]:
        return self.per_class

    @cached_property
    def shares(self) -> dict[str, Share]:
        return {"accuracy": ((self.truth == self.chosen).all(axis=1), None)}

    @property
    def summary(self) -> str:
        return f"F1 {self.micro_f1:.3f} (micro) and {self.macro_f1:.3f} (macro)"

    def losses(self) -> Floats:
        p = np.where(self.truth, self.probabilities, 1 - self.probabilities)
        return np.asarray(metrics.surprise(p).mean(axis=1, dtype=np.float64))

    def doubts(self) -> Floats:
        p = self.probabilities
        return np.asarray(np.where(self.chosen, 1 - p, p).sum(axis=1))

    def spelled(self, at: int) -> tuple[Any, Any]:
        truth, chosen = (compress(self.classes, x[at]) for x in (self.truth, self.chosen))
        return sorted(truth, key=str), sorted(chosen, key=str)

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        for at in np.flatnonzero(self.truth.any(axis=0)).tolist():
            yield self.classes[at], self.truth[:, at], self.chosen[:, at]

    def calibration(self) -> metrics.Reliability:
        weights = self.weights.repeat(len(self.classes))
        return metrics.binned(self.probabilities.ravel(), self.truth.ravel(), weights)

    def mistakes(self, most: int) -> Iterator[Mistake]:
        for c, tag in enumerate(self.classes):
            truth, given, p = self.truth[:, c], self.chosen[:, c], self.probabilities[:, c]
            sorts = [("missed", truth, -1, "have it"), ("wrongly given", given, 1, "got it")]
            for what, among, sign, whose in sorts if p.any() else ():  # Else the model lacks it.
                if len(at := np.flatnonzero(among & (truth != given))):
                    remark = f"{share(self.mean(truth != given, among))} of those that {whose}"
                    worst_first = at[np.argsort(-sign * p[at])]
                    yield Mistake(f"{tag} {what}", worst_first, remark, (c,), sign)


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

    leading, details, loss = ("rmse", "mae", "coverage"), ("tenths",), "squared error"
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
        numbers = bands(self.chosen, 10)
        each = self.chosen, self.truth, self.shares["coverage"][0]
        parts = (numbers == number for number in np.unique(numbers))
        return [Tenth(self.total(own), *(self.mean(x, own) for x in each)) for own in parts]

    def calibration(self) -> metrics.Reliability:
        return metrics.Reliability(*np.transpose([astuple(tenth)[:3] for tenth in self.tenths]))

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
