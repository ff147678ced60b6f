"""The rows whose labels a model doubts most, when it has not learned them."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.model import Scorer
from deciban.model.explanations import Evidence, Explainer, Explanation
from deciban.tables import Batch, Notes


@dataclass(frozen=True)
class Suspect:
    """A row, counted from 0, whose `label` is less probable than the class `suggested`.

    `probability` is that of the suggested class, and `explanation` weighs it against the label.
    """

    row: int
    label: Any
    suggested: Any
    probability: float
    label_probability: float
    explanation: Explanation | None = field(default=None, repr=False)

    def reasons(self, most: int = 5) -> list[Evidence]:
        """The row's strongest evidence for the suggested class against its label."""
        return self.explanation.reasons(most) if self.explanation else []

    def to_json(self) -> dict[str, Any]:
        """The fields, with the strongest reasons in place of the explanation."""
        evidence = [
            asdict(x) | ({} if math.isfinite(x.decibans) else {"decibans": "inf"})
            for x in self.reasons()
        ]
        return {k: x for k, x in vars(self).items() if k != "explanation"} | {"evidence": evidence}


def most_doubtful(probabilities: Floats, truth: Ints, most: int) -> Ints:
    """The positions of the rows whose label is not the likeliest class, least likely first.

    >>> most_doubtful(np.array([[0.4, 0.6], [0.9, 0.1], [0.2, 0.8]]), np.zeros(3, int), 5).tolist()
    [2, 0]
    """
    # A class that the model has never seen says nothing about the row's label.
    known = np.flatnonzero((truth >= 0) & (truth < probabilities.shape[1]))
    given = probabilities[known, truth[known]]
    # This finds more swapped labels than the other class's probability, or its lead, does.
    order = np.argsort(given, kind="stable")
    is_beaten = given < probabilities.max(axis=1)[known]
    return np.asarray(known[order[is_beaten[order]][:most]])


def explained(
    scorer: Scorer, batches: Iterable[tuple[Batch, Floats]], truth: Ints, n_explained: int
) -> tuple[Floats, dict[int, Explanation]]:
    """The probabilities of the rows, and the explanations of the most doubtful by position.

    `batches` come with their probabilities. `truth` holds positions among the scorer's classes.
    """
    parts, candidates, places, done = [], [], [], 0
    for batch, part in batches:
        doubted = most_doubtful(part, truth[done : done + len(part)], n_explained)
        parts.append(part)
        if len(doubted):
            candidates.append(batch.take(doubted))
            places.append(done + doubted)
        done += len(part)
    probabilities, explanations = np.concatenate(parts), dict[int, Explanation]()
    if not places:
        return probabilities, explanations
    batch, at = Batch.concat(candidates), np.concatenate(places)
    kept = most_doubtful(probabilities[at], truth[at], n_explained)
    for label in np.unique(truth[at[kept]]).tolist():
        own = kept[truth[at[kept]] == label]
        explainer = Explainer(scorer, against=scorer.classes[label])
        found = explainer.explanations(batch.take(own), Notes())
        explanations.update(zip(at[own].tolist(), found, strict=True))
    return probabilities, explanations
