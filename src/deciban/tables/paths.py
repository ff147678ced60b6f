"""Paths as users give them."""

import os
from typing import Any

from deciban.errors import DecibanTypeError


def path_name(path: Any, remedy: str = "Give the file's name, as a string or a Path.") -> str:
    """A path as a string, with a leading ~ expanded."""
    if not isinstance(path, str | os.PathLike):
        raise DecibanTypeError(f"A path cannot be of type {type(path).__name__}. {remedy}")
    return str(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises for "~$book.xlsx".
