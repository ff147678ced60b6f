"""Tables of events, summarised as columns of a main table.

The main rows' keys and summaries are held in memory, and the events are streamed. Nothing is ever
decided from an event at or after the cut-off, not even the kind of a column.
"""

import json
import math
from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.tables import arrays
from deciban.tables.arrays import Coded, Floats, Indices, regex
from deciban.tables.kinds import KINDS, Column
from deciban.tables.kinds.base import Origin, Sample
from deciban.tables.limits import FEWEST_HOLDERS
from deciban.tables.names import Finder, locate
from deciban.tables.related_schema import MOST_TEXTS, EventColumn, Related, Relation, Summary
from deciban.tables.source import Chunk, MemorySource, Row, Source, first_rows, join, table
from deciban.tables.values import canonical, distinct_text, from_values

# An event makes a pair with each main row of its key. So many pairs are held at a time.
_PAIRS_AT_ONCE = 1 << 19
# Keys hardly ever match below this share. Fewer main keys than this may all be new ones.
_LEAST_MATCHED, _FEWEST_KEYS = 0.05, 10
_MOST_DAYS = 1 << 24
_PADDING = regex(r"^0+(?=\d+$)")
#: The column of the cut-offs, for a model that was trained with one value for all rows.
_UNTIL = "until"


class _Pairs(NamedTuple):
    """Events that count, and for each pair of one and a main row: which they are, and the age."""

    events: Chunk
    event: Indices
    row: Indices
    age: Floats


