"""Dense vectors that users bring, such as those of a sentence or image encoder."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.errors import DecibanError
from deciban.tables.arrays import Floats
from deciban.tables.kinds.base import Guess, Sample
from deciban.tables.kinds.vector import Vector, list_entries
from deciban.tables.notes import Notes

if TYPE_CHECKING:
    from deciban.tables.schema import Column

#: The model holds the square of this many numbers, and inverting them costs the cube.
WIDEST = 4096
#: No encoder gives a larger entry, and sums of the squares of much larger ones would overflow.
LARGEST = 1e15


class Embedding(Vector):
    """A row of zeros stands for a missing cell."""

    name, family = "embedding", "discriminant"
    bag = False

    def recognise(self, sample: Sample) -> Guess | None:
        if super().recognise(sample) is None:
            return None
        entries = list_entries(sample.cells, sample.place)[1]
        if not (entries[np.isfinite(entries)] < 0).any():
            return None
        return Guess(("embedding",), "its lists hold negative numbers")

    def describe(self, column: "Column", sample: Sample, notes: Notes) -> "Column":
        column = super().describe(column, sample, notes)
        check_embedding_width(column.width or 0, sample.place)
        return column

    def of_matrix(self, matrix: Any, place: str, notes: Notes, start: int) -> Floats:
        matrix = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)
        broken = ~(np.abs(matrix) <= LARGEST).all(axis=1)
        message = (
            f"Took {{n}} embedding{{s}} in {place} as missing, for an entry that is missing or "
            f"beyond ±{LARGEST:g}."
        )
        partly = int((~np.isnan(matrix[broken]).all(axis=1)).sum())
        notes.count(("not an embedding", place), partly, message, part=start)
        return np.where(broken[:, None], 0.0, matrix) if broken.any() else matrix


def check_embedding_width(width: int, place: str) -> None:
    if width > WIDEST:
        raise DecibanError(
            f"The embeddings in {place} have {width:,} entries, and the limit is {WIDEST:,}. "
            "Shorten them first, for example to their principal components."
        )
