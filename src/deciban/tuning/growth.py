"""Keeping the n-grams of a large text column within memory."""

import numpy as np

from deciban.counts import Vocabulary
from deciban.tables import Batch, Column, Notes
from deciban.views.tokens import TOKENISER

#: The memory for the counts of one column's n-grams beyond its words.
NGRAM_BYTES = 400 << 20
#: An n-gram's key and its place in the hash table.
_BYTES_PER_KEY = 48


def affordable_order(column: Column, batch: Batch, growth: float, wanted: int, notes: Notes) -> int:
    """The longest n-grams, up to `wanted`, whose counts should fit for `growth` times these rows.

    The number of distinct n-grams grows as a power of the rows (Heaps' law), which is read from
    the growth between half of the sample and all of it.
    """
    if column.stored != "text":
        return wanted
    assert batch.labels is not None
    each = 8 * len(batch.labels.values) + _BYTES_PER_KEY
    split = TOKENISER.split(batch, column.name)
    # A table that is counted in one go is never copied in order to grow.
    budget = NGRAM_BYTES * (2 if growth == 1 else 1)
    if len(split.ids) * growth * each * (wanted - 1) <= budget:
        return wanted
    size = 0.0
    for order in range(2, wanted + 1):
        ids = Vocabulary(split.index, order).sequence_ids(split.ids, split.starts, grow=True)
        whole, half = ids.max() + 1, max(ids[: len(ids) // 2 + 1].max() + 1, 1)
        size += each * whole * growth ** min(np.log2(max(whole / half, 1)), 1)
        if size > budget:
            notes.add(
                f"Runs of {order} words in column {column.name!r} were not counted, because they "
                f"would take about {size / 2**30:,.1f} GB. To count them all the same, declare "
                f"the column as Multinomial(ngrams={order})."
            )
            return order - 1
    return wanted
