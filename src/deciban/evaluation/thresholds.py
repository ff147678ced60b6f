"""The cut in probability that reaches a wanted accuracy, precision or recall."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Decimal
from shlex import quote
from typing import Any, Literal

import numpy as np

from deciban.errors import DecibanError
from deciban.evaluation import base, metrics
from deciban.families.options import number
from deciban.tables.output import Table

Goal = Literal["accuracy", "precision", "recall"]

#: The margin, in standard errors. 1.28 would keep the promise 9 times in 10 on endless new rows.
#: A batch of new rows has its own luck, which takes that to 1.81 where it is as large as the
#: evaluated one, and picking the best of many cuts takes a little more.
MARGIN = 2.0


@dataclass(frozen=True, repr=False)
class Threshold(base.Figures):
    """Rows whose probability is at least `min_confidence` reach the `wanted` value of `measure`.

    For accuracy, that is the probability of the row's prediction. For precision and recall, it
    is that of the `positive` class. `coverage` is the share of the rows that pass the cut, and
    `accuracy`, or `precision` and `recall`, are what those rows gave. `groups` has the
    same for each subgroup of the evaluation.
    """

    measure: Goal
    wanted: float
    min_confidence: float
    coverage: float
    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    positive: Any = None
    rows: int = 0
    intervals: dict[str, base.Interval] = field(default_factory=dict)
    groups: dict[Any, "Threshold"] = field(default_factory=dict)

    @property
    def measures(self) -> dict[str, base.Measure]:
        return {key: base.Measure(key.title()) for key in self.intervals}

    @property
    def flag(self) -> str:
        """What makes `deciban predict` and `deciban serve` apply it."""
        if self.measure == "accuracy":
            return f"--min-confidence {self.min_confidence}"
        return "--cut " + quote(f"{self.positive}={self.min_confidence}")

    def tables(self, by: str = "level") -> list[Table]:
        """Its effect on each subgroup."""
        return self._group_tables(by, self.measures) if self.groups else []

    def to_json(self) -> dict[str, Any]:
        return base.plain(vars(self) | {"gaps": self.gaps})  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        goal = f"For {100 * self.wanted:.6g}% {self.measure}"
        if self.measure != "accuracy":
            return (
                f"{goal}, flag the rows whose probability of {self.positive!r} is at least "
                f"{self.min_confidence}. That flags {self.coverage:.1%} of the rows, with a "
                f"precision of {self.precision:.1%} and a recall of {self.recall:.1%} here."
            )
        if not self.min_confidence:
            return f"{goal}, no cut is needed: all rows are {self.accuracy:.1%} right here."
        return (
            f"{goal}, answer only at a confidence of {self.min_confidence} or more. That answers "
            f"{self.coverage:.1%} of the rows, and {self.accuracy:.1%} of those are right here."
        )


def goal(accuracy: Any, precision: Any, recall: Any) -> tuple[Goal, float]:
    """The one measure that is wanted, and its value."""
    goals: dict[Goal, Any] = {"accuracy": accuracy, "precision": precision, "recall": recall}
    given = [(measure, wanted) for measure, wanted in goals.items() if wanted is not None]
    if len(given) != 1:
        raise DecibanError(
            "Give one of accuracy, precision and recall: --accuracy 0.95, or accuracy= in Python."
        )
    name, wanted = given[0]
    return name, number(wanted, f"The wanted {name}", lambda x: 0 < x <= 1, "a share, such as 0.95")


def threshold(found: Any, measure: Goal, wanted: float) -> Threshold:
    """The cut of an `Evaluation` that keeps the most rows, or for recall the fewest."""
    if found.unlike:
        raise DecibanError(
            f"No cut can be promised. {found.unlike} Label a random sample of them, and find "
            "the cut on that; or, for rows like the labelled ones, give only those."
        )
    (scores, is_hit), weights = found.ranking(measure), found.weights / found.weights.max()
    curve, squares = (metrics.gains(scores, is_hit, w) for w in (weights, weights**2))
    # Kish's effective rows, and fewer still where the rows of a group succeed or fail together.
    right = found.chosen == found.truth
    independence = found.effective_rows(right) / metrics.effective_rows(right, found.weights)
    if measure == "recall":
        shares, n_rows = curve.recall, curve.hits[-1:] ** 2 / squares.hits[-1:]
    else:
        shares, n_rows = curve.precision, curve.rows**2 / squares.rows
    assured = metrics.wilson_bounds(shares, n_rows * independence, MARGIN)[0]
    if measure == "recall":
        assured[-1] = 1.0  # Flagging every row misses none.
    if not len(passing := np.flatnonzero(assured >= wanted)):
        at = int(assured.argmax())
        best, kept = math.floor(1000 * assured[at]) / 1000, curve.rows[at] / curve.rows[-1]
        raise DecibanError(
            f"No cut reaches {100 * wanted:.6g}% {measure} with a margin for the number of rows. "
            f"The most that these rows can promise is {best:.1%}, on the surest {kept:.1%} of "
            "them. Ask for that or less, or evaluate on more rows."
        )
    at = int(passing[0 if measure == "recall" else -1])
    cut = 0.0 if at + 1 == len(curve.scores) else _shortest(*curve.scores[at : at + 2].tolist())

    def applied(rows: Any) -> Threshold:
        scores, is_hit = rows.ranking(measure)
        passes, positive = scores >= cut, None if measure == "accuracy" else found.positive
        shares = {"precision": (is_hit, passes), "recall": (passes, is_hit)}
        shares = {"accuracy": (is_hit, passes)} if measure == "accuracy" else shares
        shares = {"coverage": (passes, None), **shares}
        own = {key: rows.mean(*share) for key, share in shares.items()}
        own["intervals"] = {key: rows.interval(*share) for key, share in shares.items()}
        own["groups"] = {level: applied(part) for level, part in rows.groups.items()}
        return Threshold(measure, wanted, cut, positive=positive, rows=rows.rows, **own)

    return applied(found)


def _shortest(lowest_kept: float, highest_dropped: float) -> float:
    """The cut of fewest digits between two scores, so that what is printed is exact.

    >>> _shortest(0.66512, 0.6571), _shortest(1.0, 0.99999)
    (0.66, 1.0)
    """
    for digits in range(2, 18):
        cut = float(Decimal(lowest_kept).quantize(Decimal(10) ** -digits, ROUND_FLOOR))
        if cut > highest_dropped:
            return cut
    return lowest_kept
