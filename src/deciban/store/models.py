"""A model as a manifest and arrays, and back again."""

import datetime as dt
import json
import math
import os
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from deciban.counts import Counts, Measure
from deciban.counts.saved import Arrays, Saved, expect
from deciban.errors import DecibanError
from deciban.kernels.threads import thread_count
from deciban.kernels.tokens import LATEST
from deciban.model import Model, Recipe, View
from deciban.model.decisions import check_decisions
from deciban.store import values
from deciban.store.archive import FORMAT, packed, read_archive, write_archive
from deciban.store.weights import dump_sample, dump_weights, restore_sample, restore_weights, under
from deciban.tables import Schema
from deciban.tables.limits import MAX_CLASSES

_OF_ESTIMATOR = "estimator", "notes", "metadata", "trained", "changed"
_OF_RECIPE = [field.name for field in fields(Recipe) if field.name != "views"]


@dataclass(frozen=True)
class Stored:
    """A model, with the name and parameters of its estimator and the notes of its training."""

    estimator: str
    parameters: dict[str, Any]
    notes: list[str]
    model: Model
    metadata: Any = None
    trained: dt.datetime | None = None
    changed: dt.datetime | None = None


def _described(measures: list[Measure[Any]]) -> list[list[str]]:
    return [[type(measure).__name__, *measure.columns] for measure in measures]


def _dumped(stored: Stored) -> tuple[dict[str, Any], Arrays]:
    model = stored.model
    schema, recipe, counts = model.schema, model.recipe, model.counts
    measures = recipe.measures(schema)
    arrays: Arrays = {"weights": counts.weights}
    for i, measure in enumerate(measures):
        arrays |= under(i, counts[measure].dump())
    weights, fitted = dump_weights(model.weights, model) if model.weights else (None, {})
    sample, rows = dump_sample(model.sample, schema) if model.sample else (None, {})
    views = [{"family": values.encode_family(v.family), "columns": v.columns} for v in recipe.views]
    manifest = values.encode_fields(stored, *_OF_ESTIMATOR) | {
        "parameters": {name: values.encode(value) for name, value in stored.parameters.items()},
        "tokeniser": max((column.tokeniser for column in schema.columns), default=1),
        "classes": values.encode(counts.classes),
        "schema": schema.to_json(),
        "views": views,
        "statistics": _described(measures),
        "recipe": values.encode_fields(recipe, *_OF_RECIPE),
        "weights": weights,
        "sample": sample,
    }
    return manifest, arrays | fitted | rows


def save_model(path: str | os.PathLike[str], stored: Stored) -> None:
    _check_parameters(stored.parameters)
    try:
        json.dumps(stored.metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        message = f"metadata_ cannot be saved: {error}. Use only what JSON can hold."
        raise DecibanError(message) from error
    write_archive(path, "model", *_dumped(stored))


def identity(model: Model) -> str:
    """A digest of all that the model has learned, which saving and loading do not change."""
    import hashlib

    manifest, arrays = _dumped(Stored("", {}, [], replace(model, sample=None)))
    # Loading may turn a 1 into 1.0.
    digest = hashlib.sha256(repr(json.loads(json.dumps(manifest), parse_int=float)).encode())
    for array in arrays.values():
        digest.update(packed(array)[-1])
    return digest.hexdigest()[:16]


def load_model(path: str | os.PathLike[str], estimators: dict[str, list[str]]) -> Stored:
    """Read and check a model. `estimators` gives the parameters that each estimator takes."""
    with read_archive(path, "model") as (data, saved):
        if data["format"] < FORMAT:
            from deciban.store.migration import migrated

            data, saved = migrated(data, saved)
        expect(1 <= data["tokeniser"] <= LATEST, f"its tokeniser is version {data['tokeniser']}")
        expect(data["estimator"] in estimators, f"its estimator is {data['estimator']!r}")
        parameters = {name: values.decode(value) for name, value in data["parameters"].items()}
        expect(set(parameters) <= set(estimators[data["estimator"]]), "it has an unknown parameter")
        _check_parameters(parameters)
        recipe = _recipe(data, schema := Schema.from_json(data["schema"]))
        counts, weights, sample = _counts(data, recipe.measures(schema), saved), None, None
        if data["weights"] is not None:
            weights = restore_weights(data["weights"], saved, Model(schema, recipe, counts))
        if data["sample"] is not None:
            sample = restore_sample(data["sample"], saved, schema)
        model = Model(schema, recipe, counts, weights, sample)
        if model.counts.weights.any():
            model.scorer()  # Whatever is wrong with the options shows now, and not at prediction.
        rest = values.decode_fields(Stored, data, *_OF_ESTIMATOR)
        return Stored(model=model, parameters=parameters, **rest)


def _check_parameters(parameters: dict[str, Any]) -> None:
    """Priors and costs are held to their own classes, since the model's may have changed."""
    priors, costs = parameters.get("priors"), parameters.get("costs")
    classes = list(priors) if isinstance(priors, dict) else range(max(np.size(priors or ()), 1))
    check_decisions(priors, None, classes)
    check_decisions(None, costs, [label for pair in costs or () for label in pair])
    thread_count(parameters.get("n_jobs"))


def _recipe(data: Any, schema: Schema) -> Recipe:
    views = tuple(View(values.decode_family(v["family"]), (*v["columns"],)) for v in data["views"])
    for view in views:
        expect(view.columns and all(x in schema for x in view.columns), "a view has no column")
        kind = schema[view.columns[0]].kind
        expect(kind in view.family.kinds, f"a {view.family.name} cannot model a {kind}")
        read = {name for measure in view.measures(schema) for name in measure.columns}
        expect(read <= set(view.columns), "a view reads a column that it does not name")
    recipe = Recipe(views, **values.decode_fields(Recipe, data["recipe"], *data["recipe"]))
    if data["weights"] is None:
        used = [(column.name,) for column in schema.used]
        expect([view.columns for view in views] == used, "its views do not match its columns")
        expect(recipe == Recipe(views) and not data["sample"], "it is tuned but has no weights")
        return recipe
    kinds = {(column.name, column.kind) for column in schema.used}
    expect(recipe.ledger and set(recipe.ledger.read) <= kinds, "its ledger reads other columns")
    expect(0 < (recipe.half_life or 1) < math.inf, "its half-life is out of range")
    expect(all(schema[t.column].traits.continuous for t in recipe.trends), "a trend has no number")
    return recipe


def _counts(data: Any, measures: list[Measure[Any]], saved: Saved) -> Counts:
    classes = values.decode(list(data["classes"]))
    counts = Counts(classes, saved.counts("weights", len(classes)), {})
    are_labels = all(counts.keys) and not any(isinstance(label, list | dict) for label in classes)
    expect(are_labels and len(classes) <= MAX_CLASSES, "its classes are not labels")
    expect(Counts.empty((), classes).keys == counts.keys, "its classes are not sorted and distinct")
    expect(data["statistics"] == _described(measures), "its counts do not match its views")
    for i, measure in enumerate(measures):
        counts.statistics[measure] = found = measure.restore(saved.under(f"{i}/"), len(classes))
        expect((found.rows <= counts.weights * (1 + 1e-6)).all(), "a column has more rows than all")
    return counts
