"""deciban suspects"""

from typing import Annotated

import numpy as np
import pyarrow as pa
from typer import Option

from deciban.cli.measuring import Measuring
from deciban.cli.options import (
    DataPath,
    Decisions,
    Files,
    Json,
    Keep,
    TableOutput,
    Training,
    kept_columns,
)
from deciban.cli.terminal import count, note, say, say_json
from deciban.display.wording import percent, shortened, signed
from deciban.errors import DecibanError
from deciban.evaluation import Suspect
from deciban.tables import Source, table_writer
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.atomic import check_output
from deciban.tables.names import locate

_COLUMNS = ("row", "label", "suggested", "probability", "label_probability", "evidence")


def suspects(
    *,
    data: DataPath,
    top: Annotated[int, Option(metavar="N", min=1, help="List the N most doubtful rows.")] = 20,
    output: TableOutput = None,
    keep: Keep = None,
    measuring: Measuring,
    json: Json = False,
    training: Training,
    decisions: Decisions,
    files: Files,
) -> None:
    """List the rows whose labels are likely to be wrong, with the evidence.

    \b
    Examples:
      deciban suspects tickets.csv --target team
      deciban suspects tickets.csv --target team --top 200 --keep id -o check.csv
    """
    check_output(output, data, measuring.model_path)
    if output is not None and json:
        raise DecibanError("-o writes a table. Drop it, or drop --json.")
    source = measuring.read(data, files, training)
    # A column called "label" is usually the target, whose values the output has anyway.
    kept = [
        name for name in kept_columns(source, keep) if not (name == "label" == measuring.target)
    ]
    if clash := [name for name in kept if name.casefold() in _COLUMNS]:
        raise DecibanError(f"The output has a column {clash[0]!r} of its own. Keep another.")
    result = measuring.evaluation(
        source, training, decisions, explain=top, needs_classes="suspects"
    )
    note(*result.notes)
    if result.n_learned or result.maybe_learned or result.flattered:
        note(result.headline, *result.remarks)
    found = result.suspects(top)
    cells = _kept_cells(source, kept, found)
    if output is not None:
        with table_writer(output, None) as writer:
            writer.write(_table(found, cells))
        note(f"Wrote {count(len(found), 'doubtful row')} to {output}.")
        return
    rows = cells.to_pylist() or [{}] * len(found)
    if json:
        pairs = zip(found, rows, strict=True)
        say_json([one.to_json() | {"row": one.row + 1} | row for one, row in pairs])
        return
    for one, row in zip(found, rows, strict=True):
        say(
            f"Row {one.row + 1:,} is labelled {one.label} ({percent(one.label_probability)}), "
            f"but looks like {one.suggested} ({percent(one.probability)})"
        )
        texts = one.explanation.texts if one.explanation else {}
        for name, cell in (row | {c: "".join(x for x, _ in t) for c, t in texts.items()}).items():
            say(f"  {name}: {shortened(cell, 160)}")
        say(f"  Evidence: {_evidence(one) or 'none but the prior'}")
        say()
    if not found:
        say("No label is in doubt: each is the most probable class of its row.")


def _evidence(one: Suspect) -> str:
    return "; ".join(f"{x.column}: {x.finding} ({signed(x.decibans)})" for x in one.reasons())


def _kept_cells(source: Source, names: list[str], found: list[Suspect]) -> pa.Table:
    if not names:
        return pa.Table.from_arrays([], [])
    rows = source.take(np.array([one.row for one in found], np.intp)).to_arrow()
    return pa.Table.from_arrays([rows.column(locate(source, name)) for name in names], names)


def _table(found: list[Suspect], kept: pa.Table) -> pa.Table:
    columns = [
        from_numpy(np.array([one.row + 1 for one in found], np.int64)),
        from_strings([str(one.label) for one in found]),
        from_strings([str(one.suggested) for one in found]),
        from_numpy(np.array([one.probability for one in found])),
        from_numpy(np.array([one.label_probability for one in found])),
        from_strings([_evidence(one) or None for one in found]),
    ]
    return pa.Table.from_arrays([*kept.columns, *columns], [*kept.column_names, *_COLUMNS])
