from deciban.tables.kinds.vector import LARGEST  # noqa: F401  # moved
