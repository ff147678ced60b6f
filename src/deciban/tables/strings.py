# ruff: noqa: F401, I001
from deciban.tables.values import BOOLEANS, UNNAMED, as_text, canonical, distinct_text  # moved
from deciban.tables.values import fold, is_gap, is_missing, likeness, spell  # moved
