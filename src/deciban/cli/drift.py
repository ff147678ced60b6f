"""deciban drift"""

import warnings

import typer

from deciban.cli.options import DataPath, Files, Jobs, Json, ModelPath
from deciban.cli.terminal import say_result
from deciban.errors import DecibanWarning
from deciban.estimators import load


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
        found = model.drift(files.read(data, model))
    say_result(found, json)
    if found.shifted:
        raise typer.Exit(1)
