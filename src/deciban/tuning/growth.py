"""Keeping the n-grams of a large text column within memory."""

import math

import numpy as np

from deciban.counts import Vocabulary
from deciban.counts.entries import is_sparse
from deciban.kernels.arrays import Ints, owners
from deciban.tables import Batch, Column, Notes
from deciban.views.tokens import tokeniser_of

#: The memory for the counts of one column's n-grams beyond its words.
NGRAM_BYTES = 400 << 20
#: An n-gram's key and its place in the hash table.
_BYTES_PER_KEY = 48
_ENOUGH_TO_PROJECT = 2000
#: With more characters than this, words alone do as well. The second bounds the work of tuning.
_MOST_CHARACTERS, _MOST_CHARACTERS_BY_CLASSES = 3_000_000, 200_000_000


def affords_characters(column: Column, batch: Batch, growth: float, n_classes: int) -> bool:
    """Whether `growth` times these rows are little enough text to gain from runs of characters."""
    import pyarrow.compute as pc

    size = growth * (pc.sum(pc.utf8_length(batch.text(column.name))).as_py() or 0)
    return size <= min(_MOST_CHARACTERS, _MOST_CHARACTERS_BY_CLASSES / n_classes)


def _bytes(n_ngrams: float, n_entries: float, n_classes: int) -> float:
    sparse = is_sparse(int(n_ngrams), n_classes, int(n_entries))
    return n_ngrams * _BYTES_PER_KEY + (16 * n_entries if sparse else 8 * n_ngrams * n_classes)


def _grown(values: Ints, growth: float) -> float:
    """How many distinct values there would be among `growth` times as many.

    That grows as a power (Heaps' law), which is read from the first half and the whole.
    """
    parts = values[: len(values) // 2], values
    half, whole = (1 + np.count_nonzero(np.diff(np.sort(part))) for part in parts)
    return float(whole * growth ** math.log2(min(whole / half, 2)))


def affordable_order(column: Column, batch: Batch, growth: float, wanted: int, notes: Notes) -> int:
    """The longest n-grams, up to `wanted`, whose counts fit for `growth` times these rows."""
    assert batch.labels is not None
    n_classes = len(batch.labels.values)
    split = tokeniser_of(column).split(batch, column.name)
    # A table that is counted in one go is never copied in order to grow.
    budget = NGRAM_BYTES * (2 if growth == 1 else 1)
    most = len(split.ids) * growth
    if _bytes(most, most, n_classes) * (wanted - 1) <= budget:
        return wanted
    if batch.n_rows > 2 * _ENOUGH_TO_PROJECT:
        # Projections from few rows err on the high side, so only a refusal needs them all.
        some = batch.take(slice(None, None, batch.n_rows // _ENOUGH_TO_PROJECT))
        more = growth * batch.n_rows / some.n_rows
        if affordable_order(column, some, more, wanted, Notes()) == wanted:
            return wanted
    size = 0.0
    for order in range(2, wanted + 1):
        ids = Vocabulary(split.index, order).sequence_ids(split.ids, split.starts, grow=True)
        keys = ids.astype(np.int64) * n_classes + batch.labels.codes[owners(split.starts)]
        size += _bytes(_grown(ids[ids >= 0], growth), _grown(keys[ids >= 0], growth), n_classes)
        if size > budget:
            notes.add(
                f"Runs of {order} words in column {column.name!r} were not counted, because they "
                f"would take about {size / 2**30:,.1f} GB. To count them all the same, declare "
                f"the column as Multinomial(ngrams={order})."
            )
            return order - 1
    return wanted
