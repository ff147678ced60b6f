"""Columns that are not learned from."""

from deciban.tables.kinds.base import Kind


class Ignore(Kind):
    name, stored, family = "ignore", "nothing", ""
