"""What the writers of every target share: what can be scored, and how the library reads cells."""

import datetime as dt
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

import numpy as np

from deciban.counts.axes import Levels, Part
from deciban.errors import DecibanError
from deciban.forms import Form, Lookup
from deciban.kernels.arrays import Floats
from deciban.model import Scorer
from deciban.model.answers import AmountAnswers
from deciban.tables import Column, Schema
from deciban.tables.values import BOOLEANS, spell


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


def by_type(forms: Iterable[Form]) -> Iterator[tuple[type[Form], list[Form]]]:
    groups: dict[type[Form], list[Form]] = {}
    for form in forms:
        groups.setdefault(type(form), []).append(form)
    return iter(groups.items())


def gap_columns(scorer: Scorer) -> Iterator[tuple[Column, Levels | None, Floats]]:
    """Each column whose gaps move a row, the axis that reads it if it has levels, and its costs."""
    assert scorer.gaps is not None
    axes = (axis for form in scorer.forms if isinstance(form, Lookup) for axis in form.axes)
    levels = {axis.column: axis for axis in axes if isinstance(axis, Levels)}
    for column, costs in zip(scorer.gaps.columns, scorer.gaps.costs, strict=True):
        if costs.any():
            axis = levels.get(column.name, Levels(column.name, ()))
            yield column, axis if column.stored == "levels" else None, costs


def doubts(answers: AmountAnswers) -> Floats:
    """How far each quantile moves beyond a trend's shift, for each unit of that."""
    from scipy.special import ndtri

    return np.asarray(answers.doubt * ndtri(answers.quantiles).clip(-8, 8))


def refuse_unwritable(names: Iterable[str]) -> None:
    for name in names:
        if re.search("[\0\ud800-\udfff]", name):
            raise DecibanError(
                f"The name {name!r} holds a NUL or is not valid Unicode, so it cannot be "
                "exported. Use another."
            )


#: A part of a date comes from its seconds by steps of x -> floor((a·x + b) / d) mod m, given as
#: (a, b, d, m), so that no engine's calendar or time zone is involved. Months are found through
#: the day of the century and then of the year, both begun in March so that leap days come last.
DATE_STEPS: dict[Part, list[tuple[int, int, int, int | None]]] = {
    "hour": [(1, 0, 3600, 24)],
    "weekday": [(1, 0, 86_400, None), (1, 3, 1, 7)],
    "month": [
        (1, 0, 86_400, None),
        (4, 4 * 719_468 + 3, 1, 146_097),
        (1, 0, 4, None),
        (4, 3, 1, 1461),
        (1, 0, 4, None),
        (5, 2 + 2 * 153, 153, 12),
        (1, 1, 1, None),
    ],
}

#: A level that "2.0" or "2.00" stands for.
WHOLE = "-?(?:0|[1-9][0-9]*)"


def entry_columns(schema: Schema) -> list[Column]:
    """The columns that an export reads. Each entry of a spread vector is one."""
    if schema.spread:
        return [Column(name, "number") for name in schema.input_names]
    return list(schema.used)


def with_decomposed(numbers: dict[str, int]) -> dict[str, int]:
    """The same texts, also under their NFD spellings, for engines that cannot normalise."""
    return {unicodedata.normalize("NFD", text): n for text, n in numbers.items()} | numbers


def level_slots(axis: Levels, column: Column) -> dict[str, int]:
    """The slot of each spelling of a trimmed cell. Any other spelling is an unseen level.

    >>> level_slots(Levels("a", ("true",)), Column("a", "category", gaps=("NA",)))
    {'true': 0, 'True': 0, 'TRUE': 0, '': 2, 'NA': 2}
    """
    flags = [cased(word) for word in (*BOOLEANS, "0", "1") for cased in (str, str.title, str.upper)]
    texts = [*flags, *(f"{day} 00:00:00" for day in axis.levels if len(day) == 10)]
    texts += [typed for typed, _ in column.aliases or ()]
    read, unseen = column.traits.cell_reader(column), len(axis.levels)
    slots = {text: axis.slot(read(text)) for text in texts if text.isprintable()}
    gaps = dict.fromkeys(["", *column.gaps], axis.slot(None))
    own = {level: slot for slot, level in enumerate(axis.levels)}
    return own | {text: slot for text, slot in slots.items() if slot != unseen} | gaps


def reads_times(column: Column) -> bool:
    """Whether a level may be found by the instant that a text spells."""
    return column.spelling == "moments" or any(":" in level for _, level in column.aliases or ())


def value_slots(axis: Levels, column: Column) -> dict[str, int]:
    """The slot of each number, boolean and time. A time is given by its microseconds.

    >>> column = Column("a", "category", aliases=(("7", "007"),))
    >>> value_slots(Levels("a", ("007", "x", "0.5", "1970-01-02")), column)
    {'0.5': 2, '@86400000000': 3, '7': 0}
    """
    aliases, slots = dict(column.aliases or ()), {}
    if column.spelling == "flags":
        aliases |= {"0": "false", "1": "true"}
    for text in [*axis.levels, *aliases]:
        if (slot := axis.slot(aliases.get(text, text))) >= len(axis.levels):
            continue
        if text in ("true", "false") or re.fullmatch(WHOLE, text):
            slots[text] = slot
        with suppress(ValueError):
            if spell(float(text)) == text:
                slots[text] = slot
        with suppress(ValueError):
            if spell(moment := dt.datetime.fromisoformat(text)) == text and not moment.tzinfo:
                slots[f"@{(moment - dt.datetime(1970, 1, 1)) // dt.timedelta(microseconds=1)}"] = (
                    slot
                )
    return slots
