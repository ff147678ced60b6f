"""The usual diagrams of how well a model does, from plain figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.display.pictures import (
    AGAINST,
    FOR,
    NEUTRAL,
    Bar,
    Bars,
    Cell,
    Chart,
    Grid,
    Series,
    linear,
    shares,
)
from deciban.display.wording import rounded_out, tally
from deciban.kernels.arrays import Floats

#: A larger confusion matrix shows only the classes that are confused most.
MOST_CONFUSED = 20


def reliability(claimed: Floats, observed: Floats, rows: Floats, are_shares: bool = True) -> Chart:
    """What was observed in each bin against what was claimed: probabilities, or else amounts."""
    low, high = rounded_out(min(*claimed, *observed), max(*claimed, *observed))
    scales = linear("Predicted", low, high), linear("Actual, on average", low, high)
    if are_shares:
        low, high = max(low - 0.08, 0), 1.0
        scales = shares("How sure it was", low), shares("How often it was right", low)
    series = [
        Series([low, high], [low, high], style="dashed"),
        Series(claimed, observed),
        Series(claimed, observed, style="dots", sizes=rows / rows.max()),
    ]
    return Chart("What it claimed, and what came true", *scales, series)


def confusion(matrix: Floats, classes: Sequence[Any]) -> Grid:
    """A (true, predicted) matrix, shaded by the share of each true class."""
    matrix, shown = np.asarray(matrix, np.float64), list(range(len(classes)))
    if len(matrix) > MOST_CONFUSED:
        order = np.argsort(-(matrix * (1 - np.eye(len(matrix)))).ravel(), kind="stable")
        pairs = np.column_stack(np.divmod(order[: MOST_CONFUSED**2], len(matrix)))
        shown = list(dict.fromkeys(pairs.ravel().tolist()))[:MOST_CONFUSED]
    # Among many classes each mistake is a small share, which a root keeps visible.
    shades = np.sqrt(matrix / matrix.sum(axis=1, keepdims=True).clip(1e-300))
    cells = [
        [Cell(tally(matrix[i, j]) if matrix[i, j] else "", shades[i, j], FOR) for j in shown]
        for i in shown
    ]
    names = [str(classes[c]) for c in shown]
    return Grid("Rows by true class and answer", names, names, cells, ("True", "Predicted"))


def shifts(columns: Sequence[tuple[str, float, bool, str]], notable: float) -> Bars:
    """Each column's name and index, whether it has shifted, and what to say of it."""
    bars = [
        Bar(name, psi, f"{psi:.2f}", AGAINST if shifted else NEUTRAL, remark=remark, mark=notable)
        for name, psi, shifted, remark in columns
    ]
    return Bars("Each column, against training", bars, "Population stability index", (), (0, 0.3))
