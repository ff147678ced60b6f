"""deciban evaluate"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from deciban import evaluation
from deciban.cli.options import (
    DataPath,
    Decisions,
    Files,
    Json,
    Target,
    Training,
    Weight,
    named_target,
)
from deciban.cli.terminal import note, say, say_json, say_table
from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import load
from deciban.evaluation.folds import labelled
from deciban.tables import Notes, label_key

# With more classes than this, a matrix is too wide to read.
_CLASSES_ACROSS = 10
_MOST_CLASSES = 30


def evaluate(
    *,
    data: DataPath,
    target: Target = None,
    model_path: Annotated[
        Path | None,
        Option(
            "--model", metavar="MODEL", help="Measure this saved model on DATA.", readable=False
        ),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="The number of folds.  [default: 5]")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Keep rows that agree in this column in one fold.")
    ] = None,
    weight: Weight = None,
    json: Json = False,
    training: Training,
    decisions: Decisions,
    files: Files,
) -> None:
    """Measure accuracy and calibration. Without --model, it cross-validates.

    \b
    Examples:
      deciban evaluate tickets.csv --target team
      deciban evaluate new.csv --model tickets.deciban --json
    """
    source = files.read(data)
    if model_path is None:
        model, target = training.estimator(), named_target(target, source)
        classes = labelled(source, target, weight, Notes()).classes if decisions.cost else []
        model.set_params(**decisions.parameters([label_key(label) for label in classes]))
    elif folds is not None or group is not None or replace(training, jobs=None) != Training():
        raise DecibanError(
            "--model measures a saved model as it is, so nothing is split or trained. "
            "Drop --folds, --group and the flags of training, or drop --model to cross-validate."
        )
    else:
        model = load(model_path).set_params(n_jobs=training.jobs)
        decisions.apply(model)
        target = named_target(target or model.model_.schema.target, source)
    with warnings.catch_warnings(action="ignore", category=DecibanWarning):
        result = evaluation.evaluate(
            model,
            source,
            target,
            folds=folds,
            group=group,
            sample_weight=weight,
            seed=training.seed,
        )
    note(*result.notes)
    if json:
        say_json(result.to_json())
        return
    say(result.headline)
    say()
    say_table(["Measure", "Model", "Prior alone"], result.comparison(), right=[1, 2])
    say()
    _say_classes(result)
    say()
    _say_confusion(result)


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
