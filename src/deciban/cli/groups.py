"""Letting a command take a dataclass of options, so that shared flags are written once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: each dataclass parameter replaced by its fields.

    In `--help`, a dataclass's flags stand under the first sentence of its docstring.
    """
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def call(**values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in group.__dataclass_fields__})
            for name, group in groups.items()
        }
        command(**values, **built)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    call.headings = {  # type: ignore[attr-defined]
        field: group.__doc__.split(".")[0]
        for group in groups.values()
        for field in group.__dataclass_fields__
    }
    return call
