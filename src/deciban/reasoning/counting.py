"""Counting how often the levels of some columns, and the presence of some words, go together."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deciban.counts import Tokeniser
from deciban.errors import DecibanError, DecibanWarning, listing
from deciban.kernels.arrays import owners
from deciban.tables import Batch, Coded, Notes, Reading, as_source, infer_schema
from deciban.tables.names import locate


def count_outcomes(
    data: Any, columns: Sequence[Any] | None, words: Mapping[Any, Any], weight: Any
) -> tuple[list[str], dict[tuple[Any, ...], float]]:
    """The names of the variables, and the weight of each combination of their values."""
    source, notes = as_source(data), Notes()

    def named(column: Any) -> str:
        return source.names[locate(source, column)]

    sought = [(named(text), word) for text, some in words.items() for word in _listed(some)]
    texts = {text for text, _ in sought}
    weighing = {named(weight)} if isinstance(weight, str) else set()
    rest = [name for name in source.names if name not in texts | weighing]
    chosen = rest if columns is None else [named(column) for column in _listed(columns)]
    if both := set(chosen) & (texts | weighing):
        raise DecibanError(f"The column {listing(both)} has two roles. Leave it out of columns.")
    if not chosen and not sought:
        raise DecibanError("There is nothing to count. Name some columns or words.")
    kinds: dict[str, tuple[str, ...]] = dict.fromkeys(rest, ("ignore",))
    kinds |= dict.fromkeys(chosen, ("category",)) | dict.fromkeys(texts, ("text",))
    schema = infer_schema(source, kinds, notes, None, weight)
    totals: Counter[tuple[Any, ...]] = Counter()
    for batch in Reading(source, schema, notes, sample_weight=weight):
        variables = [batch.levels(name) for name in chosen]
        variables += [_presence(batch, text, word) for text, word in sought]
        totals.update(_combinations(variables, batch, notes))
    if losses := notes.losses():
        warnings.warn(" ".join(losses), DecibanWarning, stacklevel=3)
    if not totals:
        raise DecibanError(f"No row has a value in each of {listing(chosen)}. Count fewer columns.")
    return [*chosen, *(word for _, word in sought)], dict(sorted(totals.items()))


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | int) else list(names)


def _presence(batch: Batch, column: str, word: str) -> Coded:
    tokeniser = Tokeniser()
    if len(tokens := tokeniser.words(str(word))) != 1:
        raise DecibanError(f"{word!r} is {len(tokens)} words. Give one word at a time.")
    split, codes = tokeniser.split(batch, column), np.zeros(batch.n_rows, np.int32)
    if tokens[0] in split.words:
        codes[owners(split.starts)[split.ids == split.words.index(tokens[0])]] = 1
    return Coded(codes, [False, True])


def _combinations(variables: list[Coded], batch: Batch, notes: Notes) -> dict[Any, float]:
    codes = np.column_stack([variable.codes for variable in variables])
    whole = (codes >= 0).all(axis=1)
    notes.count("incomplete", int((~whole).sum()), "Skipped {n} row{s} with a missing cell.")
    distinct, places = np.unique(codes[whole], axis=0, return_inverse=True)
    sums = np.bincount(places.ravel(), None if batch.weights is None else batch.weights[whole])
    return {
        tuple(variable.values[code] for variable, code in zip(variables, row, strict=True)): total
        for row, total in zip(distinct.tolist(), sums.tolist(), strict=True)
    }
