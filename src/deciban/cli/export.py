"""deciban export"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from deciban.cli.options import Decisions, ModelPath, Prefix, check_output
from deciban.cli.terminal import note, say
from deciban.errors import DecibanError, suggestion
from deciban.estimators import load
from deciban.tables import atomic_write

_LIMITS = {
    "spark": "Spark cannot normalise Unicode, so give it text in NFC.",
    "sqlite": "SQLite cannot normalise Unicode, so give it levels in NFC.",
    "onnx": "Give the graph strings in NFC, and an empty string for one that is missing.",
}


def export(
    *,
    model_path: ModelPath,
    to: Annotated[
        str | None,
        Option(
            "--to",
            "--dialect",
            metavar="NAME",
            help="duckdb, postgresql, spark, sqlite or onnx.  [default: onnx for a .onnx file]",
        ),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table or view to score, as [SCHEMA.]NAME.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The file to write. SQL may be printed."),
    ] = None,
    prefix: Prefix = "",
    decisions: Decisions,
) -> None:
    """Write the model as one SQL query, or as an ONNX file.

    \b
    Examples:
      deciban export tickets.deciban --to duckdb --table tickets -o route.sql
      deciban export tickets.deciban -o tickets.onnx
    """
    target = _target(to, table, output)
    check_output(output, model_path)
    model = load(model_path)
    decisions.apply(model)
    if target == "onnx":
        model.to_onnx(output or "", prefix=prefix)
    else:
        _write(model.to_sql(table or "", target, prefix=prefix), output)
    if target in _LIMITS and any(c.stored in ("levels", "text") for c in model.model_.schema.used):
        note(_LIMITS[target])
    if output is not None:
        note(f"Wrote {output}.")


def _target(to: str | None, table: str | None, output: Path | None) -> str:
    from deciban.export.sql import ALIASES, DIALECTS

    targets = [*DIALECTS, "onnx"]
    is_onnx_file = output is not None and output.suffix.lower() == ".onnx"
    if to is None and not is_onnx_file:
        raise DecibanError(f"Say what to export to, with --to. {suggestion('', targets)}")
    target = (to or "onnx").lower()
    target = ALIASES.get(target, target)
    if target not in targets:
        raise DecibanError(f"--to {to!r} is unknown. {suggestion(to, targets)}")
    if target != "onnx" and is_onnx_file:
        raise DecibanError(f"--to {to} writes SQL, not ONNX. Give -o a .sql file, or drop --to.")
    if target != "onnx" and table is None:
        raise DecibanError("A query needs a table to score. Name it with --table.")
    if target == "onnx" and table is not None:
        raise DecibanError("An ONNX file reads no table. Drop --table, or give --to a dialect.")
    if target == "onnx" and output is None:
        raise DecibanError("An ONNX model cannot be printed. Name its file with -o.")
    return target


def _write(query: str, output: Path | None) -> None:
    content = f"{query}\n".encode()
    if output is not None:
        with atomic_write(output) as file:
            file.write(content)
    elif sys.stdout.isatty():
        for line in query.split("\n"):  # A column's name may hold control codes.
            say(line)
    else:
        sys.stdout.buffer.write(content)
