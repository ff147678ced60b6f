"""The evaluation of a model of classes: its measures, lift, and the labels that it doubts."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from deciban.counts import Counts
from deciban.display.wording import figure, share
from deciban.errors import DecibanError, listing
from deciban.evaluation import metrics
from deciban.evaluation.base import MOST_SHOWN, Interval, Measure, Mistake, Result, Share, Tested
from deciban.evaluation.rows import Labelled
from deciban.evaluation.thresholds import Threshold, goal, threshold
from deciban.families.options import whole
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.model.decisions import choices, cost_matrix, position, prior_vector
from deciban.model.explanations import Evidence, Explanation
from deciban.tables import Notes
from deciban.tables.output import Table

# With more classes than this, a matrix is too wide to read.
_CLASSES_ACROSS = 10
# A class is miscalibrated where a fifth of the range of its probability is this far off, and
# chance would do that to any of the classes less than once in twenty.
_RANGES, _NOTABLE_GAP, _CHANCE = 5, 0.05, 0.05


@dataclass(frozen=True)
class ClassMeasures:
    """How well one class or tag is found. `rows` have it, and it was `given` to so many."""

    precision: float
    recall: float
    f1: float
    rows: float
    given: float

    @classmethod
    def of(cls, right: float, rows: float, given: float) -> "ClassMeasures":
        f1 = 2 * right / ((rows + given) or 1)
        return cls(right / (given or 1), right / (rows or 1), f1, rows, given)


class ByClass(Result):
    """A result in which each class or tag has figures of its own."""

    noun = "class"

    @property
    @abstractmethod
    def _sums(self) -> Floats:
        """For each: the rows that are rightly given it, that have it, and that are given it."""

    @cached_property
    def per_class(self) -> dict[Any, ClassMeasures]:
        return dict(zip(self.classes, map(ClassMeasures.of, *self._sums.tolist()), strict=True))

    def breakdown(self, fewest: float = 0) -> Table:
        rows = [
            [str(label), f"{x.precision:.1%}", f"{x.recall:.1%}", f"{x.f1:.1%}", f"{x.rows:,.10g}"]
            for label, x in sorted(self.per_class.items(), key=lambda x: (not x[1].rows, x[1].f1))
        ]
        headings = [self.noun.title(), "Precision", "Recall", "F1", "Rows"]
        return Table(f"Each {self.noun}, weakest first", headings, rows, most=MOST_SHOWN)


@dataclass(frozen=True)
class Band:
    """One of equal bands of rows, in order of the falling probability of the positive class.

    `rate` is the share of its rows that are positive, and `lift` that over the rate of all rows.
    With the bands above it, it makes up the `top` share of the rows, which hold the share `gain`
    of the positives: `cumulative_lift` times as many as chance would give.
    """

    top: float
    min_probability: float
    rows: float
    positives: float
    rate: float
    lift: float
    gain: float
    cumulative_lift: float


@dataclass(frozen=True)
class Suspect:
    """A row, counted from 0, whose `label` is less probable than the class `suggested`.

    `probability` is that of the suggested class, and `explanation` weighs it against the label.
    """

    row: int
    label: Any
    suggested: Any
    probability: float
    label_probability: float
    explanation: Explanation | None = field(default=None, repr=False)

    def reasons(self, most: int = 5) -> list[Evidence]:
        """The row's strongest evidence for the suggested class against its label."""
        return self.explanation.reasons(most) if self.explanation else []

    def to_json(self) -> dict[str, Any]:
        """The fields, with the strongest reasons in place of the explanation."""
        evidence = [item.to_json() for item in self.reasons()]
        return {k: x for k, x in vars(self).items() if k != "explanation"} | {"evidence": evidence}


def most_doubtful(probabilities: Floats, truth: Ints, most: int) -> Ints:
    """The positions of the rows whose label is not the likeliest class, least likely first.

    >>> most_doubtful(np.array([[0.4, 0.6], [0.9, 0.1], [0.2, 0.8]]), np.zeros(3, int), 5).tolist()
    [2, 0]
    """
    # A class that the model has never seen says nothing about the row's label.
    known = np.flatnonzero((truth >= 0) & (truth < probabilities.shape[1]))
    given = probabilities[known, truth[known]]
    # This finds more swapped labels than the other class's probability, or its lead, does.
    order = np.argsort(given, kind="stable")
    is_beaten = given < probabilities.max(axis=1)[known]
    return np.asarray(known[order[is_beaten[order]][:most]])


