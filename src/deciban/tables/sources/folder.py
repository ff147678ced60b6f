"""Moved."""

from deciban.tables.sources.paths import files_under, natural  # noqa: F401  # moved