class _Join:
    """The main rows' keys and cut-offs, beside one table of events."""

    def __init__(self, main: Source, name: str, related: Related, events: Source) -> None:
        self._main, self._events = main, events
        self._made: dict[Relation, list[pa.Array]] = {}
        own, other = (related.on,) * 2 if isinstance(related.on, str | int) else related.on
        at, there = locate(main, own), locate(events, other)
        is_column = isinstance(related.until, str)
        until = Finder(main.names, main.name).find(related.until) if is_column else None
        parts = [(c.column(at), c.column(at if until is None else until)) for c in main.chunks()]
        self._keys, cut_offs = (join([arrays.decoded(x[side]) for x in parts]) for side in (0, 1))
        keys = main.sample.column(at), events.sample.column(there)
        numeric = any(arrays.is_number(arrays.decoded(key).type) for key in keys)
        self._cut_offs, time, column, dated = np.zeros(len(self._keys)), None, None, False
        if related.time is not None:
            time = events.names[locate(events, related.time)]
            column = _UNTIL if until is None else main.names[until]
            dated = self._read_cut_offs(column, cut_offs, related.until if until is None else None)
        on = main.names[at], events.names[there]
        self._relation = Relation(name, on, time, column, dated, numeric)

    def _read_cut_offs(self, name: str, cells: pa.Array, value: Any) -> bool:
        """Read a column of cut-offs, or else one value for all rows. Tell if they are dates."""
        main, cells = self._main, cells if value is None else from_values([value])
        source = main.beside({name: cells})
        sample = Sample(source, 0, source.sample.column(0))
        dated = KINDS["date"].recognise(sample) is not None
        if value is not None and not (dated or KINDS["number"].recognise(sample)):
            raise DecibanError(
                f"The cut-off {value!r} is no date, no number and no column of {main.name}, "
                f"which has {listing(main.names)}. Give --until one of these."
            )
        column = Column(name, "date" if dated else "number")
        self._cut_offs += Origin(source, 0, column, main.notes).cast(cells)
        if (lacking := np.isnan(self._cut_offs) & (_levels(self._keys).codes >= 0)).any():
            raise DecibanError(
                f"Row {lacking.argmax() + 1:,} of {main.name} has no cut-off in {name!r}, so "
                "it is unknown which of its events count. Fill it in, or drop the row."
            )
        return dated

    def _read(self, events: Chunk, name: str, kind: str, mark: str | None = None) -> Any:
        """A column of the events: its levels, or its numbers as a model's own are read."""
        cells = events.column(at := locate(self._events, name))
        if KINDS[kind].stored != "numbers":
            return _levels(cells)
        column = Column(name, kind, spelling=mark)
        return Origin(self._events, at, column, self._events.notes, events.start).cast(cells)

    def _pairs(self, numeric: bool) -> Iterator[_Pairs]:
        """One pass over the events."""
        keys, there = _levels(self._keys, numeric), locate(self._events, self._relation.on[1])
        position = {key: at for at, key in enumerate(keys.values)}
        # The main rows, key by key. The last entries serve the events whose key no row has.
        by_key = np.argsort(keys.codes, kind="stable")[(keys.codes < 0).sum() :]
        sizes = np.append(keys.counts(), 0)
        firsts, matched = np.cumsum(sizes) - sizes, np.zeros(len(sizes), np.int64)
        step = max(1, _PAIRS_AT_ONCE // max(1, int(sizes.max())))
        for whole in self._events.chunks():
            for chunk in (whole.slice(first, step) for first in range(0, whole.n_rows, step)):
                theirs = _levels(chunk.column(there), numeric)
                key = np.array([*(position.get(k, -1) for k in theirs.values), -1])[theirs.codes]
                np.add.at(matched, key, 1)
                n = sizes[key]
                event = np.repeat(np.arange(chunk.n_rows), n)
                row = by_key[np.arange(len(event)) + np.repeat(firsts[key] - np.cumsum(n) + n, n)]
                age = self._ages(chunk, event, row)
                if (counts := age > 0).any():
                    is_new = np.diff(event := event[counts], prepend=-1) > 0
                    events = chunk if is_new.sum() == chunk.n_rows else chunk.take(event[is_new])
                    yield _Pairs(events, np.cumsum(is_new) - 1, row[counts], age[counts])
        self._check_keys(matched, keys)
        self._main.notes.absorb(self._events.notes)

    def _ages(self, chunk: Chunk, event: Indices, row: Indices) -> Floats:
        if (relation := self._relation).time is None:
            return np.ones(len(event))
        kind = "date" if relation.dated else "number"
        try:
            times: Floats = self._read(chunk, relation.time, kind)
        except DecibanError as error:
            problem = str(error).partition(", or train with")[0].removesuffix(".")
            raise DecibanError(f"The cut-offs are {kind}s, so times must be. {problem}.") from None
        message = f"Left out {{n}} event{{s}} of {relation.name} without a time."
        self._main.notes.count(message, int(np.isnan(times).sum()), message, part=chunk.start)
        return (self._cut_offs[row] - times[event]) / relation.unit

    def _check_keys(self, matched: Indices, keys: Coded) -> None:
        """Many keys without events are usual, and many events of other keys. Both is a mistake."""
        n_found, n_keys, n_events = np.count_nonzero(matched[:-1]), len(keys.values), matched.sum()
        rare = n_found < _LEAST_MATCHED * n_keys and matched[:-1].sum() < _LEAST_MATCHED * n_events
        if rare and n_keys >= _FEWEST_KEYS:
            own, other = self._relation.on
            theirs = self._read(self._events.sample, other, "category").values
            raise DecibanError(
                f"The keys hardly ever match: only {n_found:,} of the {n_keys:,} in {own!r} of "
                f"{self._main.name} ({listing(keys.values, 2)}) are in {other!r} of "
                f"{self._relation.name} ({listing(theirs, 2)}). Check --on (on= in Python), and "
                "spell the keys alike. If these rows truly have no events, give an empty table."
            )

    @cached_property
    def planned(self) -> Relation:
        """The relation with the summaries that these events call for."""
        relation, columns = self._relation, tuple(self._columns())
        levels = {column.name: Counter[str]() for column in columns if column.kind == "category"}
        n_pairs, total_age = 0, 0.0
        for pairs in self._pairs(relation.numeric_keys):
            n_pairs, total_age = n_pairs + len(pairs.age), total_age + pairs.age.sum()
            for name, counter in levels.items():
                coded = self._read(pairs.events, name, "category")
                counter.update(dict(zip(coded.values, coded.counts().tolist(), strict=True)))
        if not n_pairs:
            self._main.notes.add(f"No event of {relation.name} counts for any row.")
        keys = _levels(self._keys, relation.numeric_keys)
        windows = relation.windows(2 * total_age / n_pairs) if n_pairs else []
        relation = replace(relation, repeats=bool((keys.counts() > 1).any()), columns=columns)
        relation = replace(relation, summaries=tuple(relation.candidates(levels, windows)))
        made = dict(zip(relation.summaries, self.summaries(relation), strict=True))
        rare = {
            summary.where
            for summary, cells in made.items()
            if summary.where and summary.statistic == "count"
            if len(_distinct(keys.codes[arrays.to_floats(cells) > 0])) < FEWEST_HOLDERS
        }
        relation = replace(relation, summaries=tuple(s for s in made if s.where not in rare))
        self._made = {relation: [made[summary] for summary in relation.summaries]}
        return relation

    def _columns(self) -> Iterator[EventColumn]:
        """The events' columns that can be summarised, judged by the first events that count."""
        relation, names, unused = self._relation, self._events.names, []
        head = first_rows((pairs.events for pairs in self._pairs(relation.numeric_keys)), names)
        for at, name in enumerate(names if head.n_rows else ()):
            if name in (relation.on[1], relation.time):
                continue
            kind: Any = (sample := Sample(self._events, at, head.column(at))).guess.kinds[0]
            if kind == "date" and relation.time is None:
                raise Related.no_cut_off(name)
            if kind in ("number", "boolean"):
                mark = sample.column(self._events.notes).spelling
                sizes = np.abs(self._read(head, name, kind, mark))
                typical = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1.0
                yield EventColumn(name, kind, mark, min(9 - math.floor(math.log10(typical)), 100))
            elif kind in ("category", "text"):
                yield EventColumn(name, kind)
            else:
                unused.append(name)
        if unused:
            note = f"Made no summary of {listing(unused)} in {relation.name}: only numbers, levels "
            self._main.notes.add(f"{note}and texts that are no ids have any.")

    def summaries(self, relation: Relation) -> list[pa.Array]:
        """Each summary of a relation, for all the main rows."""
        if relation in self._made:
            return self._made[relation]
        own = self._relation
        if relation.time is not None and own.time is None:
            raise Related.no_cut_off(relation.time)
        if own.time is not None and relation.time is None:
            raise DecibanError(f"The model has no times for {relation.name}. Drop the cut-off.")
        if relation.dated != own.dated and not np.isnan(self._cut_offs).all():
            sort = "dates" if relation.dated else "numbers"
            raise DecibanError(f"The cut-offs of {own.name} were {sort} in training. Give {sort}.")
        totals = [_Total(summary, len(self._keys)) for summary in relation.summaries]
        for pairs in self._pairs(relation.numeric_keys or own.numeric_keys):
            cells: dict[str | None, Any] = {None: pairs.age}
            for column in relation.columns:
                read = self._read(pairs.events, column.name, column.kind, column.spelling)
                cells[column.name] = read[pairs.event]
            for total in totals:
                total.add(pairs.row, cells)
        made = [total.finished(relation.decimals(total.summary)) for total in totals]
        return self._made.setdefault(relation, made)


def _levels(cells: pa.Array, numeric: bool = False) -> Coded:
    """A column of levels or keys. Where keys are `numeric`, 007 is 7."""
    coded = distinct_text(cells)
    coded = coded.recode([canonical((cell or "").strip()) or None for cell in coded.values])
    if numeric and any(key[0] == "0" for key in coded.values):
        return coded.recode([_PADDING.sub("", key) for key in coded.values])
    return coded


def _distinct(numbers: Indices) -> Indices:
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) > 0]


