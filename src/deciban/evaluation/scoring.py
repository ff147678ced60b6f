"""One pass over held-out rows: their probabilities, and the evidence against doubtful labels."""

from typing import Any

import numpy as np

from deciban.estimators import Estimator
from deciban.evaluation.suspects import most_doubtful
from deciban.kernels.arrays import Floats, Ints
from deciban.model.explanations import Explainer, Explanation
from deciban.tables import Batch, Notes, Source


def scored(
    model: Estimator, rows: Source, truth: Ints, n_explained: int, notes: Notes, **roles: Any
) -> tuple[Floats, dict[int, Explanation]]:
    """The probabilities of the rows, and the explanations of the most doubtful by position.

    `truth` holds the position of each row's label among the model's classes.
    """
    scorer, parts, candidates, places, done = model.scorer_, [], [], [], 0
    for batch, part in model.over_batches(
        lambda batch: (batch, scorer.probabilities(batch, notes)), rows, notes, **roles
    ):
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
