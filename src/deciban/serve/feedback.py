"""Rows to learn or to forget: making the change, and telling which of them a model holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress
from typing import Annotated, Any, TypeAlias

from msgspec import Meta, Struct

from deciban.errors import DecibanError, listing, suggestion
from deciban.estimators import Estimator
from deciban.serve.answers import Row, Value, completed, input_names, noting
from deciban.serve.journal import Entry, Journal
from deciban.tables import label_key
from deciban.tables.names import Finder

MOST_ROWS = 1000
Label: TypeAlias = Value | list[str | int]


class Feedback(Struct, forbid_unknown_fields=True):
    """Rows, and the label of each: a class, an amount or a list of tags."""

    rows: Annotated[list[Row], Meta(min_length=1, max_length=MOST_ROWS)]
    labels: Annotated[list[Label], Meta(min_length=1, max_length=MOST_ROWS)]


def _as_data(model: Estimator, entry: Entry) -> tuple[list[Row], list[Any]]:
    """X and y. A list of the tags 0 and 1 would pass for a row of a matrix, and a set cannot."""
    label = set(entry.label) if isinstance(entry.label, list) else entry.label
    row, absent = completed(entry.row, model.model_.schema)
    # A later model may have more columns than there were when the row came.
    is_fresh = entry.id is None
    if absent and (is_fresh or len(absent) == len(input_names(model.model_.schema))):
        raise DecibanError(f"It lacks {listing(absent)}. Give every column, with null if empty.")
    return [row], [label]


def changed(
    model: Estimator, entry: Entry, new_classes: bool = True
) -> tuple[Estimator, list[str]]:
    """Another model that has learned or forgotten a row, and what was lost in reading the row.

    Rows go one at a time, so that each is read alike whichever others it comes with.
    """
    after, known = model.snapshot(), [*model.model_.shown.values()]
    with noting() as lost:
        change = after.partial_fit if entry.action == "learn" else after.forget
        change(*_as_data(model, entry))
    if after.model_ is model.model_:
        raise DecibanError("Its label is empty. Give each row its own.")
    if not new_classes:
        for label in set(after.model_.shown.values()).difference(known):
            raise DecibanError(
                f"The label {label!r} is no class of the model. {suggestion(label, known)} "
                "To add classes, start the server with --new-classes."
            )
    return after, lost.messages()


def _knows_rows(model: Estimator) -> bool:
    return hasattr(model, "has_learned")


def may_hold(model: Estimator, entry: Entry) -> bool:
    """False if the model surely lacks the row. A textbook model can only look at its counts."""
    try:
        with noting():
            if _knows_rows(model):
                return bool(model.has_learned(*_as_data(model, entry))[0])  # type: ignore[attr-defined]
            model.snapshot().forget(*_as_data(model, entry))
    except DecibanError:
        return False
    return True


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
    possible = [may_hold(model, entry) for entry in entries]

    def accounts_for(chosen: Sequence[bool]) -> bool:
        rows = Counter(label_key(entry.label) for entry in compress(entries, chosen))
        return class_rows(model, rows.items()) == trained

    def up_to(end: int) -> list[bool]:
        return [may and at < end for at, may in enumerate(possible)]

    if not _knows_rows(model) and not accounts_for(possible):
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
                return repr(model.model_.read_row(_as_data(model, entry)[0][0]))
        except DecibanError:
            return repr(sorted(entry.row.items()))

    wanted: dict[str, list[Entry]] = {}
    for entry in forgotten:
        wanted.setdefault(cells(entry), []).append(entry)
    for entry in journal.entries(action="learn") if wanted else ():
        for other in (others := wanted.get(cells(entry), [])):
            # Labels can be spelled in many ways, and classes can be renamed.
            is_same = label_key(entry.label) == label_key(other.label) or not may_hold(model, entry)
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
    names = [
        x for x in dict.fromkeys([*(schema.order or schema.input_names), target]) if x not in made
    ]
    known, weight = Finder(names, "the model"), {schema.weight: 1} if schema.weight else {}
    for entry in journal.entries(action="learn"):
        if entry.id not in gone:
            row = dict.fromkeys(names)
            for key, cell in entry.row.items():
                row[key if (at := known.find(key)) is None else names[at]] = cell
            rows.append(row | weight | {target: entry.label})
    return rows
