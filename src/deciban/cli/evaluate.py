from deciban.cli.measuring import compare, evaluate  # noqa: F401  # moved
