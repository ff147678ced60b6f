"""deciban train, update, forget, retune, rename and merge: the commands that write a model."""

import itertools
import shlex
from pathlib import Path
from typing import Annotated, Any

from deciban.cli import options
from deciban.cli.command import REQUIRED, argument, option, save, switch
from deciban.cli.inspect import classes_table, columns_table, headline, held_out
from deciban.cli.terminal import note, quietly, say, say_tables
from deciban.display.wording import counted
from deciban.errors import DecibanError, listing
from deciban.estimators import load
from deciban.evaluation import cautious_evaluation
from deciban.model.summary import summarise
from deciban.store.archive import SUFFIX
from deciban.store.locking import locked
from deciban.tables.atomic import check_output
from deciban.tables.names import Finder

_Copy = Annotated[Path | None, option("MODEL", "Write here, and leave MODEL as it is.")]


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
    paths = (Path(options.stem(data) + f"-{n}" * (n > 1) + SUFFIX) for n in itertools.count(1))
    return next(path for path in paths if not path.exists())


class Change(options.Inputs):
    """The change. The target and the weight are those of training unless named."""

    output: _Copy = None
    target: options.Target = None
    weight: options.Weight = None

    def run(self, verb: str, method: str, **asked: Any) -> None:
        output = self.output or self.model_path
        check_output(self.output, self.data, *self.files.inputs)
        with locked(output), quietly():
            model = load(self.model_path)
            if not hasattr(model, method):
                raise DecibanError(
                    "A textbook model has no weights to tune. Train without --plain."
                )
            source = self.files.read(self.data, model)
            old, schema, jobs = model.model_, model.model_.schema, model.n_jobs
            target = options.named_target(self.target or schema.target, source)
            weight, columns = self.weight or schema.weight, Finder(source.names, source.name)
            if weight and not self.weight and columns.find(weight) is None:
                raise DecibanError(
                    f"The model was trained with the weights in {weight!r}, and {source.name} has "
                    "no such column. Add it, or name another with --weight."
                )
            change = getattr(model.set_params(n_jobs=self.jobs), method)
            change(source, target, sample_weight=weight, **asked)
            n_rows = abs(model.model_.n_rows - old.n_rows)
            if (model.model_ is old or not (old.weights or n_rows)) and source.sample.n_rows:
                wanted = f"a label in {target!r}" + (" and a weight above 0" if weight else "")
                raise DecibanError(
                    f"No row of {source.name} has {wanted}, so nothing was changed. "
                    "Fill the column in, or name another with --target."
                )
            save(model.set_params(n_jobs=jobs), output)
        note(*model.notes_)
        known = list(map(str, old.shown.values()))
        if known and (new := [x for x in map(str, model.model_.shown.values()) if x not in known]):
            had = f"{model.noun}{'es' if model.noun == 'class' else 's'} {listing(known)}"
            note(f"The model had the {had}, and now also has {listing(new)}.")
        # Where rows fade, the change in their weight is not their number.
        done = "" if verb == "Retuned" or old.recipe.half_life else f" {counted(n_rows, 'row')}"
        say(f"{verb}{done}. {output} is now a {headline(model)}.")


def update(
    change: Change, again: bool = switch("Count rows that the model has learned once more.")
) -> None:
    """Teach a model more rows. New words, levels and classes are welcome.

    Example:
      deciban update tickets.deciban today.csv
    """
    change.run("Learned", "partial_fit", again=again)


def forget(change: Change) -> None:
    """Make a model unlearn rows, given as they were learned.

    Example:
      deciban forget tickets.deciban withdrawn.csv
    """
    change.run("Forgot", "forget")


def retune(change: Change) -> None:
    """Fit a tuned model's weights again. Give some or all of the rows that it has learned.

    Example:
      deciban retune tickets.deciban tickets.csv
    """
    change.run("Retuned", "retune")


def rename(
    model_path: options.ModelPath,
    names: Annotated[list[str], argument("OLD=NEW", "A class, and its new name.")],
    output: _Copy = None,
) -> None:
    """Rename classes. Those that get one name are merged.

    Example:
      deciban rename tickets.deciban sales=account technical=support
    """
    check_output(output)
    renaming, output = options.assignments(names, "The renaming", "OLD=NEW"), output or model_path
    with locked(output):
        model: Any = load(model_path)
        save(model.rename_classes(renaming), output)
    note(*model.notes_)
    say(f"Renamed {counted(len(renaming), 'class')}. {output} is now a {headline(model)}.")


def merge(
    paths: Annotated[list[Path], argument("MODEL", "Two model files or more.")],
    output: Path = option("MODEL", "The file to write.", REQUIRED),
) -> None:
    """Add models together, as if one had learned all their rows.

    Example:
      deciban merge north.deciban south.deciban -o all.deciban
    """
    if len(paths) < 2:
        raise DecibanError("Merging takes two models or more. Name another.")
    check_output(output, *paths)
    if len({path.resolve() for path in paths}) < len(paths):
        raise DecibanError("A model is named twice, so its rows would count twice. Name it once.")
    with locked(output):
        merged = load(paths[0])
        for path in paths[1:]:
            other = load(path)
            try:
                merged = merged.merge(other)
            except DecibanError as error:
                raise DecibanError(f"{paths[0]} and {path}: {error}") from None
        save(merged, output)
    note(*merged.notes_)
    say(f"Merged {counted(len(paths), 'model')}. {output} is a {headline(merged)}.")
