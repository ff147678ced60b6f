"""Numbers."""

from deciban.tables.kinds.base import Kind


class Number(Kind):
    name, stored, family = "number", "numbers", "normal"
    continuous = amount = True
