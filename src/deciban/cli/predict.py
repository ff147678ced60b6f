"""deciban predict and next-to-label: the commands that write rows."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.cli import options
from deciban.cli.command import Flags, Many, option, switch
from deciban.cli.terminal import note, write_rows
from deciban.display.wording import counted
from deciban.drift import Screen
from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.model.answers import label_array, refuse_collisions
from deciban.progress import showing_progress
from deciban.tables import Batch, Notes
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.atomic import is_forced
from deciban.tables.names import Finder
from deciban.tables.output import table_writer
from deciban.tables.sources.database import database_writer, is_database
from deciban.tables.targets import Targets

_CLASSES_ACROSS = 10
# The flags of `Answers` that the command follows itself. The model follows the others.
_ADDED = "top", "coverage", "reasons", "label", "prefix"


class Answers(Flags):
    """What to write for each row."""

    min_confidence: float = option("P", "Leave the prediction empty below this probability.", 0.0)
    min_familiarity: float | None = option(
        "F", "Add each row's familiarity, from 0 to 1, and leave the prediction empty below F."
    )
    top: int | None = option("N", "Write only the N most probable classes.", min=1)
    cut: str | None = option("CLASS=P", "Answer CLASS from this probability, as threshold finds.")
    coverage: float | None = option("P", "Add the set of classes that holds the truth this often.")
    reasons: int = option("N", "Add each row's N strongest reasons.", 0, min=0, max=100)
    label: str | None = option("CLASS", "The reasons' class.  [default: the cut's, or the answer]")
    quantile: list[float] | None = option("Q", "An amount's quantile.  [default: 0.1 and 0.9]")
    above: Many = option("X", "For an amount, add the probability of more than X.")
    threshold: float | None = option("P", "The cut for every tag.  [default: each its own]")
    prefix: options.Prefix = ""

    def columns(self, model: Any, batch: Batch, p: Floats, notes: Notes) -> dict[str, pa.Array]:
        """The output for a batch whose classes have the probabilities `p`."""
        asked = {key: value for key, value in self.given().items() if key not in _ADDED}
        found: dict[str, pa.Array] = model.answers(**asked).columns(p, self.prefix, batch)
        classes, added = model._scorer.classes, {}
        if self.top is not None:
            if model.target_kind() is not None:
                raise DecibanError("--top is for a model of classes, which this is not. Drop it.")
            found, labels = dict(list(found.items())[: -len(classes)]), label_array(classes)
            for rank, at in enumerate(np.argsort(-p, kind="stable").T[: self.top], 1):
                added[f"top_{rank}"] = pa.DictionaryArray.from_arrays(from_numpy(at), labels)
                added[f"top_{rank}_p"] = from_numpy(p[np.arange(len(p)), at])
        if self.coverage is not None:
            sets, spelled = model._sets(self.coverage, notes)(p), "".join(map(str, classes))
            mark = next((mark for mark in "|;," if mark not in spelled), "\t")
            added["set"] = from_strings([mark.join(map(str, one)) for one in sets])
        if self.reasons:
            explainer = model.explainer(self.label or (self.cut and self.cut.rpartition("=")[0]))
            reasons = explainer.reasons(batch, Notes(), self.reasons)  # Scoring made the notes.
            added |= {f"reason_{rank}": column for rank, column in enumerate(reasons, 1)}
        elif self.label is not None:
            raise DecibanError("--label names the class that reasons are for. Add --reasons N.")
        return found | {self.prefix + name: column for name, column in added.items()}


def predict(
    query: options.Query,
    answers: Answers,
    decisions: options.Decisions,
    output: str | None = option("FILE", "A .csv, .jsonl or .parquet, or the database for --into."),
    into: str | None = option("TABLE", "Write a table in the database of -o, or else of DATA."),
    format: str | None = option("NAME", "csv, jsonl or parquet.  [default: by suffix]"),
    keep: options.Keep = None,
    adapt_priors: bool = switch("Estimate the classes' mix from DATA.", heading="Priors and costs"),
) -> None:
    """Write each row's prediction and the probability of each class.

    A terminal shows three decimals. A file, a pipe and --format get every digit.

    Examples:
      deciban predict tickets.deciban new.csv --keep id -o routed.csv
      deciban predict churn.deciban bank.db --table customers --into scores
      deciban predict tickets.deciban --text "I was charged twice"
    """
    if into is None:
        if is_database(output or ""):
            raise DecibanError(f"{output} is a database. Name a table in it, with --into.")
        query.check(Path(output) if output else None)
    elif format is not None or not (output or is_database(query.data or "")):
        raise DecibanError("--into writes to a database. Name it with -o, and give no --format.")
    else:
        output = output or query.data
    model, notes = query.model, Notes()
    decisions.apply(model)
    source = query.rows()
    if adapt_priors:
        from deciban.drift.class_shares import adapted_priors

        if decisions.prior:
            raise DecibanError("--adapt-priors and --prior both set the priors. Keep one.")
        batches = model._over_batches(lambda batch: batch, source, Notes())
        model.set_params(priors=adapted_priors(model.model_, batches, notes))
    scorer, kept = model._scorer, options.kept_columns(source, keep)
    empty = answers.columns(model, Batch(0, {}), np.zeros((0, len(scorer.classes))), notes)
    if into is not None and not keep:  # A table has no order, so its rows need what names them.
        schema = model.model_.schema
        taken = {*(c.name for c in schema.used), schema.target, schema.weight, *empty}
        taken |= {summary.name for relation in schema.related for summary in relation.summaries}
        kept = [name for name in source.names if name not in taken and query.text is None]
    refuse_collisions(empty, kept)
    screen = Screen(model.model_)
    is_brief = output is None and format is None and sys.stdout.isatty()

    def answered(batch: Batch) -> pa.Table:
        p = scorer.probabilities(screen.look(batch), notes)
        columns = answers.columns(model, batch, p, notes)
        cells = map(_rounded, columns.values()) if is_brief else columns.values()
        return pa.Table.from_arrays([*batch.kept.columns, *cells], [*kept, *columns])

    tables, n_rows = model._over_batches(answered, source, notes, keep=kept), 0
    writing = database_writer(output, into, is_forced()) if into is not None and output else None
    with writing or table_writer(output, format) as writer, showing_progress(output is not None):
        for table in tables:
            writer.write(table)
            n_rows += table.num_rows
        if not n_rows:
            blanks = [pa.nulls(0, pa.string()) for _ in kept]
            writer.write(pa.Table.from_arrays([*blanks, *empty.values()], [*kept, *empty]))
    screen.note(notes)
    note(*notes.messages())
    is_wide = answers.top is None and len(scorer.classes) > _CLASSES_ACROSS
    if is_brief and is_wide and model.target_kind() is None:
        note("For only the most probable classes of each row, add --top 3.")
    if output is not None or not n_rows:
        place = f"the table {into!r} of {output}" if into else output
        note(f"Wrote {counted(n_rows, 'prediction')}{f' to {place}' if place else ''}.")


def _rounded(column: pa.Array) -> pa.Array:
    """A column of fractions as text with three decimals. Any other is returned as it is."""
    if not pa.types.is_floating(column.type):
        return column
    return from_strings([x if x is None else f"{x:.3f}" for x in column.to_pylist()])


def next_to_label(
    inputs: options.Inputs,
    rows: int = option("N", "How many rows.", 20, min=1),
    output: options.TableOutput = None,
) -> None:
    """Write the rows whose labels would teach the model most.

    Rows that have a label already are passed over. The others come with an empty column for it.

    Example:
      deciban next-to-label tickets.deciban pile.csv -n 50 -o to-label.csv
    """
    inputs.check(output)
    model, source = inputs.model, inputs.rows()
    target, choose = model.model_.schema.target or "label", model.next_to_label
    if (at := Finder(source.names, source.name).find(target)) is not None:
        targets = Targets(source, target := source.names[at], None, Notes())
        missing = np.concatenate([np.zeros(0, bool), *map(targets.unlabelled, source.chunks())])
        if len(missing) and not missing.any():
            raise DecibanError(
                f"Every row of {source.name} has a label in the column {target!r}. Give rows "
                "without one."
            )
        if not missing.all():
            note(f"Passed over {counted(int((~missing).sum()), 'row')} with a label.")
        source = source.take(np.flatnonzero(missing))
    table = source.take(choose(source, rows)).to_arrow()
    if at is None:
        table = table.append_column(target, pa.nulls(table.num_rows, pa.string()))
    write_rows(table, output, "row", f" Fill in the column {target!r}.")
