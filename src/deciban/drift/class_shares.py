"""The shares of the classes among unlabelled rows, from a bounded sample of their probabilities."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.tables import Batch, Notes

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 400_000, 2_000, 50_000
_MOST_ROUNDS = 200
_SETTLED = 1e-5
#: An adapted prior starts from that of training, with the weight of so many rows.
_PRIOR_ROWS = 10
_MOST_NAMED = 5


class ClassShares:
    """Keeps the rows with the lowest random keys, which are an even sample of all that came."""

    def __init__(self, prior: Floats) -> None:
        self._prior, self._random = prior, np.random.default_rng(0)
        self._most = int(np.clip(_MOST_CELLS // len(prior), _FEWEST_ROWS, _MOST_ROWS))
        self._keys, self._probabilities = np.zeros(0), np.zeros((0, len(prior)))

    def add(self, probabilities: Floats) -> None:
        self._keys = np.concatenate([self._keys, self._random.random(len(probabilities))])
        self._probabilities = np.concatenate([self._probabilities, probabilities])
        if len(self._keys) > self._most:
            kept = np.argpartition(self._keys, self._most)[: self._most]
            self._keys, self._probabilities = self._keys[kept], self._probabilities[kept]

    def estimate(self) -> Floats:
        """Shares under which the rows are nearly likeliest, by expectation and maximisation.

        The mean probability alone would be pulled towards the shares of training. The very
        likeliest shares are mostly noise where classes look alike, so the rounds stop once
        under half is left of the likelihood that chance alone would let them gain.

        >>> shares = ClassShares(np.array([0.5, 0.5]))
        >>> shares.add(np.array([[0.8, 0.2]] * 6800 + [[0.2, 0.8]] * 3200))
        >>> shares.estimate().round(2).tolist()
        [0.8, 0.2]
        """
        likelihoods = self._probabilities / np.where(self._prior > 0, self._prior, 1.0)
        rounds, fits = [self._prior], []
        for _ in range(_MOST_ROUNDS):
            row_likelihoods = np.maximum(likelihoods @ rounds[-1], 1e-300)
            fits.append(np.log(row_likelihoods).sum())
            rounds.append(rounds[-1] * ((1 / row_likelihoods) @ likelihoods) / len(likelihoods))
            if np.abs(rounds[-1] - rounds[-2]).max() < _SETTLED:
                break
        by_chance = (np.count_nonzero(self._prior) - 1) / 2
        enough = int(np.argmax(np.array(fits) >= fits[-1] - by_chance / 2))
        return rounds[max(enough, 1)]


class TagShares(ClassShares):
    """The mean probability of each tag."""

    def __init__(self, prior: Floats) -> None:
        self._total, self._n_rows = np.zeros(len(prior)), 0

    def add(self, probabilities: Floats) -> None:
        self._total += probabilities.sum(axis=0)
        self._n_rows += len(probabilities)

    def estimate(self) -> Floats:
        return self._total / self._n_rows


def adapted_priors(model: Model, batches: Iterable[Batch], notes: Notes) -> dict[Any, float]:
    """Priors that suit these unlabelled rows. None is 0, unless it was in training."""
    if model.schema.target_kind is not None:
        raise DecibanError("Only a model of classes has priors to adapt. Leave out --adapt-priors.")
    scorer, n_rows = model.scorer(), 0
    shares = ClassShares(old := np.exp(scorer.log_prior))
    for batch in batches:
        shares.add(scorer.probabilities(batch, Notes()))
        n_rows += batch.n_rows
    new = n_rows * shares.estimate() + _PRIOR_ROWS * old if n_rows else old
    new = new / new.sum()
    moved = np.argsort(-np.abs(new - old), kind="stable")[:_MOST_NAMED].tolist()
    listed = ", ".join(f"{scorer.classes[at]!r} {old[at]:.1%} to {new[at]:.1%}" for at in moved)
    notes.add(f"The priors were adapted to these {n_rows:,} rows: {listed}.")
    return dict(zip(scorer.classes, new.tolist(), strict=True))
