from deciban.cli.measuring import suspects  # noqa: F401  # moved
