"""The usual diagrams of how well a model does, from plain figures."""

from collections.abc import Sequence

from deciban.display.pictures import AGAINST, NEUTRAL, Bar, Bars, Chart, Series, linear, shares
from deciban.display.wording import rounded_out
from deciban.kernels.arrays import Floats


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


def shifts(columns: Sequence[tuple[str, float, bool, str]], notable: float) -> Bars:
    """Each column's name and index, whether it has shifted, and what to say of it."""
    bars = [
        Bar(name, psi, f"{psi:.2f}", AGAINST if shifted else NEUTRAL, remark=remark, mark=notable)
        for name, psi, shifted, remark in columns
    ]
    return Bars("Each column, against training", bars, "Population stability index", (), (0, 0.3))
