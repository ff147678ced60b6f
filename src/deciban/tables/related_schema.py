"""How a table of events becomes columns of the main table. A model saves this with its schema."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

#: The column of the cut-offs, for a model that was trained with one value for all rows.
UNTIL = "until"
#: How many of a row's latest texts are read.
MOST_TEXTS = 20
# A mean of ages is rounded to these.
_AGE_DECIMALS = 6


@dataclass(frozen=True)
class EventColumn:
    """A column of the events, and how its cells are read."""

    name: str
    kind: Literal["number", "boolean", "category", "text"]
    spelling: str | None = None
    #: Sums and means are rounded to these, so that the order of the additions does not show.
    decimals: int = 0


@dataclass(frozen=True)
class Summary:
    """One statistic of each main row's events."""

    name: str
    statistic: Literal["count", "days", "sum", "mean", "least", "greatest", "last", "words"]
    #: What it is a statistic of. None stands for the events' ages at the cut-off.
    column: str | None = None
    #: Only the events with this level in this column count, and only those no older than this.
    where: tuple[str, str] | None = None
    window: float | None = None


@dataclass(frozen=True)
class Relation:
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
