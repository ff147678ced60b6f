"""deciban evaluate"""

import math

from deciban import evaluation
from deciban.cli.measuring import Measuring, Positive
from deciban.cli.options import DataPath, Decisions, Files, Json, Training
from deciban.cli.terminal import say, say_json, say_table

# With more classes than this, a matrix is too wide to read.
_CLASSES_ACROSS = 10
_MOST_CLASSES = 30


def evaluate(
    *,
    data: DataPath,
    measuring: Measuring,
    positive: Positive = None,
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
      deciban evaluate new.csv --model tickets.deciban --json
    """
    result = measuring.evaluation(files.read(data), training, decisions, positive)
    if json:
        say_json(result.to_json())
        return
    say(result.headline)
    say()
    if not isinstance(result, evaluation.Evaluation):
        for title, headings, rows in result.tables():
            say(f"{title}:")
            say_table(
                headings, rows, range(1, len(headings)), _MOST_CLASSES, ", which --json lists"
            )
            say()
        return
    say_table(["Measure", "Model", "Prior alone"], result.comparison(), right=[1, 2])
    say()
    _say_classes(result)
    say()
    _say_confusion(result)
    if result.has_positives:
        say()
        _say_lift(result)
    if result.periods:
        say()
        _say_periods(result)


def _say_classes(result: evaluation.Evaluation) -> None:
    classes = list(result.per_class.items())
    if len(classes) > _MOST_CLASSES:
        say(f"The {_MOST_CLASSES} weakest of {len(classes):,} classes (--json lists all):")
        classes = sorted(classes, key=lambda found: (not found[1].rows, found[1].f1))[
            :_MOST_CLASSES
        ]
    rows = [
        (str(label), f"{x.precision:.1%}", f"{x.recall:.1%}", f"{x.f1:.1%}", f"{x.rows:,.10g}")
        for label, x in classes
    ]
    say_table(["Class", "Precision", "Recall", "F1", "Rows"], rows, right=[1, 2, 3, 4])


def _say_confusion(result: evaluation.Evaluation) -> None:
    labels = [str(label) for label in result.classes]
    if len(labels) > _CLASSES_ACROSS:
        rows = [[str(true), str(answer), f"{n:,.10g}"] for true, answer, n in result.confusions(10)]
        say_table(["True class", "Mistaken for", "Rows"], rows, right=[2])
        return
    rows = [
        [label, *(f"{n:,.10g}" for n in row)]
        for label, row in zip(labels, result.confusion, strict=True)
    ]
    say_table(["True \\ predicted", *labels], rows, right=range(1, len(labels) + 1))


def _say_lift(result: evaluation.Evaluation) -> None:
    say(f"The rows in tenths, from the likeliest to be {result.positive!r}:")
    rows = [
        (
            f"{band.top:.0%}",
            f"{band.min_probability:.3f}",
            f"{band.rate:.1%}",
            f"{band.lift:.2f}",
            f"{band.gain:.1%}",
            f"{band.cumulative_lift:.2f}",
        )
        for band in result.lift()
    ]
    headings = ["Top", "Probability from", "Rate", "Lift", "Found so far", "Lift so far"]
    say_table(headings, rows, right=range(6))


def _say_periods(result: evaluation.Evaluation) -> None:
    rows = [
        (
            x.name,
            f"{x.rows:,}",
            f"{x.accuracy:.1%}",
            *("" if math.isnan(v) else f"{v:.4f}" for v in (x.log_loss, x.roc_auc)),
        )
        for x in result.periods
    ]
    say_table(["Period", "Rows", "Accuracy", "Log loss", "ROC AUC"], rows, right=range(1, 5))
