"""Printing. Users' text is never markup here, and its control codes are spelled out."""

import json
import math
import os
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TextIO

from deciban.display.wording import counted
from deciban.errors import DecibanWarning
from deciban.progress import bar
from deciban.tables.output import Table, printable, table_writer
from deciban.tables.sources.database import without_password


def say(*lines: str, wrapped: bool = True) -> None:
    """Lines of results, or with none an empty one. What is to be copied must not be `wrapped`."""
    bar.clear()
    for line in map(printable, lines or [""]):
        print(_fitted(line, sys.stdout) if wrapped else line)


def _fitted(text: str, stream: TextIO) -> str:
    """The text, wrapped between words if it is for a terminal, which would break it within them."""
    if not stream.isatty():
        return text
    width = shutil.get_terminal_size().columns
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def draw(renderable: Any) -> None:
    """Print something of rich's. Pass users' text through `printable` first."""
    from rich.console import Console

    bar.clear()
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, highlight=False, emoji=False, width=width).print(renderable)


def say_json(value: Any) -> None:
    """Results for a program, at full precision."""
    bar.clear()
    print(json.dumps(value, indent=2, allow_nan=False, default=str))


def say_result(result: Any, json: bool = False) -> None:
    """A result's notes, and its JSON or else its headline and tables."""
    note(*getattr(result, "notes", ()))
    if json:
        return say_json(result.to_json() if hasattr(result, "to_json") else result.to_dict())
    say(result.headline, *getattr(result, "remarks", ()))
    if tables := result.tables():
        say()
        say_tables(tables)


def say_tables(tables: Iterable[Table]) -> None:
    """Tables, with an empty line between them."""
    import rich.table

    for position, table in enumerate(tables):
        if position:
            say()
        if table.title:
            say(f"{table.title}:")
        drawn = rich.table.Table(box=None, header_style="bold", padding=(0, 0, 0, 2))
        for at, heading in enumerate(table.headings):
            justify: Any = "right" if table.is_right(at) else "left"
            drawn.add_column(printable(heading), justify=justify, overflow="fold")
        for row in table.rows[: table.most]:
            drawn.add_row(*map(printable, row))
        draw(drawn)
        if more := len(table.rows) - drawn.row_count:
            say(f"  and {more:,} more{table.remedy}")
        if table.footer:
            say(*table.footer.splitlines())


def write_rows(table: Any, output: Path | None, noun: str, advice: str = "") -> None:
    """Write a table to a file, and say so, or else to standard output."""
    bar.clear()
    with table_writer(output) as writer:
        writer.write(table)
    if output is not None:
        note(f"Wrote {counted(table.num_rows, noun)} to {output}.{advice}")


def finite(numbers: dict[Any, float]) -> dict[str, float | None]:
    """Numbers by name, as JSON can hold them."""
    return {str(name): x if math.isfinite(x) else None for name, x in numbers.items()}


def quietly() -> AbstractContextManager[None]:
    """For work whose notes are printed afterwards, which its warnings would only repeat."""
    return warnings.catch_warnings(action="ignore", category=DecibanWarning)


def note(*messages: str) -> None:
    """Tell, on standard error, what was guessed, skipped or repaired."""
    for message in messages:
        _tell("Note", message)


def complain(message: str) -> None:
    _tell("Error", message)


def _tell(heading: str, message: str) -> None:
    bar.clear()
    try:
        text = _fitted(f"{heading}: {printable(without_password(message))}", sys.stderr)
        print(text, file=sys.stderr, flush=True)
    except OSError:  # Nobody is listening, which is no reason to stop the work.
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Give up on a stream. Python flushes it on exit, and would fail a second time."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