class _Total:
    """A summary under way. Its result does not depend on the order of the events."""

    def __init__(self, summary: Summary, n_rows: int) -> None:
        self.summary, statistic = summary, summary.statistic
        self.value = np.full(n_rows, 0.0 if statistic in ("count", "sum", "mean") else np.nan)
        self.n = np.zeros(n_rows if statistic == "mean" else 0)
        self.age = np.full(n_rows if statistic == "last" else 0, np.inf)
        self.texts: dict[int, list[tuple[float, str]]] = {}
        #: Each number stands for a main row and a day.
        self.days: list[Indices] = [np.zeros(0, np.int64)]

    def add(self, row: Indices, columns: Mapping[str | None, Any]) -> None:
        """Take in pairs, by their main rows and their cells. The column None is their ages."""
        summary, statistic, age = self.summary, self.summary.statistic, columns[None]
        cells, chosen = columns[summary.column], np.True_
        if statistic == "words":
            for at, x, code in zip(row.tolist(), age.tolist(), cells.codes.tolist(), strict=True):
                if code >= 0:
                    insort(own := self.texts.setdefault(at, []), (x, cells.values[code]))
                    del own[MOST_TEXTS:]
            return
        if summary.where is not None:
            coded, level = columns[summary.where[0]], summary.where[1]
            chosen = coded.codes == [*coded.values, level].index(level)
        elif summary.window is not None:
            chosen = age <= summary.window
        if summary.column is not None and (gaps := np.isnan(cells)).any():
            chosen = chosen & ~gaps
        if not chosen.all():
            kept = np.flatnonzero(chosen)
            row, age, cells = row[kept], age[kept], cells[kept]
        if statistic == "days":
            self.days.append(_distinct(row * _MOST_DAYS + np.ceil(age).astype("i8") % _MOST_DAYS))
            if sum(map(len, self.days)) > 2 * len(self.days[0]):  # Seldom, to keep the work linear.
                self.days = [_distinct(np.concatenate(self.days))]
        elif statistic == "last":  # Of several events at the latest time, the greatest.
            self.value[row[age < self.age[row]]] = np.nan
            np.minimum.at(self.age, row, age)
            latest = age == self.age[row]
            np.fmax.at(self.value, row[latest], cells[latest])
        else:
            combine: np.ufunc = {"least": np.fmin, "greatest": np.fmax}.get(statistic, np.add)
            combine.at(self.value, row, 1.0 if statistic == "count" else cells)
        if statistic == "mean":
            np.add.at(self.n, row, 1.0)

    def finished(self, decimals: int) -> pa.Array:
        statistic, value, n_rows = self.summary.statistic, self.value, len(self.value)
        if statistic == "words":
            latest = (self.texts.get(row, ()) for row in range(n_rows))
            return arrays.from_strings(["\n".join(text for _, text in own) for own in latest])
        if statistic == "days":
            rows = _distinct(np.concatenate(self.days)) // _MOST_DAYS
            value = np.bincount(rows, minlength=n_rows).astype(np.float64)
        if statistic == "mean":
            value = value / np.where(self.n > 0, self.n, np.nan)
        if statistic in ("sum", "mean"):
            value = np.round(value, decimals)
        return arrays.from_numpy(value, ~np.isnan(value))


