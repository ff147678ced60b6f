"""deciban export"""

import sys
from contextlib import nullcontext
from pathlib import Path

from deciban.cli.command import Flags, option
from deciban.cli.options import Decisions, ModelPath, Prefix
from deciban.cli.terminal import note, say
from deciban.errors import DecibanError, suggestion
from deciban.estimators import load
from deciban.estimators.tuned import Tuned
from deciban.export.sql import ALIASES, DIALECTS, without_tables
from deciban.tables.atomic import atomic_write, check_output
from deciban.tables.output import table_writer

_TARGETS = [*DIALECTS, "onnx", "scorecard", "model"]
_LIMITS = {
    "spark": "Spark cannot normalise Unicode, so give it text in NFC.",
    "sqlite": "SQLite cannot normalise Unicode, so give it levels in NFC.",
    "onnx": "Give the graph strings in NFC, and an empty string for one that is missing.",
}


class Scale(Flags):
    """The classes and the scale of a scorecard."""

    label: str | None = option("CLASS", "The class of high scores.  [default: commoner]")
    against: str | None = option("CLASS", "The class of low scores.")
    base_score: float = option("N", "The score at the base odds.", 600)
    base_odds: float = option("N", "The base odds, as N to 1.", 50)
    double: float = option("N", "The points that double the odds.", 20)


def export(
    model_path: ModelPath,
    scale: Scale,
    decisions: Decisions,
    to: str | None = option("NAME", f"{', '.join(_TARGETS)}.  [default: by suffix]"),
    table: str | None = option("NAME", "The table or view to score, maybe SCHEMA.NAME."),
    output: Path | None = option("FILE", "The file to write. SQL may be printed."),
    tables: Path | None = option("FILE", "Write the model's tables apart from the query."),
    prefix: Prefix = "",
) -> None:
    """Write the model as one SQL query, an ONNX file or a scorecard.

    --to model writes a copy of the model without its kept rows.

    Examples:
      deciban export tickets.deciban --to duckdb --table tickets -o route.sql
      deciban export tickets.deciban -o tickets.onnx
      deciban export loans.deciban --to scorecard -o card.csv
    """
    target = _target(to, table, output)
    if target != "scorecard" and scale.given():
        raise DecibanError("Only a scorecard has classes and a scale. Add --to scorecard.")
    if tables is not None and (table is None or (output and output.resolve() == tables.resolve())):
        raise DecibanError("--tables is for SQL, and takes a file of its own. Change or drop it.")
    for path in output, tables:
        check_output(path, model_path)
    model = load(model_path)
    decisions.apply(model)
    if target == "scorecard":
        card = model.scorecard(**vars(scale))
        with table_writer(output) as writer:
            writer.write(card)
        if any(len(form.columns) > 1 for form in model._scorer.forms):
            note("Pairs of columns make the card long. For one without, train with --pairs 0.")
    elif target == "model":
        (model.without_rows() if isinstance(model, Tuned) else model).save(output or "")
    elif target == "onnx":
        model.to_onnx(output or "", prefix=prefix)
    else:
        query = model.to_sql(table or "", target, prefix=prefix)
        _write(query if tables is None else without_tables(query, target, tables), output)
    if target in _LIMITS and any(c.stored in ("levels", "text") for c in model.model_.schema.used):
        note(_LIMITS[target])
    note(*(f"Wrote {path}." for path in (tables, output) if path))


def _target(to: str | None, table: str | None, output: Path | None) -> str:
    is_onnx_file = output is not None and output.suffix.lower() == ".onnx"
    if to is None and not is_onnx_file:
        raise DecibanError(f"Say what to export to, with --to. {suggestion('', _TARGETS)}")
    target = (to or "onnx").lower()
    target = ALIASES.get(target, target)
    if target not in _TARGETS:
        raise DecibanError(f"--to {to!r} is unknown. {suggestion(to, _TARGETS)}")
    if target != "onnx" and is_onnx_file:
        writes = "SQL" if target in DIALECTS else f"a {target.replace('scorecard', 'table')}"
        raise DecibanError(f"--to {to} writes {writes}, not ONNX. Give -o another file.")
    if target in DIALECTS and table is None:
        raise DecibanError("A query needs a table to score. Name it with --table.")
    if target not in DIALECTS and table is not None:
        raise DecibanError(f"--to {target} reads no table. Drop --table, or give --to a dialect.")
    if target in ("onnx", "model") and output is None:
        raise DecibanError("A model cannot be printed. Name its file with -o.")
    return target


def _write(query: str, output: Path | None) -> None:
    if output is None and sys.stdout.isatty():
        return say(*query.split("\n"), wrapped=False)  # A column's name may hold control codes.
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as file:
        file.write(f"{query}\n".encode())
