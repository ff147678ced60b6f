"""Vectors."""

from deciban.tables.kinds.base import Kind


class Vector(Kind):
    name, stored, family = "vector", "matrix", "multinomial"
    bag = True
