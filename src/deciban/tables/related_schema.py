"""How a table of events becomes columns of the main table. A model saves this with its schema."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from deciban.errors import DecibanError

#: How many of a row's latest texts are read.
MOST_TEXTS = 20
# The commonest levels get columns.
_MOST_LEVELS = 12
# With no more levels than this, each also gets the time since its last event.
_FEW_LEVELS = 6
_DAYS = (1, 7, 30, 90, 365)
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

    def windows(self, span: float) -> list[float]:
        """Up to three recent stretches of a history that is about so long."""
        if self.time is None:
            return []
        if self.dated and len(usual := [days for days in _DAYS if days < span / 1.5]) > 1:
            return list(map(float, usual[-3:]))
        return [float(f"{span / parts:.1g}") for parts in (30, 10, 3)]

    def candidates(
        self, levels: Mapping[str, Counter[str]], windows: list[float]
    ) -> Iterator[Summary]:
        """The summaries of the events themselves, and then those of each of their columns."""
        name, is_timed = self.name, self.time is not None
        unit = "days" if self.dated else self.time
        numbers = [column.name for column in self.columns if column.kind == "number"]
        yield Summary(f"{name}: count", "count")
        if is_timed:
            yield Summary(f"{name}: {unit} since the last", "least")
            yield Summary(f"{name}: {unit} since the first", "greatest")
            yield Summary(f"{name}: mean {unit} since each", "mean")
        if self.dated:  # Many events may be one occasion, as the lines of a receipt are.
            yield Summary(f"{name}: days with any", "days")
        of = "days" if self.dated else f"of {unit}"
        recently = {x: f"in the last {x:g} {of}".replace(" 1 days", " day") for x in windows}
        for window, words in recently.items():
            yield Summary(f"{name}: count {words}", "count", window=window)
        for column in self.columns:
            own, counts = column.name, levels.get(column.name, Counter())
            if column.kind == "text":
                yield Summary(f"{name}: words of {own}", "words", own)
            elif column.kind != "category":
                yield Summary(f"{name}: sum of {own}", "sum", own)
                others: Any = [
                    "mean",
                    *["least", "greatest"] * (own in numbers),
                    *["last"] * is_timed,
                ]
                yield from (Summary(f"{name}: {other} {own}", other, own) for other in others)
                for window in windows[-1:]:
                    yield Summary(
                        f"{name}: sum of {own} {recently[window]}", "sum", own, None, window
                    )
            for _, level in sorted((-n, level) for level, n in counts.items())[:_MOST_LEVELS]:
                which, where = f"{name} with {own} {level}", (own, level)
                yield Summary(f"{which}: count", "count", None, where)
                if is_timed and len(counts) <= _FEW_LEVELS:
                    yield Summary(f"{which}: {unit} since the last", "least", None, where)
                if len(numbers) == 1:  # As in a table of tests and their results.
                    yield Summary(f"{which}: mean {numbers[0]}", "mean", numbers[0], where)
                    if is_timed:
                        yield Summary(f"{which}: last {numbers[0]}", "last", numbers[0], where)


def shared_key(relations: Sequence[Relation]) -> str | None:
    """The column by which main rows share their events, and so must stay in one fold."""
    return next((relation.on[0] for relation in relations if relation.repeats), None)
