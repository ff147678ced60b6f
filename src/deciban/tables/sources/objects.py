from deciban.tables.values import from_values  # noqa: F401  # moved
