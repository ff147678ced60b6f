"""What the tuned estimators share, and the tuned classifier."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.estimators.base import Estimator
from deciban.estimators.classifier import Classifier
from deciban.estimators.learning import passes_over, update_lock
from deciban.families.options import probability
from deciban.kernels.arrays import Flags, Floats
from deciban.kernels.threads import ONE_BLAS_THREAD, lending
from deciban.model import Model
from deciban.model.counting import LocalPasses, Passes, as_counted
from deciban.model.decisions import Costs, Priors
from deciban.model.declarations import Columns
from deciban.tables import Notes, as_source, label_key
from deciban.tuning.settings import Settings, checked_descriptions


@dataclass(kw_only=True, eq=False, repr=False)
class Tuned(Estimator):
    """An estimator whose weights are fitted, and which knows the rows that it has learned."""

    columns: Columns = None
    ngrams: int = Settings.ngrams
    characters: bool = True
    word_weights: bool = True
    group: str | int | None = None
    meaning: Any = False
    keep_rows: bool = False
    half_life: float | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    #: The server turns this off, and refits aside.
    _refits = True

    def _settings(self, meaning: Any) -> Settings:
        return Settings.of(self.get_params() | {"meaning": meaning})

    def _learn(self, passes: Passes, notes: Notes) -> Model:
        from deciban.tuning import training

        settings = self._settings(self.meaning)
        if settings.half_life and not isinstance(passes, LocalPasses):
            raise DecibanError(
                "The rows of a cluster have no order, so none is older than another. Leave out "
                "half_life, or train on one machine."
            )
        with settings.holding(), ONE_BLAS_THREAD:
            return training.fit(passes, settings, notes)

    @contextmanager
    def _changing(self, model: Model) -> Iterator[Settings]:
        """The settings for a change to a model, which keeps its own encoder and half-life."""
        settings = self._settings(model.encoder)
        with settings.holding(), ONE_BLAS_THREAD:
            yield replace(settings, half_life=model.recipe.half_life)

    def _with_rows(self, model: Model, passes: Passes, notes: Notes, again: bool) -> Model:
        from deciban.tuning.updating import learned

        with self._changing(model) as settings:
            model = learned(model, passes, settings, notes, again)
        return self._refitted(model, notes) if self._refits and model.is_refit_due else model

    def _without_rows(self, model: Model, passes: LocalPasses, notes: Notes) -> Model:
        from deciban.tuning.forgetting import forgotten

        with self._changing(model) as settings:
            model = forgotten(model, passes, settings)
        return self._refitted(model, notes) if self._refits and model.sample else model

    def _refitted(self, model: Model, notes: Notes) -> Model:
        from deciban.tuning.updating import refitted

        with self._changing(model) as settings:
            return refitted(model, settings, notes)

    def _refit(self) -> Self:
        """Fit again on the rows that the model keeps."""
        with update_lock(self):
            return self._changed(self._refitted(self._model, notes := Notes()), notes)

    def retune(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the weights again, on some or all of the rows that the model has learned.

        Given all of them, it also chooses its bins and pairs again. If it fails, the model is as
        it was.
        """
        from deciban.tuning import training

        with update_lock(self), self._changing(model := self._model) as settings:
            passes = passes_over(model, X, y, sample_weight, self.n_jobs, notes := Notes())
            with lending(passes.threads):
                model = training.retune(model, passes, settings, notes)
            return self._changed(model, notes)

    def has_learned(self, X: Any, y: Any = None) -> Flags:
        """For each row, whether the model is known to hold it: with `y`, under that label."""
        now, quiet = self.snapshot(), Notes()
        model, source = now._model, as_source(X)
        parts = now._over_batches(model.fingerprints, source, quiet, keep_blanks=y is not None)
        found = np.concatenate([np.zeros(0), *map(model.ledger.weight_of, parts)]) > 0
        if y is None or not found.any():
            return found
        # Each row's weight is its number, which tells the rows that have a label.
        passes = passes_over(model, source, y, np.arange(1.0, len(found) + 1), now.n_jobs, quiet)
        found = np.zeros(len(found), bool)
        for batch in passes.reading:
            counted = as_counted(batch, model.schema, replace(model.recipe, views=()))
            if (labels := counted.labels) is None or counted.weights is None or not batch.n_rows:
                continue
            classes = model.counts.positions(passes.spelled(labels.values))[labels.codes]
            is_held = model.ledger.weight_in(model.fingerprints(counted), classes) > 0
            found[(rows := counted.weights.astype(int) - 1)] = True
            found[rows[~is_held]] = False
        return found

    def without_rows(self) -> Self:
        """A copy that holds none of the rows which `keep_rows` kept, and keeps no more."""
        now = self.snapshot().set_params(keep_rows=False)
        now.model_ = replace(now._model, sample=None)
        return now

    @contextmanager
    def _refitting(self) -> Iterator[Self]:
        with (settings := Settings.of({"meaning": self.meaning})).holding():
            yield self.unfitted().set_params(meaning=settings.encoder or False)

    def unfitted(self) -> Self:
        # A user's encoder may be large, or impossible to copy.
        return type(self)(**copy.deepcopy(self.get_params(), {id(self.meaning): self.meaning}))

    def _saved_params(self) -> dict[str, Any]:
        if isinstance(self.meaning, bool | str):
            return self.get_params()
        encoder = self._model.encoder
        return self.get_params() | {"meaning": encoder.name if encoder else False}


