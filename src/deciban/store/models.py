"""A model as a manifest and arrays, and back again."""

import datetime as dt
import json
import math
import os
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field, structs

from deciban.counts import Arrays, Counts, Measure, Saved
from deciban.counts.ledger import RowsOf
from deciban.counts.saved import expect
from deciban.errors import DecibanError
from deciban.kernels.threads import thread_count
from deciban.kernels.tokens import LATEST
from deciban.model import Model, Recipe, View
from deciban.model.decisions import check_decisions
from deciban.model.distributions import Trend
from deciban.store.archive import FORMAT, read_archive, write_archive
from deciban.store.values import decode, decode_family, encode, encode_family
from deciban.store.weights import (
    Described,
    KeptRows,
    dump_sample,
    dump_weights,
    restore_sample,
    restore_weights,
)
from deciban.tables import Schema
from deciban.tables.limits import MAX_CLASSES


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


class _View(Struct):
    family: dict[str, Any]
    columns: tuple[str, ...]


class _Recipe(Struct):
    """A recipe, but for its views."""

    ledger: RowsOf | None = None
    origin: str = ""
    is_exact: bool = True
    half_life: float | None = None
    trends: tuple[Trend, ...] = ()


class _Manifest(Struct):
    estimator: str
    parameters: dict[str, Any]
    notes: list[str]
    tokeniser: int
    classes: list[Any]
    schema: dict[str, Any]
    views: list[_View]
    statistics: list[list[str]]
    recipe: _Recipe = field(default_factory=_Recipe)
    weights: Described | None = None
    sample: KeptRows | None = None
    metadata: Any = None
    trained: dt.datetime | None = None
    changed: dt.datetime | None = None


def _described(measures: list[Measure[Any]]) -> list[list[str]]:
    return [[type(measure).__name__, *measure.columns] for measure in measures]


def _dumped(stored: Stored) -> tuple[dict[str, Any], Arrays]:
    model = stored.model
    schema, recipe, counts = model.schema, model.recipe, model.counts
    measures = recipe.measures(schema)
    _check_parameters(stored.parameters)
    arrays: Arrays = {"weights": counts.weights}
    for i, measure in enumerate(measures):
        arrays |= {f"{i}/{name}": array for name, array in counts[measure].dump().items()}
    weights, fitted = dump_weights(model.weights) if model.weights else (None, {})
    sample, rows = dump_sample(model.sample, schema) if model.sample else (None, {})
    for prefix, own in (("fitted", fitted), ("rows", rows)):
        arrays |= {f"{prefix}/{name}": array for name, array in own.items()}
    manifest = _Manifest(
        stored.estimator,
        {name: encode(value) for name, value in stored.parameters.items()},
        stored.notes,
        max((column.tokeniser for column in schema.columns), default=1),
        encode(counts.classes),
        schema.to_json(),
        [_View(encode_family(view.family), view.columns) for view in recipe.views],
        _described(measures),
        _Recipe(*(getattr(recipe, name) for name in _Recipe.__struct_fields__)),
        weights,
        sample,
        _checked_metadata(stored.metadata),
        stored.trained,
        stored.changed,
    )
    return msgspec.to_builtins(manifest, enc_hook=np.generic.item), arrays


def save_model(path: str | os.PathLike[str], stored: Stored) -> None:
    write_archive(path, "model", *_dumped(stored))


def identity(model: Model) -> str:
    """A digest of all that the model has learned, which saving and loading do not change."""
    import hashlib

    manifest, arrays = _dumped(Stored("", {}, [], replace(model, sample=None)))
    # Loading may turn a 1 into 1.0.
    digest = hashlib.sha256(repr(json.loads(json.dumps(manifest), parse_int=float)).encode())
    for array in arrays.values():
        if isinstance(array, np.ndarray):
            digest.update(array.astype("<f8").tobytes())
        else:
            digest.update(
                json.dumps(array if isinstance(array, list) else array.to_pylist()).encode()
            )
    return digest.hexdigest()[:16]


def load_model(path: str | os.PathLike[str], estimators: dict[str, list[str]]) -> Stored:
    """Read and check a model. `estimators` gives the parameters that each estimator takes."""
    with read_archive(path, "model") as (data, saved):
        if data["format"] < FORMAT:
            from deciban.store.migration import migrated

            data, saved = migrated(data, saved)
        manifest = msgspec.convert(data, _Manifest)
        expect(1 <= manifest.tokeniser <= LATEST, f"its tokeniser is version {manifest.tokeniser}")
        expect(manifest.estimator in estimators, f"its estimator is {manifest.estimator!r}")
        known = estimators[manifest.estimator]
        expect(set(manifest.parameters) <= set(known), "it has an unknown parameter")
        schema = Schema.from_json(manifest.schema)
        recipe = _recipe(manifest, schema)
        counts = _counts(manifest, recipe.measures(schema), saved)
        weights, sample = None, None
        if manifest.weights is not None:
            weights = restore_weights(manifest.weights, saved.under("fitted/"), schema, recipe)
        if manifest.sample is not None:
            sample = restore_sample(manifest.sample, saved.under("rows/"), schema)
        model = Model(schema, recipe, counts, weights, sample)
        if model.counts.weights.any():
            model.scorer()  # Whatever is wrong with the options shows now, and not at prediction.
        parameters = {name: decode(value) for name, value in manifest.parameters.items()}
        _check_parameters(parameters)
        history = manifest.metadata, manifest.trained, manifest.changed
        return Stored(manifest.estimator, parameters, manifest.notes, model, *history)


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


def _recipe(manifest: _Manifest, schema: Schema) -> Recipe:
    views = [View(decode_family(view.family), view.columns) for view in manifest.views]
    for view in views:
        expect(
            view.columns and all(name in schema for name in view.columns), "a view has no column"
        )
        kind = schema[view.columns[0]].kind
        expect(kind in view.family.kinds, f"a {view.family.name} cannot model a {kind}")
        read = {name for measure in view.measures(schema) for name in measure.columns}
        expect(read <= set(view.columns), "a view reads a column that it does not name")
    recipe = Recipe(tuple(views), **structs.asdict(manifest.recipe))
    if manifest.weights is None:
        used = [(column.name,) for column in schema.used]
        expect([view.columns for view in views] == used, "its views do not match its columns")
        expect(
            manifest.recipe == _Recipe() and not manifest.sample, "it is tuned but has no weights"
        )
        return recipe
    kinds = {(column.name, column.kind) for column in schema.used}
    expect(recipe.ledger and set(recipe.ledger.read) <= kinds, "its ledger reads other columns")
    expect(0 < (recipe.half_life or 1) < math.inf, "its half-life is out of range")
    expect(all(schema[t.column].traits.continuous for t in recipe.trends), "a trend has no number")
    return recipe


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
