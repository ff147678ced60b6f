"""The tuned model."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from deciban import tuning
from deciban.encoders import Encoder
from deciban.errors import DecibanError
from deciban.estimators.base import Estimator
from deciban.estimators.few_labels import (
    checked_descriptions,
    encoder_of,
    holding,
    is_on,
    note_unlabelled,
    with_few_labels,
)
from deciban.estimators.learning import LocalPasses, Passes, labels_of, update_lock, warn_of_losses
from deciban.families.lexical import LONGEST_NGRAM
from deciban.families.options import switch, whole
from deciban.families.values import generator
from deciban.kernels.threads import lending
from deciban.model import Model
from deciban.model.decisions import Costs, Priors
from deciban.model.declarations import Columns
from deciban.tables import Notes, as_source
from deciban.tables.targets import Wanted
from deciban.tuning.related import group_column

_MOST_PAIRS = 1000
NO_LABELS = "No row has both a label and a weight. Give at least one."


class TunedNaiveBayes(Estimator):
    """Naive Bayes that learns how far to trust each column, and so is well calibrated.

    Args:
        columns: A kind, a family's name or a family, for all columns or in a mapping by name.
            What is not declared is inferred. A declared family is its column's only view.
        pairs: The most pairs and triples of columns to add. 0 turns them off.
        ngrams: The longest run of words to count in text columns.
        characters: Whether to count runs of characters too, where there is little text.
        word_weights: Whether to fit a weight for each word. Updates do not change these weights.
        group: A column that says which rows belong together, as the visits of one patient do.
            Tuning leaves each group out whole. The column is not learned from.
        monotone: A mapping from a column to a class whose probability never falls as it rises.
        meaning: Whether to read texts with a sentence encoder too. True is the default encoder.
            Or give a name on the Hugging Face hub, a folder, or an object with `encode(texts)`.
        descriptions: A mapping from class to a text that describes it, or a list of classes whose
            names do. Each counts as a row, so no other row needs a label.
        unlabelled: Whether to learn from the rows that have no label, instead of skipping them.
        priors: A mapping from class to probability, or "uniform". By default, the class shares.
        costs: A mapping from (true class, predicted class) to the cost of that answer.
        n_jobs: The number of threads. By default, one per core, up to eight.
        random_state: The seed of the sample and the folds, or a numpy generator to draw it from.
            The same seed gives the same model.

    >>> rows = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50, "equal": ["y", "n", "n", "y"] * 50}
    >>> TunedNaiveBayes().fit(rows, "equal").predict({"a": [1, 1], "b": [0, 1]}).tolist()
    ['n', 'y']
    """

    def __init__(
        self,
        *,
        columns: Columns = None,
        pairs: int = tuning.Settings.pairs,
        ngrams: int = tuning.Settings.ngrams,
        characters: bool = True,
        word_weights: bool = True,
        group: str | int | None = None,
        monotone: Mapping[Any, Any] | None = None,
        meaning: Any = False,
        descriptions: Mapping[Any, str | None] | Sequence[Any] | None = None,
        unlabelled: bool = False,
        priors: Priors = None,
        costs: Costs = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.columns = columns
        self.pairs = pairs
        self.ngrams = ngrams
        self.characters = characters
        self.word_weights = word_weights
        self.group = group
        self.monotone = monotone
        self.meaning = meaning
        self.descriptions = descriptions
        self.unlabelled = unlabelled
        self.priors = priors
        self.costs = costs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def settings(self) -> tuning.Settings:
        """The arguments that tuning reads, checked. Unless it is given, a seed is drawn."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = generator(seed).integers(2**32)
        return tuning.Settings(
            self.columns,
            whole(self.pairs, "pairs", 0, _MOST_PAIRS),
            whole(self.ngrams, "ngrams", 1, LONGEST_NGRAM),
            whole(seed, "random_state", 0),
            monotone=self.monotone,
            characters=switch(self.characters, "characters"),
            word_weights=switch(self.word_weights, "word_weights"),
        )

    def _sampled(
        self, passes: Passes, meaning: Any, notes: Notes
    ) -> tuple[tuning.Settings, tuning.Sample | None]:
        """The settings, and the tuning sample, which also holds the rows' groups."""
        settings = self.settings()
        if self.group is not None:
            group = group_column(self.group, passes.schema)
            settings = replace(settings, group=group)
            passes = passes.under(passes.schema.declaring(group, "category"))
        sample = passes.sample(settings.seed)
        if sample is None and not self.described_classes:
            raise DecibanError(NO_LABELS)
        given: dict[str, Any] = {"descriptions": self.descriptions, "unlabelled": self.unlabelled}
        return with_few_labels(settings, passes, sample, notes, meaning=meaning, **given), sample

    def learn(self, passes: Passes, notes: Notes) -> Model:
        settings, sample = self._sampled(passes, self.meaning, notes)
        if settings.group is not None:
            passes = passes.under(passes.schema.declaring(settings.group, "ignore"))
        with holding(settings.encoder):
            model = tuning.train(sample, passes.count, passes.schema, settings, notes)
        note_unlabelled(model, settings.unlabelled, notes)
        return model

    def _first_model(self, X: Any, y: Any, weights: Any, complete: bool) -> tuple[Model, Notes]:
        if y is None and self.described_classes:
            X = as_source(X)
            y = [None] * sum(chunk.n_rows for chunk in X.chunks())
        return super()._first_model(X, y, weights, complete)

    @contextmanager
    def refitting(self) -> Iterator[Self]:
        encoder = Encoder.of(self.meaning) if is_on(self.meaning) else None
        with holding(encoder):
            yield self.unfitted().set_params(meaning=encoder or False)

    @property
    def described_classes(self) -> list[Any]:
        return list(checked_descriptions(self.descriptions))

    @property
    def _telling_rows(self) -> Wanted:
        return "all" if self.unlabelled or self.described_classes else "labelled"

    def unfitted(self) -> Self:
        # A user's encoder may be large, or impossible to copy.
        return type(self)(**copy.deepcopy(self.get_params(), {id(self.meaning): self.meaning}))

    def _saved_params(self) -> dict[str, Any]:
        encoder, plain = encoder_of(self._model), isinstance(self.meaning, bool | str)
        return self.get_params() | {
            "meaning": self.meaning if plain else encoder.name if encoder else False,
            "descriptions": checked_descriptions(self.descriptions) or None,
        }

    def retune(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the weights again, on some or all of the rows that the model has learned.

        Given all of them, it also chooses its bins and pairs again. If it fails, the model is as
        it was.
        """
        with update_lock(self):
            model, notes = self._model, Notes()
            roles = {"y": labels_of(model, y), "sample_weight": sample_weight}
            passes = LocalPasses.over(as_source(X), model.schema, notes, self.n_jobs, **roles)
            settings, sample = self._sampled(passes, encoder_of(model), notes)
            if sample is None:
                raise DecibanError(NO_LABELS)
            with holding(settings.encoder), lending(passes.threads):
                model = tuning.retune(model, sample, passes.count, settings, notes)
            note_unlabelled(model, settings.unlabelled, notes)
            warn_of_losses(notes)
            return self.publish(model, notes.messages())
