"""What a model relies on: its columns by their evidence, and the words and levels that mark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.display.pictures import FOR, Bar, Bars
from deciban.display.wording import title
from deciban.errors import DecibanError, suggestion
from deciban.families.options import whole
from deciban.forms import Form
from deciban.forms.base import summed_scores
from deciban.kernels.arrays import Floats
from deciban.model.decisions import position
from deciban.model.explanations.outcomes import ColumnCounts, outcomes_of
from deciban.model.fitted import Model
from deciban.tables import Batch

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


@dataclass(frozen=True)
class Marker:
    """A word, a level or a pair's cell, with its evidence for a class against the rest.

    `count` is in that class, and `total` in all.
    """

    label: Any
    column: str
    value: str
    decibans: float
    count: float
    total: float


def ranked_columns(model: Model) -> list[Strength]:
    """Every column and pair, strongest first, judged from the counts of the training rows."""
    counted = ColumnCounts(model)
    found = [Strength(names, strength(counted, forms)) for names, forms in counted.groups.items()]
    return sorted(found, key=lambda one: -round(one.decibans, 9))


def ranking_bars(columns: Sequence[Strength]) -> Bars:
    bars = [Bar(x.column, x.decibans, f"{x.decibans:,.2f}", FOR) for x in columns]
    return Bars("How much each column counts", bars, "Mean decibans for the truth")


def strength(counted: ColumnCounts, forms: list[Form]) -> float:
    return counted.outcomes.strength(_items(counted, forms))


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


def named_column(model: Model, name: object) -> str:
    """The name of a column that the model reads."""
    names = [column.name for column in model.schema.used]
    if str(name) not in names:
        raise DecibanError(f"The model reads no column {name!r}. {suggestion(name, names)}")
    return str(name)


def strongest(model: Model, label: Any = None, column: Any = None, most: int = 10) -> list[Marker]:
    """Up to `most` words and levels for each class, or for one, best first."""
    counted = ColumnCounts(model, outcomes_of(model).of_labels)
    wanted = None if label is None else [position(label, counted.outcomes.labels, "The label")]
    name = None if column is None else named_column(model, column)
    return markers(counted, name, whole(most, "most", 1), wanted)


def markers(
    counted: ColumnCounts, name: str | None, most: int, wanted: list[int] | None = None
) -> list[Marker]:
    """They are ranked by evidence × log(1 + count), and those seen only once come last."""
    model, outcomes = counted.model, counted.outcomes
    found: dict[int, list[tuple[float, Marker]]]
    found = {c: [] for c in wanted or range(len(outcomes.labels))}
    keys = counted.groups if name is None else [(name,)]
    forms = [(key, form) for key in keys for form in counted.groups[key]]
    for key, form in forms:
        for items in form.items(model.schema, model.counts):
            if items.spell is None or len(outcomes.weights) < 2:
                continue
            evidence, counts = outcomes.evidence(items.scores), outcomes.members(items.counts)
            merits, totals = evidence * np.log1p(counts), outcomes.rows(items.counts)
            for c, own in found.items():
                useful = np.flatnonzero(merits[:, c] > 1e-9)
                merit = merits[useful, c]
                merit = np.where(totals[useful] < 1.5, -1 / merit, merit)
                best = np.argsort(-merit, kind="stable")[:most]
                values = items.spell(useful[best])
                for rank, i, value in zip(merit[best], useful[best], values, strict=True):
                    figures = float(evidence[i, c]), float(counts[i, c]), float(totals[i])
                    own.append((rank, Marker(outcomes.labels[c], title(key), value, *figures)))
    return [x for own in found.values() for _, x in sorted(own, key=lambda x: -x[0])[:most]]
