"""The plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.display.wording import odds, percent, shortened, signed, title
from deciban.drift import Drift
from deciban.drift.comparing import NOTABLE_PSI
from deciban.errors import DecibanError, listing, suggestion
from deciban.estimators import Estimator
from deciban.evaluation import Evaluation, Threshold, metrics
from deciban.evaluation.results import MEASURES
from deciban.kernels.arrays import Floats, Ints
from deciban.model.explanations import Explanation, Strength
from deciban.model.explanations.explanation import PRIOR
from deciban.model.explanations.markers import named_column
from deciban.model.explanations.ranking import strength
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.report import palette
from deciban.report.columns import WIDTH, draw_distribution, draw_evidence, name_rows, scale_label
from deciban.report.figures import drawing, literal
from deciban.report.profiles import Profile, facets, profile, titles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A larger confusion matrix shows only the classes that are confused most.
MOST_CONFUSED = 20


def explanation(found: Explanation, most: int = 12, ax: "Axes | None" = None) -> "Axes":
    """A waterfall from the prior, through the `most` strongest items, to the total."""
    lines = found.steps(most)
    values = np.array([*(line.decibans for line in lines), found.total])
    # Certainty is drawn twice as long as anything else.
    longest = 2 * max(np.abs(values[np.isfinite(values)]).max(initial=0), 5)
    steps = np.nan_to_num(values[:-1], posinf=longest, neginf=-longest)
    ends, rows = np.cumsum(steps), np.arange(len(values))
    colours = [
        palette.NEUTRAL if x.column == PRIOR else palette.FOR if step > 0 else palette.AGAINST
        for x, step in zip(lines, steps, strict=True)
    ]
    names = [
        f"{shortened(x.column, 18)}: {x.finding}" if x.column != PRIOR else x.column for x in lines
    ]
    with drawing(ax, 7, 1.0 + 0.25 * len(values)) as ax:
        ax.use_sticky_edges = False
        bars = ax.barh(
            rows, [*steps, ends[-1]], 0.66, [*(ends - steps), 0], color=[*colours, palette.INK]
        )
        ax.bar_label(bars, [signed(value) for value in values], padding=3, fontsize=8)
        ax.vlines(ends, rows[:-1] - 0.33, rows[1:] + 0.33, palette.MUTED, linewidth=0.5)
        ax.axvline(0, color=palette.MUTED, linewidth=0.8)
        ax.margins(x=0.1)
        name_rows(ax, [*names, "total"])
        ax.set_xlabel(scale_label([found.against, found.label]))
        label, against = literal(found.label, 24), literal(found.against, 24)
        ax.set_title(
            f"{label} ({percent(found.probability)}) or {against}? Odds of {odds(found.total)}"
        )
        return ax


def ranking(columns: Sequence[Strength], most: int = 15, ax: "Axes | None" = None) -> "Axes":
    """The first of `model.rank_columns()`, as bars."""
    shown = columns[:most]
    with drawing(ax, 1.6 * WIDTH, 0.7 + 0.22 * len(shown)) as ax:
        bars = ax.barh(range(len(shown)), [x.decibans for x in shown], 0.7, color=palette.FOR)
        ax.bar_label(bars, [f"{x.decibans:,.2f}" for x in shown], padding=3, fontsize=8)
        ax.margins(x=0.12)
        name_rows(ax, [x.column for x in shown], 56)
        ax.set_xlabel("Mean decibans for the true class")
        return ax


def evidence(
    model: Estimator, *columns: Any, part: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The evidence of a column or a pair. `part` picks the weekday, month or hour of a date."""
    return draw_evidence(_profile(model, columns, part), model.scorer_.classes, ax)


