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


def likeliest_shares(
    prior: Floats, batches: Iterable[Floats], of_tags: bool = False
) -> tuple[Floats, int]:
    """Shares under which the rows are nearly likeliest, and the number of rows.

    The mean probability, which serves for tags, would be pulled towards the shares of training.
    The very likeliest shares are mostly noise where classes look alike, so expectation and
    maximisation stop once under half is left of the likelihood that chance would let them gain.

    >>> rows = np.array([[0.8, 0.2]] * 6800 + [[0.2, 0.8]] * 3200)
    >>> likeliest_shares(np.array([0.5, 0.5]), [rows])[0].round(2).tolist()
    [0.8, 0.2]
    """
    most = int(np.clip(_MOST_CELLS // len(prior), _FEWEST_ROWS, _MOST_ROWS))
    random, n_rows, total = np.random.default_rng(0), 0, np.zeros(len(prior))
    keys, sample = np.zeros(0), np.zeros((0, len(prior)))
    for batch in batches:
        n_rows, total = n_rows + len(batch), total + batch.sum(axis=0)
        keys, sample = np.append(keys, random.random(len(batch))), np.vstack([sample, batch])
        if len(keys) > most:  # The rows with the lowest random keys are an even sample.
            kept = np.argpartition(keys, most)[:most]
            keys, sample = keys[kept], sample[kept]
    if of_tags or not n_rows:
        return total / max(n_rows, 1), n_rows
    likelihoods, rounds, fits = sample / np.where(prior > 0, prior, 1.0), [prior], []
    for _ in range(_MOST_ROUNDS):
        row_likelihoods = np.maximum(likelihoods @ rounds[-1], 1e-300)
        fits.append(np.log(row_likelihoods).sum())
        rounds.append(rounds[-1] * ((1 / row_likelihoods) @ likelihoods) / len(likelihoods))
        if np.abs(rounds[-1] - rounds[-2]).max() < _SETTLED:
            break
    by_chance = (np.count_nonzero(prior) - 1) / 2
    enough = int(np.argmax(np.array(fits) >= fits[-1] - by_chance / 2))
    return rounds[max(enough, 1)], n_rows


def adapted_priors(model: Model, batches: Iterable[Batch], notes: Notes) -> dict[Any, float]:
    """Priors that suit these unlabelled rows. None is 0, unless it was in training."""
    if model.schema.target_kind is not None:
        raise DecibanError("Only a model of classes has priors to adapt. Leave out --adapt-priors.")
    old = np.exp((scorer := model.scorer()).log_prior)
    shares, n_rows = likeliest_shares(old, (scorer.probabilities(x, Notes()) for x in batches))
    new = n_rows * shares + _PRIOR_ROWS * old
    new = new / new.sum()
    moved = np.argsort(-np.abs(new - old), kind="stable")[:_MOST_NAMED].tolist()
    listed = ", ".join(f"{scorer.classes[at]!r} {old[at]:.1%} to {new[at]:.1%}" for at in moved)
    notes.add(f"The priors were adapted to these {n_rows:,} rows: {listed}.")
    return dict(zip(scorer.classes, new.tolist(), strict=True))
