"""What every command gets: its flags, the rule for outputs, and a status that tells of a save."""

import threading
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from inspect import Parameter, Signature, get_annotations, getdoc, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Exit, Option, Typer
from typer.core import TyperCommand

from deciban.errors import DecibanError
from deciban.tables.atomic import guarding
from deciban.tables.sources.database import without_password
from deciban.tables.tags import tag_columns

#: The values of a flag that may be repeated.
Many = list[str] | None
REQUIRED: Any = Parameter.empty
# A command that has one of these parameters writes files.
_OUTPUTS = {"output", "save", "report", "plot"}
_NAMES = {"output": "--output -o", "target": "--target -t", "rows": "--rows -n"}

#: Set once the running command has put its model in place. Otherwise a failure to print, or a late
#: Ctrl-C, would make a script teach the same rows again.
saved = threading.Event()


def option(metavar: str, help: str, default: Any = None, **more: Any) -> Any:
    """A flag, as the default or the annotation of a parameter, which gives it its `name`."""
    return {"metavar": metavar, "help": help, "default": default, **more}


def switch(help: str, default: bool | None = False, **more: Any) -> Any:
    """A flag that takes no value."""
    return option("", help, default, **more)


def argument(metavar: str, help: str, default: Any = REQUIRED) -> Any:
    return option(metavar, help, default, name=None)


def typed(key: str) -> str:
    """The flag for a parameter."""
    return "--" + key.replace("_", "-")


def _declared(owner: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each parameter of a function or of `Flags`: its name, type and, unless a group, its flag."""
    if isinstance(owner, type):
        kinds = ChainMap(*map(get_annotations, owner.__mro__))
        found = [(key, kind, getattr(owner, key, REQUIRED)) for key, kind in kinds.items()]
    else:
        found = [(key, x.annotation, x.default) for key, x in signature(owner).parameters.items()]
    for key, kind, default in found:
        if get_origin(kind) is Annotated:
            yield key, get_args(kind)[0], get_args(kind)[1] | {"default": default}
        else:
            yield key, kind, None if default is REQUIRED else default


class Flags:
    """Flags that are taken as one parameter. The docstring's first sentence heads them."""

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def given(self) -> dict[str, Any]:
        """The values that are not the defaults."""
        values = ((key, getattr(self, key), flag) for key, _, flag in _declared(type(self)) if flag)
        return {key: value for key, value, flag in values if value != flag["default"]}


def _parameters(owner: Any, heading: str = "") -> Iterator[Parameter]:
    for key, kind, flag in _declared(owner):
        if flag:
            yield _parameter(key, kind, flag, heading)
        else:
            yield from _parameters(kind, kind.__doc__.split(".")[0])


def _parameter(key: str, kind: Any, flag: dict[str, Any], heading: str = "") -> Parameter:
    """A parameter as Typer wants it: under its heading, and with the default that ends its help."""
    flag = flag | {"readable": False}  # Opening a file tells better what is wrong with it.
    default, name = flag.pop("default"), flag.pop("name", _NAMES.get(key, typed(key)))
    flag["rich_help_panel"] = flag.pop("heading", name and heading) or None
    help, _, shown = flag["help"].partition("  [default: ")
    is_list = any(get_origin(one) is list for one in get_args(kind))
    flag["help"] = f"{help} Repeatable." if name and is_list else help
    flag["show_default"] = shown.removesuffix("]") or True
    info = Option(*name.split(), **flag) if name else Argument(**flag)
    kind = Many if key == "target" and default is None else kind
    return Parameter(key, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info])


def _called(owner: Any, values: dict[str, Any]) -> Any:
    own = {k: values[k] if flag else _called(kind, values) for k, kind, flag in _declared(owner)}
    return owner(**own)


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


def register(app: Typer, command: Callable[..., int | None], name: str, heading: str = "") -> None:
    """Add a function, which may return its exit status, under the `name` that is typed for it."""
    flags = {flag.name: flag for flag in _parameters(command)}
    if not _OUTPUTS.isdisjoint(flags):
        flags["force"] = _parameter("force", bool, switch("Replace an output, whatever it holds."))

    def call(**values: Any) -> None:
        if isinstance(values.get("target"), list):
            values |= _target(values)
        # The commands of a group write the same sorts of files, so they go by its name.
        with guarding(name.split()[0], values["force"]) if "force" in values else nullcontext():
            raise Exit(_called(command, values) or 0)

    call.__signature__ = Signature(list(flags.values()))  # type: ignore[attr-defined]
    call.__annotations__ = {key: flag.annotation for key, flag in flags.items()}
    # The mark keeps the lines of the examples from being joined.
    help = str(getdoc(command)).replace("\n\nExample", "\n\n\b\nExample")
    app.command(name.split()[-1], cls=_Command, help=help, rich_help_panel=heading or None)(call)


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


def save(model: Any, path: Path) -> None:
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
