"""The plots, which draw on `ax` or on a new pyplot figure; and those that the page has too."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.display.axes import draw
from deciban.display.pictures import FOR, INK, Bar, Bars, Cell, Chart, Grid, Series, shares
from deciban.display.wording import figure, tally, title
from deciban.drift import Drift
from deciban.errors import DecibanError, listing, suggestion
from deciban.estimators import Estimator
from deciban.evaluation import Evaluation, Threshold, metrics
from deciban.evaluation.base import Result
from deciban.kernels.arrays import Floats
from deciban.model.explanations import Explanation, Strength
from deciban.model.explanations.profiles import Profile, facet_title, facets, strongest_facet
from deciban.model.explanations.ranking import ColumnCounts, named_column, ranking_bars
from deciban.reasoning import BayesError, Hypotheses, Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A larger confusion matrix shows only the classes that are confused most.
_MOST_CONFUSED = 20


def explanation(found: Explanation, most: int = 12, ax: "Axes | None" = None) -> "Axes":
    """A waterfall from the prior, through the `most` strongest items, to the total."""
    values = np.array([line.decibans for line in found.telling().steps(most)])
    # Certainty is drawn twice as long as anything else.
    longest = 2 * max(np.abs(values[np.isfinite(values)]).max(initial=0), 5)
    steps = np.nan_to_num(values, posinf=longest, neginf=-longest)
    *items, total = found.bars(most).bars
    each = zip(items, steps.tolist(), (np.cumsum(steps) - steps).tolist(), strict=True)
    bars = [replace(bar, value=step, start=start) for bar, step, start in each]
    bars.append(replace(total, value=float(steps.sum()), colour=INK))
    return draw(Bars(found.headline, bars, found.unit.capitalize()), ax)


def ranking(columns: Sequence[Strength], most: int = 15, ax: "Axes | None" = None) -> "Axes":
    """The first of `model.rank_columns()`, as bars."""
    return draw(ranking_bars(columns[:most]), ax)


def evidence(
    model: Estimator, *columns: Any, part: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The evidence of a column or a pair. `part` picks the weekday, month or hour of a date."""
    return draw(_profile(model, columns, part).evidence, ax)


