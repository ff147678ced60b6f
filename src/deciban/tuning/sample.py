"""Moved."""

from deciban.model.sample import MOST_ROWS, ROWS_PER_CLASS  # noqa: F401  # moved
