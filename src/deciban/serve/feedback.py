"""Rows to learn or to forget: making the change, and telling which of them a model holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, compress, groupby, islice
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from deciban.errors import DecibanError, listing, suggestion
from deciban.estimators import Estimator
from deciban.estimators.tuned import Tuned
from deciban.serve.answers import Row, Value, completed, input_names, noting
from deciban.serve.storage import Entry, Journal
from deciban.tables import Schema, label_key
from deciban.tables.kinds.base import Unusual
from deciban.tables.names import Finder

MOST_ROWS = 1000
Label: TypeAlias = Value | list[str | int]


class Feedback(Struct, forbid_unknown_fields=True):
    """Rows, and the label of each: a class, an amount or a list of tags."""

    rows: Annotated[list[Row], Meta(min_length=1, max_length=MOST_ROWS)]
    labels: Annotated[list[Label], Meta(min_length=1, max_length=MOST_ROWS)]


def _whole_row(schema: Schema, entry: Entry) -> Row:
    """The model's columns alone: a key such as a ticket's number must not become another."""
    row, absent = completed(entry.row, schema)
    # A later model may have more columns than there were when the row came.
    if absent and (entry.id is None or len(absent) == len(input_names(schema))):
        raise DecibanError(f"It lacks {listing(absent)}. Give every column, with null if empty.")
    cells, given = list(row.values()), Finder(list(row), "the row")
    return {x: None if (at := given.find(x)) is None else cells[at] for x in schema.input_names}


def _as_data(model: Estimator, entries: Sequence[Entry]) -> tuple[list[Row], list[Any]]:
    """X and y. A list of the tags 0 and 1 would pass for a row of a matrix, and a set cannot."""
    labels = [set(x.label) if isinstance(x.label, list) else x.label for x in entries]
    return [_whole_row(model.model_.schema, entry) for entry in entries], labels


def _batches(model: Estimator, entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Plain rows go together. Any other goes alone, or its neighbours could bear on its reading."""
    readers = [(c.name, c.traits.cell_reader(c)) for c in model.model_.schema.used]

    def is_plain(entry: Entry) -> bool:
        try:
            for name, read in readers:
                read(entry.row[name])
        except (KeyError, Unusual):
            return False
        return True

    for are_plain, run in groupby(entries, is_plain):
        while batch := list(islice(run, MOST_ROWS if are_plain else 1)):
            yield batch


def _after(model: Estimator, entries: Sequence[Entry], new_classes: bool) -> Estimator:
    after, known = model.snapshot(), [*model.model_.shown.values()]
    if entries[0].action == "learn":
        after.partial_fit(*_as_data(model, entries), again=True)
    else:
        after.forget(*_as_data(model, entries))
    if after.model_ is model.model_:
        raise DecibanError("Its label is empty. Give each row its own.")
    for label in () if new_classes else set(after.model_.shown.values()).difference(known):
        raise DecibanError(
            f"The label {label!r} is no class of the model. {suggestion(label, known)} "
            "To add classes, start the server with --new-classes."
        )
    return after


def changing(
    model: Estimator, entries: Iterable[Entry], new_classes: bool = True
) -> Iterator[tuple[Estimator, Entry, list[str], DecibanError | None]]:
    """For each entry of one action: a model that has taken it, what was lost, or why it failed."""
    for batch in _batches(model, entries):
        after, error = model, None
        try:
            with noting() as lost:
                after = _after(model, batch, new_classes)
        except DecibanError as found:
            error = found
        if len(batch) == 1 or not (error or lost.messages()):
            model = after
            yield from ((model, entry, lost.messages(), error) for entry in batch)
            continue
        for entry in batch:  # One at a time tells which rows were at fault.
            yield (outcome := next(changing(model, [entry], new_classes)))
            model = outcome[0]


