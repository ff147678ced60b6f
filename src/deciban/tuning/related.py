"""Moved."""

from deciban.tuning.copies import FEWEST_GROUPS, copy_groups  # noqa: F401  # moved
