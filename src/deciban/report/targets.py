"""The report on a model of amounts or of tags."""

from itertools import groupby
from typing import Any

from deciban.display.html import render
from deciban.drift import Monitor
from deciban.estimators.layers import Layer
from deciban.evaluation import evaluate
from deciban.report.drivers import importances
from deciban.report.pictures import FAINT
from deciban.tables import Notes, as_source
from deciban.tables.names import Finder, is_name

_MOST_COLUMNS, _MOST_MARKERS = 15, 8


def layer_page(model: Layer, X: Any, y: Any, weights: Any, **options: Any) -> tuple[str, list[str]]:
    """The page, and the notes that arose."""
    model = model.snapshot()
    fitted, result, drift, notes = model.model_, None, None, Notes()
    if X is not None:
        source, target = as_source(X), fitted.schema.target
        if y is None and target and Finder(source.names, source.name).find(target) is not None:
            y = target
        if y is None:
            notes.add(
                "There are no labels, so the page shows drift, and not how well the model does."
            )
        else:
            result = evaluate(model, source, y, sample_weight=weights, **options)
        monitor = Monitor(fitted, Notes())
        roles = {"y": y} if is_name(y) and not fitted.schema.named else {}
        drift = monitor.conclude(model.over_batches(monitor.observe, source, notes, **roles))
    importance = {name: x for name, x in importances(model.rank_columns()).items() if x >= FAINT}
    markers = groupby(model.strongest(most=_MOST_MARKERS), lambda marker: marker.label)
    messages = list(dict.fromkeys([*notes.messages(), *(result.notes if result else ())]))
    values = {
        "target": fitted.schema.target,
        "predicts": model.predicts,
        "noun": model.noun,
        "n_rows": fitted.n_rows,
        "classes": [(x, fitted.counts.weights[at]) for at, x in fitted.shown.items()],
        "markers": {label: [marker.value for marker in own] for label, own in markers},
        "shares": [(x, n / sum(importance.values())) for x, n in importance.items()][
            :_MOST_COLUMNS
        ],
        "notes": [*messages, *model.notes_],
    }
    return render("targets.html", "deciban.report", result=result, drift=drift, **values), messages
