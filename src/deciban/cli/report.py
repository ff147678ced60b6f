"""deciban report"""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from deciban.cli.options import (
    Decisions,
    Files,
    ModelPath,
    OptionalData,
    Target,
    Weight,
    check_output,
    named_target,
)
from deciban.cli.terminal import note, say
from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import load


def report(
    *,
    model_path: ModelPath,
    data: OptionalData = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html to write.")],
    target: Target = None,
    weight: Weight = None,
    no_form: Annotated[
        bool, Option("--no-form", help="Leave out the form, and so the model's tables.")
    ] = False,
    decisions: Decisions,
    files: Files,
) -> None:
    """Write a page about what a model learned. Labelled DATA adds how well it does.

    \b
    Example:
      deciban report tickets.deciban new.csv -o report.html
    """
    from deciban.report import write_report

    check_output(output, data, model_path)
    if data is None and (target or weight):
        raise DecibanError("--target and --weight name columns of DATA. Give it, or drop them.")
    model, source = load(model_path), None if data is None else files.read(data)
    decisions.apply(model)
    if source is not None:
        target = named_target(target or model.model_.schema.target, source)
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        notes = write_report(model, output, source, target, sample_weight=weight, form=not no_form)
    note(*notes)
    say(f"Wrote {output}. Open it in a browser.")
