"""Checking the intervals of a model of amounts on rows that it has not seen.

Steps blur an amount that is known well, and few rows flatter one that is not. One factor on the
quantiles makes up for both.
"""

from dataclasses import replace

import numpy as np

from deciban.model.counting import counter
from deciban.model.distributions import INTERVAL, Steps
from deciban.tables import Batch, Coded, Notes, Schema
from deciban.tables.amounts import Amounts
from deciban.tuning.folds import random_folds
from deciban.tuning.sample import Sample
from deciban.tuning.steps import Settings, train

_FOLDS, _FEWEST_ROWS, _ENOUGH_HELD_OUT, _MOST_ROWS = 4, 100, 1000, 20_000
#: The factor starts from 1, with the weight of so many rows.
_PRIOR_ROWS = 50


def widening(batch: Batch, schema: Schema, settings: Settings) -> float:
    """The factor, from models of the same settings that each lack a fold of the sample."""
    from scipy.special import ndtri

    kind, random = schema.target_kind, np.random.default_rng(settings.seed)
    assert isinstance(kind, Amounts)
    batch = batch.take(np.sort(random.permutation(batch.n_rows)[:_MOST_ROWS]))
    amounts = Coded(np.arange(batch.n_rows, dtype=np.int32), batch.truth.tolist())
    batch = replace(batch, labels=kind.classes(amounts, Notes())[1])
    folds = random_folds(batch, schema, settings, _FOLDS)
    if batch.n_rows < _FEWEST_ROWS or len(folds) < _FOLDS:
        return 1.0
    if settings.group is not None:
        schema = schema.declaring(settings.group, "ignore")
    ranks: list[float] = []
    for held in folds:
        rest, fold = batch.take(np.delete(np.arange(batch.n_rows), held)), batch.take(held)
        sample = Sample(rest, np.zeros(rest.n_rows), rest.n_rows)
        model = train(sample, lambda r, b=rest: counter(schema, r)(b), schema, settings, Notes())  # type: ignore[misc]
        classes, p = model.counts.classes, model.scorer().probabilities(fold, Notes())
        steps = Steps(np.array(classes), kind.spans(classes))
        # An amount that many rows share has a range of ranks, and takes any of them.
        ends = np.nextafter(fold.truth, -np.inf), fold.truth
        low, high = ((p * steps.below(x)).sum(axis=1) for x in ends)
        ranks += (low + (high - low) * random.random(len(p))).clip(1e-9, 1 - 1e-9).tolist()
        if len(ranks) >= _ENOUGH_HELD_OUT:
            break
    found = np.quantile(np.abs(ndtri(ranks)), INTERVAL[1] - INTERVAL[0]) / ndtri(INTERVAL[1])
    return float(np.clip(found, 0.25, 4) ** (len(ranks) / (len(ranks) + _PRIOR_ROWS)))
