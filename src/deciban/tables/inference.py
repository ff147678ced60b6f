"""Decide a schema from the cells of a source, and from what the user declared."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from deciban.errors import DecibanError, listing
from deciban.tables.amounts import Amounts
from deciban.tables.arrays import regex
from deciban.tables.kinds import Column
from deciban.tables.kinds.base import EMPTY, NUMBER, Guess, Sample
from deciban.tables.kinds.number import OUTGROWN
from deciban.tables.kinds.vector import check_embedding_width
from deciban.tables.labels import AS_TAGS
from deciban.tables.names import Finder, check_width, header_is_data, is_name, is_repeated, locate
from deciban.tables.notes import Notes
from deciban.tables.schema import Schema, TargetKind
from deciban.tables.source import (
    SAMPLE_ROWS,
    Chunk,
    MemorySource,
    Result,
    Source,
    Survey,
    first_rows,
)
from deciban.tables.tags import Tags
from deciban.tables.targets import Targets, Wanted
from deciban.tables.values import UNNAMED

Allowed = tuple[str, ...]
Declared = Mapping[Any, Allowed] | Allowed | None

#: A few different words are more likely the levels of a small example.
_FEWEST_TEXTS = 8
#: Codes such as 250.01 have fewer decimals.
_FRACTION = regex(r"-?\d+[.,]\d{3,}")


def under_schema(
    source: Source,
    infer: Callable[[Source, Notes], Schema],
    work: Callable[[Source, Schema, Notes], Result],
) -> tuple[Result, Notes]:
    """The result of work under the schema that `infer` gives, and the notes of both.

    It spares a file the pass that judging whole columns takes. The work begins with the kinds of
    the first rows, and is done again if the rows that it reads overturn them.
    """
    source = copy.copy(source)
    source.defers_survey, source.cache = not isinstance(source, MemorySource), {}
    schema = infer(source, notes := Notes())
    failure = None
    try:
        result = work(source, schema, notes)
    except DecibanError as error:
        failure = error
    if source.survey or OUTGROWN in source.cache:
        final = infer(source, final_notes := Notes())
        if final.with_levels({}) != schema.with_levels({}):
            return work(source, final, final_notes), final_notes
    if failure:
        raise failure
    return result, notes


def infer_schema(
    source: Source,
    declared: Declared,
    notes: Notes,
    y: Any = None,
    sample_weight: Any = None,
    complete: bool = True,
    wanted: Wanted = "labelled",
    kind: TargetKind = None,
) -> Schema:
    """Give each column the kind that fits its cells best, among those that `declared` allows.

    Unless the source is `complete`, more rows will follow, and an empty column loses their cells.
    """
    targets = Targets(source, y, sample_weight, Notes(), wanted, kind)
    names, roles = source.names, targets.roles
    sample = _labelled_head(source, targets, weighed := sample_weight is not None)
    notes.absorb(source.notes)
    target, weight = (None if at is None else names[at] for at in (targets.target, targets.weight))
    order = tuple(n for at, n in enumerate(names if roles else ()) if at not in targets.others)
    if isinstance(kind, Tags):
        kind = structs.replace(kind, columns=getattr(y, "names", kind.columns))
    elif target and is_repeated(source, target) and f"{target}.1" not in (declared or ()):
        raise DecibanError(
            f"More than one column of {source.name} is called {target!r}. If they are a row's "
            f"tags, use {AS_TAGS}. If not, declare a kind for {target + '.1'!r}, such as ignore."
        )
    if isinstance(kind, Amounts) and not kind.names and targets.target is not None:
        amounts = Sample(source, targets.target, sample.column(targets.target), ("number",))
        kind = structs.replace(kind, spelling=amounts.column(notes).spelling)
    if len(names) == len(roles):
        raise DecibanError(
            f"There is no column to learn from in {source.name}, only {listing(names)}. "
            "If it has more, name what separates them with --delimiter."
        )
    unit = _unit(source, Targets(source, y, sample_weight, Notes(), kind=kind)) if weighed else None
    if sample.is_sparse:
        columns, order = [_sparse_column(len(names) - len(roles), declared, notes)], ()
    else:
        columns = _inputs(source, sample, declared, targets, notes, complete)
    # fit(frame, frame["label"]) learns the answer from itself, and then seems perfect.
    name = getattr(y, "name", None)
    if isinstance(name, str) and any(c.name == name and c.kind != "ignore" for c in columns):
        note = f"y is called {name!r}, and so is a column that the model learns from. If that "
        notes.add(f"{note}column holds the labels, drop it from X or pass y={name!r}.", lost=True)
    return Schema(tuple(columns), target, weight, source.named, order, unit, kind, source.related)


def _inputs(
    source: Source, head: Chunk, declared: Declared, targets: Targets, notes: Notes, complete: bool
) -> list[Column]:
    allowed = _allowed(source, declared, targets)
    samples = list(_samples(source, head, allowed).values()) if head.is_table else []
    kinds = set(declared if isinstance(declared, tuple) else ())
    are_numbers = all("number" in sample.guess.kinds for sample in samples)
    if are_numbers and kinds & {"vector", "embedding"} and not kinds & {"number", "boolean"}:
        name, kind, width = "counts", "vector", len(allowed)
        if declared == ("embedding",):
            check_embedding_width(width, source.name)
            name = kind = "embedding"
        names = tuple(source.names[at] for at in allowed) if source.named or targets.roles else None
        return [Column(name, kind, True, width=width, spread=True, features=names)]
    check_width(len(allowed), source.name)
    if not head.is_table:
        return [_of_matrix(source, at, kinds, notes) for at, kinds in allowed.items()]
    _prefer_text(samples)
    columns = [sample.column(notes) for sample in samples]
    _explain(columns, samples, notes, complete)
    if header_is_data(source) and sum(c.traits.amount and c.name[-1].isdigit() for c in columns):
        notes.add(
            f"The first row of {source.name} was taken as column names, though it holds numbers. "
            "If it is data, add --no-header (header=False in Python)."
        )
    return columns


def grown_schema(
    schema: Schema, source: Source, y: Any, sample_weight: Any, notes: Notes
) -> Schema:
    """The schema for an update, in which a column that was empty so far may get its kind.

    A column that training did not have is refused, unless there is nothing to learn from it.
    """
    if schema.spread or not (schema.named and source.named) or source.bare_text:
        return schema
    roles = {schema.target, schema.weight, *map(str, filter(is_name, (y, sample_weight)))}
    empty = [column.name for column in schema.columns if column.empty]
    if not empty and all(name in schema or name in roles for name in source.names):
        return schema
    find = Finder(source.names, source.name).find
    was_empty = {find(name): name for name in empty}
    known = {find(name) for name in (*schema.input_names, *roles) if name and name not in empty}
    known |= Targets(source, y, None, Notes(), kind=schema.target_kind).roles
    others: dict[int, Allowed] = {at: () for at in range(len(source.names)) if at not in known}
    grown = {}
    for at, sample in _samples(source, source.sample, others).items():
        if sample.guess.kinds[0] == "ignore":
            continue
        if name := was_empty.get(at):
            grown[name] = replace(sample.column(notes), name=name)
            notes.add(f"Column {name!r} was empty so far, and is now read as {grown[name].kind}.")
        elif len(sample.filled[0]) > 1:
            raise DecibanError(
                f"The model has no column {source.names[at]!r}, which {source.name} has. Leave it "
                "out of the update, or train a new model with it. Nothing was changed."
            )
    columns = tuple(grown.get(column.name, column) for column in schema.columns)
    return replace(schema, columns=columns) if grown else schema


def _selected(source: Source, targets: Targets) -> Iterator[tuple[Chunk, Any, Any]]:
    """The rows that have a label and a weight, with those, a few at a time."""
    for chunk in source.chunks():
        for first in range(0, chunk.n_rows, SAMPLE_ROWS):
            yield targets.select(chunk.slice(first, SAMPLE_ROWS))


def _unit(source: Source, targets: Targets) -> float | None:
    """The median of the first weights. Whole ones that start at 1 are numbers of rows."""
    for _, _, weights in _selected(source, targets):
        if weights is not None and len(weights := np.sort(weights[weights > 0])):
            are_rows = weights[0] == 1 and not (weights % 1).any()
            return 1.0 if are_rows else float(weights[len(weights) // 2])
    return None


def _labelled_head(source: Source, targets: Targets, weighted: bool) -> Chunk:
    """The first rows that have a label and a weight."""
    if not (first := source.sample).n_rows or source.n_rows == 0:
        raise DecibanError(f"There are no rows in {source.name}. Training needs at least one.")
    # A file's first rows have been parsed already, and are enough if they are all of use.
    if not isinstance(source, MemorySource) and targets.select(first)[0].n_rows == first.n_rows:
        return first
    selected = (rows for rows, _, _ in _selected(source, targets) if rows.n_rows)
    if (head := first_rows(selected, source.names)).n_rows:
        return head
    if weighted:
        raise DecibanError(
            f"Every row of {source.name} has a weight of zero or no label. "
            "Give at least one labelled row a weight above zero."
        )
    raise DecibanError(f"No row of {source.name} has a label: all are empty. Check the target.")


def _allowed(source: Source, declared: Declared, targets: Targets) -> dict[int, Allowed]:
    """By the position of each input, the kinds that were declared for it."""
    inputs = [at for at in range(len(source.names)) if at not in targets.roles]
    if not isinstance(declared, Mapping):
        return dict.fromkeys(inputs, declared or ())
    finder = Finder(source.names, source.name)
    allowed = {locate(source, name, finder): kinds for name, kinds in declared.items()}
    if wrong := allowed.keys() & targets.roles - set(targets.others):
        raise DecibanError(
            f"The column {source.names[wrong.pop()]!r} is the target or the weight, so it cannot "
            "be given a kind. Leave it out of --column (columns= in Python)."
        )
    return {at: allowed.get(at, ()) for at in inputs}


def _sparse_column(width: int, declared: Declared, notes: Notes) -> Column:
    kinds = declared.get("counts", ()) if isinstance(declared, Mapping) else declared
    if declared and "vector" not in (kinds or ()):
        raise DecibanError(
            "A sparse matrix is one vector of counts, which takes one family for all its columns, "
            "such as 'multinomial' or 'bernoulli'. For other kinds, pass X.toarray()."
        )
    if not declared:
        notes.add("The sparse matrix was read as counts. For measurements, pass X.toarray().")
    return Column("counts", "vector", bool(declared), width=width, spread=True)


def _samples(source: Source, head: Chunk, allowed: dict[int, Allowed]) -> dict[int, Sample]:
    """Each column's cells, from all over the source if its first rows may be unlike the rest."""

    def drawn(survey: Survey) -> dict[int, Sample]:
        columns = survey.columns(source).items()
        return {at: Sample(source, at, cells, allowed[at], survey.share) for at, cells in columns}

    if source.defers_survey and (survey := source.survey):
        samples: dict[int, Sample] = source.cache["first samples"]
    else:
        samples = {at: Sample(source, at, head.column(at), kinds) for at, kinds in allowed.items()}
        is_whole = head.n_rows < SAMPLE_ROWS or source.bare_text
        if is_whole or not (unsure := [at for at in samples if not _is_plain(samples[at].cells)]):
            return samples
        if source.defers_survey:
            source.survey = Survey(unsure, [at for at in unsure if samples[at].guess.fragile])
            source.cache["first samples"] = samples
            return samples
        survey = Survey(unsure)
    samples = samples | drawn(survey)
    fragile = [at for at in survey.positions if samples[at].guess.fragile]
    if survey.share < 1 and (unwatched := [at for at in fragile if at not in survey.watched]):
        samples |= drawn(Survey(unwatched, watched=unwatched))
    return samples


