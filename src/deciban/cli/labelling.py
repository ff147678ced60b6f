"""deciban next-to-label"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pyarrow as pa
from typer import Option

from deciban.cli.options import DataPath, Files, Jobs, ModelPath, check_output
from deciban.cli.terminal import count, note, showing_progress
from deciban.errors import DecibanError
from deciban.estimators import load
from deciban.kernels.arrays import Ints
from deciban.tables import Notes, Source, table_writer
from deciban.tables.names import Finder
from deciban.tables.targets import Targets


def next_to_label(
    *,
    model_path: ModelPath,
    data: DataPath,
    n: Annotated[int, Option("--rows", "-n", metavar="N", min=1, help="How many rows.")] = 20,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv, .jsonl or .parquet file to write."),
    ] = None,
    files: Files,
    jobs: Jobs = None,
) -> None:
    """Write the rows whose labels would teach the model most.

    Rows that have a label already are passed over. The others come with an empty column for it.

    \b
    Example:
      deciban next-to-label tickets.deciban pile.csv -n 50 -o to-label.csv
    """
    check_output(output, data, model_path)
    model, source = load(model_path).set_params(n_jobs=jobs), files.read(data)
    target, choose = model.model_.schema.target or "label", model.next_to_label
    if (at := Finder(source.names, source.name).find(target)) is not None:
        target = source.names[at]
        source = source.take(_unlabelled(source, target))
    table = source.take(choose(source, n)).to_arrow()
    if at is None:
        table = table.append_column(target, pa.nulls(table.num_rows, pa.string()))
    with table_writer(output, None) as writer, showing_progress(output is not None):
        writer.write(table)
    if output is not None:
        note(f"Wrote {count(table.num_rows, 'row')} to {output}. Fill in the column {target!r}.")


def _unlabelled(source: Source, target: str) -> Ints:
    targets = Targets(source, target, None, Notes())
    missing = np.concatenate([np.zeros(0, bool), *map(targets.unlabelled, source.chunks())])
    if len(missing) and not missing.any():
        raise DecibanError(
            f"Every row of {source.name} has a label in the column {target!r}. Give rows "
            "without one."
        )
    if not missing.all():
        note(f"Passed over {count(int((~missing).sum()), 'row')} with a label.")
    return np.flatnonzero(missing)
