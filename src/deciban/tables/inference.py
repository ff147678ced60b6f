"""Decide a schema from the first rows of a source, and from what the user declared."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from deciban.errors import DecibanError, listing
from deciban.tables.ambiguity import CHECKED_CELLS, CHECKED_ROWS, Speller
from deciban.tables.amounts import Amounts
from deciban.tables.kinds import KINDS, Column
from deciban.tables.kinds.base import Guess, Sample
from deciban.tables.kinds.category import EMPTY
from deciban.tables.kinds.number import DECIMAL_MARK
from deciban.tables.kinds.vector import check_embedding_width
from deciban.tables.names import Finder, check_width, header_is_data, locate
from deciban.tables.notes import Notes
from deciban.tables.schema import Schema, TargetKind
from deciban.tables.source import SAMPLE_ROWS, Chunk, Source, stack
from deciban.tables.targets import Targets, Wanted
from deciban.tables.values import UNNAMED

Allowed = tuple[str, ...]
Declared = Mapping[Any, Allowed] | Allowed | None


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
    sample = _sample(source, targets, sample_weight is not None)
    notes.absorb(source.notes)
    target, weight = (None if at is None else names[at] for at in (targets.target, targets.weight))
    order = tuple(names) if roles else ()
    if (
        isinstance(kind, Amounts)
        and not kind.names
        and targets.target is not None
        and sample.is_table
    ):
        kind = structs.replace(
            kind, spelling=Speller(source).spelling(targets.target, DECIMAL_MARK)
        )
    if len(names) == len(roles):
        raise DecibanError(
            f"There is no column to learn from in {source.name}, only {listing(names)}. "
            "If it has more, name what separates them with --delimiter."
        )
    unit = None if sample_weight is None else _unit(source, y, sample_weight, kind)
    if sample.is_sparse:
        column = _sparse_column(len(names) - len(roles), declared, notes)
        return Schema((column,), target, weight, named=False, unit=unit, target_kind=kind)
    positions = [position for position in range(len(names)) if position not in roles]
    allowed = _allowed(source, declared, positions)
    guesses = _guesses(source, targets, sample, positions, allowed)
    if _is_one_vector(declared, guesses):
        features = tuple(names[at] for at in positions) if source.named or roles else None
        column = Column(
            "counts", "vector", True, width=len(positions), spread=True, features=features
        )
        if declared == ("embedding",):
            check_embedding_width(len(positions), source.name)
            column = replace(column, name="embedding", kind="embedding")
        return Schema((column,), target, weight, source.named, order, unit, kind)
    check_width(len(positions), source.name)
    speller = Speller(source)
    columns = [
        _column(source, sample, at, guesses[at], allowed.get(at), speller, notes)
        for at in positions
    ]
    _explain(columns, [guesses[at] for at in positions], notes, complete)
    _note_labels_among(columns, getattr(y, "name", None), notes)
    if header_is_data(source) and sum(c.traits.amount and c.name[-1].isdigit() for c in columns):
        notes.add(
            f"The first row of {source.name} was taken as column names, though it holds numbers. "
            "If it is data, add --no-header (header=False in Python)."
        )
    return Schema(tuple(columns), target, weight, source.named, order, unit, kind)


def _unit(source: Source, y: Any, sample_weight: Any, kind: TargetKind) -> float | None:
    """The median of the first weights. Whole ones that start at 1 are numbers of rows."""
    targets = Targets(source, y, sample_weight, Notes(), kind=kind)
    for chunk in source.chunks():
        for first in range(0, chunk.n_rows, SAMPLE_ROWS):
            weights = targets.select(chunk.slice(first, SAMPLE_ROWS))[2]
            if weights is not None and len(weights := np.sort(weights[weights > 0])):
                are_rows = weights[0] == 1 and not (weights % 1).any()
                return 1.0 if are_rows else float(weights[len(weights) // 2])
    return None


def _used_rows(source: Source, targets: Targets, most: int) -> Iterator[Chunk]:
    """The first `most` rows that have a label and a weight."""
    for chunk in source.chunks():
        first = 0
        while first < chunk.n_rows:
            size = max(most, SAMPLE_ROWS)
            used = targets.select(chunk.slice(first, size))[0].slice(0, most)
            first, most = first + size, most - used.n_rows
            if used.n_rows:
                yield used
            if not most:
                return


def _sample(source: Source, targets: Targets, weighted: bool) -> Chunk:
    if not source.sample.n_rows or source.n_rows == 0:
        raise DecibanError(f"There are no rows in {source.name}. Training needs at least one.")
    parts = list(_used_rows(source, targets, SAMPLE_ROWS))
    if not parts and weighted:
        raise DecibanError(
            f"Every row of {source.name} has a weight of zero or no label. "
            "Give at least one labelled row a weight above zero."
        )
    if not parts:
        raise DecibanError(
            f"No row of {source.name} has a label: every one is empty or NaN. Check the target."
        )
    return Chunk(stack([p.data for p in parts], source.names)) if parts[0].is_table else parts[0]


def _allowed(source: Source, declared: Declared, positions: list[int]) -> dict[int, Allowed]:
    if not isinstance(declared, Mapping):
        return dict.fromkeys(positions, declared) if declared else {}
    finder = Finder(source.names, source.name)
    allowed = {locate(source, name, finder): kinds for name, kinds in declared.items()}
    if roles := allowed.keys() - set(positions):
        raise DecibanError(
            f"The column {source.names[roles.pop()]!r} is the target or the weight, so it cannot "
            "be given a kind. Leave it out of --column (columns= in Python)."
        )
    return allowed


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


def _guesses(
    source: Source,
    targets: Targets,
    sample: Chunk,
    positions: list[int],
    allowed: dict[int, Allowed],
) -> dict[int, Guess]:
    if not sample.is_table:
        return dict.fromkeys(positions, Guess(("number", "category", "boolean")))
    if source.bare_text:
        return {0: Guess(("text", "category"))}
    guesses = {}
    for at in positions:
        name, kinds = source.names[at], allowed.get(at, ())
        if len(kinds) == 1 and KINDS[kinds[0]].stored != "matrix":
            guesses[at] = Guess(kinds)
        elif name in source.kinds:
            guesses[at] = Guess((source.kinds[name],))
        else:
            guesses[at] = _guess(source, sample.column(at), at)
    fragile = [at for at in positions if guesses[at].fragile]
    most = min(CHECKED_ROWS, CHECKED_CELLS // max(1, len(fragile)))
    if fragile and sample.n_rows == SAMPLE_ROWS < most:
        tables = [chunk.data.select(fragile) for chunk in _used_rows(source, targets, most)]
        further = stack(tables, [source.names[at] for at in fragile])
        guesses |= {at: _guess(source, further.column(i), at) for i, at in enumerate(fragile)}
    return guesses


def _guess(source: Source, cells: pa.Array, position: int) -> Guess:
    """What the first kind that recognises these cells makes of them."""
    sample = Sample(source, cells, position)
    found = next(filter(None, (kind.recognise(sample) for kind in KINDS.values())))
    if sample.listed and found is not EMPTY and found.kinds[0] != "boolean":
        return Guess(("category", *found.kinds))
    # A remark explains why a column that is nearly of one kind was left to the last ones.
    return replace(found, reason=sample.remark or found.reason) if "text" in found.kinds else found


def _is_one_vector(declared: Declared, guesses: dict[int, Guess]) -> bool:
    if not isinstance(declared, tuple) or not {"vector", "embedding"} & set(declared):
        return False
    numeric = all("number" in found.kinds for found in guesses.values())
    return numeric and not {"number", "boolean"} & set(declared)


def _column(
    source: Source,
    sample: Chunk,
    position: int,
    found: Guess,
    allowed: Allowed | None,
    speller: Speller,
    notes: Notes,
) -> Column:
    name, declared = source.names[position], bool(allowed)
    kind = next((k for k in found.kinds if k in allowed), allowed[0]) if allowed else found.kinds[0]
    traits = KINDS[kind]
    if traits.stored != "numbers":
        cells = Sample(source, sample.column(position), position)
        return traits.describe(Column(name, kind, declared), cells, notes)
    asked = traits.question if traits.continuous and sample.is_table else None
    return Column(name, kind, declared, speller.spelling(position, asked) if asked else None)


def _note_labels_among(columns: list[Column], name: Any, notes: Notes) -> None:
    """fit(frame, frame["label"]) learns the answer from itself, and then seems perfect."""
    if isinstance(name, str) and any(c.name == name and c.kind != "ignore" for c in columns):
        notes.add(
            f"y is called {name!r}, and so is a column that the model learns from. If that column "
            f"holds the labels, drop it from X or pass y={name!r}.",
            lost=True,
        )


def _explain(columns: list[Column], guesses: list[Guess], notes: Notes, complete: bool) -> None:
    """Note the guesses that a user might not expect, once for all the columns that share one."""
    grouped: dict[tuple[str, str], list[str]] = {}
    for column, found in zip(columns, guesses, strict=True):
        blank = column.name.startswith(UNNAMED) and found.reason == EMPTY.reason
        if found.reason and not column.declared and not blank:
            grouped.setdefault((column.kind, found.reason), []).append(column.name)
    for (kind, reason), names in grouped.items():
        action = "Ignored {}" if kind == "ignore" else f"Read {{}} as {kind}"
        which = f"column {names[0]!r}" if len(names) == 1 else f"each of {listing(names)}"
        notes.add(
            f"{action.format(which)}, because {reason}. Declare its kind to change that.",
            lost=not complete and reason == EMPTY.reason,
        )
