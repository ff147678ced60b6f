"""deciban train"""

import itertools
import shlex
from pathlib import Path

from deciban.cli import options
from deciban.cli.command import option, save
from deciban.cli.inspect import classes_table, columns_table, headline, held_out
from deciban.cli.terminal import note, quietly, say, say_tables
from deciban.errors import DecibanError
from deciban.evaluation import cautious_evaluation
from deciban.model.summary import summarise
from deciban.store.archive import SUFFIX
from deciban.store.locking import locked
from deciban.tables.atomic import check_output


def train(
    data: options.DataPath,
    training: options.Training,
    decisions: options.Decisions,
    files: options.Files,
    target: options.Target = None,
    output: Path | None = option("MODEL", "The file to write.  [default: after DATA]"),
    weight: options.Weight = None,
    group: str | None = option("COL", "Rows that agree in this column belong together."),
) -> None:
    """Train a model on a table, and save it.

    Examples:
      deciban train tickets.csv --target team -o tickets.deciban
      deciban train claims.csv --target cost --target-kind amount
    """
    check_output(output, data, training.descriptions, *files.inputs)
    model, source = training.estimator(group=group), files.read(data)
    target = target if training.descriptions else options.named_target(target, source)
    with quietly():
        model.fit(source, target, weight)
    if len(model.model_.counts.classes) < 2:
        raise DecibanError(
            f"The target {target!r} has only one class, {model.classes_.tolist()[0]!r}, so there "
            "is nothing to tell apart. Give rows of two classes or more, or another --target."
        )
    decisions.apply(model)
    output = output or _free_name(files.table or data)
    with locked(output):
        save(model.set_params(n_jobs=None), output)
    note(*model.notes_)
    say(f"Trained a {headline(model)}.", "")
    say_tables([classes_table(model, 10), columns_table(summarise(model.model_), 40)])
    say("", "To change a column, add --column NAME=KIND, where KIND is number, category,")
    say("boolean, text, address, date, time, ignore or a family such as poisson.", "")
    if cautious := cautious_evaluation(model, source, target, weight):
        say(cautious.headline, *cautious.remarks)
    elif estimate := list(held_out(model)):
        say_tables(estimate)
        say("For a cross-validation, and each class's errors, run deciban evaluate.")
    else:
        none_held = "No rows were held out. " if model.target_kind() is None else ""
        say(f"{none_held}To see how good it is, run deciban evaluate.")
    say("", f"Saved {output}. Next: deciban predict {shlex.quote(str(output))} DATA", wrapped=False)


def _free_name(data: str) -> Path:
    """A name in the working folder, after the data. It never replaces a model."""
    first = options.stem(data)
    names = itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2)))
    return next(path for name in names if not (path := Path(name + SUFFIX)).exists())
