"""What every command gets: its flags, the rule for outputs, and a status that tells of a save."""

import copy
import functools
import inspect
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import Field, field, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Option, Typer
from typer.core import TyperCommand
from typer.models import OptionInfo

from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.tables.atomic import guarding
from deciban.tables.sources.database import without_password
from deciban.tables.tags import tag_columns

# A command that has one of these parameters writes files.
_OUTPUTS = {"output", "save", "report", "plot"}
_NAMES = {"output": ["--output", "-o"], "target": ["--target", "-t"]}

#: Set once the running command has put its model in place. Otherwise a failure to print, or a late
#: Ctrl-C, would make a script teach the same rows again.
saved = threading.Event()


def option(
    metavar: str | None, help: str, default: Any = None, heading: str | None = None, **bounds: Any
) -> Any:
    """A flag, as the default of a command's parameter or a dataclass's field, which names it."""
    info = Option(metavar=metavar, help=help, rich_help_panel=heading, **bounds)
    return field(default=default, metadata={"option": info})


def switch(help: str, heading: str | None = None) -> Any:
    """A flag that takes no value."""
    return option(None, help, False, heading)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, of which the last would win silently."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for one, times in Counter[Any](given).items():
            is_switch = getattr(one, "is_flag", False) and not one.secondary_opts
            if times > 1 and not (one.multiple or is_switch):
                flag = "/".join([one.opts[0], *one.secondary_opts])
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
            title = (group.__doc__ or "").split(".")[0]
            for own in inspect.signature(groups[parameter.name]).parameters.values():
                flags.append(_flag(own, group.__dataclass_fields__[own.name], title))
        else:
            flags.append(_flag(parameter, parameter.default))
    if writes := any(flag.name in _OUTPUTS for flag in flags):
        force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, annotation=bool)
        flags.append(_flag(force, switch("Replace an output, whatever it holds.")))
    # The commands of a group write the same sorts of files, so they go by their module's name.
    author = name or command.__module__.rpartition(".")[2]

    @functools.wraps(command)
    def call(**values: Any) -> None:
        if isinstance(values.get("target"), list):
            values |= _target(values)
        built = {
            name: group(**{own: values.pop(own) for own in group.__dataclass_fields__})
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


def _flag(parameter: inspect.Parameter, declared: Any, heading: str = "") -> inspect.Parameter:
    """A parameter as Typer wants it: under its heading, and with the default that ends its help."""
    if isinstance(declared, Field) and declared.metadata:
        kind, info = parameter.annotation, copy.copy(declared.metadata["option"])
        info.param_decls = _NAMES.get(parameter.name, ["--" + parameter.name.replace("_", "-")])
        parameter = parameter.replace(default=declared.default)
    else:
        kind, shared = get_args(parameter.annotation)
        info = copy.copy(shared)
    if parameter.name == "target" and parameter.default is None:
        kind = list[str] | None
    if isinstance(info, OptionInfo):
        info.rich_help_panel = info.rich_help_panel or heading or None
        if found := re.fullmatch(r"(.*?) +\[default: (.*)]", info.help or ""):
            info.help, info.show_default = found.groups()
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, info])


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
