"""The words and levels that mark each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.display.wording import title
from deciban.errors import DecibanError, suggestion
from deciban.families.options import whole
from deciban.forms.terms import DECIBANS
from deciban.model.decisions import position
from deciban.model.explanations.contrasts import against_the_rest
from deciban.model.fitted import Model
from deciban.tables.tags import EVERY, Tags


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


def named_column(model: Model, name: object) -> str:
    """The name of a column that the model reads."""
    names = [column.name for column in model.schema.used]
    if str(name) not in names:
        raise DecibanError(f"The model reads no column {name!r}. {suggestion(name, names)}")
    return str(name)


def strongest(model: Model, label: Any = None, column: Any = None, most: int = 10) -> list[Marker]:
    """Up to `most` words and levels for each class, or for one, best first.

    They are ranked by decibans × log(1 + count), and those seen only once come last.
    """
    classes, most, shown = model.counts.classes, whole(most, "most", 1), model.shown
    wanted = [*shown]
    if label is not None:
        wanted = [wanted[position(label, [*shown.values()], "The label")]]
    name = None if column is None else named_column(model, column)
    groups = model.scorer().by_columns
    forms = [(key, f) for key, own in groups.items() for f in own if name is None or key == (name,)]
    found: list[list[tuple[float, Marker]]] = [[] for _ in classes]
    for key, form in forms if len(classes) > 1 else ():
        for items in form.items(model.schema, model.counts):
            if items.spell is None:
                continue
            decibans, counts = against_the_rest(items.scores, model.counts.weights), items.counts
            totals = counts.sum(axis=1)
            if isinstance(model.schema.target_kind, Tags):
                decibans, totals = DECIBANS * items.scores, counts[:, classes.index(EVERY)]
            merits = decibans * np.log1p(counts)
            for c in wanted:
                useful = np.flatnonzero(merits[:, c] > 1e-9)
                merit = merits[useful, c]
                merit = np.where(totals[useful] < 1.5, -1 / merit, merit)
                best = np.argsort(-merit, kind="stable")[:most]
                for rank, i, value in zip(
                    merit[best], useful[best], items.spell(useful[best]), strict=True
                ):
                    figures = float(decibans[i, c]), float(counts[i, c]), float(totals[i])
                    found[c].append((rank, Marker(shown[c], title(key), value, *figures)))
    return [marker for c in wanted for _, marker in sorted(found[c], key=lambda x: -x[0])[:most]]
