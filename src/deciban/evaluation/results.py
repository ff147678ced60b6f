"""What the evaluation of a model of classes found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError, listing
from deciban.evaluation import metrics
from deciban.evaluation.base import MOST_SHOWN, Interval, Result, Tested, figure, names_of
from deciban.evaluation.predictions import Measures, Predictions, positive_class
from deciban.evaluation.rows import Labelled
from deciban.evaluation.suspects import Suspect, most_doubtful
from deciban.evaluation.thresholds import Threshold, UnreachableError, goal, threshold
from deciban.families.options import whole
from deciban.kernels.arrays import Floats
from deciban.model.decisions import choices, cost_matrix, prior_vector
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


def class_table(noun: str, each: dict[Any, ClassMeasures]) -> Table:
    """Where they are too many for a screen, the weakest come first."""
    title, listed = f"Each {noun}", [*each.items()]
    if len(listed) > MOST_SHOWN:
        title += ", weakest first"
        listed.sort(key=lambda found: (not found[1].rows, found[1].f1))
    rows = [
        [str(label), f"{x.precision:.1%}", f"{x.recall:.1%}", f"{x.f1:.1%}", f"{x.rows:,.10g}"]
        for label, x in listed
    ]
    return Table(title, [noun.title(), "Precision", "Recall", "F1", "Rows"], rows, most=MOST_SHOWN)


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
class Miscalibration:
    """Rows with a mean probability `claimed` for a class, and the share `observed` to be of it."""

    label: Any
    rows: int
    claimed: float
    observed: float

    def __str__(self) -> str:
        return (
            f"Of {self.rows:,} rows given about {self.claimed:.0%} for {self.label!r}, "
            f"{self.observed:.0%} are of that class."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result, Measures):
    """The measures of a model of classes, beside those of always answering the prior."""

    names = names_of(Measures)
    leading = "accuracy", "precision", "recall", "log_loss", "cost"
    unlisted = "precision", "recall", "flagged", "cost"

    @classmethod
    def answered(
        cls, known: Labelled, parts: list[Tested], model: Any, positive: Any, notes: Notes
    ) -> tuple[Predictions, Predictions]:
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
        truth, p = places[known.truth], np.zeros((len(known.rows), len(classes)))
        for part in parts:
            p[np.ix_(part.at, counts.positions(part.answers.scorer.classes))] = part.p
        rows: Any = counts.weights if known.folds is None else np.bincount(truth, known.weights, n)
        shares = rows / rows.sum() if model.priors is None else model.priors
        prior = prior_vector(shares, counts.classes)
        about: dict[str, Any] = known.beside() | {
            "positive": positive_class(positive, counts.classes, rows),
            "explanations": {row: x for part in parts for row, x in part.explanations.items()},
        }

        def deciding(p: Floats) -> Predictions:
            chosen = choices(p[:, :n], cost_matrix(model.costs, counts.classes))
            costs = cost_matrix(model.costs, classes)
            costs = None if costs is None else costs[truth, chosen]
            return Predictions(classes, truth, chosen, p, n_unseen=len(new), costs=costs, **about)

        return deciding(p), deciding(np.broadcast_to(np.pad(prior, (0, len(new))), p.shape))

    @property
    def classes(self) -> list[Any]:
        return self.predictions.classes  # type: ignore[no-any-return]

    @property
    def positive(self) -> Any:
        """The class that ranking is about: as named, or the rarer of two. Otherwise None."""
        return None if (at := self.predictions.positive) is None else self.classes[at]

    @property
    def has_positives(self) -> bool:
        """Whether there is a positive class, and a row of it."""
        return self.positive is not None and bool(self.per_class[self.positive].rows)

    @cached_property
    def accuracy_interval(self) -> Interval:
        return self.predictions.interval(*self.predictions.shares()["accuracy"])  # type: ignore[no-any-return]

    @cached_property
    def confusion(self) -> Floats:
        """The rows of each true class, by the class chosen for them."""
        return self.predictions.confusion()  # type: ignore[no-any-return]

    @cached_property
    def per_class(self) -> dict[Any, ClassMeasures]:
        sums = np.diag(self.confusion), self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        each = map(ClassMeasures.of, *(x.tolist() for x in sums))
        return dict(zip(self.classes, each, strict=True))

    @property
    def summary(self) -> str:
        low, high = self.accuracy_interval
        return f"Accuracy {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"

    @property
    def remarks(self) -> list[str]:
        remarks = super().remarks
        if self.cost is not None:
            remarks.append(
                f"Under the given costs, a row costs {figure(self.cost, None)} with the model, and "
                f"{figure(self.baseline.cost, None)} with the best answer that ignores the columns."
            )
        if wrong := self.miscalibrated():
            remarks.append(f"The probabilities cannot be taken at face value. {wrong[0]}")
        return remarks

    def calibration(self) -> tuple[Floats, Floats, Floats]:
        found = self.predictions
        bins = metrics.reliability(found.probabilities, found.truth, found.weights)
        return bins.confidence, bins.accuracy, bins.rows

    def miscalibrated(self) -> list[Miscalibration]:
        """The worst range of each class whose probabilities are clearly off, worst first."""
        from scipy.special import ndtri

        found, worst = self.predictions, dict[int, tuple[float, Miscalibration]]()
        z = -ndtri(_CHANCE / (2 * _RANGES * len(self.classes)))
        for at in range(len(self.classes) - found.n_unseen):
            p, is_own = found.probabilities[:, at], found.truth == at
            ranges = np.minimum(p * _RANGES, _RANGES - 1).astype(int)
            for among in (ranges == number for number in np.unique(ranges)):
                claimed, observed = found.mean(p, among), found.mean(is_own, among)
                n_rows = found.effective_rows(is_own, among)
                low, high = metrics.wilson_bounds(observed, n_rows, z)
                # Half a row is the correction for continuity.
                beyond = max(low - claimed, claimed - high) - 0.5 / n_rows
                if abs(claimed - observed) >= _NOTABLE_GAP and beyond > worst.get(at, [0])[0]:
                    figures = int(among.sum()), claimed, observed
                    worst[at] = beyond, Miscalibration(self.classes[at], *figures)
        return [x for _, x in sorted(worst.values(), key=lambda pair: -pair[0])]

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
        wanted = goal(accuracy, precision, recall)
        if self.unlike:
            raise UnreachableError(
                f"No cut can be promised. {self.unlike} Label a random sample of them, and find "
                "the cut on that; or, for rows like the labelled ones, give only those."
            )
        groups = {level: own.predictions for level, own in self.groups.items()}
        return threshold(self.predictions, *wanted, groups)

    def lift(self, bands: int = 10) -> list[Band]:
        """The table of lift and gains of the positive class, likeliest rows first.

        Rows of equal probability that straddle two bands are shared between them.
        """
        found, n_bands = self.predictions, whole(bands, "bands", 1, 1000)
        scores, is_positive = found.positive_rows()
        curve = metrics.gains(scores, is_positive, found.weights)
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
        found, classes, listed = self.predictions, self.classes, []
        known = found.probabilities[:, : len(classes) - found.n_unseen]
        for at in most_doubtful(known, found.truth, whole(most, "most", 0)).tolist():
            row, label, p = int(found.rows[at]), found.truth[at], known[at]
            figures = float(p.max()), float(p[label]), found.explanations.get(row)
            listed.append(Suspect(row, classes[label], classes[p.argmax()], *figures))
        return listed

    def confusions(self, most: int) -> list[tuple[Any, Any, float]]:
        """The commonest mistakes: the true class, the answer and the rows."""
        wrong = self.confusion * (1 - np.eye(len(self.classes)))
        largest = np.argsort(-wrong.ravel(), kind="stable")[:most]
        cells = (divmod(cell, len(wrong)) for cell in largest)
        return [(self.classes[i], self.classes[j], wrong[i, j]) for i, j in cells if wrong[i, j]]

    def _details(self) -> tuple[list[Table], dict[str, Any]]:
        labels, lift = list(map(str, self.classes)), self.lift() if self.has_positives else None
        tables = [class_table("class", self.per_class)]
        if len(labels) > _CLASSES_ACROSS:
            rows = [[str(a), str(b), f"{n:,.10g}"] for a, b, n in self.confusions(10)]
            headings = ["True class", "Mistaken for", "Rows"]
            tables.append(Table("Commonest mistakes", headings, rows, [2]))
        else:
            rows = [[x, *(f"{n:,.10g}" for n in self.confusion[at])] for at, x in enumerate(labels)]
            tables.append(Table("Confusion", ["True \\ predicted", *labels], rows))
        if lift:
            headings = ["Top", "Probability from", "Rate", "Lift", "Found so far", "Lift so far"]
            styles = {"top": ".0%", "min_probability": ".3f", "rate": ".1%", "lift": ".2f"}
            styles |= {"gain": ".1%", "cumulative_lift": ".2f"}
            rows = [[format(getattr(band, key), x) for key, x in styles.items()] for band in lift]
            title = f"The rows in tenths, from the likeliest to be {self.positive!r}"
            tables.append(Table(title, headings, rows, range(len(headings))))
        keys = "accuracy_interval", "classes", "per_class", "positive"
        more = {"confusion": self.confusion.tolist(), "miscalibrated": self.miscalibrated()}
        return tables, {key: getattr(self, key) for key in keys} | more | {"lift": lift}
