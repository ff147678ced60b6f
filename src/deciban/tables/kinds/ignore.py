"""Columns that are not learned from."""

import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.kinds.base import Guess, Kind, Sample
from deciban.tables.strings import UNNAMED, is_gap

EMPTY = Guess(("ignore", "number", "text"), "it is empty", fragile=True)
ID_REASON = "it looks like a row id"


class Ignore(Kind):
    name, stored = "ignore", "nothing"

    def recognise(self, sample: Sample) -> Guess | None:
        cells, sort = sample.cells, sample.cells.type
        if cells.null_count == len(cells):
            return EMPTY
        if sample.name.startswith(UNNAMED) and cells.null_count > 0.95 * len(cells):
            return Guess(("ignore", "text"), "it has no name and is nearly empty")
        of_words = arrays.is_list(sort) and arrays.is_string(sort.value_type)
        if pa.types.is_nested(sort) and not of_words:
            return Guess(("ignore", "category"), "it holds nested values")
        # The first cells nearly always spare a look at the rest.
        first = cells[:20].to_pylist() if arrays.is_string(sort) or of_words else [True]
        if all(not cell or is_gap(str(cell)) for cell in first) and not sample.filled[0]:
            return EMPTY
        return None
