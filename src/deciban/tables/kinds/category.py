"""Categories."""

from deciban.tables.kinds.base import Kind


class Category(Kind):
    name, stored, family = "category", "levels", "categorical"
