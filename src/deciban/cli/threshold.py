"""deciban threshold"""

from typing import Annotated

from typer import Option

from deciban.cli.measuring import By, Measuring, Positive
from deciban.cli.options import DataPath, Decisions, Files, Json, Training
from deciban.cli.terminal import note, say, say_json, say_tables
from deciban.evaluation.thresholds import goal


def threshold(
    *,
    data: DataPath,
    accuracy: Annotated[
        float | None, Option(metavar="P", help="The share of the answers that must be right.")
    ] = None,
    precision: Annotated[
        float | None, Option(metavar="P", help="The share of the flagged that must be positive.")
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="P", help="The share of the positives that must be flagged.")
    ] = None,
    positive: Positive = None,
    by: By = None,
    measuring: Measuring,
    json: Json = False,
    training: Training,
    decisions: Decisions,
    files: Files,
) -> None:
    """Find the cut that gives a wanted accuracy, precision or recall.

    \b
    Examples:
      deciban threshold tickets.csv --target team --accuracy 0.95
      deciban threshold new.csv --model tickets.deciban --positive sales --recall 0.9
    """
    goal(accuracy, precision, recall)  # A mistake shows before the long work.
    source = measuring.read(data, files, training)
    result = measuring.evaluation(source, training, decisions, positive, by, 0, "threshold")
    note(*result.notes)
    found = result.threshold(accuracy=accuracy, precision=precision, recall=recall)
    if json:
        keys = "condition", "n_learned", "maybe_learned", "notes"
        say_json(found.to_json() | {key: getattr(result, key) for key in keys})
        return
    for line in (repr(found), f"Without a cut: {result.headline}", *result.remarks):
        say(line)
    if by is not None:
        say()
        say_tables(found.tables(result.by))
    if found.min_confidence or found.measure != "accuracy":
        say(f"Next: deciban predict MODEL DATA {found.flag}")
