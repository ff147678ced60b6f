"""deciban report"""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from deciban.cli.command import switch
from deciban.cli.measuring import Positive, Time
from deciban.cli.options import Decisions, Files, ModelPath, OptionalData, Target, Weight
from deciban.cli.terminal import note, say
from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import load
from deciban.tables.atomic import check_output


def report(
    *,
    model_path: ModelPath,
    data: OptionalData = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html to write.")],
    target: Target = None,
    weight: Weight = None,
    positive: Positive = None,
    time: Time = None,
    no_form: bool = switch("Leave out the form, and so the model's tables."),
    everything: bool = switch("Also put in the words, levels and values of fewer than five rows."),
    decisions: Decisions,
    files: Files,
) -> None:
    """Write a page about a model. DATA adds drift and, with labels, how well it does.

    \b
    Example:
      deciban report tickets.deciban new.csv -o report.html
    """
    from deciban.report import write_report

    check_output(output, data, model_path)
    if data is None and (target or weight or time):
        raise DecibanError("--target, --weight and --time need DATA. Give it, or drop them.")
    model = load(model_path)
    source = None if data is None else files.read(data, model)
    decisions.apply(model)
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        notes = write_report(
            model,
            output,
            source,
            target,
            sample_weight=weight,
            positive=positive,
            time=time,
            form=not no_form,
            everything=everything,
        )
    note(*notes)
    say(f"Wrote {output}. Open it in a browser.")