class _Summarised(Source):
    """A main table, and after its columns the summaries of its related tables."""

    def __init__(
        self,
        main: Source,
        joins: dict[str, _Join],
        given: Sequence[Relation] = (),
        rows: Any = None,
    ) -> None:
        """A model's summaries may be `given`. `rows` are those of the joins, if not all."""
        self._main, self._joins, self._given, self._rows = main, joins, given, rows
        self.name, self.options, self.notes, self.cache = main.name, main.options, main.notes, {}
        self.untyped, self.textual, self.packed = main.untyped, main.textual, main.packed
        self.n_rows, self.is_part = main.n_rows, main.is_part
        self.hint, self.codes = main.hint, main.codes

    @cached_property
    def related(self) -> tuple[Relation, ...]:  # type: ignore[override]
        return tuple(self._given or (own.planned for own in self._joins.values()))

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        names = [*self._main.names, *(s.name for r in self.related for s in r.summaries)]
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise DecibanError(
                f"A summary would be called {repeated[0]!r}, as another column of {self.name} is. "
                "Drop that column, or give the related table another name."
            )
        return names

    @cached_property
    def kinds(self) -> dict[str, str]:  # type: ignore[override]
        kinds = dict(self._main.kinds)
        for relation in self.related:
            kinds |= dict.fromkeys(filter(None, [relation.on[0], relation.until]), "ignore")
            for summary in relation.summaries:
                kinds[summary.name] = "text" if summary.statistic == "words" else "number"
        return kinds

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        columns = [cells for r in self.related for cells in self._joins[r.name].summaries(r)]
        if self._rows is not None:
            columns = [cells.take(arrays.from_numpy(self._rows)) for cells in columns]
        for chunk in self._main.chunks(parts):
            added = (cells.slice(chunk.start, chunk.n_rows) for cells in columns)
            yield Chunk(table([*chunk.columns, *added], self.names), chunk.start, chunk.progress)

    def take(self, indices: Any) -> Source:
        rows = np.arange(self._main._whole.n_rows) if self._rows is None else self._rows
        return _Summarised(self._main.take(indices), self._joins, self._given, rows[indices])


