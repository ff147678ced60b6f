"""The estimator that users hold."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from deciban.authorship.attribution import Attribution, attribution
from deciban.authorship.calibration import NAMED, ErrorRates, Verdicts
from deciban.authorship.corpus import Background, FilePath, Known, as_texts, as_works
from deciban.authorship.method import method_of
from deciban.authorship.styles import Styles, fitted, load, save
from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning
from deciban.estimators import protocol
from deciban.estimators.learning import warn_of_losses
from deciban.families.options import whole
from deciban.kernels.arrays import Floats
from deciban.tables import Notes


@dataclass(kw_only=True, eq=False, repr=False)
class Attributor:
    """Learns the styles of some authors, and says which of them wrote a text.

    `features` names feature sets, as a list or joined by "+". `function_words` (a file or a list)
    and `trees` (a file) replace the English lists of the sets "fw" and "sfl".

    `most_frequent` is the size of each set, `culling` the percentage of works in which a feature
    must occur, and `ngram` the length of the features of "mfw", "cw", "mfc" and "cng". The sets of
    words leave out `stop_words` (a file or a list), and names and pronouns unless they are kept.
    """

    features: str | Iterable[str] = "words+bigrams+punctuation"
    learner: str = "ridge"
    passage_words: int = 500
    function_words: FilePath | Iterable[str] | None = None
    trees: FilePath | None = None
    most_frequent: int | None = None
    culling: float = 0
    ngram: int | None = None
    keep_names: bool = False
    keep_pronouns: bool = True
    stop_words: FilePath | Iterable[str] | None = None

    _estimator_type = "classifier"
    get_params = protocol.get_params
    set_params = protocol.set_params
    __repr__ = protocol.describe
    __sklearn_tags__ = protocol.classifier_tags

    def fit(
        self,
        texts: Known,
        authors: Iterable[Any] | None = None,
        works: Iterable[Any] | None = None,
        background: Background | None = None,
    ) -> Self:
        """Learn from texts and their authors, or from a folder, a table or a `Corpus`.

        Where texts are chapters or passages, name their `works`. Otherwise the model is tried on
        books that it has partly seen, and comes out too sure of itself.

        A `background` of other authors' works, as `(texts, authors)`, a path or a `Corpus`, shows
        what an outsider looks like. They are never named. With one, a single candidate is enough.
        """
        method, notes = method_of(self.get_params()), Notes()
        styles = fitted(as_works(texts, authors, works, background, notes), method, notes)
        self._hold(styles, notes.messages())
        warn_of_losses(notes)
        return self

    def _hold(self, styles: Styles, notes: list[str]) -> None:
        self.model_, self.notes_ = styles, notes
        plain = all(np.isscalar(label) for label in styles.classes)
        self.classes_ = np.array(styles.classes) if plain else np.fromiter(styles.classes, object)

    def _fitted(self) -> Styles:
        if not hasattr(self, "model_"):
            raise protocol.not_fitted("This attributor knows no authors yet. Call fit first.")
        return self.model_

    def _verdicts(self, texts: Iterable[str]) -> Verdicts:
        styles, texts = self._fitted(), as_texts(texts, Notes())
        verdicts, cautions = styles.verdicts(*styles.scored(texts), len(texts))
        doubts = [(i, note) for i, note in enumerate(cautions) if note]
        if doubts:
            more = f" Other texts with such a note: {len(doubts) - 1:,}." * (len(doubts) > 1)
            message = f"Text {doubts[0][0] + 1}: {doubts[0][1]}{more}"
            warnings.warn(message, DecibanWarning, stacklevel=3)
        return verdicts

    def predict_log_proba(self, texts: Iterable[str]) -> Floats:
        return self._verdicts(texts).log_probabilities

    def predict_proba(self, texts: Iterable[str]) -> Floats:
        """(texts, authors), in the order of `classes_`, supposing that one of them wrote each."""
        return np.exp(self._verdicts(texts).log_probabilities)

    def predict(self, texts: Iterable[str]) -> NDArray[Any]:
        """The likeliest of the known authors, however unlike them all a text is."""
        best = self._verdicts(texts).log_probabilities.argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decide(self, texts: Iterable[str], min_confidence: float = 0.0) -> NDArray[np.object_]:
        """The author of each text where that is beyond doubt, and otherwise None.

        `attribute` tells "unsure" from "none of these". `min_confidence` can only raise the
        probability that a name takes.
        """
        if not 0 <= min_confidence <= 1:
            raise DecibanError(f"min_confidence is {min_confidence!r}. Give a number from 0 to 1.")
        verdicts = self._verdicts(texts)
        authors = self.classes_[verdicts.log_probabilities.argmax(axis=1)].astype(object)
        unsure = np.exp(verdicts.log_probabilities.max(axis=1)) < min_confidence
        authors[(verdicts.answers != NAMED) | unsure] = None
        return np.asarray(authors)

    def attribute(self, text: str, top: int = 15) -> Attribution:
        """One text's ranked authors, its `top` strongest features, and its changes of hand."""
        if not isinstance(text, str):
            raise DecibanTypeError(f"attribute takes one string, not a {type(text).__name__}.")
        if top < 0:
            raise DecibanError(f"top is {top!r}. Give the number of features to show.")
        notes = Notes()
        return attribution(self._fitted(), as_texts([text], notes)[0], top, notes.messages())

    def error_rates(self, words: int) -> ErrorRates:
        """How often `decide` named an outsider, or missed the author, in texts of this length."""
        return self._fitted().calibration.error_rates(whole(words, "words"))

    def score(self, texts: Iterable[str], authors: Iterable[Any]) -> float:
        """The share of the texts that go to their true author."""
        predicted, truth = self.predict(texts).tolist(), list(authors)
        if len(truth) != len(predicted) or not truth:
            raise DecibanError(
                f"There are {len(predicted):,} texts and {len(truth):,} authors. Give one per text."
            )
        return float(np.mean([a == b for a, b in zip(predicted, truth, strict=True)]))

    def save(self, path: FilePath) -> None:
        """Write a file without pickle. It holds the features' names, but none of the texts."""
        styles, parameters = self._fitted(), self.get_params()
        for name, value in parameters.items():
            if isinstance(value, os.PathLike):
                parameters[name] = os.fspath(value)
            elif isinstance(value, Iterable) and not isinstance(value, str):
                parameters[name] = list(value)
        save(path, styles, parameters, self.notes_)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """The attributor that `save` wrote."""
        styles, parameters, notes = load(path, list(cls().get_params()))
        attributor = cls(**parameters)
        attributor._hold(styles, notes)
        return attributor

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="works", alias=True)
        request.fit.add_request(param="background", alias=True)
        return request
