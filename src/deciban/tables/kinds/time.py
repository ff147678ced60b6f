from deciban.tables.kinds.date import DAY  # noqa: F401  # moved
