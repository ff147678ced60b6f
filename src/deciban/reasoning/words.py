"""The probabilities of words, of next words and of sentences, counted from a text."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from deciban.counts import Tokeniser
from deciban.display.html import notebook
from deciban.display.pictures import Bar, Bars
from deciban.errors import DecibanError, DecibanTypeError
from deciban.families.options import LONGEST_NGRAM, amount, whole

Context = tuple[str, ...]

_MOST_SHOWN = 10


class Words:
    """A model of language: P(word | the words before) = (count + alpha) / (total + alpha·V).

    Args:
        texts: A text, several texts, or a mapping from word to count. No run of words crosses
            from one text into the next.
        alpha: What is added to every count. A word that was never seen has a count of 0.
        ngrams: In a sentence, each word depends on the `ngrams - 1` words before it.
        vocabulary: Words that count towards V although the texts lack them.
        punctuation: Whether marks are words too.

    >>> words = Words("the cat sat on the mat")
    >>> words.probability("cat"), words.probability("cat", after="the")
    (0.16666666666666666, 0.5)
    """

    def __init__(
        self,
        texts: str | Iterable[str] | Mapping[str, float],
        *,
        alpha: float = 0.0,
        ngrams: int = 1,
        vocabulary: Iterable[str] = (),
        punctuation: bool = False,
    ) -> None:
        self.alpha = amount(alpha, "alpha")
        self.ngrams = whole(ngrams, "ngrams", 1, LONGEST_NGRAM)
        self._tokeniser = Tokeniser("punctuation" if punctuation else "words")
        self._runs: list[tuple[list[str], float]]
        if isinstance(texts, Mapping):
            counts = {text: amount(n, f"The count of {text!r}") for text, n in texts.items()}
            self._runs = list(zip(self._split(counts), counts.values(), strict=True))
        else:
            self._runs = [(words, 1) for words in self._split(texts)]
        self._followers: dict[int, dict[Context, Counter[str]]] = {}
        #: How often each word occurs.
        self.counts = self._after(())
        if not self.counts.total():
            raise DecibanError("There are no words in the text. Give one that has some.")
        declared = [word for words in self._split(vocabulary) for word in words]
        #: The distinct words, whose number is V.
        self.vocabulary = sorted({*self.counts, *declared})
        self._totals: dict[Context, float] = {}

    def _split(self, texts: Any) -> list[list[str]]:
        listed = [texts] if isinstance(texts, str) or not np.iterable(texts) else list(texts)
        for text in listed:
            if not isinstance(text, str):
                raise DecibanTypeError(
                    f"{text!r} is not a text. Give strings; for a file, give its contents."
                )
        return [self._tokeniser.words(text) for text in listed]

    def _after(self, context: Context) -> Counter[str]:
        """How often each word follows these."""
        if (n := len(context)) not in self._followers:
            followers: dict[Context, Counter[str]] = defaultdict(Counter)
            for words, weight in self._runs:
                for i in range(n, len(words)):
                    followers[tuple(words[i - n : i])][words[i]] += weight  # type: ignore[assignment]
            self._followers[n] = dict(followers)
        return self._followers[n].get(context) or Counter()

    def _total(self, context: Context) -> float:
        if context not in self._totals:
            self._totals[context] = self._after(context).total() + self.alpha * len(self.vocabulary)
        return self._totals[context]

    def _chance(self, word: str, context: Context) -> float:
        return (self._after(context)[word] + self.alpha) / (self._total(context) or 1)

    def _context(self, after: str) -> Context:
        context = tuple(word for words in self._split(after) for word in words)
        if not self._total(context):
            raise DecibanError(
                f"No word ever follows {after!r} in the text, so the next one has no probability. "
                "Give an alpha above 0, or fewer words."
            )
        return context

    def probability(self, word: str, after: str = "") -> float:
        """The probability of a word, or that it is the next `after` one or more others."""
        if len(found := [token for words in self._split(word) for token in words]) != 1:
            raise DecibanError(
                f"{word!r} is {len(found)} words. Give one, or ask for a sentence's likelihood."
            )
        return self._chance(found[0], self._context(after))

    def probabilities(self, after: str = "") -> dict[str, float]:
        """Every word that is possible, anywhere or `after` others, with the likeliest first."""
        context = self._context(after)
        chances = [(word, self._chance(word, context)) for word in self.vocabulary]
        return {word: p for word, p in sorted(chances, key=lambda pair: -pair[1]) if p}

    def log_likelihood(self, sentences: str | Iterable[str]) -> float:
        """The natural log of `likelihood`, which does not round to 0 on a long text."""
        chances = [
            self._chance(word, tuple(words[max(i + 1 - self.ngrams, 0) : i]))
            for words in self._split(sentences)
            for i, word in enumerate(words)
        ]
        return math.fsum(map(math.log, chances)) if all(chances) else -math.inf

    def likelihood(self, sentences: str | Iterable[str]) -> float:
        """The probability of a sentence's words, in order; or of several sentences together."""
        return math.exp(self.log_likelihood(sentences))

    def _repr_html_(self) -> str:
        likeliest = list(self.probabilities().items())[:_MOST_SHOWN]
        bars = [Bar(word, p, f"{p:.4g}") for word, p in likeliest]
        return notebook(repr(self).strip("<>"), Bars("The likeliest words", bars, "Probability"))

    def __repr__(self) -> str:
        return f"<Words: {self.counts.total():,.12g} words, {len(self.vocabulary):,} distinct>"
