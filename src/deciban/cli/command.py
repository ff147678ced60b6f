"""What every command gets: its flags, the rule for outputs, and a status that tells of a save."""

import copy
import functools
import inspect
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option, Typer
from typer.core import TyperCommand
from typer.models import OptionInfo

from deciban.cli.options import Target
from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.tables.atomic import guarding
from deciban.tables.sources.database import without_password
from deciban.tables.tags import tag_columns

# A command that has one of these parameters writes files.
_OUTPUTS = {"output", "save", "report", "plot"}
_FORCE = inspect.Parameter(
    "force",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, Option("--force", help="Replace an output, whatever it holds.")],
)

#: Set once the running command has put its model in place. Otherwise a failure to print, or a late
#: Ctrl-C, would make a script teach the same rows again.
saved = threading.Event()


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, of which the last would win silently."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter[Any](given).items():
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if times > 1 and not (option.multiple or is_switch):
                flag = "/".join([option.opts[0], *option.secondary_opts])
                raise DecibanError(f"{flag} is given {times} times, and takes one value. Keep one.")
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # A mistake of usage quotes the arguments.
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = without_password(message)
            raise


def register(
    app: Typer, command: Callable[..., None], name: str | None = None, heading: str | None = None
) -> None:
    """Add a function as a command. A parameter that is a dataclass stands for its fields.

    In `--help`, a dataclass's flags stand under the first sentence of its docstring.
    """
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(group := parameter.annotation):
            groups[parameter.name] = group
            fields = inspect.signature(groups[parameter.name]).parameters.values()
            flags += [_flag(field, (group.__doc__ or "").split(".")[0]) for field in fields]
        else:
            flags.append(_flag(parameter, None))
    writes = any(flag.name in _OUTPUTS for flag in flags)
    flags += [_FORCE] * writes
    # The commands of a group write the same sorts of files, so they go by their module's name.
    author = name or command.__module__.rpartition(".")[2]

    @functools.wraps(command)
    def call(**values: Any) -> None:
        if isinstance(values.get("target"), list):
            values |= _target(values)
        built = {
            name: group(**{field: values.pop(field) for field in group.__dataclass_fields__})
            for name, group in groups.items()
        }
        with guarding(author, values.pop("force")) if writes else nullcontext():
            command(**values, **built)

    call.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    app.command(name, cls=_Command, rich_help_panel=heading)(call)


def _target(values: dict[str, Any]) -> dict[str, Any]:
    """The columns of --target as one target. Several are tags."""
    names, kind = list(dict.fromkeys(values["target"])), values.get("target_kind") or "tags"
    if len(names) < 2:
        return {"target": names[0] if names else None}
    if "target_kind" not in values or not kind.lower().startswith("tag") or values["plain"]:
        raise DecibanError(
            f"--target is given {len(names)} times. Several columns are a target only in training "
            "a tuned model of tags, which remembers them. Keep one."
        )
    return {"target": tag_columns(names), "target_kind": kind}


def _flag(parameter: inspect.Parameter, heading: str | None) -> inspect.Parameter:
    """A parameter under its heading, with the default that ends its help as Typer wants that."""
    kind, option = get_args(parameter.annotation)
    kind = list[str] | None if parameter.annotation == Target else kind
    if isinstance(option, OptionInfo):
        option = copy.copy(option)
        option.rich_help_panel = option.rich_help_panel or heading
        if found := re.fullmatch(r"(.*?) +\[default: (.*)]", option.help or ""):
            option.help, option.show_default = found.groups()
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, option])


def save(model: Estimator, path: Path) -> None:
    """Call this under the file's lock, so that nobody else can have replaced it."""
    before = _identity(path)
    try:
        model.save(path)
        saved.set()
    except BaseException:
        if _identity(path) != before:
            saved.set()
        raise


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None
