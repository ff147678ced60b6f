"""The part of `deciban inspect` that only a tuned model has."""

from collections.abc import Sequence

from deciban.cli.terminal import say, say_table
from deciban.tuning import Trust


def say_trust(found: Sequence[Trust], most: int | None) -> None:
    """How far each column is trusted, and the pairs that were chosen."""
    if not found:
        return
    columns, pairs = [t for t in found if not t.cells], [t for t in found if t.cells]
    say()
    say("Trust is the weight on a column's counts, which the textbook model takes as 1.")
    say("Trend is the decibans that one standard deviation of a number adds beside that.")
    rows = [[t.columns[0], f"{t.weight:.2f}", f"{t.trend:.1f}" if t.trend else ""] for t in columns]
    _say_some(["Column", "Trust", "Trend"], rows, most, right=(1, 2))
    say()
    if pairs:
        rows = [[" × ".join(t.columns), f"{t.weight:.2f}", t.cells] for t in pairs]
        _say_some(["Pair", "Trust", "Cells"], rows, most, right=(1,))
    else:
        say("No pairs of columns were chosen.")


def _say_some(
    headings: list[str], rows: list[list[str]], most: int | None, right: tuple[int, ...]
) -> None:
    say_table(headings, rows[:most], right=right)
    if most is not None and len(rows) > most:
        say(f"  and {len(rows) - most:,} more, which --all lists")
