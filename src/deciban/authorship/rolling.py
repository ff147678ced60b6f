"""Where a long text changes hands."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from deciban.authorship.model import Model, judged
from deciban.authorship.passages import Passages, openings
from deciban.authorship.pooling import Scored
from deciban.kernels.arrays import Floats, Ints

_MOST_WINDOW = 9


@dataclass(frozen=True)
class Stretch:
    """Words `start` up to `end`, counting from 0. The author is None for none of the known ones."""

    author: Any
    start: int
    end: int
    opening: str


@dataclass(frozen=True)
class Rolling:
    """Passage i runs from word `edges[i]` to `edges[i + 1]`.

    `probabilities` (passages, authors) are those of a window of `window` passages about each.
    What they leave of 1 is the background's.
    """

    authors: list[Any]
    edges: Ints
    window: int
    probabilities: Floats
    stretches: list[Stretch]

    @property
    def changes(self) -> int:
        return max(len(self.stretches) - 1, 0)


def rolled(model: Model, passages: Passages, found: Scored, text: str) -> Rolling:
    sizes, n = passages.sizes, len(passages)
    edges = np.append(0, np.cumsum(sizes))
    if not n:
        return Rolling(model.classes, edges, 1, np.zeros((0, len(model.classes))), [])
    reach = min(n // 20, _MOST_WINDOW // 2)
    windows = sp.diags_array(
        [1.0] * (2 * reach + 1), offsets=range(-reach, reach + 1), shape=(n, n)
    )
    log_odds = model.calibration.log_odds(*found.pooled(windows.tocsr()))
    probabilities = softmax(log_odds, axis=1)[:, : len(model.classes)]

    # The background's hands count too, or a stranger's chapter would go to some candidate.
    hands = likeliest_hands(model.calibration.log_odds(found.scores, sizes))
    begins = np.flatnonzero(np.diff(hands, prepend=-1))
    groups = np.searchsorted(begins, np.arange(n), "right") - 1
    verdicts = judged(model, passages, found, groups, len(begins))
    authors = np.where(verdicts.outsiders, -1, verdicts.log_probabilities.argmax(axis=1))
    changes = np.diff(authors, prepend=-2) != 0
    bounds = edges[np.append(begins[changes], n)].tolist()
    stretches = [
        Stretch(model.classes[author] if author >= 0 else None, start, end, opening)
        for author, start, end, opening in zip(
            authors[changes],
            bounds,
            bounds[1:],
            openings(text, bounds[:-1], tokeniser=model.recipe.tokeniser),
            strict=False,
        )
    ]
    return Rolling(model.classes, edges, 2 * reach + 1, probabilities, stretches)


def likeliest_hands(log_probabilities: Floats) -> Ints:
    """The author of each passage, where a change of author has a price (Viterbi's algorithm).

    The price is the log of the number of possible changes, twice over because neighbouring
    passages err together.

    >>> likeliest_hands(np.log([[0.9, 0.1], [0.3, 0.7]] + [[0.9, 0.1]] + [[0.01, 0.99]] * 2))
    array([0, 0, 0, 1, 1])
    """
    n, n_authors = log_probabilities.shape
    price = 2 * np.log(n * (n_authors - 1))
    best, came_from = np.zeros(n_authors), []
    for row in log_probabilities:
        after_change = best.max() - price
        came_from.append(np.where(best >= after_change, np.arange(n_authors), best.argmax()))
        best = np.maximum(best, after_change) + row
    path = [best.argmax()]
    for sources in reversed(came_from[1:]):
        path.append(sources[path[-1]])
    return np.array(path[::-1])
