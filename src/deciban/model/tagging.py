"""Counting and scoring tags. A tag's score is its log odds, and the class of all rows scores 0."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, Measure, TokensOf
from deciban.kernels.arrays import Floats, Ints, log
from deciban.kernels.tokens import Split
from deciban.model.recipe import Recipe
from deciban.model.scorer import Scorer
from deciban.tables import Batch, Coded, Notes, Schema
from deciban.tables.tags import EVERY, Tags
from deciban.views.tags import tag_shares


def by_tag(batch: Batch, kind: Tags, measures: Iterable[Measure[Any]]) -> Batch:
    """Each row once for each of its tags, and once more. Its texts are cut into words only once."""
    if batch.truth is None or not batch.n_rows:
        return batch
    matrix, tags = kind.matrix(batch.truth)
    rows, codes = matrix.nonzero()
    rows = np.concatenate([rows, np.arange(batch.n_rows)])
    codes = np.concatenate([codes, np.full(batch.n_rows, len(tags))]).astype(np.int32)
    repeated = replace(batch.take(rows), labels=Coded(codes, [*tags, EVERY]))
    for measure in measures:
        if isinstance(measure, TokensOf) and measure.width is None:
            key = measure.tokeniser, measure.column
            if key not in repeated.cache:
                repeated.cache[key] = _taken(measure.tokeniser.split(batch, measure.column), rows)
    return repeated


def _taken(split: Split, rows: Ints) -> Split:
    lengths = np.diff(split.starts)[rows]
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(split.starts.dtype)
    places = np.repeat(split.starts[rows] - starts[:-1], lengths)
    places += np.arange(len(places), dtype=places.dtype)
    return replace(split, ids=split.ids[places], starts=starts)


def logistic(scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -scores)))


class TagScorer(Scorer):
    """Each class has a probability of its own, so a row's do not add up to 1."""

    @classmethod
    def of(cls, schema: Schema, recipe: Recipe, counts: Counts) -> Self:
        scorer: Any = super().of(schema, recipe, counts)
        shares, is_tag = tag_shares(counts), np.array(counts.keys) != EVERY
        log_odds = log(shares * (counts.weights > 0)) - np.log1p(-shares)
        return replace(scorer, log_prior=log_odds * is_tag, offsets=scorer.offsets * is_tag)  # type: ignore[no-any-return]

    def probabilities(self, batch: Batch, notes: Notes) -> Floats:
        return logistic(self.scores(batch, notes))

    def log_probabilities(self, batch: Batch, notes: Notes) -> Floats:
        return np.asarray(-np.logaddexp(0, -self.scores(batch, notes)))

    def probabilities_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        terms = filter(None, (form.one(row) for form in self.forms))
        scores = np.array([self.bias, *terms]).sum(axis=0)
        return dict(zip(self.classes, logistic(scores).tolist(), strict=True))
