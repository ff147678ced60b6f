"""deciban threshold"""

from typing import Annotated

from typer import Option

from deciban.cli.measuring import Measuring, Positive
from deciban.cli.options import DataPath, Decisions, Files, Json, Training
from deciban.cli.terminal import say, say_json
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
    result = measuring.evaluation(
        files.read(data), training, decisions, positive, needs_classes="threshold"
    )
    found = result.threshold(accuracy=accuracy, precision=precision, recall=recall)
    if json:
        say_json(found.to_json() | {"notes": result.notes})
        return
    say(repr(found))
    say(f"The cut has a margin for having been measured on {len(result.predictions.rows):,} rows.")
    if found.measure != "accuracy":
        say(f"Next: deciban predict MODEL DATA, and filter its column p_{found.positive}")
    elif found.min_confidence:
        say(f"Next: deciban predict MODEL DATA --min-confidence {found.min_confidence}")
