from deciban.export.texts import members, plain_forms, ranges  # noqa: F401  # moved
