from deciban.cli.measuring import threshold  # noqa: F401  # moved
