"""The tuned model."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from deciban import tuning
from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.estimators.base import Estimator
from deciban.estimators.learning import warn_of_losses
from deciban.families.lexical import LONGEST_NGRAM
from deciban.families.options import whole
from deciban.kernels.threads import thread_count
from deciban.model import Model, Recipe
from deciban.model.counting import count_rows, each_batch
from deciban.model.decisions import Costs, Priors
from deciban.model.declarations import Columns
from deciban.tables import Notes, Reading, as_source

_MOST_PAIRS = 1000


class TunedNaiveBayes(Estimator):
    """Naive Bayes that learns how far to trust each column, and so is well calibrated.

    Args:
        columns: A kind, a family's name or a family, for all columns or in a mapping by name.
            What is not declared is inferred. A declared family is its column's only view.
        pairs: The most pairs and triples of columns to add. 0 turns them off.
        ngrams: The longest run of words to count in text columns.
        priors: A mapping from class to probability, or "uniform". By default, the class shares.
        costs: A mapping from (true class, predicted class) to the cost of that answer.
        n_jobs: The number of threads. By default, one per core, up to eight.
        random_state: The seed of the sample and the folds. The same seed gives the same model.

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
        priors: Priors = None,
        costs: Costs = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.columns = columns
        self.pairs = pairs
        self.ngrams = ngrams
        self.priors = priors
        self.costs = costs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def settings(self) -> tuning.Settings:
        """The arguments that tuning reads, checked. A `random_state` of None draws a new seed."""
        seed = np.random.default_rng().integers(2**32)
        return tuning.Settings(
            self.columns,
            whole(self.pairs, "pairs", 0, _MOST_PAIRS),
            whole(self.ngrams, "ngrams", 1, LONGEST_NGRAM),
            whole(seed if self.random_state is None else self.random_state, "random_state", 0),
        )

    def _sample(self, reading: Reading, seed: int) -> tuning.Sample:
        batches = each_batch(lambda batch: batch, reading, thread_count(self.n_jobs), "Sampling")
        sample = tuning.draw(batches, seed)
        if sample is None:
            raise DecibanError("No row has both a label and a weight. Give at least one.")
        return sample

    def _learn(self, reading: Reading, notes: Notes) -> Model:
        settings = self.settings()
        sample = self._sample(reading, settings.seed)
        return tuning.train(sample, self._counter(reading), reading.schema, settings, notes)

    def _counter(self, reading: Reading) -> Callable[[Recipe], Counts]:
        return lambda recipe: count_rows(reading, recipe, thread_count(self.n_jobs))

    def retune(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the weights again, on some or all of the rows that the model has learned.

        Given all of them, it also chooses its bins and pairs again. If it fails, the model is as
        it was.
        """
        model, settings, notes = self._model, self.settings(), Notes()
        y = model.schema.target if y is None else y
        if y is None:
            raise DecibanError("The rows need labels. Give y, or the name of their column.")
        reading = self._reading(as_source(X), model.schema, notes, y=y, sample_weight=sample_weight)
        sample = self._sample(reading, settings.seed)
        tuned = tuning.retune(model, sample, self._counter(reading), settings, notes)
        warn_of_losses(notes)
        self.model_, self.notes_ = tuned, notes.messages()
        return self

    def _after_change(self, notes: Notes) -> None:
        tuning.note_staleness(self.model_, notes)
