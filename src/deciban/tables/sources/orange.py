"""Orange's .tab files, which have a row of types and a row of roles under the names."""

import re
from collections.abc import Sequence
from itertools import zip_longest

_TYPE = re.compile(r"([dcst]|discrete|continuous|string|text|time)|\S+( +\S+)+|")
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*")


def declared_kinds(types: Sequence[str], roles: Sequence[str]) -> list[str | None] | None:
    """The kind of each column, where it is settled, or None if these two rows are data."""
    found = [_TYPE.fullmatch(cell.strip()) for cell in types]
    if not (all(found) and all(_ROLES.fullmatch(cell.strip()) for cell in roles)):
        return None
    words = {word for cell in (*types, *roles) for word in cell.split()}
    # Single letters could be data. A file of them alone is taken as Orange's if no role is given.
    spelled = words & {"discrete", "continuous", "string", "class", "meta", "ignore"}
    if not (spelled or (words & {"d", "c"} and not "".join(roles).strip())):
        return None
    return [_kind(*cells) for cells in zip_longest(types, roles, fillvalue="")]


def _kind(type: str, role: str) -> str | None:
    if {"meta", "m", "ignore", "i", "weight", "w"} & set(role.split()):
        return "ignore"
    return "category" if type.strip() in ("d", "discrete") or len(type.split()) > 1 else None
