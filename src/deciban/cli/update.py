"""deciban update, forget, retune, rename and merge: the commands that change a model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from deciban.cli import options
from deciban.cli.command import REQUIRED, Flags, argument, option, save, switch
from deciban.cli.inspect import headline
from deciban.cli.terminal import count, note, plural, quietly, say
from deciban.errors import DecibanError, listing
from deciban.estimators import Estimator, load
from deciban.estimators.tuned import Tuned
from deciban.store.locking import locked
from deciban.tables.atomic import check_output
from deciban.tables.names import Finder

_Copy = Annotated[Path | None, option("MODEL", "Write here, and leave MODEL as it is.")]


class Change(Flags):
    """The change. The target and the weight are those of training unless named."""

    model_path: options.ModelPath
    data: options.DataPath
    output: _Copy = None
    target: options.Target = None
    weight: options.Weight = None
    jobs: options.Jobs = None
    files: options.Files

    def run(self, verb: str, method: Callable[..., object]) -> None:
        output, files = self.output or self.model_path, self.files
        check_output(self.output, self.data, *files.inputs)
        with locked(output), quietly():
            model = load(self.model_path)
            source = files.read(self.data, model)
            schema, before, jobs = model.model_.schema, model.model_.n_rows, model.n_jobs
            target = options.named_target(self.target or schema.target, source)
            weight, columns = self.weight or schema.weight, Finder(source.names, source.name)
            if weight and not self.weight and columns.find(weight) is None:
                raise DecibanError(
                    f"The model was trained with the weights in {weight!r}, and {source.name} has "
                    "no such column. Add it, or name another with --weight."
                )
            old, known = model.model_, list(map(str, model.model_.shown.values()))
            model.set_params(n_jobs=self.jobs)
            method(model, source, target, sample_weight=weight)
            is_same = model.model_ is old or (not old.weights and model.model_.n_rows == before)
            if is_same and source.sample.n_rows:
                wanted = f"a label in {target!r}" + (" and a weight above 0" if weight else "")
                raise DecibanError(
                    f"No row of {source.name} has {wanted}, so nothing was changed. "
                    "Fill the column in, or name another with --target."
                )
            save(model.set_params(n_jobs=jobs), output)
        note(*model.notes_)
        if known and (new := [x for x in map(str, model.model_.shown.values()) if x not in known]):
            had = f"{plural(model.noun)} {listing(known)}"
            note(f"The model had the {had}, and now also has {listing(new)}.")
        rows = count(abs(model.model_.n_rows - before), "row")
        # Where rows fade, the change in their weight is not their number.
        done = verb if verb == "Retuned" or old.recipe.half_life else f"{verb} {rows}"
        say(f"{done}. {output} is now a {headline(model)}.")


def update(
    change: Change, again: bool = switch("Count rows that the model has learned once more.")
) -> None:
    """Teach a model more rows. New words, levels and classes are welcome.

    Example:
      deciban update tickets.deciban today.csv
    """
    change.run("Learned", partial(Estimator.partial_fit, again=again))


def forget(change: Change) -> None:
    """Make a model unlearn rows, given as they were learned.

    Example:
      deciban forget tickets.deciban withdrawn.csv
    """
    change.run("Forgot", Estimator.forget)


def retune(change: Change) -> None:
    """Fit a tuned model's weights again. Give some or all of the rows that it has learned.

    Example:
      deciban retune tickets.deciban tickets.csv
    """

    def method(model: Estimator, *rows: object, sample_weight: str | None) -> None:
        if not isinstance(model, Tuned):
            raise DecibanError("A textbook model has no weights to tune. Train without --plain.")
        model.retune(*rows, sample_weight=sample_weight)  # type: ignore[misc]

    change.run("Retuned", method)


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
    say(f"Renamed {count(len(renaming), 'class')}. {output} is now a {headline(model)}.")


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
    say(f"Merged {count(len(paths), 'model')}. {output} is a {headline(merged)}.")
