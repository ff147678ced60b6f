"""Guessing the classes of rows that have no label, from a model and from each row's neighbours.

Teaching a model its own guesses only hardens its mistakes. What it did not know is which rows
lie together, so the guesses are first averaged among neighbours.
"""

from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Floats, log
from deciban.kernels.logistic import Singles, probabilities
from deciban.views.base import LeftOut, best_factor

FOLDS = 5
#: What a guessed row counts for, beside a labelled one.
GUESS_WEIGHT = 0.3

_NEIGHBOURS = 10
_SIMILARITIES_AT_ONCE = 8_000_000
#: In each round a row takes this share of its guess from its neighbours.
_FROM_NEIGHBOURS, _ROUNDS = 0.8, 10
#: Similarities, and in the end guesses, are raised to this power to favour the clearest.
_POWER = 3
_EXTRA_ROWS = (4.0, 10.0)
_TEMPERATURES = 2.0 ** np.arange(-3, 1.6, 0.5)


def neighbours(x: Any) -> Any:
    """The symmetric, normalised graph of each row's nearest. `x` has dense or sparse unit rows."""
    from scipy import sparse

    n = x.shape[0]
    k, step = min(_NEIGHBOURS, n - 1), max(_SIMILARITIES_AT_ONCE // n, 1)
    nearest, strengths = np.zeros((n, k), np.int32), np.zeros((n, k), np.float32)
    for start in range(0, n if k else 0, step):
        similar = x[start : start + step] @ x.T
        similar = similar.toarray() if sparse.issparse(similar) else similar
        np.fill_diagonal(similar[:, start:], -1)
        nearest[start : start + step] = best = np.argpartition(similar, -k)[:, -k:]
        strengths[start : start + step] = np.take_along_axis(similar, best, axis=1)
    edges = strengths.ravel().clip(0) ** _POWER, nearest.ravel(), np.arange(n + 1) * k
    graph = sparse.csr_array(edges, (n, n))
    graph += graph.T
    scale = sparse.diags_array((graph.sum(axis=1) + 1e-9) ** -0.5)
    return (scale @ graph @ scale).astype(np.float32)


def extra_rows(class_rows: Floats) -> float:
    """What to add to each class's rows, so that chance does not pass for a difference in share.

    This is the Dirichlet prior under which the rows are as uneven as expected.

    >>> [round(extra_rows(np.array(rows)), 1) for rows in ([14, 6, 6, 6], [95, 5], [5, 5])]
    [7.5, 4.0, 10.0]
    """
    n, k = class_rows.sum(), len(class_rows)
    dispersion = ((class_rows - n / k) ** 2).sum() / max(n / k * (k - 1), 1e-9)
    return float(np.clip((n - dispersion) / max(dispersion - 1, 1e-9) / k, *_EXTRA_ROWS))


def guesses(graph: Any, scores: Any, class_rows: Floats) -> Singles:
    """Each row's shares of the classes, from a model's evidence for them: (rows, classes)."""
    class_rows = class_rows + extra_rows(class_rows)
    own = spread = probabilities(np.add(scores, np.log(class_rows), dtype=np.float32))
    for _ in range(_ROUNDS):
        spread = _FROM_NEIGHBOURS * (graph @ spread) + (1 - _FROM_NEIGHBOURS) * own
    # Without this, a class that was guessed a little too often would swallow its neighbours.
    # The labelled rows count too, since a few unlabelled ones need not hold every class.
    spread *= (class_rows / (spread.sum(axis=0) + class_rows)).astype(np.float32)
    return probabilities(_POWER * np.log(spread))


def held_out_factor(
    scores: Floats, counts: Counts, rows: LeftOut, factors: Floats
) -> tuple[float, float]:
    """The best factor on some held-out evidence (rows, classes) beside the shares, and its loss."""
    targets = rows.truth(len(counts.classes)).T * rows.weights[:, None]
    return best_factor(scores, targets, factors, log(counts.weights).clip(-700))


def hurts(guessed: Floats, plain: Floats, counts: Counts, rows: LeftOut) -> bool:
    """Whether held-out labels are predicted worse when the guesses have half of the say."""
    mixed, alone = (
        held_out_factor(scores, counts, rows, _TEMPERATURES)[1]
        for scores in ((guessed + plain) / 2, plain)
    )
    return mixed > alone
