"""From the labels so far: a model, the rows to ask about, its accuracy and the suspect labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from deciban.estimators import Estimator
from deciban.estimators.tuned import Tuned
from deciban.evaluation import evaluate
from deciban.kernels.arrays import Floats
from deciban.model.explanations import Explanation
from deciban.model.scorer import logistic
from deciban.serve.label.labels import Dataset, Work
from deciban.tables import Notes, Reading, label_key
from deciban.tuning.few_labels import MOST_UNLABELLED
from deciban.tuning.folds import splits, stratified_folds

#: One row in so many is drawn at random, to measure accuracy on.
RANDOM_EVERY = 5
#: With fewer random rows than this, the interval is too wide to say anything.
FEWEST_MEASURED = 10
_FOLDS = 5
#: So many unlabelled rows give their mean confidence to about a point. With under a fifth as many
#: left, the random rows stand in for them.
_N_ESTIMATED = 500
#: Before any row is seen, how far the log odds of being right may be from those that a model
#: claims, as a standard deviation: a tuned model is calibrated, and a textbook one is not.
_SHIFT_IF_TUNED, _SHIFT, _STRETCH = 0.5, 2.0, 0.5
_MOST_SUSPECTS = 200
#: A class with fewer rows is hardly known once one is held out, so all of them would be doubted.
_FEWEST_TO_DOUBT = 3


class Suggestion(NamedTuple):
    """What a model makes of a row. The probabilities are by `label_key`."""

    probabilities: Mapping[str, float]
    explanation: Explanation | None


class Accuracy(NamedTuple):
    """The estimate from `n_rows` random rows, its 95% interval, and the work at the time."""

    share: float
    low: float
    high: float
    n_rows: int
    n_labels: int
    version: int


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

    def _unfitted(self, work: Work) -> Estimator:
        described = {"descriptions": work.described or None} if self.reads_descriptions else {}
        return self._estimator.unfitted().set_params(columns=self._columns, **described)

    def can_fit(self, work: Work) -> bool:
        return len(work.classes if self.reads_descriptions else work.counts) > 1

    def unseen(self, work: Work, most: int, from_end: bool = False) -> list[int]:
        """The first rows, in the random order, that were neither labelled nor skipped."""
        rows = map(int, self.dataset.shuffled[:: -1 if from_end else 1])
        left = (row for row in rows if row not in work.labels and row not in work.skipped)
        return list(islice(left, most))

    def random_rows(self, work: Work) -> list[int]:
        """The labelled rows that come before any unseen one in the random order: a fair sample.

        A row is in it by its place alone, even if the model or the file came to it first.
        """
        rows = map(int, self.dataset.shuffled)
        seen = takewhile(lambda row: row in work.labels or row in work.skipped, rows)
        return [row for row in seen if row in work.labels]

    def _training_rows(self, work: Work) -> list[int]:
        # Even a model of descriptions alone needs some rows, to know the columns.
        wanted = self._estimator.unlabelled or not work.labels
        return sorted([*work.labels, *self.unseen(work, MOST_UNLABELLED if wanted else 0)])

    def fit(self, work: Work) -> Estimator:
        source = self.dataset.source(self._training_rows(work) or [0], work.labels)
        return self._unfitted(work).fit(source, self.dataset.target)

    def choose(self, model: Estimator, rows: Sequence[int], n: int) -> list[int]:
        """The `n` of these rows whose labels would teach most."""
        chosen = model.next_to_label(self.dataset.source(rows, {}), n) if rows else []
        return [rows[at] for at in chosen]

    def suggest(self, model: Estimator, rows: Sequence[int]) -> dict[int, Suggestion]:
        source, notes, found = self.dataset.source(rows, {}), Notes(), []
        for batch in Reading(source, model.model_.schema, notes, keep_blanks=True):
            each = model._scorer.probabilities(batch, notes).tolist()
            for p, why in zip(each, model.explainer().explanations(batch, notes), strict=True):
                found.append(Suggestion(dict(zip(model.model_.counts.keys, p, strict=True)), why))
        return dict(zip(rows, found, strict=True))

    def accuracy(self, work: Work) -> Accuracy | None:
        """The accuracy to expect on the unlabelled rows.

        A random row that is held out is harder than those: while it was labelled, no row like it
        was chosen. So the random rows only show how often each confidence is right.
        """
        if len(rows := self.random_rows(work)) < FEWEST_MEASURED:
            return None
        others = self.unseen(work, _N_ESTIMATED, from_end=True)
        unlabelled = self.dataset.source(others, {}) if len(others) >= _N_ESTIMATED / 5 else None
        claimed, are_right, expected = [], [], []
        for _, test in splits(stratified_folds(np.zeros(len(rows), np.intp), _FOLDS)):
            held = np.compress(test, rows).tolist()
            kept = {row: work.labels[row] for row in work.labels.keys() - held}
            model = self.fit(replace(work, labels=kept, skipped=work.skipped | dict.fromkeys(held)))
            p, keys = model.predict_proba(self.dataset.source(held, {})), model.model_.counts.keys
            pairs = zip(held, p.argmax(axis=1), strict=True)
            are_right += [label_key(work.labels[row]) == keys[at] for row, at in pairs]
            claimed += p.max(axis=1).tolist()
            expected.append((p if unlabelled is None else model.predict_proba(unlabelled)).max(1))
        shift = _SHIFT_IF_TUNED if isinstance(self._estimator, Tuned) else _SHIFT
        found = _calibrated_mean(np.array(claimed), np.array(are_right), np.hstack(expected), shift)
        return Accuracy(*found, len(rows), len(work.labels), work.version)

    def suspects(self, work: Work) -> dict[int, Suggestion]:
        """The rows that a model of the others would rather put elsewhere, most doubtful first."""
        if sum(n_rows >= _FOLDS for n_rows in work.counts.values()) < 2:
            return {}
        rows, most = self._training_rows(work), _MOST_SUSPECTS + len(work.reviewed)
        source = self.dataset.source(rows, work.labels)
        result = evaluate(self._unfitted(work), source, self.dataset.target, explain=most)
        found = {}
        for x in result.suspects(most):
            if x.probability > 0.5 and work.counts[work.labels[rows[x.row]]] >= _FEWEST_TO_DOUBT:
                p = {label_key(x.suggested): x.probability, label_key(x.label): x.label_probability}
                found[rows[x.row]] = Suggestion(p, x.explanation)
        return found


def _calibrated_mean(
    claimed: Floats, are_right: Floats, expected: Floats, shift: float
) -> tuple[float, float, float]:
    """The mean of the `expected` confidences once they are calibrated, and its 95% interval.

    This is Platt scaling under a normal prior, with the posterior summed over a grid.
    """
    steps = np.linspace(-4, 4, 81)
    a, b = (grid.reshape(-1, 1) for grid in np.meshgrid(steps, steps[::2]))

    def chances(confidences: Floats) -> Floats:
        """(points of the grid, rows)."""
        p = confidences.clip(1e-4, 1 - 1e-4)
        return logistic(shift * a + (1 + _STRETCH * b) * np.log(p / (1 - p)))

    log_posterior = -(a**2 + b**2).ravel() / 2
    for part in np.array_split(np.arange(len(claimed)), len(claimed) // 500 + 1):
        right = chances(claimed[part])
        log_posterior += np.log(np.where(are_right[part], right, 1 - right).clip(1e-300)).sum(1)
    weights = np.exp(log_posterior - log_posterior.max())
    means = chances(np.quantile(expected, np.linspace(0.005, 0.995, 100))).mean(axis=1)
    order, shares = means.argsort(), weights / weights.sum()
    low, high = np.interp([0.025, 0.975], shares[order].cumsum(), means[order]).tolist()
    return float(shares @ means), low, high
