"""Joining two models, or classes of one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from deciban.errors import DecibanError, listing
from deciban.model import Model, View, Weights
from deciban.model.counting import Passes, SamplePasses, in_steps
from deciban.model.sample import Sample
from deciban.tables import label_key
from deciban.tables.amounts import Amounts
from deciban.tables.labels import as_known
from deciban.tuning.calibration import with_scores
from deciban.tuning.grids import axes_of, covering, regridded, with_axes
from deciban.tuning.outgrown import with_numbers
from deciban.views.base import Fitted
from deciban.views.trends import Rising


def merged(first: Model, second: Model, learned: Callable[[Model, Passes], Model]) -> Model:
    """A new model that has learned the rows of both.

    Of two that were tuned apart, one can only have `learned` the rows that the other keeps.
    """
    numbers = {c.name for m in (first, second) for c in m.schema.used if c.kind == "number"}
    first, second = with_numbers(first, numbers), with_numbers(second, numbers)
    for a in (column for column in first.schema.columns if column.name in second.schema):
        if (b := second.schema[a.name]).kind == a.kind and a.tokeniser != b.tokeniser:
            raise DecibanError(
                f"These models cannot be merged: column {a.name!r} is cut into words by tokeniser "
                f"{a.tokeniser} in one and by tokeniser {b.tokeniser} in the other. Train the "
                "older model again, or update it with the other's rows."
            )
    ours, theirs = ((model.recipe.origin, model.schema.target_kind) for model in (first, second))
    is_apart = ours != theirs
    if is_apart and _keeps_all(first) and not _keeps_all(second):
        first, second = second, first
    if difference := next(_differences(first, second, is_apart), None):
        remedy = (
            "Update one with the other's rows or, in Python, start both from one model's blank()."
            if first.weights
            else "Train both with the same declared columns and options."
        )
        raise DecibanError(f"These models cannot be merged: {difference}. {remedy}")
    classes = as_known(second.counts.classes, first.counts.classes)
    second = replace(second, counts=replace(second.counts, classes=classes))
    if is_apart:
        assert second.sample is not None
        rows = second.sample.relabelled(lambda labels: as_known(labels, first.counts.classes))
        if isinstance(kind := first.schema.target_kind, Amounts):
            rows = replace(rows, batch=in_steps(rows.batch, kind))
        return learned(first, SamplePasses(rows, first.schema))
    if first.weights is None:
        return first.with_counts(first.counts.plus(second.counts)).respelled()
    first, second = _with_same_views(first, second)
    counts, sides = first.counts.plus(second.counts), [m for m in (first, second) if m.n_rows]
    samples = [model.sample for model in sides if model.sample]
    recipe = replace(first.recipe, is_exact=first.recipe.is_exact and second.recipe.is_exact)
    sample = Sample.join(samples) if samples else None
    model = Model(first.schema, recipe, counts, (sides or [first])[0].weights, sample)
    if len(sides) > 1:
        model = replace(model, weights=_averaged(model, first, second))
    return model.with_counts(counts).respelled()


def _keeps_all(model: Model) -> bool:
    return model.sample is not None and model.sample.is_whole


def _by_key(model: Model) -> dict[Any, View]:
    """Each view, by what its twin in a model of the same origin shares with it."""
    seen, found = Counter[Any](), {}
    for view in model.recipe.views:
        axes = tuple((a.column, getattr(a, "part", None)) for a in axes_of(view, model.schema))
        key = view.family.title, axes, view.columns
        seen[key] += 1
        found[key, seen[key]] = view
    return found


def _with_same_views(first: Model, second: Model) -> list[Model]:
    """Both models, with every view that either has, on axes that cover those of both."""
    schema, ours, theirs = first.schema, _by_key(first), _by_key(second)
    views = theirs | ours
    for key in ours.keys() & theirs.keys():
        pairs = zip(axes_of(ours[key], schema), axes_of(theirs[key], schema), strict=True)
        views[key] = with_axes(ours[key], {a: covering(a, b) for a, b in pairs})
    keys = [*ours, *(key for key in theirs if key not in ours)]
    found = []
    for model, has in ((first, ours), (second, theirs)):
        if any(axes_of(has[key], schema) != axes_of(views[key], schema) for key in has):
            model = regridded(model, (views[key] for key in has))
        place = {key: at for at, key in enumerate(has)}
        is_exact = model.recipe.is_exact and len(has) == len(keys)
        recipe = replace(model.recipe, views=tuple(views[key] for key in keys), is_exact=is_exact)
        counts = model.counts.with_measures(recipe.measures(schema))
        weights = model.tuned.for_views([place.get(key, -1) for key in keys])
        found.append(replace(model, recipe=recipe, counts=counts, weights=weights))
    return found


def _averaged(model: Model, first: Model, second: Model) -> Weights:
    """The mean of two sides' weights, by their rows. Weights within their bounds stay so."""
    keys = list(dict.fromkeys([*model.counts.keys, *first.tuned.classes, *second.tuned.classes]))
    classes = [*model.counts.classes, *keys[len(model.counts.keys) :]]
    sides = [(m.tuned.for_classes(keys), m.counts.with_classes(classes)) for m in (first, second)]
    ours, theirs = (weights for weights, _ in sides)
    # A class that only one side has weights for keeps them.
    says = [side.n_rows * np.isin(keys, side.tuned.classes) for side in (first, second)]
    share = says[1] / (says[0] + says[1])
    counts, tables = model.counts.with_classes(classes), {}
    for at in sorted({*ours.tables, *theirs.tables}):
        view = model.recipe.views[at]
        assert isinstance(view.family, Fitted)
        parts = [(side.tables[at], own) for side, own in sides if at in side.tables]
        tables[at] = view.family.merged(model.schema[view.columns[0]], parts, counts)
    views = ours.views + share[:, None] * (theirs.views - ours.views)
    if ours.ramps != theirs.ramps:
        views[1:] = (ours if ours.ramps else theirs).views[1:]
    weights = replace(
        ours,
        central=ours.central | theirs.central,
        offsets=ours.offsets + share * (theirs.offsets - ours.offsets),
        views=views,
        precision=ours.precision.plus(theirs.precision),
        tables=tables,
        ramps=ours.ramps or theirs.ramps,
        imports=ours.imports + theirs.imports,
        n_changes=ours.n_changes + theirs.n_changes,
    )
    return with_scores(model, weights, ours.scores + theirs.scores)


