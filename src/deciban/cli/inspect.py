"""deciban inspect, and the tables about a model that train prints too."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from deciban.cli.command import switch
from deciban.cli.options import Json, ModelPath
from deciban.cli.terminal import finite, say, say_json, say_tables
from deciban.display.wording import counted, tally
from deciban.estimators import Estimator, NaiveBayesRegressor, load
from deciban.evaluation.metrics import wilson_interval
from deciban.families import FAMILIES
from deciban.model.summary import ColumnSummary, summarise
from deciban.tables import KINDS
from deciban.tables.output import Table
from deciban.tuning import Trust, trust

# With more classes than this, a table of parameters has a row for each class.
_CLASSES_ACROSS = 6
_MOST_ROWS = 60
_REMEDY = ", which deciban inspect --all lists"


def inspect(
    model_path: ModelPath,
    everything: bool = switch("Cut no list short.", name="--all"),
    json: Json = False,
) -> None:
    """Show what a model has learned.

    Example:
      deciban inspect tickets.deciban
    """
    model = load(model_path)
    columns, most = summarise(model.model_), None if everything else _MOST_ROWS
    n_kept = 0 if model.model_.sample is None else model.model_.sample.batch.n_rows
    if json:
        return say_json(_as_json(model, columns, n_kept))
    say(f"A {headline(model)}.")
    times = {"trained": model.trained_, "last changed": model.changed_}
    history = [f"{name} {time:%Y-%m-%d %H:%M} UTC" for name, time in times.items() if time]
    say("; ".join([f"Identity {model.identity_}", *history]) + ".")
    if n_kept:
        say(f"It holds {counted(n_kept, 'row')}. For a copy without them, export it --to model.")
    if model.model_.weights and not model.model_.ledger.is_whole:
        say("It knows only some of its rows again, so forget cannot check each one.")
    if half_life := model.model_.recipe.half_life:
        say(f"A row counts half after {counted(half_life, 'more row')}.")
    say()
    tables = [*held_out(model, " when it was tuned,"), classes_table(model, most)]
    tables += [columns_table(columns, None), *_parameters(columns, model.classes_.tolist(), most)]
    say_tables([*tables, *_trust(trust(model.model_), most)])
    settings = {"Priors": model.priors, "Costs": model.costs}
    remarks = [f"{name}: {value}" for name, value in settings.items() if value is not None]
    if remarks := remarks + [f"Note: {note}" for note in model.notes_]:
        say("", *remarks)


def headline(model: Estimator) -> str:
    target = model.model_.schema.target
    return (
        f"{'tuned' if model.model_.weights else 'textbook'} model"
        f"{f' of {target!r}' if target else ''}: {counted(model.model_.n_rows, 'row')}"
        f"{' after fading' * bool(model.model_.recipe.half_life)}, "
        f"{counted(len(model.classes_), model.noun)}"
    )


def held_out(model: Estimator, when: str = "") -> Iterator[Table]:
    """How well tuning predicted the rows that it held out, if it held any out."""
    weights = model.model_.weights
    found = weights.held_out if weights else None
    if found is None or model.target_kind() is not None or not model.class_count_.any():
        return
    unless = ", before priors and costs" * (model.priors is not None or model.costs is not None)
    rows = [
        ["Accuracy", f"{found.accuracy:.1%}", f"{found.prior_accuracy:.1%}"],
        ["Log loss (lower is better)", f"{found.log_loss:.3f}", f"{found.prior_log_loss:.3f}"],
    ]
    low, high = wilson_interval(found.accuracy, found.rows)
    yield Table(
        f"Estimated{when} from {counted(found.rows, 'held-out row')}{unless}",
        ["Measure", "Model", "Prior alone"],
        rows,
        footer=f"The accuracy's 95% interval is {low:.1%} to {high:.1%}.",
    )


def classes_table(model: Estimator, most: int | None) -> Table:
    classes = list(zip(model.model_.shown.values(), model.class_count_.tolist(), strict=True))
    total = model.model_.n_rows or 1
    if isinstance(model, NaiveBayesRegressor):
        most = None  # The steps are few, and are read in their order.
    else:
        classes.sort(key=lambda found: -found[1])
    rows = [(str(label), tally(rows), f"{rows / total:.1%}") for label, rows in classes]
    return Table("", [model.noun.title(), "Rows", "Share"], rows, most=most, remedy=_REMEDY)


def columns_table(columns: list[ColumnSummary], most: int | None) -> Table:
    rows = [
        [
            c.name,
            c.kind + " (declared)" * c.declared,
            # The views of tuning have names too, but only families are the user's to choose.
            ", ".join(name for name in c.families if name in FAMILIES),
            "" if KINDS[c.kind].binary else c.learned,
        ]
        for c in columns
    ]
    headings = ["Column", "Kind", "Family", "Learned"]
    filled = [at for at in range(len(headings)) if at < 2 or any(row[at] for row in rows)]
    rest = Counter(column.kind for column in columns[most:]).most_common()
    remedy = f" ({', '.join(f'{n:,} {kind}' for kind, n in rest)}), which deciban inspect lists"
    headings, *rows = ([row[at] for at in filled] for row in [headings, *rows])
    return Table("", headings, rows, right=(), most=most, remedy=remedy)


def _parameters(
    columns: list[ColumnSummary], classes: list[Any], most: int | None
) -> Iterator[Table]:
    found = [
        (column.name, name, [_spelled(value, name, column.kind) for value in values.values()])
        for column in columns
        for name, values in column.parameters.items()
    ]
    labels = [str(label) for label in classes]
    if len(classes) <= _CLASSES_ACROSS:
        headings, rows = labels, [[column, name, *values] for column, name, values in found]
    else:
        headings = ["Class", "Value"]
        rows = [[c, name, *x] for c, name, own in found for x in zip(labels, own, strict=True)]
    if rows:
        right = range(2, 2 + len(headings))
        yield Table("", ["Column", "Parameter", *headings], rows, right, most, remedy=_REMEDY)


def _trust(found: list[Trust], most: int | None) -> Iterator[Table]:
    """How far each column is trusted, and the pairs that were chosen."""
    columns, pairs = [t for t in found if not t.cells], [t for t in found if t.cells]
    rows = [[t.columns[0], f"{t.weight:.2f}", f"{t.trend:.1f}" if t.trend else ""] for t in columns]
    legend = (
        "Trust is the weight on a column's counts, which the textbook model takes as 1.\n"
        "Trend is the decibans that one standard deviation of a number adds beside that.\n"
    ) + ("" if pairs else "No pairs of columns were chosen.")
    if found:
        yield Table("", ["Column", "Trust", "Trend"], rows, None, most, legend, _REMEDY)
    if rows := [[" × ".join(t.columns), f"{t.weight:.2f}", t.cells] for t in pairs]:
        yield Table("", ["Pair", "Trust", "Cells"], rows, (1,), most, remedy=_REMEDY)


def _spelled(value: float, name: str, kind: str) -> str:
    traits = KINDS[kind]
    if traits.amount or not traits.continuous or (abs(value) > 6e10 and name != "variance"):
        return f"{value:,.6g}"
    if name == "variance":
        seconds, unit = (3600, "hours") if traits.period else (86_400, "days")
        return f"({math.sqrt(value) / seconds:,.4g} {unit})²"
    return f"{traits.value(value):{'%H:%M' if traits.period else '%Y-%m-%d %H:%M'}}"


def _as_json(model: Estimator, columns: list[ColumnSummary], n_kept: int) -> dict[str, Any]:
    classes = dict(zip(model.model_.shown.values(), model.class_count_, strict=True))
    return {
        "estimator": type(model).__name__,
        "identity": model.identity_,
        "trained": model.trained_ and model.trained_.isoformat(),
        "changed": model.changed_ and model.changed_.isoformat(),
        "rows": model.model_.n_rows,
        "kept_rows": n_kept,
        "target": model.model_.schema.target,
        "classes": finite(classes),
        "columns": [
            asdict(column) | {"parameters": {k: finite(v) for k, v in column.parameters.items()}}
            for column in columns
        ],
        "trust": [asdict(found) for found in trust(model.model_)],
        "notes": model.notes_,
    }
