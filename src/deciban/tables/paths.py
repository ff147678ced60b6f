from deciban.tables.source import path_name  # noqa: F401  # moved
