"""A model's weights, and the rows that it keeps, as a part of the manifest and arrays."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.counts.saved import Arrays, Saved, expect
from deciban.model import Model, Weights
from deciban.model.sample import Sample
from deciban.model.weights import EDGES, Precision
from deciban.store.values import decode, decode_fields, encode, encode_fields
from deciban.tables import Batch, Coded, Column, Schema
from deciban.tables.amounts import Amounts
from deciban.tables.arrays import from_strings
from deciban.views.base import Fitted
from deciban.views.token_weights import TokenWeights

# The fields that the manifest holds. The rest are arrays.
_OF_FIT = "classes", "ramps", "unit", "extra_rows", "widening", "strangeness", "held_out"
_OF_WEIGHTS = *_OF_FIT, "n_changes", "n_unfaded"
_OF_PRECISION = "rows", "has_biases", "is_common"


def under(prefix: object, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _beside(model: Model, at: int) -> list[Any]:
    """The counts whose tokens a view's table shares, so that it need not spell them again."""
    view = model.recipe.views[at]
    is_shared = isinstance(view.family, TokenWeights)
    return [model.counts[view.measures(model.schema)[0]]] if is_shared else []


def dump_weights(weights: Weights, model: Model | None = None) -> tuple[dict[str, Any], Arrays]:
    precision, names = weights.precision, ("offsets", "views", "scores", "thresholds", "skew")
    arrays: Arrays = {name: getattr(weights, name) for name in names}
    arrays["central"] = weights.central.astype(np.int64)
    arrays["imports"] = np.array(weights.imports, np.int64)
    arrays |= {"learning": precision.views, "tying": precision.tying}
    arrays["diagonals"], arrays["roots"] = precision.roots
    for at, table in sorted(weights.tables.items()):
        arrays |= under(at, table.dump(*(_beside(model, at) if model else ())))
    plain = encode_fields(weights, *_OF_WEIGHTS) | {"tables": sorted(weights.tables)}
    return plain | encode_fields(precision, *_OF_PRECISION), under("fitted", arrays)


def restore_weights(data: Any, saved: Saved, model: Model) -> Weights:
    """The weights of a model that has only its counts so far."""
    saved = saved.under("fitted/")
    k, n_views, tables = len(data["classes"]), len(model.recipe.views), {}
    for at in data["tables"]:
        family: Any = model.recipe.views[at].family
        expect(at >= 0 and isinstance(family, Fitted), "a view of counts has a table")
        tables[at] = family.restore(saved.under(f"{at}/"), k, *_beside(model, at))
    found = Weights(
        central=saved.integers("central", k) > 0,
        offsets=saved.floats("offsets", k),
        views=saved.floats("views", 3, k, n_views),
        precision=_precision(data, saved, k, n_views),
        tables=tables,
        scores=saved.counts("scores", k, 2, len(EDGES) + 1),
        thresholds=saved.counts("thresholds", k),
        skew=saved.floats("skew", k),
        imports=tuple(saved.integers("imports", None).tolist()),
        **decode_fields(Weights, data, *_OF_WEIGHTS),
    )
    expect(k == len(set(found.classes)) > 0, "the classes of its weights are not distinct")
    sizes = found.unit, found.widening, found.extra_rows + 1, found.precision.rows + 1
    expect(all(0 < x < math.inf for x in sizes) and found.extra_rows >= 0, "a size is out of range")
    expect(all(a <= b for a, b in pairwise(found.strangeness)), "its familiarity is out of order")
    expect((found.thresholds <= 1).all(), "a threshold is no probability")
    if ramps := found.ramps:
        is_whole = np.shape([ramps.starts, *ramps.costs]) == (len(ramps.columns) + 1, 3)
        expect(is_whole and all(x in model.schema for x in ramps.columns), "its gaps do not fit")
    return found


def _precision(data: Any, saved: Saved, n_classes: int, n_views: int) -> Precision:
    n = len(learning := saved.integers("learning", None))
    diagonals = saved.counts("diagonals", None, n + 1)
    roots = saved.integers("roots", len(diagonals), n * (n + 1) // 2)
    has_views = len(set(learning.tolist()) & set(range(n_views))) == n
    expect(has_views and len(roots) in (1, n_classes + 1), "its precision does not fit its views")
    plain = decode_fields(Precision, data, *_OF_PRECISION).values()
    return Precision.of_roots(learning, diagonals, roots, saved.counts("tying", n), *plain)


def dump_sample(sample: Sample, schema: Schema) -> tuple[dict[str, Any], Arrays]:
    batch = sample.under(schema).batch
    assert batch.labels is not None
    arrays: Arrays = {"keys": sample.keys, "labels": batch.labels.codes}
    kinds = {column.name: column.kind for column in schema.used}
    # The one column that is read but not learned from is that of the groups.
    columns = [(name, kinds.get(name, "category")) for name in (*batch.columns, *batch.dense_names)]
    for at, (name, _) in enumerate(columns):
        cells = batch.columns[name] if name in batch.columns else batch.numbers(name)
        arrays |= under(at, _parts(cells))
    arrays |= under("weights", _parts(batch.weights)) | under("truth", _parts(batch.truth))
    data = {"labels": encode(batch.labels.values), "columns": columns, "n_seen": int(sample.n_seen)}
    return data, under("rows", arrays)


def _parts(cells: Any) -> Arrays:
    if isinstance(cells, Coded):
        return {"codes": cells.codes, "strings": list(cells.values)}
    if isinstance(cells, np.ndarray):
        return {"numbers": np.nan_to_num(cells), "missing": np.flatnonzero(np.isnan(cells))}
    if hasattr(cells, "indptr"):
        return {"numbers": cells.data.astype(float), "codes": cells.indices, "starts": cells.indptr}
    return {} if cells is None else {"strings": [text or "" for text in cells.to_pylist()]}


def restore_sample(data: Any, saved: Saved, schema: Schema) -> Sample:
    saved = saved.under("rows/")
    n, columns = len(keys := saved.counts("keys", None)), {}
    for at, (name, kind) in enumerate(data["columns"]):
        columns[name] = _cells(saved.under(f"{at}/"), replace(schema[name], kind=kind), n)
    expect({column.name for column in schema.used} <= columns.keys(), "its rows lack a column")
    labels, truth = _coded(saved.integers("labels", n), decode(data["labels"]), 0), None
    if schema.target_kind is not None:
        kind = "number" if isinstance(schema.target_kind, Amounts) else "category"
        truth = _cells(saved.under("truth/"), Column("", kind), n)
    weights = saved.counts("weights/numbers", n) if "weights/numbers" in saved else None
    return Sample(Batch(n, columns, labels, weights, truth=truth), keys, max(data["n_seen"], n))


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

        places = saved.integers("codes", None), saved.integers("starts", None)
        matrix = sparse.csr_array((saved.floats("numbers", None), *places), (n_rows, column.width))
        matrix.check_format()
        return matrix
    numbers = saved.floats("numbers", n_rows, *filter(None, [column.width]))
    numbers.ravel()[saved.integers("missing", None)] = np.nan
    return numbers
