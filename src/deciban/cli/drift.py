"""deciban drift"""

import warnings

import typer

from deciban.cli.options import DataPath, Files, Jobs, Json, ModelPath
from deciban.cli.terminal import note, plural, say, say_json, say_table
from deciban.drift import Drift
from deciban.errors import DecibanWarning
from deciban.estimators import load

_MOST_STEADY = 10
_MOST_CLASSES = 10


def drift(
    *, model_path: ModelPath, data: DataPath, json: Json = False, files: Files, jobs: Jobs = None
) -> None:
    """Compare new rows with those that a model learned. They need no labels.

    The exit status is 1 if a column has shifted, 0 if none has, and 2 after an error.

    \b
    Example:
      deciban drift tickets.deciban new.csv
    """
    model = load(model_path).set_params(n_jobs=jobs)
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        found = model.drift(files.read(data))
    note(*found.notes)
    if json:
        say_json(found.to_json())
    else:
        say(found.headline)
        say()
        _say_columns(found)
        say()
        _say_classes(found, model.noun)
    if found.shifted:
        raise typer.Exit(1)


def _say_columns(found: Drift) -> None:
    shown = found.ranked()[: sum(column.shifted for column in found) + _MOST_STEADY]
    rows = [(x.column, f"{x.psi:.3f}", x.finding or "steady") for x in shown]
    say_table(["Column", "Shift (PSI)", "Finding"], rows, right=[1])
    if len(shown) < len(found):
        say(f"  and {len(found) - len(shown):,} more that are steady, which --json lists")
    for column in shown:
        if len(column.surging) > 1:
            say(f"  Far commoner in {column.column}: {', '.join(column.surging)}")


def _say_classes(found: Drift, noun: str) -> None:
    old, new = found.training_shares, found.class_shares
    labels = sorted(old, key=lambda label: -abs(new[label] - old[label]))[:_MOST_CLASSES]
    if len(labels) < len(old):
        say(f"The {len(labels)} {plural(noun)} of {len(old):,} whose shares moved most:")
    rows = [(str(label), f"{old[label]:.1%}", f"{new[label]:.1%}") for label in labels]
    say_table([noun.title(), "In training", "Estimated here"], rows, right=[1, 2])
    if found.shifted:
        say("  The estimate assumes that each class looks as it did, which a shift may belie.")