def may_hold(model: Estimator, entries: Sequence[Entry]) -> list[bool]:
    """False where the model surely lacks the row. A textbook model can only look at its counts."""

    def of(batch: list[Entry]) -> list[bool]:
        with suppress(DecibanError), noting():
            if isinstance(model, Tuned):
                return list(map(bool, model.has_learned(*_as_data(model, batch))))
            model.snapshot().forget(*_as_data(model, batch))
            return [True] * len(batch)
        return [of([entry])[0] for entry in batch] if len(batch) > 1 else [False]

    return [found for batch in _batches(model, entries) for found in of(batch)]


def class_rows(model: Estimator, less: Iterable[tuple[Label, int]] = ()) -> dict[str, float]:
    """The model's rows in each class, less so many for each label."""
    counts = model.model_.counts
    rows = dict(zip(counts.keys, counts.weights.tolist(), strict=True))
    for label, n in less:
        rows[label_key(label)] = rows.get(label_key(label), 0) - n
    return {key: round(n, 6) for key, n in rows.items() if round(n, 6)}


def held(model: Estimator, entries: Sequence[Entry], trained: Mapping[str, float]) -> list[bool]:
    """Which rows of feedback a model was trained on. Its forerunner had `trained` other rows.

    That a model may hold a row says little if the row is like an earlier one. But people train on
    the feedback up to some moment, so the others tell: the last novel row that it may hold, or
    the number of rows in each class, if the other training rows are still the same.
    """
    possible = may_hold(model, entries)

    def accounts_for(chosen: Sequence[bool]) -> bool:
        rows = Counter(label_key(entry.label) for entry in compress(entries, chosen))
        return class_rows(model, rows.items()) == trained

    def up_to(end: int) -> list[bool]:
        return [may and at < end for at, may in enumerate(possible)]

    if not isinstance(model, Tuned) and not accounts_for(possible):
        # Counts can contain a row by chance, but hardly every row from the first on.
        possible = list(accumulate(possible, min))
    novel = (at for at, entry in enumerate(entries, 1) if entry.is_novel and possible[at - 1])
    end, surplus = max(novel, default=0), round(model.model_.n_rows - sum(trained.values()))
    return up_to(surplus if surplus > end and accounts_for(up_to(surplus)) else end)


def withdrawn(model: Estimator, journal: Journal, forgotten: Iterable[Entry]) -> Iterator[Entry]:
    """For each forgotten row that the journal has too, the entry under which it was learned."""

    def cells(entry: Entry) -> str:
        try:
            with noting():
                return repr(model.model_.read_row(_whole_row(model.model_.schema, entry)))
        except DecibanError:
            return repr(sorted(entry.row.items()))

    wanted: dict[str, list[Entry]] = {}
    for entry in forgotten:
        wanted.setdefault(cells(entry), []).append(entry)
    for entry in journal.entries(action="learn") if wanted else ():
        for other in (others := wanted.get(cells(entry), [])):
            # Labels can be spelled in many ways, and classes can be renamed.
            is_same = label_key(entry.label) == label_key(other.label)
            is_same = is_same or not may_hold(model, [entry])[0]
            if is_same and entry.position < other.position:
                others.remove(other)
                yield entry
                break


def feedback_rows(model: Estimator, journal: Journal) -> list[dict[str, Any]]:
    """The rows that were learned and not forgotten, under the model's names for their columns."""
    schema = model.model_.schema
    gone = {x.id for x in withdrawn(model, journal, list(journal.entries(action="forget")))}
    target, rows = schema.target or "label", []
    made = {summary.name for relation in schema.related for summary in relation.summaries}
    columns = dict.fromkeys([*(schema.order or schema.input_names), target])
    names = [name for name in columns if name not in made]
    known, weight = Finder(names, "the model"), {schema.weight: 1} if schema.weight else {}
    for entry in journal.entries(action="learn"):
        if entry.id not in gone:
            row = dict.fromkeys(names)
            for key, cell in entry.row.items():
                row[key if (at := known.find(key)) is None else names[at]] = cell
            rows.append(row | weight | {target: entry.label})
    return rows