def distribution(
    model: Estimator, *columns: Any, part: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """How the training rows of each class lay in a column, or how all of them lay in a pair."""
    return draw_distribution(_profile(model, columns, part), model.scorer_.classes, ax)


def _profile(model: Estimator, columns: Sequence[Any], part: str | None) -> Profile:
    groups, counted = model.scorer_.by_columns, ColumnCounts(model.model_)
    names = {named_column(model.model_, name) for name in columns}
    forms = next((own for key, own in groups.items() if set(key) == names), None)
    if forms is None:
        pairs = listing(title(key) for key in groups if len(key) > 1)
        raise DecibanError(
            f"The model does not read {listing(columns) or 'nothing'} as one. Name one column, "
            f"or one of its pairs: {pairs or 'it has none'}."
        )
    own = [f for f in facets(forms) if part is None or titles(f) == (f"{columns[0]} ({part})",)]
    found = profile(counted, max(own, key=lambda facet: strength(counted, facet))) if own else None
    if found is None:
        raise DecibanError(
            f"The model takes no evidence from {f'the {part} of ' * bool(part)}{listing(columns)}, "
            "so there is nothing to draw. rank_columns() lists what it does use."
        )
    return found


def most_confused(matrix: Floats) -> Ints:
    """The classes to show: all, or those of the commonest mistakes."""
    if len(matrix) <= MOST_CONFUSED:
        return np.arange(len(matrix))
    order = np.argsort(-(matrix * (1 - np.eye(len(matrix)))).ravel(), kind="stable")
    pairs = np.column_stack(np.divmod(order[: MOST_CONFUSED**2], len(matrix)))
    return np.array(list(dict.fromkeys(pairs.ravel().tolist()))[:MOST_CONFUSED])


def confusion(matrix: Floats, classes: Sequence[Any], ax: "Axes | None" = None) -> "Axes":
    """A (true, predicted) matrix, shaded by the share of each true class."""
    matrix = np.asarray(matrix, np.float64)
    shown = most_confused(matrix)
    shares = (matrix / matrix.sum(axis=1, keepdims=True).clip(1e-300))[np.ix_(shown, shown)]
    matrix, labels = matrix[np.ix_(shown, shown)], [literal(classes[c], 34) for c in shown]
    longest, many = max(map(len, labels)), len(shown) > 8
    slanted = longest * len(shown) > 44
    # Among many classes each mistake is a small share, which a root keeps visible.
    power = 0.5 if many else 1.0
    height = max(0.27 * len(shown), 2.2) + 0.5 + 0.045 * longest * slanted
    with drawing(ax, WIDTH * (1.8 if many else 1), height) as ax:
        ax.imshow(
            shares**power,
            palette.sequential(),
            vmin=0,
            vmax=1,
            aspect="auto",
            interpolation="none",
        )
        for true, answer in np.argwhere(matrix).tolist():
            rows, colour = (
                matrix[true, answer],
                "white" if shares[true, answer] ** power > 0.5 else palette.INK,
            )
            text = f"{rows:,.0f}" if rows >= 10 else f"{rows:.2g}"
            ax.text(
                answer,
                true,
                text,
                ha="center",
                va="center",
                color=colour,
                size=8 if many else 10,
                in_layout=False,
            )
        slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        ax.set_xticks(range(len(shown)), labels, **slant)
        ax.set_yticks(range(len(shown)), labels)
        ax.set(xlabel="Predicted", ylabel="True")
        ax.tick_params(length=0)
        ax.spines[:].set(visible=True, color=palette.RULE)
        return ax


def _in_percent(ax: "Axes") -> None:
    from matplotlib.ticker import PercentFormatter

    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid()


def reliability(result: Evaluation, ax: "Axes | None" = None) -> "Axes":
    """How often the most probable class was right, against the probability that it was given."""
    found = result.predictions
    bins = metrics.reliability(found.probabilities, found.truth, found.weights)
    lowest = max(min(bins.confidence.min(), bins.accuracy.min()) - 0.08, 0)
    with drawing(ax, WIDTH, 3.0) as ax:
        ax.plot([0, 1], [0, 1], color=palette.NEUTRAL, linestyle="--", linewidth=1)
        ax.plot(bins.confidence, bins.accuracy, color=palette.FOR, linewidth=1)
        areas = 8 + 220 * bins.rows / bins.rows.max()
        ax.scatter(
            bins.confidence,
            bins.accuracy,
            areas,
            palette.FOR,
            edgecolors="white",
            zorder=3,
            clip_on=False,
        )
        ax.set(
            xlim=(lowest, 1.03),
            ylim=(lowest, 1.03),
            xlabel="How sure it was",
            ylabel="How often it was right",
        )
        _in_percent(ax)
        return ax


def coverage(result: Evaluation, ax: "Axes | None" = None, cut: Threshold | None = None) -> "Axes":
    """The accuracy that is won by answering only the surest rows, and any `cut` for accuracy."""
    found = result.predictions
    curve = metrics.coverage(found.probabilities, found.chosen, found.truth, found.weights)
    # The very surest rows are too few to have an accuracy worth drawing.
    shown = np.unique(curve.answered.searchsorted(np.linspace(0.04, 1, 240)))
    with drawing(ax, WIDTH, 3.0) as ax:
        ax.plot(
            curve.answered[shown],
            curve.accuracy[shown],
            color=palette.FOR,
            marker="o",
            markevery=[-1],
            markersize=4,
        )
        last = 1.1
        for least in (0.7, 0.9, 0.99):
            at = np.count_nonzero(curve.confidence >= least) - 1
            if at >= shown[0] and last - curve.answered[at] > 0.12:
                last, height = curve.answered[at], curve.accuracy[at]
                ax.plot(last, height, "o", color=palette.INK, markersize=4)
                ax.annotate(
                    f"{least:.0%} sure",
                    (last, height),
                    (-3, -11),
                    textcoords="offset points",
                    ha="right",
                    size=8,
                )
        if cut is not None and cut.accuracy is not None:
            ax.axhline(cut.wanted, color=palette.NEUTRAL, linestyle="--", linewidth=1)
            ax.axvline(cut.coverage, color=palette.NEUTRAL, linestyle="--", linewidth=1)
            ax.set_title(f"A cut of {cut.min_confidence} answers {cut.coverage:.0%}")
        lowest = curve.accuracy[shown].min()
        room = max(0.12 * (1 - lowest), 0.005)
        ax.set(xlim=(0, 1.02), ylim=(lowest - room, 1 + room / 3))
        ax.set(xlabel="Rows answered, surest first", ylabel="Accuracy on them")
        _in_percent(ax)
        return ax


def gains(result: Evaluation, ax: "Axes | None" = None) -> "Axes":
    """The share of the positive class that is found by taking the likeliest rows first."""
    bands = result.lift(100)
    with drawing(ax, WIDTH, 3.0) as ax:
        ax.plot([0, *(x.top for x in bands)], [0, *(x.gain for x in bands)], color=palette.FOR)
        ax.plot([0, 1], [0, 1], color=palette.NEUTRAL, linestyle="--", linewidth=1)
        ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Rows taken, likeliest first")
        ax.set_ylabel(f"Share of all {literal(result.positive, 20)} found")
        _in_percent(ax)
        return ax


def periods(result: Evaluation, measure: str = "accuracy", ax: "Axes | None" = None) -> "Axes":
    """One measure in each period of an evaluation through time."""
    if not result.periods:
        raise DecibanError("The evaluation has no periods. Give evaluate the rows' time=.")
    if measure not in MEASURES:
        raise DecibanError(f"There is no measure {measure!r}. {suggestion(measure, MEASURES)}")
    (name, style), values = MEASURES[measure], [getattr(x, measure) for x in result.periods]
    with drawing(ax, WIDTH, 0.7 + 0.26 * len(values)) as ax:
        bars = ax.barh(range(len(values)), np.nan_to_num(values), 0.7, color=palette.MUTED)
        ax.bar_label(bars, [format(value, style) for value in values], padding=3, fontsize=8)
        ax.margins(x=0.14)
        name_rows(ax, [period.name for period in result.periods], 44)
        ax.set_xlabel(name)
        return ax


def drift(found: Drift, most: int = 15, ax: "Axes | None" = None) -> "Axes":
    """The columns that have moved most from training. Those that have shifted stand out."""
    shown = found.ranked()[:most]
    colours = [palette.AGAINST if x.shifted else palette.NEUTRAL for x in shown]
    with drawing(ax, WIDTH, 0.7 + 0.22 * len(shown)) as ax:
        bars = ax.barh(range(len(shown)), [x.psi for x in shown], 0.7, color=colours)
        labels = [f"{x.psi:.2f}{' shifted' * x.shifted}" for x in shown]
        ax.bar_label(bars, labels, padding=3, fontsize=8)
        ax.axvline(NOTABLE_PSI, color=palette.MUTED, linestyle="--", linewidth=0.8)
        ax.margins(x=0.25)
        name_rows(ax, [x.column for x in shown])
        ax.set_xlabel("Population stability index")
        return ax
