"""Columns ranked by the evidence that they give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deciban.display.wording import title
from deciban.forms import Form
from deciban.forms.base import summed_scores
from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Floats
from deciban.model.explanations.contrasts import bounded
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.model.fitted import Model
from deciban.tables import Batch
from deciban.tables.tags import EVERY, Tags

# A level or a word of a few rows seems to tell their class, and says little about new ones.
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Strength:
    """The mean evidence that a column, or a pair, gives for a row's own class against another."""

    columns: tuple[str, ...]
    decibans: float

    @property
    def column(self) -> str:
        return title(self.columns)


def ranked_columns(model: Model) -> list[Strength]:
    """Every column and pair, strongest first, judged from the counts of the training rows."""
    counted, groups = ColumnCounts(model), model.scorer().by_columns
    found = [Strength(names, strength(counted, forms)) for names, forms in groups.items()]
    return sorted(found, key=lambda one: -round(one.decibans, 9))


def strength(counted: ColumnCounts, forms: list[Form]) -> float:
    """Σ share(c)·share(d)·mean over c's rows of (score[c] - score[d]), over the pairs c ≠ d.

    Whatever a form adds to a class in every row cancels out of this.
    """
    weights = counted.model.counts.weights
    if isinstance(counted.model.schema.target_kind, Tags):
        return _strength_for_tags(counted, forms)
    shares = weights / weights.sum()
    total = 0.0
    for scores, counts in _items(counted, forms):
        decibans = bounded(scores)
        total += float((counts * (decibans - (decibans @ shares)[:, None])).sum())
    return float(total / weights.sum() / ((1 - shares @ shares) or 1.0))


def _strength_for_tags(counted: ColumnCounts, forms: list[Form]) -> float:
    """How much higher a tag's rows score than its others, as a mean over all the tags given."""
    counts = counted.model.counts
    every, gaps = counts.keys.index(EVERY), np.zeros(len(counts.classes))
    tagged, others = counts.weights, counts.weights[every] - counts.weights
    for scores, own in _items(counted, forms):
        rest = own[:, [every]] - own
        gaps += (DECIBANS * scores * (own / tagged.clip(1e-9) - rest / others.clip(1e-9))).sum(0)
    return float(gaps @ tagged / ((tagged.sum() - tagged[every]) or 1.0))


def _items(counted: ColumnCounts, forms: list[Form]) -> Iterator[tuple[Floats, Floats]]:
    """Scores, and the rows of each class that get them: both (items, classes)."""
    weights = counted.model.counts.weights
    fewest, of_values = min(_FEWEST_ROWS, weights.sum() / 100), []
    for form in forms:
        items = None
        for items in form.items(counted.model.schema, counted.model.counts):
            common = items.counts.sum(axis=1) >= (fewest if items.sparse else 0)
            yield items.scores[common], items.counts[common]
        if items is None:
            of_values.append(form)
    if of_values and (values := counted.values(name := of_values[0].columns[0])):
        batch = Batch(len(values.points), {name: values.points})
        yield summed_scores(of_values, batch, len(weights)), values.counts
