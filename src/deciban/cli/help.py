"""Help in sections, so that a command or a flag can be found among many."""

import inspect
from typing import Any

from typer.core import TyperCommand, TyperGroup


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for heading, lines in sections.items():
        if lines:
            with formatter.section(heading):
                formatter.write_dl(lines)


class Command(TyperCommand):
    """Lists a flag under its `rich_help_panel`, or else under the heading of its dataclass."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        headings = getattr(self.callback, "headings", {})
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                own = getattr(parameter, "rich_help_panel", None) or headings.get(parameter.name)
                is_argument = parameter.param_type_name == "argument"
                heading = "Arguments" if is_argument else own or "Options"
                if is_argument:  # Without Python's name for its type.
                    record = record[0].split(" <")[0], record[1]
                sections.setdefault(heading, []).append(record)
        _write(formatter, sections)


class Group(TyperGroup):
    """Lists a command under its `rich_help_panel`, with the whole of its first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, self.commands))
        for name, command in self.commands.items():
            summary = inspect.cleandoc(command.help or "").split("\n\n")[0].split(". ")[0]
            heading = getattr(command, "rich_help_panel", None)
            line = name.ljust(width), summary.removesuffix(".") + "."
            sections.setdefault(heading if isinstance(heading, str) else "Commands", []).append(
                line
            )
        _write(formatter, sections)
