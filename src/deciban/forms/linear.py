"""A score that is linear in a dense vector."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Counts, Tokeniser
from deciban.counts.vectors import VectorsOf
from deciban.forms.base import Form
from deciban.forms.terms import Comparison, Items, Terms
from deciban.forms.words import Words
from deciban.kernels.arrays import Floats
from deciban.kernels.threads import ONE_BLAS_THREAD
from deciban.tables import Batch, Schema

#: The values of the items for a vector, and for what a text means beyond its single words.
EMBEDDING, MEANING = "(embedding)", "(meaning)"


@dataclass(frozen=True, eq=False)
class Linear(Form):
    """vector · slopes + constant, with slopes (width, classes). A missing cell scores 0.

    `tokeniser` finds the words among which a text's evidence is shown. `shared` is the term of the
    log density that no class depends on.
    """

    measure: VectorsOf
    slopes: Floats
    constant: Floats
    tokeniser: Tokeniser | None = None
    shared: Callable[[Floats], Floats] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.measure.column,)

    @property
    def key(self) -> Hashable:
        return self.measure

    def weighted(self, weights: Floats) -> "Linear":
        return Linear(self.measure, self.slopes * weights, self.constant * weights, self.tokeniser)

    def plus(self, other: "Linear") -> "Linear":
        slopes, constant = self.slopes + other.slopes, self.constant + other.constant
        return replace(self, slopes=slopes, constant=constant, shared=None)

    def at(self, vectors: Floats) -> Floats:
        """The scores of some vectors: (vectors, classes)."""
        return np.asarray(vectors @ self.slopes + np.outer(vectors.any(axis=1), self.constant))

    @ONE_BLAS_THREAD
    def add(self, batch: Batch, scores: Floats) -> None:
        scores += self.at(self.measure.vectors(batch))

    def add_shared(self, batch: Batch, scores: Floats) -> None:
        if self.shared is not None:
            present = self.measure.present(batch)
            scores[present] += self.shared(self.measure.vectors(batch)[present])[:, None]

    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        cell = row[self.measure.column]
        if cell is None:
            return None
        vectors = np.array([cell]) if self.measure.encoder is None else self.measure.encoded([cell])
        return self.at(vectors)[0].tolist()  # type: ignore[no-any-return]

    def terms(self, schema: Schema, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        encoder, rows = self.measure.encoder, np.flatnonzero(self.measure.present(batch))
        rest = comparison.of(self.at(self.measure.vectors(batch)))
        if encoder and self.tokeniser and len(rows) and encoder.has_words:
            yield (words := self._by_word(batch, comparison))
            rest -= np.bincount(words.rows, words.decibans, batch.n_rows)
        yield Terms.alike(rows, rest[rows], MEANING if encoder else EMBEDDING, "")

    def _by_word(self, batch: Batch, comparison: Comparison) -> Terms:
        """A text's vector is a sum over its words, and so its score is too."""
        encoder, tokeniser, column = self.measure.encoder, self.tokeniser, self.measure.column
        assert encoder is not None and tokeniser is not None
        listed, texts = Words.of(tokeniser, batch, column), batch.text(column).to_pylist()
        split, shares = listed.split, list[tuple[int, int, float]]()
        for row in np.flatnonzero(self.measure.present(batch)).tolist():
            words, parts = encoder.by_word(texts[row], tokeniser.words)
            decibans = comparison.of(parts @ self.slopes, rows=np.full(len(words), row))
            own = split.ids[split.starts[row] : split.starts[row + 1]].tolist()
            ids = {split.words[word]: word for word in own}
            found = zip(words, decibans.tolist(), strict=True)
            shares += [(row, ids[word], share) for word, share in found if word in ids]
        rows, word_ids, decibans = np.array(shares).reshape(-1, 3).T
        return listed.terms(rows.astype(np.intp), word_ids.astype(np.intp), decibans)

    def items(self, schema: Schema, counts: Counts) -> Iterator[Items]:
        # The mean of a linear score over a class is its score at the mean.
        counted = counts[self.measure]
        yield Items(counted.means().T @ self.slopes + self.constant, np.diag(counted.rows))

    @property
    def refusal(self) -> str | None:
        if self.measure.encoder is None:
            return None
        return (
            f"Column {self.measure.column!r} is read by a sentence encoder, which runs only in "
            "Python. To export, store each text's vector in a column and train on that, as the "
            "kind 'embedding', or train without meaning."
        )
