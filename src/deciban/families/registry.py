"""The families that a user can declare for a column, by name: all that the package offers."""

from deciban import families
from deciban.families import Family

_OFFERED = [getattr(families, name) for name in families.__all__]

FAMILIES: dict[str, type[Family]] = {x.name: x for x in _OFFERED if x is not Family}
