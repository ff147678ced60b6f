"""deciban evaluate, compare, threshold, suspects, report and drift: measuring a model."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from deciban import evaluation
from deciban.cli import options
from deciban.cli.command import REQUIRED, Flags, argument, option, switch
from deciban.cli.options import Decisions, Files, Json, Training, named_target
from deciban.cli.terminal import note, quietly, say, say_json, say_result, say_tables, write_rows
from deciban.display.wording import percent, shortened, signed
from deciban.errors import DecibanError
from deciban.estimators import Estimator, load
from deciban.evaluation import Suspect
from deciban.evaluation.rows import labelled
from deciban.evaluation.thresholds import goal
from deciban.tables import Notes, Source, label_key
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.atomic import check_output
from deciban.tables.names import locate

_COLUMNS = ("row", "label", "suggested", "probability", "label_probability", "evidence")

Positive = Annotated[
    str | None, option("CLASS", "The class to find and to rank by.  [default: the rarer of two]")
]
By = Annotated[str | None, option("COL", "Give the figures for each level or band of a column.")]
Group = Annotated[str | None, option("COL", "Rows that agree here belong together.")]
Time = Annotated[str | None, option("COL", "Dates or numbers, to test on each later period.")]


class Measuring(Flags):
    """Which model to measure, and how to hold rows out."""

    data: options.DataPath
    target: options.Target = None
    model_path: Path | None = option("MODEL", "Measure a saved model.", name="--model")
    folds: int | None = option("N", "The number of folds.  [default: 5]")
    group: Group = None
    time: Time = None
    weight: options.Weight = None
    json: Json = False
    training: Training
    decisions: Decisions
    files: Files

    @cached_property
    def _saved(self) -> list[Estimator]:
        return [] if self.model_path is None else [load(self.model_path)]

    @cached_property
    def source(self) -> Source:
        """DATA, with its related tables summarised as the saved model does."""
        is_split = self.folds is not None or self.group is not None
        if self.model_path and (is_split or self.training.given().keys() - {"jobs"}):
            raise DecibanError(
                "--model measures a saved model as it is, so nothing is split or trained. Drop "
                "--folds, --group and the flags of training, or drop --model to cross-validate."
            )
        return self.files.read(self.data, *self._saved)

    def result(self, needs_classes: str = "", **asked: Any) -> Any:
        """The result of `evaluate`. A command that `needs_classes` gives its name."""
        source, training, decisions = self.source, self.training, self.decisions
        if self.model_path is None:
            model, target = training.estimator(), named_target(self.target, source)
            has_classes = decisions.cost and model.target_kind() is None
            known = labelled(source, target, self.weight, Notes()).values if has_classes else []
            decisions.set_on(model, [label_key(label) for label in known])
        else:
            model = self._saved[0].set_params(n_jobs=training.jobs)
            decisions.apply(model)
            target = named_target(self.target or model.model_.schema.target, source)
        if needs_classes and model.target_kind() is not None:
            raise DecibanError(
                f"deciban {needs_classes} is for a model of classes, and this one predicts "
                f"{model.predicts}. Measure it with deciban evaluate."
            )
        asked |= {"folds": self.folds, "group": self.group, "time": self.time}
        with quietly():
            return evaluation.evaluate(
                model, source, target, sample_weight=self.weight, seed=training.seed, **asked
            )


def evaluate(measuring: Measuring, positive: Positive = None, by: By = None) -> None:
    """Measure accuracy, calibration and lift. Without --model, it cross-validates.

    Examples:
      deciban evaluate tickets.csv --target team
      deciban evaluate tickets.csv --target team --time opened --positive sales
      deciban evaluate claims.csv --target cost --target-kind amount
      deciban evaluate new.csv --model tickets.deciban --by plan --json
    """
    say_result(measuring.result(positive=positive, by=by), measuring.json)


def compare(
    current: Annotated[Path, argument("CURRENT", "The model in use.")],
    challenger: Annotated[Path, argument("CHALLENGER", "The one to replace it.")],
    data: options.DataPath,
    files: Files,
    target: options.Target = None,
    weight: options.Weight = None,
    group: Group = None,
    json: Json = False,
    jobs: options.Jobs = None,
) -> int:
    """Tell whether a new model is better, on rows that neither has learned.

    The exit status is 0 if the challenger is surely better, 1 if not, and 2 after an error.

    Example:
      deciban compare live.deciban new.deciban june.csv && cp new.deciban live.deciban
    """
    old, new = (load(path).set_params(n_jobs=jobs) for path in (current, challenger))
    with quietly():
        found = evaluation.compare(
            old, new, files.read(data, old, new), target, sample_weight=weight, group=group
        )
    say_result(found, json)
    return int(not found.better)


def threshold(
    measuring: Measuring,
    accuracy: float | None = option("P", "The share of the answers that must be right."),
    precision: float | None = option("P", "The share of the flagged that must be positive."),
    recall: float | None = option("P", "The share of the positives that must be flagged."),
    positive: Positive = None,
    by: By = None,
) -> None:
    """Find the cut that gives a wanted accuracy, precision or recall.

    Examples:
      deciban threshold tickets.csv --target team --accuracy 0.95
      deciban threshold new.csv --model tickets.deciban --positive sales --recall 0.9
    """
    goal(accuracy, precision, recall)  # A mistake shows before the long work.
    result = measuring.result("threshold", positive=positive, by=by)
    note(*result.notes)
    found = result.threshold(accuracy=accuracy, precision=precision, recall=recall)
    if measuring.json:
        keys = "condition", "n_learned", "maybe_learned", "notes"
        return say_json(found.to_json() | {key: getattr(result, key) for key in keys})
    say(repr(found), f"Without a cut: {result.headline}", *result.remarks)
    if by is not None:
        say()
        say_tables(found.tables(result.by))
    if found.min_confidence or found.measure != "accuracy":
        say(f"Next: deciban predict MODEL DATA {found.flag}")


def suspects(
    measuring: Measuring,
    top: int = option("N", "List the N most doubtful rows.", 20, min=1),
    output: options.TableOutput = None,
    keep: options.Keep = None,
) -> None:
    """List the rows whose labels are likely to be wrong, with the evidence.

    Examples:
      deciban suspects tickets.csv --target team
      deciban suspects tickets.csv --target team --top 200 --keep id -o check.csv
    """
    check_output(output, measuring.data, measuring.model_path, *measuring.files.inputs)
    if output is not None and measuring.json:
        raise DecibanError("-o writes a table. Drop it, or drop --json.")
    source = measuring.source
    # A column called "label" is usually the target, whose values the output has anyway.
    kept = [x for x in options.kept_columns(source, keep) if not (x == "label" == measuring.target)]
    if clash := [name for name in kept if name.casefold() in _COLUMNS]:
        raise DecibanError(f"The output has a column {clash[0]!r} of its own. Keep another.")
    result = measuring.result("suspects", explain=top)
    note(*result.notes)
    if result.n_learned or result.maybe_learned or result.flattered:
        note(result.headline, *result.remarks)
    found = result.suspects(top)
    cells = {}
    if kept:
        taken = source.take(np.array([one.row for one in found], np.intp)).to_arrow()
        cells = {name: taken.column(locate(source, name)) for name in kept}
    if output is not None:
        table = pa.Table.from_arrays([*cells.values(), *_columns(found)], [*kept, *_COLUMNS])
        return write_rows(table, output, "doubtful row")
    rows = [{name: own[at].as_py() for name, own in cells.items()} for at in range(len(found))]
    if measuring.json:
        pairs = zip(found, rows, strict=True)
        return say_json([one.to_json() | {"row": one.row + 1} | row for one, row in pairs])
    for one, row in zip(found, rows, strict=True):
        say(
            f"Row {one.row + 1:,} is labelled {one.label} ({percent(one.label_probability)}), "
            f"but looks like {one.suggested} ({percent(one.probability)})"
        )
        texts = one.explanation.texts if one.explanation else {}
        for name, cell in (row | {c: "".join(x for x, _ in t) for c, t in texts.items()}).items():
            say(f"  {name}: {shortened(cell, 160)}")
        say(f"  Evidence: {_evidence(one) or 'none but the prior'}", "")
    if not found:
        say("No label is in doubt: each is the most probable class of its row.")


def _evidence(one: Suspect) -> str:
    return "; ".join(f"{x.column}: {x.finding} ({signed(x.decibans)})" for x in one.reasons())


def _columns(found: list[Suspect]) -> list[pa.Array]:
    return [
        from_numpy(np.array([one.row + 1 for one in found], np.int64)),
        from_strings([str(one.label) for one in found]),
        from_strings([str(one.suggested) for one in found]),
        from_numpy(np.array([one.probability for one in found])),
        from_numpy(np.array([one.label_probability for one in found])),
        from_strings([_evidence(one) or None for one in found]),
    ]


def report(
    model_path: options.ModelPath,
    decisions: Decisions,
    files: Files,
    data: options.OptionalData = None,
    output: Path = option("FILE", "The .html to write.", REQUIRED),
    target: options.Target = None,
    weight: options.Weight = None,
    positive: Positive = None,
    time: Time = None,
    no_form: bool = switch("Leave out the form, and so the model's tables."),
    everything: bool = switch("Also put in the words, levels and values of fewer than five rows."),
) -> None:
    """Write a page about a model. DATA adds drift and, with labels, how well it does.

    Example:
      deciban report tickets.deciban new.csv -o report.html
    """
    from deciban.report import write_report

    check_output(output, data, model_path, *files.inputs)
    if data is None and (target or weight or time):
        raise DecibanError("--target, --weight and --time need DATA. Give it, or drop them.")
    model = load(model_path)
    source = None if data is None else files.read(data, model)
    decisions.apply(model)
    asked: dict[str, Any] = {"sample_weight": weight, "positive": positive, "time": time}
    asked |= {"form": not no_form, "everything": everything}
    with quietly():
        note(*write_report(model, output, source, target, **asked))
    say(f"Wrote {output}. Open it in a browser.")


def drift(inputs: options.Inputs, json: Json = False) -> int:
    """Compare new rows with those that a model learned. They need no labels.

    The exit status is 1 if a column has shifted, 0 if none has, and 2 after an error.

    Example:
      deciban drift tickets.deciban new.csv
    """
    with quietly():
        found = inputs.model.drift(inputs.rows())
    say_result(found, json)
    return int(bool(found.shifted))
