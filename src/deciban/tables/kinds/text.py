"""Text, which is counted by its words."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from deciban.kernels.tokens import LATEST
from deciban.tables import arrays
from deciban.tables.kinds.base import Guess, Kind, Origin, Sample, Unusual
from deciban.tables.notes import Notes
from deciban.tables.strings import as_text

if TYPE_CHECKING:
    from deciban.tables.schema import Column


class Text(Kind):
    name, stored, family = "text", "text", "multinomial"
    bag = True

    def recognise(self, sample: Sample) -> Guess | None:
        words = sample.mean_words
        fits = (
            arrays.is_list(sample.cells.type)
            or (words >= 2 and sample.distinct_share > 0.5)
            or (words >= 1.5 and sample.all_differ)
            # Sentences are text even where many of them repeat.
            or (words >= 5 and len(set(sample.filled[0])) > 30)
        )
        return Guess(("text", "category")) if fits else None

    def describe(self, column: "Column", sample: Sample, notes: Notes) -> "Column":
        return replace(column, tokeniser=LATEST)

    def cast(self, cells: pa.Array, at: Origin) -> pa.Array:
        return as_text(cells)

    @staticmethod
    def cast_cell(cell: Any) -> str | None:
        if cell is None or (type(cell) is str and (cell.isascii() or cell.isprintable())):
            return cell
        raise Unusual
