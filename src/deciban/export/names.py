"""Names that no engine can hold."""

import re
from collections.abc import Iterable

from deciban.errors import DecibanError


def refuse_unwritable(names: Iterable[str]) -> None:
    for name in names:
        if re.search("[\0\ud800-\udfff]", name):
            raise DecibanError(
                f"The name {name!r} holds a NUL or is not valid Unicode, so it cannot be "
                "exported. Use another."
            )
