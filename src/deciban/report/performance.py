"""What labelled rows add to the page: how good it is, where it fails, and what can be automated."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.estimators import Estimator
from deciban.evaluation import Evaluation, Threshold, metrics
from deciban.evaluation.thresholds import UnreachableError
from deciban.model.explanations import Explainer, Explanation
from deciban.report.charts import Chart, Dot, Series, shares
from deciban.report.naming import NamedClass
from deciban.tables import Batch, Notes, Source

_MOST_CONFUSIONS = 30
_EXAMPLES = 2
_TARGETS = (0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)
_MOST_TARGETS = 4
_RECALLS = (0.5, 0.8, 0.95)
_DIAGONAL = np.array([0.0, 1.0])


@dataclass(frozen=True)
class Confusion:
    """Rows of one class that were given another, and some of them with their row numbers."""

    true: NamedClass
    answer: NamedClass
    rows: float
    share_of_class: float
    examples: list[tuple[int, Explanation]]


def confusions(
    model: Estimator,
    source: Source,
    roles: dict[str, Any],
    result: Evaluation,
    classes: dict[Any, NamedClass],
) -> list[Confusion]:
    """The commonest mistakes. Their examples are of middling confidence, and so are typical."""
    found, listed = result.predictions, []
    for true, answer, rows in result.confusions(_MOST_CONFUSIONS):
        t, a = found.classes.index(true), found.classes.index(answer)
        own = np.flatnonzero((found.truth == t) & (found.chosen == a))
        own = own[np.argsort(-found.probabilities[own, a], kind="stable")]
        picked = found.rows[own[max(len(own) - _EXAMPLES, 0) // 2 :][:_EXAMPLES]]
        against = true if t < len(model.classes_) else None
        explainer, notes = Explainer(model.scorer_, model.costs, answer, against), Notes()
        batches = model.over_batches(lambda batch: batch, source.take(picked), notes, **roles)
        explained = explainer.explanations(Batch.concat(list(batches)), notes)
        examples = list(zip((picked + 1).tolist(), explained, strict=True))
        share = rows / result.per_class[true].rows
        listed.append(Confusion(classes[true], classes[answer], rows, share, examples))
    return listed


def accuracy_cuts(result: Evaluation) -> list[tuple[float, Threshold | None]]:
    """The next few round targets above the accuracy on all rows, up to the first out of reach."""
    cuts: list[tuple[float, Threshold | None]] = []
    for wanted in [x for x in _TARGETS if x > result.accuracy][:_MOST_TARGETS]:
        try:
            cuts.append((wanted, result.threshold(accuracy=wanted)))
        except UnreachableError:
            return [*cuts, (wanted, None)]
    return cuts


def recall_cuts(result: Evaluation) -> list[Threshold]:
    return [result.threshold(recall=wanted) for wanted in _RECALLS]


def reliability(result: Evaluation) -> Chart:
    found = result.predictions
    bins = metrics.reliability(found.probabilities, found.truth, found.weights)
    lowest = max(min(bins.confidence.min(), bins.accuracy.min()) - 0.08, 0)
    diagonal = _DIAGONAL.clip(lowest)
    each = zip(bins.confidence, bins.accuracy, bins.rows / bins.rows.max(), strict=True)
    return Chart(
        f"Confidence and accuracy differ by {100 * result.calibration_error:.1f} points on average",
        shares("How sure it was", lowest),
        shares("How often it was right", lowest),
        [Series(diagonal, diagonal, dashed=True), Series(bins.confidence, bins.accuracy)],
        [Dot(*dot) for dot in each],
    )


def overconfidence(result: Evaluation) -> float:
    found = result.predictions
    bins = metrics.reliability(found.probabilities, found.truth, found.weights)
    return float(np.average(bins.confidence - bins.accuracy, weights=bins.rows))


def coverage(result: Evaluation, cuts: list[tuple[float, Threshold | None]]) -> Chart:
    found = result.predictions
    curve = metrics.coverage(found.probabilities, found.chosen, found.truth, found.weights)
    # The very surest rows are too few to have an accuracy worth drawing.
    shown = np.unique(curve.answered.searchsorted(np.linspace(0.04, 1, 160)))
    lowest = curve.accuracy[shown].min()
    dots = [Dot(cut.coverage, cut.accuracy or 0) for _, cut in cuts if cut]
    return Chart(
        "Accuracy against the share of the rows that are answered",
        shares("Rows answered, surest first"),
        shares("Right among them", max(lowest - max(0.12 * (1 - lowest), 0.005), 0)),
        [Series(curve.answered[shown], curve.accuracy[shown])],
        dots,
    )


def gains(result: Evaluation, positive: NamedClass) -> Chart:
    bands = result.lift(100)
    x, y = (np.array([0, *(getattr(band, name) for band in bands)]) for name in ("top", "gain"))
    return Chart(
        f"The likeliest fifth of the rows holds {y[20]:.0%} of those of {positive.name}",
        shares("Rows taken, likeliest first"),
        shares(f"Share of all {positive.name} found"),
        [Series(_DIAGONAL, _DIAGONAL, dashed=True), Series(x, y, positive.colour)],
    )