def renamed(model: Model, labels: Sequence[Any]) -> Model:
    """The model with a new label for each of its classes. Those that get the same one merge."""
    counts = model.counts.renamed(labels)
    weights = model.weights
    new = dict(zip(model.counts.keys, labels, strict=True))
    if weights is None:
        return model.with_counts(counts)
    keys = [label_key(new.get(key, key)) for key in weights.classes]
    rows = np.append(model.counts.weights, 0.0)[model.counts.positions(weights.classes)] + 1e-9
    distinct = list(dict.fromkeys(keys))
    parts = rows * (np.array(distinct)[:, None] == np.array(keys))
    weights = weights.regrouped(distinct, parts / parts.sum(axis=1, keepdims=True))
    views = tuple(
        replace(view, family=replace(view.family, label=label_key(new[view.family.label])))
        if isinstance(view.family, Rising) and view.family.label in new
        else view
        for view in model.recipe.views
    )
    sample = model.sample and model.sample.relabelled(lambda old: [new[label_key(x)] for x in old])
    found = Model(model.schema, replace(model.recipe, views=views), counts, weights, sample)
    n_merged = int(model.n_rows) if len(distinct) < len(keys) else 0
    return found.with_weights(n_changes=weights.n_changes + n_merged).with_counts(counts)


def _differences(first: Model, second: Model, is_apart: bool) -> Iterator[str]:
    ours, theirs = ({c.name: c for c in model.schema.columns} for model in (first, second))
    for name in ours | theirs:
        a, b = ours.get(name), theirs.get(name)
        if a is None or b is None:
            if (a or b).stored != "nothing":  # type: ignore[union-attr]
                yield f"only the {'first' if a else 'second'} has the column {name!r}"
        elif a.kind != b.kind:
            yield f"column {name!r} is of the kind {a.kind!r} in one and {b.kind!r} in the other"
        elif (a.width, a.features) != (b.width, b.features):
            yield f"the vector {name!r} has different entries ({a.width} and {b.width} of them)"
    targets = [model.schema.target for model in (first, second) if model.schema.named]
    if len({target.strip().casefold() for target in targets if target}) > 1:
        yield f"they predict different targets, {listing(targets)}"
    kinds: list[Any] = [model.schema.target_kind for model in (first, second)]
    if _keeps_all(second):  # Its amounts can be cut again.
        kinds = [kind.names if isinstance(kind, Amounts) else kind for kind in kinds]
    if kinds[0] != kinds[1]:
        yield "they were tuned apart, so their steps or tags differ"
    related = [[replace(r, repeats=False) for r in m.schema.related] for m in (first, second)]
    if related[0] != related[1]:
        yield "they summarise related tables in different ways"
    if first.weights or second.weights:
        if is_apart and not _keeps_all(second):
            yield "they were tuned apart, so their recipes (bins, pairs and weights) differ"
        return
    families = {view.columns: view.family for view in second.recipe.views}
    for view in first.recipe.views:
        one, other, name = view.family, families[view.columns], view.columns[0]
        if one.name != other.name:
            yield f"column {name!r} is {one.name} in one and {other.name} in the other"
        for option in (field.name for field in fields(one)):
            if (x := getattr(one, option)) != (y := getattr(other, option)):
                yield f"column {name!r} has {option}={x!r} in one and {option}={y!r} in the other"
