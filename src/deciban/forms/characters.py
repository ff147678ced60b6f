"""Laying the evidence of runs of characters on the words that they lie in."""

import numpy as np

from deciban.counts import TokensOf, Vocabulary
from deciban.forms.words import Words
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.tables import Batch


def shared_among_words(
    measure: TokensOf,
    vocabulary: Vocabulary,
    batch: Batch,
    words: Words,
    runs: tuple[Ints, Ints, Floats],
) -> tuple[Ints, Ints, Floats]:
    """The row, word and decibans of each share, from the row, id and decibans of each run.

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
