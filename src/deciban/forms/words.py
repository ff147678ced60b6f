"""Evidence laid on the words of a text, whichever forms it comes from."""

from dataclasses import dataclass

import numpy as np

from deciban.counts import Tokeniser, TokensOf, Vocabulary
from deciban.forms.terms import Findings, Terms
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.kernels.tokens import Split
from deciban.tables import Batch

#: The row, id and decibans of each of some pieces of evidence.
Shares = tuple[Ints, Ints, Floats]


def repeats(amount: float) -> str:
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
            return [(spelled[i], repeats(n)) for i, n in pairs]

        unknown, runs = np.bincount(places, minlength=size) == 0, (self.tokeniser, 1)
        return Terms(runs, owner, sums(places, decibans, size), describe, unknown, "unknown", runs)


def shared_among_words(
    measure: TokensOf, vocabulary: Vocabulary, batch: Batch, words: Words, runs: Shares
) -> Shares:
    """The row, word and decibans of each share, from those of each run of characters.

    A run's evidence is shared evenly among its occurrences in the row, and then among the
    characters of each that are not spaces.
    """
    rows, ids, decibans = runs
    split = measure.tokeniser.split(batch, measure.column)
    found = vocabulary.sequence_ids(vocabulary.word_ids(split.index)[split.ids], split.starts)
    row_of, size = owners(split.starts).astype(np.int64), len(vocabulary)
    keys, wanted = rows.astype(np.int64) * size + ids, row_of * size + found
    order = keys.argsort()
    firsts = np.flatnonzero((found >= 0) & np.isin(wanted, keys))
    run = order[keys[order].searchsorted(wanted[firsts])]
    lengths = np.array([0 if token == " " else len(token) for token in split.words], int)[split.ids]
    characters = firsts[:, None] + np.arange(measure.order)
    inked = lengths[characters] > 0
    shares = decibans[run] / np.bincount(run)[run] / inked.sum(axis=1)
    # The words of a text are its characters without the spaces, so a count of those finds the word.
    ends = np.cumsum(np.array(list(map(len, words.split.words)), int)[words.split.ids])
    places = ends.searchsorted(lengths.cumsum()[characters[inked]])
    return row_of[characters[inked]], words.split.ids[places], shares.repeat(inked.sum(axis=1))
