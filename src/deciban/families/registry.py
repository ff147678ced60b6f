from deciban.families import FAMILIES  # noqa: F401  # moved