@dataclass(kw_only=True, eq=False, repr=False)
class TunedNaiveBayes(Tuned, Classifier):
    """Naive Bayes that learns how far to trust each column, and so is well calibrated.

    Args:
        columns: A kind, a family's name or a family, for all columns or in a mapping by name.
            What is not declared is inferred. A declared family is its column's only view.
        pairs: The most pairs and triples of columns to add. 0 turns them off.
        ngrams: The longest run of words to count in text columns.
        characters: Whether to count runs of characters too, where there is little text.
        word_weights: Whether to fit a weight for each word.
        group: A column that says which rows belong together, as the visits of one patient do.
            Tuning leaves each group out whole. The column is not learned from.
        monotone: A mapping from a column to a class whose probability never falls as it rises.
        special_codes: A mapping from a monotone column to its values that are codes, and so
            have scores of their own. By default, those at either end that go against the trend.
        meaning: Whether to read texts with a sentence encoder too. True is the default encoder.
            Or give a name on the Hugging Face hub, a folder, or an object with `encode(texts)`.
        descriptions: A mapping from class to a text that describes it, or a list of classes whose
            names do. Each counts as a row, so no other row needs a label.
        unlabelled: Whether to learn from the rows that have no label, instead of skipping them.
        keep_rows: Whether the model holds its tuning sample, and refits itself when that is due.
        half_life: After so many more rows, a row counts half as much. By default, none fades.
        priors: A mapping from class to probability, or "uniform". By default, the class shares.
        costs: A mapping from (true class, predicted class) to the cost of that answer.
        n_jobs: The number of threads. By default, one per core, up to eight.
        random_state: The seed of the sample and the folds, or a numpy generator to draw it from.
            The same seed gives the same model.

    >>> rows = {"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50, "equal": ["y", "n", "n", "y"] * 50}
    >>> TunedNaiveBayes().fit(rows, "equal").predict({"a": [1, 1], "b": [0, 1]}).tolist()
    ['n', 'y']
    """

    pairs: int = Settings.pairs
    monotone: Mapping[Any, Any] | None = None
    special_codes: Mapping[Any, Sequence[float]] | None = None
    descriptions: Mapping[Any, str | None] | Sequence[Any] | None = None
    unlabelled: bool = False
    priors: Priors = None
    costs: Costs = None

    @property
    def _described_classes(self) -> list[Any]:
        return list(checked_descriptions(self.descriptions))

    def _saved_params(self) -> dict[str, Any]:
        texts = checked_descriptions(self.descriptions)
        return super()._saved_params() | {"descriptions": texts or None}

    def _params_for(self, names: Mapping[str, Any], model: Model) -> dict[str, Any]:
        found = super()._params_for(names, model)
        if self.monotone:
            kept = {key: label for key, label in names.items() if label is not None}
            found["monotone"] = {
                name: kept.get(label_key(c), c) for name, c in self.monotone.items()
            }
        if texts := checked_descriptions(self.descriptions):
            renamed = ((names.get(label_key(label), label), text) for label, text in texts.items())
            found["descriptions"] = {label: text for label, text in renamed if label is not None}
        return found

    def _sets(self, coverage: Any, notes: Notes) -> Callable[[Floats], list[list[Any]]]:
        """What gives the sets of some rows, from their probabilities under the present priors."""
        if not 0 < probability(coverage, "The coverage") < 1:
            raise DecibanError(
                f"The coverage is {coverage!r}. Give a share between 0 and 1, such as 0.9."
            )
        model = self._model.aligned
        classes, filled = model.counts.classes, model.counts.weights > 0
        cuts, n_held_out = model.tuned.set_cuts(coverage), model.tuned.scores[:, 1].sum(axis=1)
        if few := list(compress(classes, filled & ((n_held_out + 1) * (1 - coverage) < 1 - 1e-9))):
            notes.add(
                f"Too few held-out rows of {listing(few)} were seen to promise {coverage:.4g} of "
                "them, so every set holds such a class. Learn more rows, or ask for less.",
                lost=True,
            )
        # The cuts were made under the priors of training.
        given, trained = self._scorer.log_prior, self._model.scorer().log_prior
        is_possible = filled & (given > -np.inf)
        factors = np.exp(trained - np.where(is_possible, given, np.inf))

        def sets(p: Floats) -> list[list[Any]]:
            p = p * factors
            p /= p.sum(axis=1, keepdims=True)
            ranked = np.argsort(-p, axis=1, kind="stable")
            is_in = np.take_along_axis((p >= cuts) & is_possible, ranked, axis=1)
            return [[classes[at] for at in row[x]] for row, x in zip(ranked, is_in, strict=True)]

        return sets

    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """For each row, the classes that hold the truth for this share of each class's rows.

        The most probable comes first. A row that is unlike every class may get none.
        """
        with self._asked() as (now, notes):
            return now._sets(coverage, notes)(now.predict_proba(X))
