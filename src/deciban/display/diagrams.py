"""The usual diagrams of how well a model does, from plain figures."""

from collections.abc import Sequence

from deciban.display.pictures import AGAINST, NEUTRAL, Bar, Bars


def shifts(columns: Sequence[tuple[str, float, bool, str]], notable: float) -> Bars:
    """Each column's name and index, whether it has shifted, and what to say of it."""
    bars = [
        Bar(name, psi, f"{psi:.2f}", AGAINST if shifted else NEUTRAL, remark=remark, mark=notable)
        for name, psi, shifted, remark in columns
    ]
    return Bars("Each column, against training", bars, "Population stability index", (), (0, 0.3))
