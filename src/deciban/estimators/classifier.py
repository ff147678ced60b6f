"""What an estimator can be asked where each row has one class."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.errors import DecibanTypeError, listing
from deciban.estimators.base import Estimator
from deciban.estimators.learning import update_lock
from deciban.families.options import whole
from deciban.kernels.arrays import Floats, Ints
from deciban.model import Model
from deciban.model.answers import OF_CLASSES, ClassAnswers
from deciban.model.decisions import Cut, cost_matrix, position
from deciban.tables import Batch, Coded, Notes, label_key
from deciban.tables.labels import as_known, declared_labels

if TYPE_CHECKING:
    from deciban.model.explanations import Explainer


class Classifier(Estimator):
    """Its priors and costs follow its classes as they come, go and are renamed."""

    def answers(self, **asked: Any) -> ClassAnswers:
        now, given = self.snapshot(), self._allowed(asked, *OF_CLASSES)
        classes = now._scorer.classes
        if "cut" in given:
            given["cut"] = Cut.of(given["cut"], classes)
        return ClassAnswers(now._scorer, now._model, cost_matrix(now.costs, classes), **given)

    def explainer(self, label: Any = None, against: Any = None) -> "Explainer":
        from deciban.model.explanations import Explainer

        return Explainer(self._scorer, self.costs, label, against)

    def rename_classes(self, names: Mapping[Any, Any]) -> Self:
        """Give some classes new labels. Classes that get the same one are merged."""
        from deciban.tuning.merging import renamed

        if not isinstance(names, Mapping):
            raise DecibanTypeError(f"names is {names!r}. Give a mapping from old labels to new.")
        with update_lock(self):
            model, classes = self._model, self._model.counts.classes
            labels = list(classes)
            for old, new in names.items():
                (label,) = as_known(declared_labels([new]), classes)
                labels[position(old, classes, "The renaming")] = label
            # A class that others join keeps its own spelling.
            spelled = {label_key(label): label for label in (*labels, *classes)}
            labels = [spelled[label_key(label)] for label in labels]
            found = renamed(model, labels)
            parameters = self._params_for(dict(zip(model.counts.keys, labels, strict=True)), found)
            return super()._changed(found, Notes(), **parameters)

    def _changed(self, model: Model, notes: Notes, **parameters: Any) -> Self:
        before, after = self._model.counts, model.counts
        if before.keys != after.keys and before.classes and after.classes:
            named = set(map(label_key, self.priors if isinstance(self.priors, Mapping) else ()))
            # Priors may have been given for classes that are still to come.
            if named <= {*before.keys, *after.keys}:
                parameters = self._params_for(dict.fromkeys({*before.keys} - {*after.keys}), model)
        return super()._changed(model, notes, **parameters)

    def _params_for(self, names: Mapping[str, Any], model: Model) -> dict[str, Any]:
        """The arguments that name classes, for a model whose classes have these names, or None.

        A new class has its share of the rows as its prior.
        """
        found: dict[str, Any] = {}
        classes, counts, priors = self._model.counts.classes, model.counts, self.priors

        def name(label: Any) -> Any:
            return names.get(label_key(as_known([label], classes)[0]), label)

        if isinstance(self.costs, Mapping):
            pairs = (((a, b), (name(a), name(b)), cost) for (a, b), cost in self.costs.items())
            found["costs"] = {
                new: cost
                for old, new, cost in pairs
                if None not in new and (new[0] != new[1] or old[0] == old[1])
            }
        if priors is not None and not isinstance(priors, str):
            if not isinstance(priors, Mapping):
                priors = dict(zip(classes, priors, strict=False))
            places = counts.positions(map(name, priors))
            is_new = ~np.isin(range(len(counts.classes)), places)
            kept = np.bincount(places + 1, [*priors.values()], len(is_new) + 1)[1:]
            shares = counts.weights / (counts.weights.sum() or 1.0) * (is_new if kept.any() else 1)
            shares += kept / (kept.sum() or 1.0) * (1 - shares.sum())
            found["priors"] = dict(zip(counts.classes, shares.tolist(), strict=True))
        return found

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class: (rows, classes)."""
        now = self.snapshot()
        return now._for_all(now._scorer.probabilities, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural log of `predict_proba`, exact even where that rounds to 0."""
        now = self.snapshot()
        return now._for_all(now._scorer.log_probabilities, X)

    def predict_proba_one(self, row: Mapping[Any, Any]) -> dict[Any, float]:
        """The probability of each class for one row, in microseconds."""
        model = self._model
        return model.scorer(self.priors).probabilities_one(model.read_row(row))

    def _chosen(self, X: Any, **minimums: Any) -> Ints:
        """The position of each row's answer, or -1. Only a batch's probabilities are ever held."""
        answers = self.answers(**minimums)

        def chosen(batch: Batch, notes: Notes) -> Ints:
            return answers.chosen(answers.scorer.probabilities(batch, notes), batch)

        return self._for_all(chosen, X).ravel().astype(np.intp, copy=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of least expected cost, which without costs is the most probable."""
        now = self.snapshot()
        return now.classes_[now._chosen(X)]

    def decide(
        self, X: Any, min_confidence: float = 0.0, min_familiarity: float = 0.0
    ) -> NDArray[Any]:
        """`predict`, but None where that class's probability or the row's familiarity is lower."""
        now, least = self.snapshot(), None if min_familiarity == 0 else min_familiarity
        chosen = now._chosen(X, min_confidence=min_confidence, min_familiarity=least)
        answers = [*now._model.counts.classes, None]
        return np.fromiter(answers, object, len(answers))[chosen]

    def familiarity(self, X: Any) -> Floats:
        """For each row, the share of known rows that are less like their class than it is like any.

        It is near 0 for a row that belongs to none of the classes.
        """
        now = self.snapshot()
        familiarity = now._model.familiarity
        return now._for_all(lambda batch, _: familiarity(batch), X).ravel()

    def next_to_label(self, X: Any, n: int) -> Ints:
        """The positions in X of the `n` rows whose labels would teach most, best first.

        Give only rows that have no label yet. If there are fewer than `n`, all are listed.
        """
        from deciban.model import labelling

        n = whole(n, "n", 0)
        with self._asked() as (now, notes):
            scorer, model = now._scorer, now._model

            def pool(batch: Batch) -> labelling.Pool:
                return labelling.Pool.of(model, batch, scorer.probabilities(batch, notes))

            pools = now._over_batches(pool, X, notes, keep_blanks=True)
            return labelling.next_to_label(model, pools, n)

    def scorecard(
        self,
        label: Any = None,
        against: Any = None,
        *,
        base_score: float = 600,
        base_odds: float = 50,
        double: float = 20,
    ) -> pa.Table:
        """Points for each bin and level, which add up to a row's score: an Arrow table.

        The score is `base_score` where the odds of `label` (by default the commoner of two
        classes) are `base_odds` to 1, and rises by `double` each time that they double.
        """
        from deciban.export.scorecard import scorecard

        return scorecard(self._scorer, label, against, base_score, base_odds, double)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled rows that `predict` gets right."""
        with self._asked() as (now, notes):
            counts, answers = now._model.counts, now.answers()
            rows = now._labelled(answers.chosen, X, y, sample_weight, notes)
            assert rows.labels is not None
            labels = Coded(rows.labels.codes, as_known(rows.labels.values, counts.classes))
            truth = counts.positions_of(labels)
            if (unknown := truth < 0).any():
                example = labels.values[labels.codes[unknown.argmax()]]
                message = (
                    f"Counted {{n}} row{{s}} as wrong, for a label such as {example!r} that is "
                    f"none of the classes, {listing(counts.classes)}."
                )
                notes.count("unknown labels", int(unknown.sum()), message)
            return float(np.average(rows.columns["answer"] == truth, weights=rows.weights))
