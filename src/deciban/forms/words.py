"""Evidence laid on the words of a text, whichever forms it comes from."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import Tokeniser
from deciban.forms.terms import Findings, Terms
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.tokens import Split
from deciban.tables import Batch


def times(amount: float) -> str:
    return "" if amount == 1 else f"×{amount:,.6g}"


def sums(places: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(places, values, size).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Words:
    """The distinct words of each row, as rising keys: row × words of the batch + word."""

    tokeniser: Tokeniser
    split: Split
    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, tokeniser: Tokeniser, batch: Batch, column: str) -> "Words":
        if (key := (cls, tokeniser, column)) not in batch.cache:
            split = tokeniser.split(batch, column)
            keys = owners(split.starts).astype(np.int64) * len(split.words) + split.ids
            batch.cache[key] = cls(tokeniser, split, *np.unique(keys, return_counts=True))
        return batch.cache[key]  # type: ignore[no-any-return]

    def terms(self, rows: Ints, words: Ints, decibans: Floats) -> Terms:
        """A term per word of each row, from shares of evidence for these words of `split`."""
        spelled, size = self.split.words, len(self.keys)
        places = self.keys.searchsorted(rows.astype(np.int64) * len(spelled) + words)
        owner, word = np.divmod(self.keys, max(len(spelled), 1))

        def describe(items: Ints) -> Findings:
            pairs = zip(word[items].tolist(), self.counts[items].tolist(), strict=True)
            return [(spelled[i], times(n)) for i, n in pairs]

        unknown, runs = np.bincount(places, minlength=size) == 0, (self.tokeniser, 1)
        return Terms(runs, owner, sums(places, decibans, size), describe, unknown, "unknown", runs)
