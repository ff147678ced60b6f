"""A model as a manifest and arrays, and back again."""

import json
import math
import os
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from deciban.counts import Arrays, Counts, Measure, Saved
from deciban.counts.saved import expect
from deciban.errors import DecibanError
from deciban.kernels.threads import thread_count
from deciban.kernels.tokens import LATEST
from deciban.model import Model, Recipe, Tuning, View
from deciban.model.decisions import check_decisions
from deciban.store.archive import read_archive, write_archive
from deciban.store.values import decode, decode_family, encode, encode_family
from deciban.tables import Schema
from deciban.tables.limits import MAX_CLASSES
from deciban.views.base import Tunable


@dataclass(frozen=True)
class Stored:
    """A model, with the name and parameters of its estimator and the notes of its training."""

    estimator: str
    parameters: dict[str, Any]
    notes: list[str]
    model: Model
    metadata: Any = None


@dataclass(frozen=True)
class _View:
    family: dict[str, Any]
    columns: tuple[str, ...]
    weights: tuple[float, ...] | None
    fallback: tuple[float, ...] | None = None


@dataclass(frozen=True)
class _Manifest:
    estimator: str
    parameters: dict[str, Any]
    notes: list[str]
    tokeniser: int
    classes: list[Any]
    schema: dict[str, Any]
    views: list[_View]
    tuning: Tuning | None
    statistics: list[list[str]]
    metadata: Any = None


def _described(measures: list[Measure[Any]]) -> list[list[str]]:
    return [[type(measure).__name__, *measure.columns] for measure in measures]


def save_model(path: str | os.PathLike[str], stored: Stored) -> None:
    schema, recipe, counts = stored.model.schema, stored.model.recipe, stored.model.counts
    measures = recipe.measures(schema)
    _check_parameters(stored.parameters)
    arrays: Arrays = {"weights": counts.weights}
    views = []
    for i, view in enumerate(recipe.views):
        family, own = view.family.split() if isinstance(view.family, Tunable) else (view.family, {})
        views.append(_View(encode_family(family), view.columns, view.weights, view.fallback))
        arrays |= {f"views/{i}/{name}": array for name, array in own.items()}
    manifest = _Manifest(
        stored.estimator,
        {name: encode(value) for name, value in stored.parameters.items()},
        stored.notes,
        max((column.tokeniser for column in schema.columns), default=1),
        encode(counts.classes),
        schema.to_json(),
        views,
        recipe.tuning,
        _described(measures),
        _checked_metadata(stored.metadata),
    )
    for i, measure in enumerate(measures):
        arrays |= {f"{i}/{name}": array for name, array in counts[measure].dump().items()}
    write_archive(path, "model", msgspec.to_builtins(manifest, enc_hook=float), arrays)


def load_model(path: str | os.PathLike[str], estimators: dict[str, list[str]]) -> Stored:
    """Read and check a model. `estimators` gives the parameters that each estimator takes."""
    with read_archive(path, "model") as (data, saved):
        manifest = msgspec.convert(data, _Manifest)
        expect(1 <= manifest.tokeniser <= LATEST, f"its tokeniser is version {manifest.tokeniser}")
        expect(manifest.estimator in estimators, f"its estimator is {manifest.estimator!r}")
        known = estimators[manifest.estimator]
        expect(set(manifest.parameters) <= set(known), "it has an unknown parameter")
        schema = Schema.from_json(manifest.schema)
        recipe = _recipe(manifest, schema, saved)
        model = Model(schema, recipe, _counts(manifest, recipe.measures(schema), saved))
        if model.counts.weights.any():
            model.scorer()  # Whatever is wrong with the options shows now, and not at prediction.
        parameters = {name: decode(value) for name, value in manifest.parameters.items()}
        _check_parameters(parameters)
        return Stored(manifest.estimator, parameters, manifest.notes, model, manifest.metadata)


def _checked_metadata(metadata: Any) -> Any:
    try:
        json.dumps(metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise DecibanError(
            f"metadata_ cannot be saved: {error}. Use only what JSON can hold."
        ) from error
    return metadata


def _check_parameters(parameters: dict[str, Any]) -> None:
    """Priors and costs are held to their own classes, since the model's may have changed."""
    priors, costs = parameters.get("priors"), parameters.get("costs")
    classes = list(priors) if isinstance(priors, dict) else range(max(np.size(priors or ()), 1))
    check_decisions(priors, None, classes)
    check_decisions(None, costs, [label for pair in costs or () for label in pair])
    thread_count(parameters.get("n_jobs"))


def _view(found: _View, saved: Saved) -> View:
    family = decode_family(found.family)
    family = family.joined(saved) if isinstance(family, Tunable) else family
    return View(family, found.columns, found.weights, found.fallback)


def _recipe(manifest: _Manifest, schema: Schema, saved: Saved) -> Recipe:
    views = [_view(view, saved.under(f"views/{i}/")) for i, view in enumerate(manifest.views)]
    tuning = manifest.tuning
    for view in views:
        expect(
            view.columns and all(name in schema for name in view.columns), "a view has no column"
        )
        kind = schema[view.columns[0]].kind
        expect(kind in view.family.kinds, f"a {view.family.name} cannot model a {kind}")
        read = {name for measure in view.measures(schema) for name in measure.columns}
        expect(read <= set(view.columns), "a view reads a column that it does not name")
    if tuning is None:
        used = [(column.name,) for column in schema.used]
        expect([view.columns for view in views] == used, "its views do not match its columns")
        expect(all(view.weights is None for view in views), "it has weights but no tuning")
    else:
        weights = [view.weights or () for view in views]
        weights += [view.fallback for view in views if view.fallback is not None]
        for values in (tuning.rows, tuning.biases, *weights):
            sound = len(values) == len(set(tuning.classes)) and all(map(math.isfinite, values))
            expect(sound, "its weights are not one finite number for each class")
        expect(0 <= tuning.extra_rows < math.inf, "its prior is out of range")
        expect(min(tuning.rows) > 0, "it was tuned on a class without rows")
    return Recipe(tuple(views), tuning)


def _counts(manifest: _Manifest, measures: list[Measure[Any]], saved: Saved) -> Counts:
    classes = decode(manifest.classes)
    counts = Counts(classes, saved.counts("weights", len(classes)), {})
    usable = not any(isinstance(label, list | dict) for label in classes)
    expect(
        usable and all(counts.keys) and len(classes) <= MAX_CLASSES, "its classes are not labels"
    )
    expect(Counts.empty((), classes).keys == counts.keys, "its classes are not sorted and distinct")
    expect(manifest.statistics == _described(measures), "its counts do not match its views")
    for i, measure in enumerate(measures):
        counts.statistics[measure] = found = measure.restore(saved.under(f"{i}/"), len(classes))
        expect((found.rows <= counts.weights * (1 + 1e-6)).all(), "a column has more rows than all")
    return counts
