"""Fingerprints of rows, and a count of some of them among all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deciban.counts import Counts, Measure, Saved, Tally, Vocabulary
from deciban.counts.ledger import (  # noqa: F401  # moved
    Fingerprints,
    cell_fingerprints,
    entry_fingerprints,
    mixed,
    row_fingerprints,
)
from deciban.counts.levels import tally_codes
from deciban.families import Family
from deciban.forms import Form
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Column
from deciban.views.tokens import tokeniser_of


def item_fingerprints(batch: Batch, column: Column) -> tuple[Fingerprints, Ints]:
    """A number for each entry of a vector or bigram of a text, and where each row's items start.

    Those of a text hold only within the batch.
    """
    if column.stored == "text":
        split = tokeniser_of(column).split(batch, column.name)
        words: Fingerprints = split.ids.astype(np.uint64) + np.uint64(1)
        following = np.roll(words, -1)
        following[split.starts[1:][np.diff(split.starts) > 0] - 1] = 0
        return mixed(words << np.uint64(32) | following), split.starts
    return entry_fingerprints(batch, column)


@dataclass(frozen=True, kw_only=True, repr=False)
class EqualRows(Family, Measure[Tally]):
    """Counts the rows that have one of some fingerprints. It is a view only to join a count."""

    name = "equal rows"
    kinds = ()

    read: tuple[Column, ...]
    #: The fingerprints, sorted, as bytes so that the measure can be hashed.
    wanted: bytes

    @classmethod
    def of(cls, batch: Batch, columns: Sequence[Column]) -> "EqualRows":
        return cls(
            read=tuple(columns), wanted=np.unique(row_fingerprints(batch, columns)).tobytes()
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.read)

    def measures(self, column: Column) -> list["EqualRows"]:
        return [self]

    def forms(self, column: Column, counts: Counts) -> list[Form]:
        return []

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        wanted, fingerprints = (
            np.frombuffer(self.wanted, np.uint64),
            row_fingerprints(batch, self.read),
        )
        hit = wanted.take(wanted.searchsorted(fingerprints), mode="clip") == fingerprints
        codes = np.full(batch.n_rows, -1)
        found, codes[hit] = np.unique(fingerprints[hit], return_inverse=True)
        return tally_codes(codes, list(map(str, found.tolist())), batch, labels, n_classes)

    def empty(self, n_classes: int) -> Tally:
        return Tally.empty(0, n_classes, Vocabulary())

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        return Tally.restore_tokens(saved, 1, n_classes)

    def totals(self, counts: Counts, batch: Batch) -> tuple[Floats, Floats]:
        """For each row of the sample, the weight of its equals: in its own class, and in all."""
        counted = counts[self]
        assert counted.vocabulary is not None and batch.labels is not None
        fingerprints = list(map(str, row_fingerprints(batch, self.read).tolist()))
        ids = counted.vocabulary.word_ids(fingerprints)
        return counted.at(ids, counts.positions_of(batch.labels)), counted.sums(ids)
