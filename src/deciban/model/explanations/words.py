"""A text's or a vector's score taken apart, into a term for each word or entry."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from deciban.counts import TokensOf
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints, owners
from deciban.model.explanations.terms import Comparison, Findings, Terms, summed_scores
from deciban.tables import Batch, Column

#: The value of the item that holds what a text or a vector scores before any of its tokens.
BASELINE = "(baseline)"


def has_words(measure: TokensOf) -> bool:
    """Whether its tokens are words or runs of words, and not characters or a vector's entries."""
    return measure.width is None and measure.tokeniser.mode != "characters"


def token_terms(
    column: Column, forms: list[TokenSum], batch: Batch, comparison: Comparison
) -> Iterator[Terms]:
    measure = forms[0].measure if forms else TokensOf(column.name, width=column.width)
    found = [_Tokens.of(form, batch, comparison) for form in forms]
    if forms and has_words(measure):
        parts = [_by_word(found, batch)]
    else:
        parts = [_by_token(column, tokens) for tokens in found]
    yield from parts
    rows, listed = np.arange(batch.n_rows), np.zeros(batch.n_rows, bool)
    for part in parts:
        listed[part.rows] = True
    present = measure.present(batch)
    if fixed := [_without_tokens(form) for form in forms if form.constant is not None]:
        decibans = comparison.of(summed_scores(fixed, batch, len(fixed[0].counted.rows)), rows)
        yield Terms.alike(column.name, rows[present], decibans[present], BASELINE, "")
        listed |= present
    for silent, note in [(~listed & ~present, "missing"), (~listed & present, "no evidence")]:
        yield Terms.alike(column.name, rows[silent], np.zeros(silent.sum()), None, note)


def _without_tokens(form: TokenSum) -> TokenSum:
    return replace(form, scores=lambda ids: np.zeros((len(ids), len(form.counted.rows))))


@dataclass(frozen=True, eq=False)
class _Tokens:
    """Each row's distinct known tokens, by their ids in the form."""

    form: TokenSum
    rows: Ints
    ids: Ints
    amounts: Floats
    decibans: Floats

    @classmethod
    def of(cls, form: TokenSum, batch: Batch, comparison: Comparison) -> "_Tokens":
        bags, counted_ids = form.bags(batch)
        rows, ids, values = bags.items()
        distinct, lines = np.unique(ids, return_inverse=True)
        distinct = distinct if counted_ids is None else counted_ids[distinct]
        scores, width = form.rows(distinct), max(len(distinct), 1)
        known = scores[lines, -1] > 0
        keys, merged = np.unique((rows * width + lines)[known], return_inverse=True)
        (rows, lines), amounts = np.divmod(keys, width), _sums(merged, values[known], len(keys))
        divisors = np.maximum(_sums(rows, amounts, batch.n_rows), 1) ** form.power
        decibans = amounts / divisors[rows] * comparison.of(scores, lines, rows)
        return cls(form, rows, distinct[lines], amounts, decibans)


def _sums(places: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(places, values, size).astype(np.float64)


def _times(amount: float) -> str:
    return "" if amount == 1 else f"×{amount:,.6g}"


def _by_token(column: Column, found: _Tokens) -> Terms:
    measure = found.form.measure

    def describe(items: Ints) -> Findings:
        tokens = measure.spell(found.form.counted, found.ids[items], column.features)
        amounts = np.ones(len(items)) if measure.weighting == "log" else found.amounts[items]
        return list(zip(tokens, map(_times, amounts.tolist()), strict=True))

    return Terms(column.name, found.rows, found.decibans, describe)


def _by_word(found: list[_Tokens], batch: Batch) -> Terms:
    """One term per distinct word of each row. A run of words shares its evidence among them."""
    measure = found[0].form.measure
    split = measure.tokeniser.split(batch, measure.column)
    width = max(len(split.words), 1)
    keys, times = np.unique(owners(split.starts) * width + split.ids, return_counts=True)
    decibans, known = np.zeros(len(keys)), np.zeros(len(keys), bool)
    for tokens in found:
        vocabulary = tokens.form.counted.vocabulary
        assert vocabulary is not None
        # The last place takes the words that the vocabulary lacks.
        in_split = np.zeros(len(vocabulary.words) + 1, np.int64)
        in_split[vocabulary.word_ids(split.words)] = np.arange(len(split.words))
        for words in vocabulary.grams(tokens.ids).T:
            places = keys.searchsorted(tokens.rows * width + in_split[words])
            with np.errstate(invalid="ignore"):
                decibans += _sums(places, tokens.decibans / vocabulary.order, len(keys))
            known[places] = True

    def describe(items: Ints) -> Findings:
        cells = (keys[items] % width).tolist(), known[items].tolist(), times[items].tolist()
        return [
            (split.words[word], _times(n) if is_known else "unknown")
            for word, is_known, n in zip(*cells, strict=True)
        ]

    return Terms(measure.column, keys // width, decibans, describe)
