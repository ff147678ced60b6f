"""Whether a target can score a model. Each has a table of writers for forms and one for kinds."""

import re
from collections.abc import Container, Iterable

from deciban.errors import DecibanError
from deciban.forms import Form
from deciban.model import Scorer


def check_writers(
    scorer: Scorer, forms: Container[type[Form]], kinds: Container[str], target: str
) -> None:
    """Refuse, by the name of its column, what the target could not score as the library does."""
    for form in scorer.forms:
        if form.refusal:
            raise DecibanError(form.refusal)
        for column in map(scorer.schema.__getitem__, form.columns):
            if type(form) not in forms or column.kind not in kinds:
                raise DecibanError(
                    f"{target} cannot score the {column.kind} column {column.name!r}. Train with "
                    f"--column {column.name + '=ignore'!r} (columns= in Python) to score the rest."
                )


def refuse_unwritable(names: Iterable[str]) -> None:
    for name in names:
        if re.search("[\0\ud800-\udfff]", name):
            raise DecibanError(
                f"The name {name!r} holds a NUL or is not valid Unicode, so it cannot be "
                "exported. Use another."
            )
