"""deciban evaluate and deciban compare"""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from deciban import evaluation
from deciban.cli.measuring import By, Group, Measuring, Positive
from deciban.cli.options import DataPath, Decisions, Files, Jobs, Json, Target, Training, Weight
from deciban.cli.terminal import say_result
from deciban.errors import DecibanWarning
from deciban.estimators import load


def evaluate(
    *,
    data: DataPath,
    measuring: Measuring,
    positive: Positive = None,
    by: By = None,
    json: Json = False,
    training: Training,
    decisions: Decisions,
    files: Files,
) -> None:
    """Measure accuracy, calibration and lift. Without --model, it cross-validates.

    \b
    Examples:
      deciban evaluate tickets.csv --target team
      deciban evaluate tickets.csv --target team --time opened --positive sales
      deciban evaluate claims.csv --target cost --target-kind amount
      deciban evaluate new.csv --model tickets.deciban --by plan --json
    """
    source = measuring.read(data, files, training)
    say_result(measuring.evaluation(source, training, decisions, positive, by), json)


def compare(
    *,
    current: Annotated[Path, typer.Argument(help="The model in use.", readable=False)],
    challenger: Annotated[Path, typer.Argument(help="The one to replace it.", readable=False)],
    data: DataPath,
    target: Target = None,
    weight: Weight = None,
    group: Group = None,
    json: Json = False,
    files: Files,
    jobs: Jobs = None,
) -> None:
    """Tell whether a new model is better, on rows that neither has learned.

    The exit status is 0 if the challenger is surely better, 1 if not, and 2 after an error.

    \b
    Example:
      deciban compare live.deciban new.deciban june.csv && cp new.deciban live.deciban
    """
    old, new = (load(path).set_params(n_jobs=jobs) for path in (current, challenger))
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        found = evaluation.compare(
            old, new, files.read(data, old, new), target, sample_weight=weight, group=group
        )
    say_result(found, json)
    if not found.better:
        raise typer.Exit(1)
