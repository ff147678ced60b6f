"""The command line. Each command parses, calls the library and prints."""

import importlib
import signal
import sys
import warnings
from typing import Any

import typer

from deciban.cli.command import register, saved
from deciban.cli.terminal import complain, discard, note
from deciban.errors import DecibanError, DecibanWarning
from deciban.progress import showing_progress
from deciban.version import __version__

# The commands under each heading of the help. Each is the function of its name, in the module of
# that name or else in the one before the dot.
_COMMANDS = {
    "Train a model and use it": ["learning.train", "predict", "explain", "inspect"],
    "Judge it": [f"measuring.{x}" for x in ("evaluate", "compare", "report", "threshold", "drift")],
    "Get and check labels": ["serve.label", "predict.next_to_label", "measuring.suspects"],
    "Change it": [f"learning.{x}" for x in ("update", "forget", "retune", "rename", "merge")],
    "Put it to work": ["serve", "serve.feedback", "export"],
    "Filter mail": ["mail.filter_", "mail.correct", "mail.sort"],
    "Beyond tables": ["bayes"],
}
_OF_AUTHORS = "attribute", "verify", "evaluate", "explore"
_HELP = {"-h", "--help"}


def application(arguments: list[str] | None = None) -> typer.Typer:
    """The program. Given the arguments of one command, it imports no other."""
    # Help is drawn in panels. A mistake is one plain line, which a log can hold.
    wants_help = arguments in ([], ["authors"]) or not _HELP.isdisjoint(arguments or ())
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich" if wants_help else None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_options)
    authors = typer.Typer(no_args_is_help=True, help="Find out who wrote a text.")
    app.add_typer(authors, name="authors", rich_help_panel="Beyond tables")
    for heading, name, function in imported(arguments):
        register(authors if " " in name else app, function, name, heading)
    return app


def imported(arguments: list[str] | None) -> list[tuple[str, str, Any]]:
    """The heading, name and function of the command that is named, or else of each."""
    listed = [
        (heading, home.rpartition(".")[2].strip("_").replace("_", "-"), home)
        for heading, homes in _COMMANDS.items()
        for home in homes
    ]
    authors = [("", f"authors {name}", f"authors.{name}") for name in _OF_AUTHORS]
    if arguments is None or arguments[:1] == ["authors"]:
        listed = authors if arguments else listed + authors
    else:
        listed = [one for one in listed if [one[1]] == arguments[:1]] or listed
    return [(heading, name, _function(*home.split("."))) for heading, name, home in listed]


def _function(module: str, name: str = "") -> Any:
    return getattr(importlib.import_module(f"{__name__}.{module}"), name or module)


def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """Fast, calibrated, explained Naive Bayes for real tables.

    \b
    Example:
      deciban train tickets.csv --target team
      deciban predict tickets.deciban new.csv -o routed.csv
    """
    if version:
        print(f"deciban {__version__}")
        raise typer.Exit


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status. A user's mistake is one message and status 2."""
    saved.clear()
    status = _run(sys.argv[1:] if arguments is None else arguments)
    return 0 if saved.is_set() else status


def _run(arguments: list[str]) -> int:
    if arguments[:1] == ["filter"] and _HELP.isdisjoint(arguments):
        from deciban.cli.mail import deliver

        return deliver(arguments[1:])  # Ahead of Typer: even a bad flag must pass the message on.
    try:
        with warnings.catch_warnings(), showing_progress():
            warnings.simplefilter("default", DecibanWarning)
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            try:
                application(arguments)(arguments, prog_name="deciban")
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