def positive_class(named: Any, classes: list[Any], rows: Floats) -> int | None:
    """The class that was named, or the rarer of two; the second, if they are equally common."""
    if named is not None:
        return position(named, classes, "The positive class")
    return int(rows[1] <= rows[0]) if len(rows) == 2 else None


def _of_all(metric: Callable[..., float]) -> Callable[[Any], float]:
    return lambda x: metric(x.probabilities, x.truth, x.weights)


def _of_ranking(metric: Callable[..., float]) -> Callable[[Any], float]:
    """A measure of the positive class or, without one, its mean over the classes with rows."""

    def formula(x: Any) -> float:
        wanted = np.unique(x.truth).tolist() if x.positive_at is None else [x.positive_at]
        each = [metric(x.probabilities[:, c], x.truth == c, x.weights) for c in wanted]
        return float(np.mean(each))

    return formula


def _mean_cost(result: Any) -> float | None:
    return None if result.costs is None else float(result.mean(result.costs))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(ByClass):
    """The measures of a model of classes. `truth` and `chosen` are positions in `classes`."""

    accuracy = Measure("Accuracy")
    balanced_accuracy = Measure(
        "Balanced accuracy", ".1%", lambda x: metrics.balanced_accuracy(x.confusion)
    )
    log_loss = Measure("Log loss", ".4f", _of_all(metrics.log_loss), (0, math.inf))
    brier_score = Measure("Brier score", ".4f", _of_all(metrics.brier_score), (0, 2))
    roc_auc = Measure("ROC AUC", ".4f", _of_all(metrics.roc_auc))
    calibration_error = Measure("Calibration error", ".4f", _of_all(metrics.calibration_error))
    average_precision = Measure("Average precision", ".4f", _of_ranking(metrics.average_precision))
    ks = Measure("KS", ".4f", _of_ranking(metrics.ks))
    #: These three are of the positive class, if there is one.
    precision = Measure("Precision")
    recall = Measure("Recall")
    flagged = Measure("Rows flagged")
    cost = Measure("Cost per row", None, _mean_cost, (-math.inf, math.inf))

    leading = "accuracy", "precision", "recall", "log_loss", "cost"
    unlisted = "precision", "recall", "flagged", "cost"
    details = "accuracy_interval", "classes", "per_class", "positive", "confusion"
    weaknesses: ClassVar = Result.weaknesses | {"recall": "of the {0.positive!r} rows are found"}

    positive_at: int | None = None
    #: What each row's answer cost, if the model has costs.
    costs: Floats | None = None
    #: So many of the last classes are labels that the model does not know.
    n_unseen: int = 0
    explanations: Mapping[int, Explanation] = field(default_factory=dict)

    @classmethod
    def of(cls, known: Labelled, parts: list[Tested], model: Any, notes: Notes) -> "Evaluation":
        counts = model.model_.counts if known.folds is None else Counts.empty((), known.values)
        places, n = counts.positions(known.values), len(counts.classes)
        unseen = np.intersect1d(known.truth, np.flatnonzero(places < 0))
        new, places[unseen] = [known.values[at] for at in unseen], n + np.arange(len(unseen))
        if len(new) == len(np.unique(known.truth)):
            raise DecibanError(
                f"The labels in {known.source.name} are {listing(new)}, and the model knows only "
                f"{listing(counts.classes)}. Check the target, and spell the labels as in training."
            )
        if new:
            lacked = f"The model has never seen the class {listing(new)}"
            notes.add(f"{lacked}, whose rows count as wrong.", lost=True)
        classes = [*counts.classes, *new]
        truth, p = places[known.truth], np.zeros((len(known.truth), len(classes)))
        for part in parts:
            p[np.ix_(part.at, counts.positions(part.answers.scorer.classes))] = part.p
        rows: Any = counts.weights if known.folds is None else np.bincount(truth, known.weights, n)
        shares = rows / rows.sum() if model.priors is None else model.priors
        prior = np.pad(prior_vector(shares, counts.classes), (0, len(new)))
        positive = positive_class(known.positive, counts.classes, rows)
        costs = cost_matrix(model.costs, classes)

        def deciding(p: Floats, **more: Any) -> "Evaluation":
            chosen = choices(p[:, :n], cost_matrix(model.costs, counts.classes))
            paid = None if costs is None else costs[truth, chosen]
            return cls(classes, truth, chosen, p, *known.beside, positive, paid, len(new), **more)

        why = {row: x for part in parts for row, x in part.explanations.items()}
        return deciding(p, explanations=why, guesses=deciding(np.broadcast_to(prior, p.shape)))

    @cached_property
    def shares(self) -> dict[str, Share]:
        shares: dict[str, Share] = {"accuracy": (self.chosen == self.truth, None)}
        if self.positive_at is not None:
            given, has = self.chosen == self.positive_at, self.truth == self.positive_at
            shares |= {"precision": (has, given), "recall": (given, has), "flagged": (given, None)}
        return shares

    def losses(self) -> Floats:
        return metrics.surprise(self.probabilities[np.arange(self.rows), self.truth])

    def doubts(self) -> Floats:
        return np.asarray(-self.probabilities.max(axis=1))

    def spelled(self, at: int) -> tuple[Any, Any]:
        return self.classes[self.truth[at]], self.classes[self.chosen[at]]

    def recalls(self) -> Iterator[tuple[Any, Flags, Flags]]:
        for at in np.unique(self.truth).tolist():
            yield self.classes[at], self.truth == at, self.chosen == at

    @property
    def positive(self) -> Any:
        """The class that ranking is about: as named, or the rarer of two. Otherwise None."""
        return None if self.positive_at is None else self.classes[self.positive_at]

    @property
    def has_positives(self) -> bool:
        """Whether there is a positive class, and a row of it."""
        return self.positive_at is not None and self.positive_at in self.truth

    def ranking(self, measure: str = "recall") -> tuple[Floats, Flags]:
        """Each row's probability that a cut for the measure is on, and whether it came true."""
        at: Any = self.chosen if measure == "accuracy" else self.positive_at
        return self.probabilities[np.arange(self.rows), at], self.truth == at

    def _check_positives(self) -> None:
        if self.positive_at is None:
            raise DecibanError(
                f"This is about one class, and there are {len(self.classes):,}. Name it with "
                f"--positive (positive= in Python): {listing(self.classes)}."
            )
        if not self.has_positives:
            raise DecibanError(
                f"No row is of the positive class, {self.positive!r}. "
                "Give rows of it, or name another with --positive (positive= in Python)."
            )

    @cached_property
    def accuracy_interval(self) -> Interval:
        return self.interval(*self.shares["accuracy"])

    @cached_property
    def confusion(self) -> Floats:
        """The rows of each true class, by the class chosen for them."""
        return metrics.confusion_matrix(self.chosen, self.truth, len(self.classes), self.weights)

    @property
    def _sums(self) -> Floats:
        return np.array([np.diag(self.confusion), self.confusion.sum(1), self.confusion.sum(0)])

    @property
    def summary(self) -> str:
        low, high = self.accuracy_interval
        return f"Accuracy {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"

    @property
    def remarks(self) -> list[str]:
        remarks = super().remarks
        if self.cost is not None:
            remarks.append(
                f"Under the given costs, a row costs {figure(self.cost)} with the model, and "
                f"{figure(self.baseline.cost)} with the best answer that ignores the columns."
            )
        if wrong := self.miscalibrated():
            remarks.append(f"The probabilities cannot be taken at face value. {wrong[0]}")
        return remarks

    def calibration(self) -> metrics.Reliability:
        return metrics.reliability(self.probabilities, self.truth, self.weights)

    def miscalibrated(self) -> list[str]:
        """A sentence on each class whose probabilities are clearly off, the worst first."""
        worst: dict[int, tuple[float, str]] = {}
        z = -NormalDist().inv_cdf(_CHANCE / (2 * _RANGES * len(self.classes)))
        for at, label in enumerate(self.classes[: len(self.classes) - self.n_unseen]):
            if len(self.classes) - self.n_unseen == 2 and at != self.positive_at:
                continue  # Of two classes, each mirrors the other.
            p, is_own = self.probabilities[:, at], self.truth == at
            ranges = np.minimum(p * _RANGES, _RANGES - 1).astype(int)
            for among in (ranges == number for number in np.unique(ranges)):
                claimed, observed = self.mean(p, among), self.mean(is_own, among)
                n_rows = self.effective_rows(is_own, among)
                low, high = metrics.wilson_bounds(observed, n_rows, z)
                # Half a row is the correction for continuity.
                beyond = max(low - claimed, claimed - high) - 0.5 / n_rows
                if abs(claimed - observed) >= _NOTABLE_GAP and beyond > worst.get(at, [0])[0]:
                    rows = f"{among.sum():,} rows given about {claimed:.0%} for {label!r}"
                    worst[at] = beyond, f"Of {rows}, {observed:.0%} are of that class."
        return [sentence for _, sentence in sorted(worst.values(), reverse=True)]

    def threshold(
        self,
        *,
        accuracy: float | None = None,
        precision: float | None = None,
        recall: float | None = None,
    ) -> Threshold:
        """The cut that reaches one wanted measure on new rows, with a margin for their number.

        Precision and recall are those of the positive class. If no cut does, it is an error.
        """
        measure, wanted = goal(accuracy, precision, recall)
        if measure != "accuracy":
            self._check_positives()
        return threshold(self, measure, wanted)

    def lift(self, bands: int = 10) -> list[Band]:
        """The table of lift and gains of the positive class, likeliest rows first.

        Rows of equal probability that straddle two bands are shared between them.
        """
        n_bands = whole(bands, "bands", 1, 1000)
        self._check_positives()
        curve = metrics.gains(*self.ranking(), self.weights)
        tops, size = np.arange(1, n_bands + 1) / n_bands, curve.rows[-1] / n_bands
        reached = np.interp(tops * curve.rows[-1], np.r_[0, curve.rows], np.r_[0, curve.hits])
        lowest = curve.scores[curve.rows.searchsorted(tops * curve.rows[-1] * (1 - 1e-12))]
        positives, gain = np.diff(reached, prepend=0), reached / curve.hits[-1]
        rate, sizes = positives / size, np.full(n_bands, size)
        lift = rate / curve.precision[-1]
        columns = tops, lowest, sizes, positives, rate, lift, gain, gain / tops
        return [Band(*values) for values in np.column_stack(columns).tolist()]

    def suspects(self, most: int = 20) -> list[Suspect]:
        """Up to `most` rows whose label is likely to be wrong, most doubtful first."""
        classes, listed = self.classes, []
        known = self.probabilities[:, : len(classes) - self.n_unseen]
        for at in most_doubtful(known, self.truth, whole(most, "most", 0)).tolist():
            row, label, p = int(self.positions[at]), self.truth[at], known[at]
            figures = float(p.max()), float(p[label]), self.explanations.get(row)
            listed.append(Suspect(row, classes[label], classes[p.argmax()], *figures))
        return listed

    def mistakes(self, most: int) -> Iterator[Mistake]:
        wrong = self.confusion * (1 - np.eye(len(self.classes)))
        largest = np.argsort(-wrong.ravel(), kind="stable")[: min(most, np.count_nonzero(wrong))]
        for true, answer in (divmod(cell, len(wrong)) for cell in largest.tolist()):
            at = np.flatnonzero((self.truth == true) & (self.chosen == answer))
            at = at[np.argsort(-self.probabilities[at, answer], kind="stable")]
            title = f"{self.classes[true]} taken for {self.classes[answer]}"
            part = share(wrong[true, answer] / self.confusion[true].sum())
            yield Mistake(title, at, f"{part} of the class", (answer, true))

    def _details(self) -> list[Table]:
        labels, tables = list(map(str, self.classes)), super()._details()
        if len(labels) > _CLASSES_ACROSS:
            rows = [[x.title, f"{self.total(x.at):,.10g}"] for x in self.mistakes(10)]
            tables.append(Table("Commonest mistakes", ["Mistake", "Rows"], rows))
        else:
            rows = [[x, *(f"{n:,.10g}" for n in self.confusion[at])] for at, x in enumerate(labels)]
            tables.append(Table("Confusion", ["True \\ predicted", *labels], rows))
        if self.has_positives:
            headings = ["Top", "Probability from", "Rate", "Lift", "Found so far", "Lift so far"]
            styles = {"top": ".0%", "min_probability": ".3f", "rate": ".1%", "lift": ".2f"}
            styles |= {"gain": ".1%", "cumulative_lift": ".2f"}
            rows = [[format(getattr(x, key), styles[key]) for key in styles] for x in self.lift()]
            title = f"The rows in tenths, from the likeliest to be {self.positive!r}"
            tables.append(Table(title, headings, rows, range(len(headings))))
        return tables

    def to_json(self) -> dict[str, Any]:
        lift = list(map(asdict, self.lift())) if self.has_positives else None
        return super().to_json() | {"miscalibrated": self.miscalibrated(), "lift": lift}
