"""The views of a column whose evidence for a class must not fall as it rises."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.counts import Bins
from deciban.errors import DecibanError, DecibanTypeError
from deciban.kernels.arrays import Floats
from deciban.model import View
from deciban.model.decisions import position
from deciban.model.declarations import by_name
from deciban.tables import Batch, Schema, label_key
from deciban.tuning.binning import Values
from deciban.views.base import Tunable
from deciban.views.cells import CellTable, mid_ranks
from deciban.views.rising import Rising

_BINS = 48
#: Beside a rise over the whole range, the score may rise between any two of these ranks.
_KNOTS = (0.0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)
#: The standard deviations of those rises. A small one needs a large weight, and so more proof.
_WHOLE_SIZE, _PART_SIZE = 0.4, 0.15


def monotone_views(
    monotone: Mapping[Any, Any] | None, schema: Schema, declared: Collection[str], batch: Batch
) -> list[View]:
    """The only views of each monotone column. It joins no pair, where it could turn round."""
    if monotone is not None and not isinstance(monotone, Mapping):
        raise DecibanTypeError(
            f"monotone is {monotone!r}. Give a mapping from a column to the class that more of "
            "it speaks for, such as {'amount': 'bad'}."
        )
    assert batch.labels is not None
    classes, views = batch.labels.values, []
    for name, label in by_name(monotone or {}, schema, "monotone").items():
        if (kind := schema[name].kind) not in Rising.kinds:
            raise DecibanError(
                f"Column {name!r} cannot be monotone: its kind is {kind!r}, which has no order. "
                f"Declare it a number, with --column {name}=number (columns= in Python)."
            )
        if name in declared:
            raise DecibanError(f"Column {name!r} is monotone and has a declared family. Keep one.")
        key = label_key(classes[position(label, classes, f"monotone, for {name!r},")])
        views += [View(family, (name,)) for family in _families(batch, name, key)]
    return views


def _families(batch: Batch, name: str, label: str) -> list[Tunable]:
    found = Values.of(batch, name)
    missing = CellTable(axes=(Bins(name, ()),))
    if len(found.values) < 2:
        return [missing]
    axis = Bins(name, found.edges(_BINS))
    bins = np.searchsorted(axis.edges, found.values)
    sizes = np.bincount(bins, found.weights).astype(np.float64)
    lowest = found.values[np.searchsorted(bins, np.arange(len(sizes)))]
    ranks, places = mid_ranks(sizes), np.linspace(0, 1, len(sizes))
    wholes = [lowest / np.abs(lowest).max(), ranks, _isotonic(batch, axis, label)]
    shapes = [(shape, _WHOLE_SIZE) for shape in wholes]
    shapes += [(places.clip(*ends), _PART_SIZE) for ends in pairwise(_KNOTS)]
    families: dict[Tunable, None] = {missing: None}
    for shape, size in shapes:
        centred = shape - np.average(shape, weights=sizes)
        if (deviation := np.average(centred**2, weights=sizes) ** 0.5) > 1e-9:
            heights = tuple((size * centred / deviation).round(9).tolist())
            families[Rising(axis=axis, heights=heights, label=label)] = None
    return list(families)


def _isotonic(batch: Batch, axis: Bins, label: str) -> Floats:
    """The rising log odds that fit the column alone best, which can have a sharp step."""
    from scipy.optimize import isotonic_regression

    assert batch.labels is not None
    own = np.array([label_key(c) == label for c in batch.labels.values])[batch.labels.codes]
    hits, sizes = (np.bincount(axis.slots(batch), x, axis.size)[:-1] for x in (own, None))
    shares = isotonic_regression((hits + 2 * own.mean()) / (sizes + 2), weights=sizes + 2).x
    shares = shares.clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(shares / (1 - shares)))
