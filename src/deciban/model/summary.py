"""What a model holds about each column, for people to read."""

from dataclasses import dataclass
from typing import Any

from deciban.model.fitted import Model
from deciban.model.recipe import View


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: str
    declared: bool
    families: list[str]
    learned: str
    parameters: dict[str, dict[Any, float]]


def summarise(model: Model) -> list[ColumnSummary]:
    """One summary per column, from the views that read that column alone."""
    counts, summaries = model.counts, []
    views: dict[tuple[str, ...], list[View]] = {}
    for view in model.recipe.views:
        views.setdefault(view.columns, []).append(view)
    for column in model.schema.columns:
        families = [view.family for view in views.get((column.name,), [])]
        fitted = families if counts.weights.any() else []
        parameters = {
            name: dict(zip(counts.classes, values.tolist(), strict=True))
            for family in fitted
            for name, values in family.parameters(column, counts).items()
        }
        names = list(dict.fromkeys(family.name for family in families))
        words = dict.fromkeys(family.summary(column, counts) for family in fitted)
        learned = ", ".join(filter(None, words))
        summaries.append(
            ColumnSummary(column.name, column.kind, column.declared, names, learned, parameters)
        )
    return summaries


def parameters(model: Model) -> dict[str, dict[str, dict[Any, float]]]:
    """The parameters and a tuned model's weights: by column or pair, by name and by class."""
    found = {column.name: column.parameters for column in summarise(model)}
    views = model.recipe.views if model.weights else ()
    for view, weights in zip(views, model.view_weights.T, strict=False):
        own, name = found.setdefault(" × ".join(view.columns), {}), f"weight of {view.family.title}"
        name = f"{name} ({len(own) + 1})" if name in own else name
        own[name] = dict(zip(model.counts.classes, weights.tolist(), strict=True))
    return found
