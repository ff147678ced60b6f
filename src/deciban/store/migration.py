"""Bringing a model of format 1 or 2 to the present format. Nothing else knows of those."""

import re
from base64 import b64decode
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from deciban.counts import Counts
from deciban.counts.ledger import RowsOf
from deciban.counts.saved import Saved, expect
from deciban.kernels.arrays import Floats
from deciban.model import Weights
from deciban.model.weights import HeldOut, Precision
from deciban.store.values import decode, decode_family
from deciban.store.weights import dump_weights, under
from deciban.tables import Schema
from deciban.tables.tags import EVERY
from deciban.tables.values import spell
from deciban.tuning.stacking import PENALTY
from deciban.tuning.training import origin_of
from deciban.views.base import Fitted, Table
from deciban.views.meaning import Slopes
from deciban.views.token_table import STEPS_PER_LEVEL

_ESCAPED = rb"\\x([0-9a-f]{2})"


def migrated(manifest: Any, saved: Saved) -> tuple[Any, Saved]:
    """The manifest and the arrays that the model would be saved with today."""
    manifest = dict.fromkeys(["weights", "sample", "metadata", "trained", "changed"]) | manifest
    schema, statistics = manifest["schema"], manifest["statistics"]
    for column in schema["columns"]:
        column["aliases"] = column.get("aliases") or []
        if manifest["format"] == 1 and (own := ["LevelsOf", column["name"]]) in statistics:
            column["aliases"] = _aliases(saved.strings(f"{statistics.index(own)}/words"))
    kind = schema.get("target_kind") or {}
    widening, thresholds = kind.pop("widening", 1.0), dict(kind.pop("thresholds", ()))
    kind["is_settled"] = True
    if (tuning := manifest.pop("tuning")) is None:
        expect(all(v["weights"] is None for v in manifest["views"]), "it has weights but no tuning")
        return manifest | {"recipe": {}}, saved

    # The ledger comes first among the statistics, and knows none of the rows so far.
    classes, read = decode(manifest["classes"]), Schema.from_json(schema)
    counts = Counts(classes, saved.counts("weights", len(classes)), {})
    ledger = RowsOf.of(read.used)
    statistics.insert(0, ["RowsOf"])
    arrays = under(0, ledger.unlisting(counts.weights).dump())
    for name, array in saved.as_dict().items():
        arrays[re.sub(r"^\d+", lambda at: str(int(at[0]) + 1), name)] = array

    weights = _weights(tuning, manifest["views"], saved, counts)
    cuts = np.array([thresholds.get(key, 0.5) for key in weights.classes])
    manifest["weights"], fitted = dump_weights(replace(weights, widening=widening, thresholds=cuts))
    origin = origin_of(read, _weights(tuning, manifest["views"], None, Counts.empty(())))
    manifest["recipe"] = {"ledger": msgspec.to_builtins(ledger), "origin": origin}
    return manifest, Saved(arrays | fitted)


def _aliases(levels: Iterable[str]) -> list[tuple[str | None, str]]:
    """Format 1 spelled durations and bytes as Python prints them. Typed cells still find them."""
    found = {}
    for level in levels:
        if span := re.fullmatch(r"(?:(-?\d+) days?, )?(\d+):(\d\d):(\d\d(?:\.\d+)?)", level):
            days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
            found[spell(((24 * days + hours) * 60 + minutes) * 60 + seconds)] = level
        else:
            raw = re.sub(_ESCAPED, lambda byte: bytes.fromhex(byte[1].decode()), level.encode())
            found[spell(raw)] = level
    return sorted(pair for pair in found.items() if pair[0] != pair[1])


def _weights(tuning: Any, views: list[Any], saved: Saved | None, counts: Counts) -> Weights:
    """A class that came after tuning had the mean weights, and set those of words aside."""
    rows, tuned = np.array(tuning["rows"], np.float64), tuning["classes"]
    expect(rows.min() > 0, "it was tuned on a class without rows")
    keys = [*tuned, *(key for key in counts.keys if key not in tuned)]
    has_late = any(key not in tuned for key in compress(counts.keys, counts.weights))

    def for_all(values: Any) -> Floats:
        expect(np.shape(values) == (len(tuned),), "its weights are not one number for each class")
        return np.append(values, [np.mean(values)] * (len(keys) - len(tuned)))

    offsets = tuning["biases"] - np.log(rows / rows.sum())
    offsets = for_all(offsets * (np.abs(offsets).max() > 1e-12)) * (np.array(keys) != EVERY)
    table, tables = np.zeros((3, len(keys), len(views))), {}
    for at, view in enumerate(views):
        table[0, :, at] = for_all((has_late and view.get("fallback")) or view["weights"])
        if saved and (own := _table(view["family"], saved.under(f"views/{at}/"), keys)):
            tables[at] = own
    learning = np.flatnonzero(table[0].any(axis=0) | np.isin(range(len(views)), list(tables)))
    reference = tuning.get("reference") or {"strangeness": (), "unit": 1.0}
    n_rows = float(rows.sum() / reference["unit"])
    return Weights(
        tuple(keys),
        np.array(keys) != EVERY,
        offsets,
        table,
        Precision.assumed(learning, PENALTY, n_rows, bool(offsets.any())),
        tables,
        unit=reference["unit"],
        extra_rows=tuning.get("extra_rows", 0.0),
        strangeness=tuple(reference["strangeness"]),
        held_out=msgspec.convert(tuning.get("held_out"), HeldOut | None),
    )


def _table(family: Any, saved: Saved, keys: list[str]) -> Table | None:
    """What a view had fitted, which is taken out of its options."""
    options = family["options"]
    classes, correction = options.pop("classes", None), options.pop("correction", None)
    options.pop("table", None)
    if not classes or not isinstance(view := decode_family(family), Fitted):
        return None
    if correction:
        values = np.frombuffer(b64decode(correction), "<f4").astype(float).reshape(-1, len(classes))
        table: Any = Slopes(values[:-1], values[-1])
    else:
        old: Any = view.restore(saved, len(classes))
        table = replace(old, steps=old.steps * STEPS_PER_LEVEL, step=old.step / STEPS_PER_LEVEL)
    return table.regrouped(1.0 * (np.array(keys)[:, None] == np.array(classes)))  # type: ignore[no-any-return]
