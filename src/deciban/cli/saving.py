from deciban.cli.command import save, saved  # noqa: F401  # moved