def with_related(
    main: Source, related: Mapping[str, Related], as_source: Callable[[Any], Source]
) -> Source:
    """A source with the summaries that its related tables call for."""
    if not isinstance(related, Mapping) or set(map(type, related.values())) != {Related}:
        raise DecibanTypeError('related= is a dict such as {"orders": deciban.Related(...)}.')
    joins = {str(n): _Join(main, str(n), r, as_source(r.events)) for n, r in related.items()}
    return _Summarised(main, joins)


def summarised(source: Source, related: tuple[Relation, ...]) -> Source:
    """A source with a model's summaries: of its related tables, or of events nested in its rows."""
    if vars(source).get("related") == related:
        return source
    if isinstance(source, _Summarised):
        absent = [relation for relation in related if relation.name not in source._joins]
        found: Source = _Summarised(source._main, source._joins, related, source._rows)
    else:
        find = Finder(source.names, source.name).find
        nested = [relation for relation in related if find(relation.name) is not None]
        others = (relation for relation in related if relation not in nested)
        # A table may hold the summaries themselves.
        absent = [r for r in others if all(find(summary.name) is None for summary in r.summaries)]
        joins = {relation.name: _nested(source, relation) for relation in nested}
        found = _Summarised(source, joins, nested) if nested else source
    if absent:
        raise DecibanError(
            f"The model needs the related table {absent[0].name!r}. Give it under that name with "
            "--related (related= in deciban.read), or nest each row's events under that name."
        )
    return found


def summarised_row(row: Mapping[str, Any], related: tuple[Relation, ...]) -> dict[str, Any]:
    """One row, with a model's summaries in place of its lists of events."""
    needed = {name for r in related for name in (r.name, r.until, r.summaries[0].name)}
    names = [name for name in row if name in needed]
    source = MemorySource(Row([row[name] for name in names], names))
    source.name = "the row"
    (found,) = summarised(source, related).to_arrow().to_pylist()
    if losses := source.notes.losses():
        raise DecibanError(" ".join(losses))
    cells = {name: cell for name, cell in row.items() if all(name != r.name for r in related)}
    return cells | {name: cell for name, cell in found.items() if name not in names}


def _nested(source: Source, relation: Relation) -> _Join:
    """The join of rows that each hold their own events. A row's number serves as its key."""
    rows, needed = source.to_arrow(), [c.name for c in relation.columns]
    needed += [relation.time] if relation.time else []
    lists = [_events(x, relation) for x in rows.column(locate(source, relation.name)).to_pylist()]
    events = [event for own in lists for event in own]
    if absent := [name for name in needed if events and not any(name in e for e in events)]:
        raise DecibanError(
            f"No event of {relation.name} has {listing(absent)}. Add it; it may be null."
        )
    key, numbers = "\0row", np.arange(len(lists))
    cells = {name: from_values([event.get(name) for event in events]) for name in needed}
    theirs = source.beside(cells | {key: from_values(np.repeat(numbers, list(map(len, lists))))})
    theirs.name, own = relation.name, {key: from_values(numbers)}
    if relation.until is not None:
        if (at := Finder(source.names, source.name).find(relation.until)) is None:
            raise DecibanError(
                f"Only the events before a cut-off count, and {source.name} has none. Give it as "
                f"{relation.until!r}."
            )
        own[relation.until] = rows.column(at)
    related = Related(None, key, relation.time, relation.until)
    return _Join(source.beside(own), relation.name, related, theirs)


def _events(cell: Any, relation: Relation) -> list[Mapping[str, Any]]:
    """The events in one cell. Where a format has no records, they are JSON."""
    with suppress(TypeError, ValueError, RecursionError):
        found = json.loads(cell) if isinstance(cell, str) else cell or []
        events = [json.loads(event) if isinstance(event, str) else event for event in found]
        if all(isinstance(event, dict) for event in events):
            return events
    raise DecibanError(
        f"{relation.name!r} must hold a list of events, each of which is an object with its cells "
        "by name. For a row without events, give an empty list."
    )
