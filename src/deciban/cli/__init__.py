"""The command line. Each command parses, calls the library and prints."""

import signal
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from deciban.cli import (
    authors,
    bayes,
    drift,
    evaluate,
    explain,
    export,
    inspect,
    label,
    labelling,
    predict,
    report,
    serve,
    suspects,
    threshold,
    train,
    update,
)
from deciban.cli.groups import expanded
from deciban.cli.help import Command, Group
from deciban.cli.saving import saved
from deciban.cli.terminal import complain, discard, note, showing_progress
from deciban.errors import DecibanError, DecibanWarning
from deciban.version import __version__

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_SECTIONS: dict[str, tuple[Callable[..., None], ...]] = {
    "Train a model and use it": (train.train, predict.predict, explain.explain, inspect.inspect),
    "Judge it": (evaluate.evaluate, report.report, threshold.threshold, drift.drift),
    "Get and check labels": (label.label, labelling.next_to_label, suspects.suspects),
    "Change it": (update.update, update.forget, update.retune, update.merge),
    "Put it to work": (serve.serve, export.export),
    "Beyond tables": (bayes.bayes,),
}

for heading, commands in _SECTIONS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=heading)(expanded(command))
app.add_typer(authors.app, name="authors", rich_help_panel="Beyond tables")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"deciban {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Fast, calibrated, explained Naive Bayes for real tables.

    \b
    Example:
      deciban train tickets.csv --target team
      deciban predict tickets.deciban new.csv -o routed.csv
    """


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status. A user's mistake is one message and status 2."""
    saved.clear()
    status = _run(arguments)
    return 0 if saved.is_set() else status


def _run(arguments: list[str] | None) -> int:
    try:
        with warnings.catch_warnings(), showing_progress():
            warnings.simplefilter("default", DecibanWarning)
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            try:
                app(arguments, prog_name="deciban")
            finally:
                sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        discard(sys.stdout)
        return 1
    except DecibanError as error:
        complain(str(error))
    except OSError as error:
        discard(sys.stdout)
        place = f" at {error.filename!r}" if error.filename else ""
        complain(f"{error.strerror or error}{place}. Check the path, the disk and the permissions.")
    except MemoryError:
        complain("There is not enough memory. Use fewer columns, n-grams or threads (--jobs 1).")
    return 2