def _is_plain(cells: pa.Array) -> bool:
    """Whether a column begins with measurements or sentences, which later cells cannot undo."""
    first = cells[:40].to_pylist()
    if pa.types.is_floating(cells.type):
        return any(cell and cell % 1 > 0 for cell in first)
    strings = {cell for cell in first if isinstance(cell, str)}
    found = [cell for cell in strings if cell.count(" ") > 5 or _FRACTION.fullmatch(cell)]
    return len(found) > len(first) / 2


def _prefer_text(samples: list[Sample]) -> None:
    """With nothing else to learn from, strings that seldom repeat are of use only as text."""
    used = [sample for sample in samples if sample.guess.kinds[0] != "ignore"]
    if len(used) == 1 and (only := used[0]).guess.kinds == ("category", "text"):
        is_varied = len(only.filled[0]) >= _FEWEST_TEXTS and only.distinct_share > 0.5
        only.guess = Guess(("text", "category")) if is_varied and only.are_words else only.guess


def _of_matrix(source: Source, at: int, allowed: Allowed, notes: Notes) -> Column:
    if not allowed or "number" in allowed:
        return Column(source.names[at], "number", bool(allowed))
    sample = Sample(source, at, source.sample.column(at), allowed)
    sample.guess = NUMBER
    return sample.column(notes)


def _explain(columns: list[Column], samples: list[Sample], notes: Notes, complete: bool) -> None:
    """Note the guesses that a user might not expect, once for all the columns that share one."""
    grouped: dict[tuple[str, str], list[str]] = {}
    for column, sample in zip(columns, samples, strict=True):
        is_blank = column.empty and column.name.startswith(UNNAMED)
        if (reason := sample.guess.reason) and not (column.declared or is_blank):
            grouped.setdefault((column.kind, reason), []).append(column.name)
    for (kind, reason), names in grouped.items():
        which = f"column {names[0]!r}" if len(names) == 1 else f"each of {listing(names)}"
        action = f"Ignored {which}" if kind == "ignore" else f"Read {which} as {kind}"
        note = f"{action}, because {reason}. Declare its kind to change that."
        notes.add(note, lost=not complete and reason == EMPTY.reason)
