from typer.core import TyperCommand as Command  # noqa: F401
from typer.core import TyperGroup as Group  # noqa: F401
