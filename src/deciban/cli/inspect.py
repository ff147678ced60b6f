"""deciban inspect"""

import math
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from deciban.cli.options import Json, ModelPath
from deciban.cli.overview import headline, say_classes, say_columns, say_held_out
from deciban.cli.terminal import say, say_json, say_table
from deciban.estimators import Estimator, load
from deciban.model.summary import ColumnSummary, summarise
from deciban.tables import KINDS
from deciban.tuning import Trust, trust

# With more classes than this, a table of parameters has a row for each class.
_CLASSES_ACROSS = 6
_MOST_PARAMETER_ROWS = 60
_REMEDY = ", which --all lists"


def inspect(
    *,
    model_path: ModelPath,
    everything: Annotated[bool, Option("--all", help="Cut no list short.")] = False,
    json: Json = False,
) -> None:
    """Show what a model has learned.

    \b
    Example:
      deciban inspect tickets.deciban
    """
    model = load(model_path)
    columns = summarise(model.model_)
    if json:
        say_json(_as_json(model, columns))
        return
    say(f"A {headline(model)}.")
    say()
    if model.class_count_.any() and say_held_out(model, " when it was tuned,"):
        say()
    say_classes(model, most=None if everything else 30)
    say()
    say_columns(columns, most=None)
    _say_parameters(columns, model.classes_.tolist(), None if everything else _MOST_PARAMETER_ROWS)
    _say_trust(trust(model.model_), None if everything else _MOST_PARAMETER_ROWS)
    settings = {"Priors": model.priors, "Costs": model.costs}
    remarks = [f"{name}: {value}" for name, value in settings.items() if value is not None]
    if remarks := remarks + [f"Note: {note}" for note in model.notes_]:
        say()
    for remark in remarks:
        say(remark)


def _say_parameters(columns: list[ColumnSummary], classes: list[Any], most: int | None) -> None:
    found = [
        (column.name, name, [_spelled(value, name, column.kind) for value in values.values()])
        for column in columns
        for name, values in column.parameters.items()
    ]
    if not found:
        return
    labels = [str(label) for label in classes]
    if len(classes) <= _CLASSES_ACROSS:
        headings, rows = labels, [[column, name, *values] for column, name, values in found]
    else:
        headings = ["Class", "Value"]
        rows = [
            [c, name, *pair]
            for c, name, values in found
            for pair in zip(labels, values, strict=True)
        ]
    say()
    say_table(["Column", "Parameter", *headings], rows, range(2, 2 + len(headings)), most, _REMEDY)


def _say_trust(found: list[Trust], most: int | None) -> None:
    """How far each column is trusted, and the pairs that were chosen."""
    if not found:
        return
    columns, pairs = [t for t in found if not t.cells], [t for t in found if t.cells]
    say()
    say("Trust is the weight on a column's counts, which the textbook model takes as 1.")
    say("Trend is the decibans that one standard deviation of a number adds beside that.")
    rows = [[t.columns[0], f"{t.weight:.2f}", f"{t.trend:.1f}" if t.trend else ""] for t in columns]
    say_table(["Column", "Trust", "Trend"], rows, (1, 2), most, _REMEDY)
    say()
    if pairs:
        rows = [[" × ".join(t.columns), f"{t.weight:.2f}", t.cells] for t in pairs]
        say_table(["Pair", "Trust", "Cells"], rows, (1,), most, _REMEDY)
    else:
        say("No pairs of columns were chosen.")


def _spelled(value: float, name: str, kind: str) -> str:
    traits = KINDS[kind]
    if traits.amount or not traits.continuous or (abs(value) > 6e10 and name != "variance"):
        return f"{value:,.6g}"
    if name == "variance":
        seconds, unit = (3600, "hours") if traits.period else (86_400, "days")
        return f"({math.sqrt(value) / seconds:,.4g} {unit})²"
    return f"{traits.value(value):{'%H:%M' if traits.period else '%Y-%m-%d %H:%M'}}"


def _as_json(model: Estimator, columns: list[ColumnSummary]) -> dict[str, Any]:
    def by_class(values: dict[Any, float]) -> dict[str, float | None]:
        return {str(label): x if math.isfinite(x) else None for label, x in values.items()}

    return {
        "estimator": type(model).__name__,
        "target": model.model_.schema.target,
        "classes": by_class(
            dict(zip(model.model_.shown.values(), model.class_count_, strict=True))
        ),
        "columns": [
            asdict(column) | {"parameters": {k: by_class(v) for k, v in column.parameters.items()}}
            for column in columns
        ],
        "trust": [asdict(found) for found in trust(model.model_)],
        "notes": model.notes_,
    }
