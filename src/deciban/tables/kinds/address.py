from deciban.tables.kinds.text import DIGITS, JOINER  # noqa: F401  # moved
