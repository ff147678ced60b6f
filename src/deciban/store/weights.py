"""A model's weights, and the rows that it keeps, as arrays and back again."""

import math
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.counts import Arrays, Saved
from deciban.counts.saved import expect
from deciban.model import Recipe, Weights
from deciban.model.sample import Sample
from deciban.model.weights import EDGES, HeldOut, Precision, Ramps
from deciban.store.values import decode, encode
from deciban.tables import Batch, Coded, Column, Schema
from deciban.tables.amounts import Amounts
from deciban.tables.arrays import from_strings
from deciban.views.base import Fitted


@dataclass(frozen=True)
class Described:
    """What the manifest holds of the weights. The rest is arrays."""

    classes: tuple[str, ...]
    ramps: Ramps | None
    unit: float
    extra_rows: float
    widening: float
    strangeness: tuple[float, ...]
    held_out: HeldOut | None
    n_changes: int
    n_unfaded: int
    tables: list[int]
    rows: float
    has_biases: bool
    is_common: bool


_OF_PRECISION = ("rows", "has_biases", "is_common")
_OF_WEIGHTS = [f.name for f in fields(Described) if f.name not in ("tables", *_OF_PRECISION)]


def dump_weights(weights: Weights) -> tuple[Described, Arrays]:
    precision = weights.precision
    arrays: Arrays = {
        name: getattr(weights, name)
        for name in ("offsets", "views", "scores", "thresholds", "skew")
    }
    arrays |= {
        "central": weights.central.astype(np.int64),
        "imports": np.array(weights.imports, np.int64),
    }
    arrays |= {"learning": precision.views, "tying": precision.tying}
    arrays["diagonals"], arrays["roots"] = precision.roots
    for at, table in sorted(weights.tables.items()):
        arrays |= {f"{at}/{name}": array for name, array in table.dump().items()}
    plain = {name: getattr(weights, name) for name in _OF_WEIGHTS}
    plain |= {name: getattr(precision, name) for name in _OF_PRECISION}
    return Described(tables=sorted(weights.tables), **plain), arrays


