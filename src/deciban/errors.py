"""The errors and the warning that users see."""

import importlib
import sys
import warnings
from collections.abc import Iterable
from types import ModuleType

NO_LABELS = "No row has both a label and a weight. Give at least one."
_WITHIN = "deciban.", "contextlib", "functools"


class DecibanError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the remedy."""


class DecibanTypeError(DecibanError, TypeError):
    """An argument or a cell of a type that cannot be used."""


class DecibanFileNotFoundError(DecibanError, FileNotFoundError):
    """A path that leads to no file."""


class MissingExtraError(DecibanError, ImportError):
    """An optional dependency is not installed."""


class DecibanWarning(UserWarning):
    """Data was dropped or could not be read."""


def warn(message: str, category: type[Warning] = DecibanWarning) -> None:
    """Warn at the line from which the user called the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_WITHIN):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    quoted = [
        repr(item[:80] + "..." if isinstance(item, str) and len(item) > 80 else item)
        for item in items
    ]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most:,} more"


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """The remedy for a name that is not among the choices.

    >>> suggestion("nromal", ["normal", "gamma"])
    "Did you mean 'normal'? Choose from 'normal', 'gamma'."
    """
    from difflib import get_close_matches

    options = list(choices)
    by_spelling = {str(option).lower(): option for option in options}
    close = get_close_matches(str(wrong).lower(), by_spelling, n=1)
    guess = f"Did you mean {by_spelling[close[0]]!r}? " if close else ""
    return f"{guess}Choose from {listing(options, most=25)}."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f'In the deciban source folder, run: pip install ".[{extra}]"'
        ) from error
