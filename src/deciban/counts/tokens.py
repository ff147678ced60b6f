"""Counting the n-grams of a text, or the entries of a vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from deciban.counts.base import Measure, class_weights, originals
from deciban.counts.saved import Saved
from deciban.counts.tally import Tally
from deciban.counts.vocabulary import Vocabulary
from deciban.errors import DecibanError
from deciban.kernels import tokens
from deciban.kernels.arrays import Flags, Ints, byte_lengths, owners
from deciban.kernels.bags import Bags, distinct, holders
from deciban.kernels.codes import recoded
from deciban.kernels.indexes import WordIndex, WordList
from deciban.tables import Batch

#: How much a token counts in its row: as often as it occurs; once; once, over the root of the
#: row's distinct tokens; or, in a vector of proportions, minus the log of its share.
Weighting = Literal["counts", "binary", "unit", "log"]

#: Proportions are often rounded to two places, so they may miss a sum of one by this much.
PROPORTION_SLACK = 0.02


@dataclass(frozen=True)
class Tokeniser:
    """How a text becomes words. A pattern is matched against the lower-cased text."""

    mode: tokens.Mode = "words"
    stop_words: tuple[str, ...] = ()
    pattern: str | None = None
    version: int = tokens.LATEST

    @property
    def joiner(self) -> str:
        """What stands between the words of an n-gram when it is written out."""
        return "" if self.mode == "characters" else " "

    @cached_property
    def compiled_pattern(self) -> Any:
        import regex

        try:
            return regex.compile(self.pattern)
        except (regex.error, TypeError) as error:
            raise DecibanError(
                f"The pattern {self.pattern!r} is not a regular expression ({error}). "
                r"Give one that matches a token, such as '\w+'."
            ) from error

    @cached_property
    def _stopped(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    def folded(self, text: str) -> str:
        return tokens.folded(text, self.version)

    def words(self, text: str) -> list[str]:
        if self.pattern is None:
            found = tokens.tokens_of(text, self.mode, self.version).words
        else:
            found = [m[0] for m in self.compiled_pattern.finditer(self.folded(text)) if m[0]]
        return [word for word in found if word not in self._stopped] if self.stop_words else found

    def listed(self, text: str) -> WordList:
        """`words`, which need not become Python strings."""
        if self.pattern is None and not self.stop_words:
            return tokens.tokens_of(text, self.mode, self.version)
        return WordList(self.words(text))

    def split(self, batch: Batch, column: str) -> tokens.Split:
        """The words of every row. A batch is split once, however many views read it."""
        if (self, column) not in batch.cache:
            texts = batch.text(column)
            if self.pattern is None:
                split = tokens.split(texts, self.mode, self.version)
                batch.cache[self, column] = self._without_stop_words(split)
            else:
                batch.cache[self, column] = tokens.split_with(self.words, texts)
        return batch.cache[self, column]  # type: ignore[no-any-return]

    def _without_stop_words(self, split: tokens.Split) -> tokens.Split:
        if not self.stop_words:
            return split
        wanted = np.array([word not in self._stopped for word in split.words], bool)
        kept = wanted[split.ids]
        return tokens.Split(
            WordIndex(word for word in split.words if word not in self._stopped),
            (np.cumsum(wanted, dtype=np.int32) - 1)[split.ids[kept]],
            np.concatenate([[0], np.cumsum(kept)])[split.starts],
        )


@dataclass(frozen=True)
class TokensOf(Measure[Tally]):
    """The n-grams of one order in a text column or, given a `width`, the entries of a vector."""

    column: str
    weighting: Weighting = "counts"
    tokeniser: Tokeniser = Tokeniser()
    order: int = 1
    width: int | None = None

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Tally:
        # Tuning reads the bags again, beside the counts that have this vocabulary.
        batch.cache[self] = bags, vocabulary = self.bags(batch)
        weights = batch.weights
        if self.weighting == "unit":
            lengths = np.sqrt(np.maximum(np.diff(bags.starts), 1))
            weights = (1.0 if weights is None else weights) / lengths
        rows = class_weights(batch, labels, n_classes, self.present(batch))
        found = Tally.counting(bags, labels, n_classes, weights, rows, vocabulary)
        return found if vocabulary is None else found.held_by(holders(bags, originals(batch)))

    def bags(self, batch: Batch) -> tuple[Bags, Vocabulary | None]:
        """Each row's tokens, numbered by a new vocabulary of this batch alone."""
        if self.width is not None:
            return self.weighed(self.entries(batch)), None
        split = self.tokeniser.split(batch, self.column)
        vocabulary = Vocabulary(split.index, self.order)
        ids = vocabulary.sequence_ids(split.ids, split.starts, grow=True)
        return self.weighed(Bags(split.starts, ids, len(vocabulary))), vocabulary

    def bags_in(self, vocabulary: Vocabulary | None, batch: Batch) -> Bags:
        """Each row's tokens, by their ids in some counts."""
        if vocabulary is None:
            return self.weighed(self.entries(batch))
        split = self.tokeniser.split(batch, self.column)
        words = recoded(vocabulary.word_ids(split.index), split.ids)
        ids = vocabulary.sequence_ids(words, split.starts)
        return self.weighed(Bags(split.starts, ids, len(vocabulary)))

    def entries(self, batch: Batch) -> Bags:
        """The rows of a vector column."""
        matrix = batch.vector(self.column)
        values = matrix.data
        if values.dtype not in (np.float64, np.float32, np.int64):
            values = values.astype(np.float64)
        if self.weighting == "log":
            rows = owners(matrix.indptr)
            sums, usable = np.bincount(rows, values)[rows], self.present(batch)[rows]
            values = np.log(np.divide(sums, values, out=np.ones(len(values)), where=usable))
        return Bags(matrix.indptr, matrix.indices, matrix.shape[1], values)

    def weighed(self, bags: Bags) -> Bags:
        """The bags with each token once, where the weighting asks for that."""
        return distinct(bags) if self.weighting in ("binary", "unit") else bags

    def present(self, batch: Batch) -> Flags:
        """The rows that count: a text that is not empty, or true proportions, or any counts."""
        if self.width is None:
            return byte_lengths(batch.text(self.column)) > 0
        if self.weighting != "log":
            return np.ones(batch.n_rows, bool)
        matrix = batch.vector(self.column)
        rows = owners(matrix.indptr)
        positive = np.bincount(rows, matrix.data > 0, batch.n_rows) == self.width
        sums = np.bincount(rows, matrix.data, batch.n_rows)
        return np.asarray(positive & (np.abs(sums - 1) <= PROPORTION_SLACK))

    def strays(self, batch: Batch) -> Ints:
        """The rows that should be proportions and are not, though they are not missing either."""
        if self.weighting != "log":
            return np.zeros(0, np.intp)
        return np.flatnonzero((batch.vector(self.column).sum(axis=1) > 0) & ~self.present(batch))

    def spell(self, counted: Tally, ids: Ints, names: Sequence[str] | None = None) -> list[str]:
        """Tokens as text. The entries of a vector go by their `names`, or by their positions."""
        if counted.vocabulary is not None:
            return counted.vocabulary.spell(ids, self.tokeniser.joiner)
        return [names[i] if names else str(i) for i in ids.tolist()]

    def orders(self, lowest: int, highest: int) -> tuple["TokensOf", ...]:
        """This measure for each order in a range. A vector has only one."""
        if self.width is not None:
            return (self,)
        return tuple(replace(self, order=order) for order in range(lowest, highest + 1))

    def empty(self, n_classes: int) -> Tally:
        if self.width is not None:
            return Tally.empty(self.width, n_classes)
        return Tally.empty(0, n_classes, Vocabulary(order=self.order))

    def restore(self, saved: Saved, n_classes: int) -> Tally:
        if self.width is not None:
            return Tally.restore(saved, self.width, n_classes)
        return Tally.restore_tokens(saved, self.order, n_classes)