def restore_weights(found: Described, saved: Saved, schema: Schema, recipe: Recipe) -> Weights:
    k, n_views, ramps = len(found.classes), len(recipe.views), found.ramps
    expect(k == len(set(found.classes)) > 0, "the classes of its weights are not distinct")
    sizes = found.unit, found.widening, found.extra_rows + 1, found.rows + 1
    expect(
        all(0 < x < math.inf for x in sizes) and found.extra_rows >= 0, "a weight is out of range"
    )
    expect(all(a <= b for a, b in pairwise(found.strangeness)), "its familiarity is out of order")
    if ramps is not None:
        is_whole = np.shape([ramps.starts, *ramps.costs]) == (len(ramps.columns) + 1, 3)
        expect(is_whole and all(name in schema for name in ramps.columns), "its gaps do not fit")
    learning = saved.integers("learning", None)
    n = len(learning)
    diagonals = saved.counts("diagonals", None, n + 1)
    roots = saved.integers("roots", len(diagonals), n * (n + 1) // 2)
    is_sound = len(set(learning.tolist()) & set(range(n_views))) == n and len(roots) in (1, k + 1)
    expect(is_sound, "its precision does not fit its views")
    tying, plain = saved.counts("tying", n), [getattr(found, x) for x in _OF_PRECISION]
    tables = {}
    for at in found.tables:
        family = recipe.views[at].family
        expect(isinstance(family, Fitted) and at >= 0, "a view of counts has a table")
        tables[at] = family.restore(saved.under(f"{at}/"), k)  # type: ignore[attr-defined]
    thresholds = saved.counts("thresholds", k)
    expect((thresholds <= 1).all(), "a threshold is no probability")
    return Weights(
        central=saved.integers("central", k) > 0,
        offsets=saved.floats("offsets", k),
        views=saved.floats("views", 3, k, n_views),
        precision=Precision.of_roots(learning, diagonals, roots, tying, *plain),
        tables=tables,
        scores=saved.counts("scores", k, 2, len(EDGES) + 1),
        thresholds=thresholds,
        skew=saved.floats("skew", k),
        imports=tuple(saved.integers("imports", None).tolist()),
        **{name: getattr(found, name) for name in _OF_WEIGHTS},
    )


@dataclass(frozen=True)
class KeptRows:
    """What the manifest holds of a sample: its labels, and the name and kind of each column."""

    labels: list[Any]
    columns: list[tuple[str, str]]
    n_seen: int


def dump_sample(sample: Sample, schema: Schema) -> tuple[KeptRows, Arrays]:
    batch = sample.under(schema).batch
    assert batch.labels is not None
    # The one column that is read but not learned from is that of the groups.
    names = [*batch.columns, *batch.dense_names]
    columns = [
        schema[name] if schema[name] in schema.used else Column(name, "category") for name in names
    ]
    arrays: Arrays = {"keys": sample.keys, "labels": batch.labels.codes}
    cells = {
        str(at): batch.numbers(c.name) if c.stored == "numbers" else batch.columns[c.name]
        for at, c in enumerate(columns)
    }
    for name, held in (cells | {"weights": batch.weights, "truth": batch.truth}).items():
        arrays |= {f"{name}/{part}": array for part, array in _parts(held).items()}
    return KeptRows(
        encode(batch.labels.values), [(c.name, c.kind) for c in columns], sample.n_seen
    ), arrays


def _parts(cells: Any) -> Arrays:
    if cells is None:
        return {}
    if isinstance(cells, Coded):
        return {"codes": cells.codes, "strings": list(cells.values)}
    if isinstance(cells, np.ndarray):
        return {"numbers": np.nan_to_num(cells), "missing": np.flatnonzero(np.isnan(cells))}
    if hasattr(cells, "indptr"):
        return {
            "numbers": cells.data.astype(np.float64),
            "codes": cells.indices,
            "starts": cells.indptr,
        }
    return {"strings": [text or "" for text in cells.to_pylist()]}


def restore_sample(found: KeptRows, saved: Saved, schema: Schema) -> Sample:
    keys = saved.counts("keys", None)
    columns = {}
    for at, (name, kind) in enumerate(found.columns):
        columns[name] = _cells(saved.under(f"{at}/"), replace(schema[name], kind=kind), len(keys))
    expect({column.name for column in schema.used} <= columns.keys(), "its rows lack a column")
    labels, truth = _coded(saved.integers("labels", len(keys)), decode(found.labels), 0), None
    if schema.target_kind is not None:
        kind = "number" if isinstance(schema.target_kind, Amounts) else "category"
        truth = _cells(saved.under("truth/"), Column("", kind), len(keys))
    weights = saved.counts("weights/numbers", len(keys)) if "weights/numbers" in saved else None
    return Sample(
        Batch(len(keys), columns, labels, weights, truth=truth), keys, max(found.n_seen, len(keys))
    )


def _coded(codes: Any, values: list[Any], lowest: int) -> Coded:
    expect(((codes >= lowest) & (codes < len(values))).all(), "a cell of its rows has no value")
    return Coded(codes.astype(np.int32), values)


def _cells(saved: Saved, column: Column, n_rows: int) -> Any:
    if column.stored == "levels":
        return _coded(saved.integers("codes", n_rows), saved.strings("strings"), -1)
    if column.stored == "text":
        expect(len(texts := saved.strings("strings")) == n_rows, "a text of its rows is missing")
        return from_strings([text or None for text in texts])
    if "starts" in saved:
        from scipy import sparse

        layout = (
            saved.floats("numbers", None),
            saved.integers("codes", None),
            saved.integers("starts", None),
        )
        matrix = sparse.csr_array(layout, (n_rows, column.width))
        matrix.check_format()
        return matrix
    numbers = saved.floats("numbers", n_rows, *filter(None, [column.width]))
    numbers.ravel()[saved.integers("missing", None)] = np.nan
    return numbers