def distribution(
    model: Estimator, *columns: Any, part: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """How the training rows of each class lay in a column, or how all of them lay in a pair."""
    return draw(_profile(model, columns, part).distribution, ax)


def _profile(model: Estimator, columns: Sequence[Any], part: str | None) -> Profile:
    counted = ColumnCounts(fitted := model.model_)
    names = {named_column(fitted, name) for name in columns}
    forms = next((own for key, own in counted.groups.items() if set(key) == names), None)
    if forms is None:
        pairs = listing(title(key) for key in counted.groups if len(key) > 1)
        raise DecibanError(
            f"The model does not read {listing(columns) or 'nothing'} as one. Name one column, "
            f"or one of its pairs: {pairs or 'it has none'}."
        )
    own = [x for x in facets(forms) if not part or facet_title(fitted, x).endswith(f" ({part})")]
    if (found := strongest_facet(counted, own)) is None:
        raise DecibanError(
            f"The model takes no evidence from {f'the {part} of ' * bool(part)}{listing(columns)}, "
            "so there is nothing to draw. rank_columns() lists what it does use."
        )
    return found


def confusion(matrix: Floats, classes: Sequence[Any], ax: "Axes | None" = None) -> "Axes":
    """A (true, predicted) matrix, or the part of a large one that has the commonest mistakes."""
    return draw(confusion_grid(matrix, classes), ax)


def reliability(result: Result, ax: "Axes | None" = None) -> "Axes":
    """What came true against what was predicted, for classes, tags or amounts."""
    return draw(result.reliability(), ax)


def coverage(result: Evaluation, ax: "Axes | None" = None, cut: Threshold | None = None) -> "Axes":
    """The accuracy that is won by answering only the surest rows, and any `cut` for accuracy."""
    if cut is None or cut.accuracy is None:
        return draw(coverage_chart(result, []), ax)
    about = f"A cut of {cut.min_confidence} answers {cut.coverage:.0%}"
    return draw(replace(coverage_chart(result, [cut]), description=about), ax)


def gains(result: Evaluation, ax: "Axes | None" = None) -> "Axes":
    """The share of the positive class that is found by taking the likeliest rows first."""
    return draw(gains_chart(result, FOR), ax)


def periods(result: Result, measure: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """One measure, by default the main one, in each period of an evaluation through time."""
    if not result.periods:
        raise DecibanError("The evaluation has no periods. Give evaluate the rows' time=.")
    if measure is not None and measure not in (known := result.measures):
        raise DecibanError(f"There is no measure {measure!r}. {suggestion(measure, known)}")
    return draw(measure_bars("Over time", result.periods, measure), ax)


def drift(found: Drift, most: int = 15, ax: "Axes | None" = None) -> "Axes":
    """The columns that have moved most from training. Those that have shifted stand out."""
    return draw(found.bars(most, lambda column: "shifted" * column.shifted), ax)


def plot_hypotheses(hypotheses: Hypotheses, ax: "Axes | None" = None) -> "Axes":
    """Each hypothesis's probability, from its prior through each observation in turn."""
    return draw(hypotheses.chart(), ax)


def plot_posterior(posterior: Posterior, mass: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """The prior, dashed, and the posterior with its credible interval shaded, for each level."""
    return draw(posterior.chart(mass), ax)


def plot_bayes_error(found: BayesError, ax: "Axes | None" = None) -> "Axes":
    """Each class's density times its prior, with what goes to another class shaded."""
    return draw(found.chart(), ax)


def confusion_grid(matrix: Floats, classes: Sequence[Any]) -> Grid:
    """A (true, predicted) matrix, shaded by the share of each true class."""
    matrix, shown = np.asarray(matrix, np.float64), list(range(len(classes)))
    if len(matrix) > _MOST_CONFUSED:
        order = np.argsort(-(matrix * (1 - np.eye(len(matrix)))).ravel(), kind="stable")
        pairs = np.column_stack(np.divmod(order[: _MOST_CONFUSED**2], len(matrix)))
        shown = list(dict.fromkeys(pairs.ravel().tolist()))[:_MOST_CONFUSED]
    # Among many classes each mistake is a small share, which a root keeps visible.
    shades = np.sqrt(matrix / matrix.sum(axis=1, keepdims=True).clip(1e-300))
    cells = [
        [Cell(tally(matrix[i, j]) if matrix[i, j] else "", shades[i, j], FOR) for j in shown]
        for i in shown
    ]
    names = [str(classes[c]) for c in shown]
    return Grid("Rows by true class and answer", names, names, cells, ("True", "Predicted"))


def coverage_chart(result: Evaluation, cuts: list[Threshold]) -> Chart:
    curve = metrics.coverage(result.probabilities, result.chosen, result.truth, result.weights)
    # The very surest rows are too few to have an accuracy worth drawing.
    shown = np.unique(curve.answered[:-1].searchsorted(np.linspace(0.04, 1, 160)))
    line = Series(curve.answered[shown], curve.accuracy[shown])
    dots = Series([x.coverage for x in cuts], [x.accuracy for x in cuts], style="dots")
    lowest = line.y.min()
    up = shares("Right among them", max(lowest - max(0.12 * (1 - lowest), 0.005), 0))
    along = shares("Rows answered, surest first")
    return Chart("The fewer it answers, the more are right", along, up, [line, dots])


def gains_chart(result: Evaluation, colour: str | None) -> Chart:
    taken, found = np.transpose([(0, 0), *((x.top, x.gain) for x in result.lift(100))])
    series = [Series([0, 1], [0, 1], style="dashed"), Series(taken, found, colour)]
    scales = shares("Rows taken, likeliest first"), shares(f"Share of all {result.positive} found")
    return Chart("What the ranking gains", *scales, series)


def measure_bars(
    about: str, parts: Sequence[Result], key: str | None = None, named: Callable[[str], str] = str
) -> Bars:
    """One measure, by default the main one, of each of some parts of a result."""
    measure, bars = parts[0].measures[key := key or parts[0].leading[0]], []
    for part in parts:
        x, rows = getattr(part, key), f"{part.rows:,} rows"
        bars.append(Bar(named(part.name), x, figure(x, measure.style), remark=rows))
    return Bars(about, bars, measure.title)
