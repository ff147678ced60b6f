"""How a table of events becomes columns of the main table. A model saves this with its schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from deciban.errors import DecibanError

#: How many of a row's latest texts are read.
MOST_TEXTS = 20
# A mean of ages is rounded to these.
_AGE_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Related:
    """A table of events, for the `related` of `read`.

    Args:
        events: Anything that `fit` takes.
        on: The column of the key, or a pair: its name in the main table, and in the events.
        time: The events' column of dates or numbers.
        until: The cut-off, as a column of the main table or one value. Only earlier events count.
    """

    events: Any
    on: str | tuple[str, str]
    time: str | None = None
    until: Any = None

    def __post_init__(self) -> None:
        if self.time is not None and self.until is None:
            raise self.no_cut_off(self.time)
        if self.time is None and self.until is not None:
            raise DecibanError(
                "A cut-off needs the events' times. Name their column with --event-time "
                "(time= in Python)."
            )

    @staticmethod
    def no_cut_off(time: str) -> DecibanError:
        return DecibanError(
            f"The events have a time, {time!r}, and no cut-off, so those that came after the "
            "outcome would give it away. Name the time with --event-time, and give --until a "
            "column of the main table or one value (time= and until= in Python)."
        )


class EventColumn(Struct, frozen=True):
    """A column of the events, and how its cells are read."""

    name: str
    kind: Literal["number", "boolean", "category", "text"]
    spelling: str | None = None
    #: Sums and means are rounded to these, so that the order of the additions does not show.
    decimals: int = 0


class Summary(Struct, frozen=True):
    """One statistic of each main row's events."""

    name: str
    statistic: Literal["count", "days", "sum", "mean", "least", "greatest", "last", "words"]
    #: What it is a statistic of. None stands for the events' ages at the cut-off.
    column: str | None = None
    #: Only the events with this level in this column count, and only those no older than this.
    where: tuple[str, str] | None = None
    window: float | None = None


class Relation(Struct, frozen=True):
    """A table of events, how it joins the main table, and its summaries."""

    name: str
    #: The key's column in the main table, and in the events.
    on: tuple[str, str]
    time: str | None
    until: str | None
    #: Whether times are dates, so that ages are in days.
    dated: bool = False
    #: Whether either key was stored as a number, so that 007 is 7.
    numeric_keys: bool = False
    #: Whether a key stood in several main rows.
    repeats: bool = False
    columns: tuple[EventColumn, ...] = ()
    summaries: tuple[Summary, ...] = ()

    @property
    def unit(self) -> float:
        """What an age is measured in: the seconds of a day, or 1 where times are numbers."""
        return 86_400.0 if self.dated else 1.0

    def decimals(self, summary: Summary) -> int:
        """What a sum or a mean is rounded to."""
        return next((c.decimals for c in self.columns if c.name == summary.column), _AGE_DECIMALS)


def shared_key(relations: Sequence[Relation]) -> str | None:
    """The column by which main rows share their events, and so must stay in one fold."""
    return next((relation.on[0] for relation in relations if relation.repeats), None)
