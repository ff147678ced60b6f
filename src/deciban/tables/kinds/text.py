"""Text."""

from deciban.tables.kinds.base import Kind


class Text(Kind):
    name, stored, family = "text", "text", "multinomial"
    bag = True
