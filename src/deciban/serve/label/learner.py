"""From the labels so far: a model, the rows to ask about, its accuracy and the suspect labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

import numpy as np

from deciban.estimators import Estimator
from deciban.estimators.few_labels import MOST_UNLABELLED
from deciban.evaluation import evaluate
from deciban.evaluation.metrics import wilson_interval
from deciban.model.explanations import Explainer, Explanation
from deciban.serve.label.dataset import Dataset
from deciban.serve.label.labels import Snapshot
from deciban.tables import Batch, Notes, label_key
from deciban.tuning.folds import splits, stratified_folds

#: One row in so many is drawn at random, to measure accuracy on.
RANDOM_EVERY = 5
#: With fewer random rows than this, the interval is too wide to say anything.
FEWEST_MEASURED = 10
_FOLDS = 5
_MOST_SUSPECTS = 200
#: A class with fewer rows is hardly known once one is held out, so all of them would be doubted.
_FEWEST_TO_DOUBT = 3


@dataclass(frozen=True)
class Suggestion:
    """What a model makes of a row. The probabilities are by `label_key`."""

    probabilities: Mapping[str, float]
    explanation: Explanation | None


@dataclass(frozen=True)
class Accuracy:
    """The share right among `n_rows` random rows, its 95% interval, and the labels at the time."""

    share: float
    low: float
    high: float
    n_rows: int
    n_labels: int


class ActiveLearner:
    """Fits copies of an unfitted estimator to the dataset."""

    def __init__(self, dataset: Dataset, estimator: Estimator) -> None:
        self.dataset, self._estimator = dataset, estimator
        columns = dataset.schema.columns
        self.reads_descriptions = "descriptions" in estimator.get_params() and any(
            column.kind == "text" for column in columns
        )
        self._columns = estimator.columns
        if isinstance(self._columns, Mapping | None) and not any(c.spread for c in columns):
            inferred = {column.name: column.kind for column in columns if not column.declared}
            self._columns = inferred | dict(self._columns or {})

    def _unfitted(self, work: Snapshot) -> Estimator:
        given = self._estimator.get_params() | {"columns": self._columns}
        if self.reads_descriptions:
            given["descriptions"] = dict(work.described) or None
        return type(self._estimator)(**given)

    def can_fit(self, work: Snapshot) -> bool:
        return (work if self.reads_descriptions else replace(work, described={})).n_classes > 1

    def unseen(self, work: Snapshot, most: int) -> list[int]:
        """The first rows, in the random order, that were neither labelled nor skipped."""
        rows = map(int, self.dataset.shuffled)
        return list(
            islice((r for r in rows if r not in work.labels and r not in work.skipped), most)
        )

    def random_rows(self, work: Snapshot) -> list[int]:
        """The labelled rows that come before any unseen one in the random order: a fair sample.

        A row is in it by its place alone, even if the model or the file came to it first.
        """
        rows = map(int, self.dataset.shuffled)
        seen = takewhile(lambda row: row in work.labels or row in work.skipped, rows)
        return [row for row in seen if row in work.labels]

    def _training_rows(self, work: Snapshot) -> list[int]:
        # Even a model of descriptions alone needs some rows, to know the columns.
        wanted = self._estimator.unlabelled or not work.labels
        return sorted([*work.labels, *self.unseen(work, MOST_UNLABELLED if wanted else 0)])

    def fit(self, work: Snapshot) -> Estimator:
        source = self.dataset.source(self._training_rows(work) or [0], work.labels)
        return self._unfitted(work).fit(source, self.dataset.target)

    def choose(self, model: Estimator, rows: Sequence[int], n: int) -> list[int]:
        """The `n` of these rows whose labels would teach most."""
        if not rows:
            return []
        return [rows[at] for at in model.next_to_label(self.dataset.source(rows, {}), n)]

    def suggest(self, model: Estimator, rows: Sequence[int]) -> dict[int, Suggestion]:
        scorer, notes, keys = model.scorer_, Notes(), model.model_.counts.keys
        explainer = Explainer(scorer, model.costs)

        def suggested(batch: Batch) -> list[Suggestion]:
            probabilities = scorer.probabilities(batch, notes).tolist()
            pairs = zip(probabilities, explainer.explanations(batch, notes), strict=True)
            return [Suggestion(dict(zip(keys, p, strict=True)), why) for p, why in pairs]

        if not rows:
            return {}
        parts = model.over_batches(
            suggested, self.dataset.source(rows, {}), notes, keep_blanks=True
        )
        return dict(zip(rows, (one for part in parts for one in part), strict=True))

    def accuracy(self, work: Snapshot) -> Accuracy | None:
        """Cross-validated on the random rows alone. The chosen ones are in every fold's model."""
        rows, n_right = self.random_rows(work), 0
        if len(rows) < FEWEST_MEASURED:
            return None
        for _, test in splits(stratified_folds(np.zeros(len(rows), np.intp), _FOLDS)):
            held = np.compress(test, rows).tolist()
            kept = {row: work.labels[row] for row in work.labels.keys() - held}
            model = self.fit(replace(work, labels=kept, skipped=work.skipped.union(held)))
            answers: Any = model.predict(self.dataset.source(held, {}))
            pairs = zip(held, answers.tolist(), strict=True)
            n_right += sum(label_key(work.labels[row]) == label_key(x) for row, x in pairs)
        share = n_right / len(rows)
        return Accuracy(share, *wilson_interval(share, len(rows)), len(rows), len(work.labels))

    def suspects(self, work: Snapshot, reviewed: set[int]) -> dict[int, Suggestion]:
        """The rows that a model of the others would rather put elsewhere, most doubtful first."""
        counts = Counter(work.labels.values())
        if np.count_nonzero(np.array([*counts.values()]) >= _FOLDS) < 2:
            return {}
        rows, most = self._training_rows(work), _MOST_SUSPECTS + len(reviewed)
        source = self.dataset.source(rows, work.labels)
        result = evaluate(self._unfitted(work), source, self.dataset.target, explain=most)
        return {
            rows[one.row]: Suggestion(
                {label_key(one.suggested): one.probability}
                | {label_key(one.label): one.label_probability},
                one.explanation,
            )
            for one in result.suspects(most)
            if one.probability > 0.5 and counts[work.labels[rows[one.row]]] >= _FEWEST_TO_DOUBT
        }
