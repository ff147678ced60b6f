"""The views of a column whose evidence for a class must not fall as it rises."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from deciban.counts import Bins
from deciban.errors import DecibanError
from deciban.kernels.arrays import Flags, Floats
from deciban.model import View
from deciban.model.decisions import position
from deciban.tables import Batch, Schema, label_key
from deciban.tuning.binning import Values
from deciban.tuning.settings import Settings
from deciban.views.base import Tunable
from deciban.views.cells import CellTable, mid_ranks
from deciban.views.trends import Code, Rising

_BINS = 48
#: Beside a rise over the whole range, the score may rise between any two of these ranks.
_KNOTS = (0.0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)
#: The standard deviations of those rises. A small one needs a large weight, and so more proof.
_WHOLE_SIZE, _PART_SIZE = 0.4, 0.15
#: A value is taken for a code only if this share of the rows have it, and lie so many standard
#: errors off the trend.
_HEAVY, _OFF_TREND = 0.02, 3.0


def monotone_views(
    settings: Settings, schema: Schema, declared: Collection[str], batch: Batch
) -> list[View]:
    """The only views of each monotone column. It joins no pair, where it could turn round."""
    assert batch.labels is not None
    classes, views, codes = batch.labels.values, [], settings.codes_in(schema)
    for name, label in sorted(settings.monotone_in(schema).items()):
        if (kind := schema[name].kind) not in Rising.kinds:
            raise DecibanError(
                f"Column {name!r} cannot be monotone: its kind is {kind!r}, which has no order. "
                f"Declare it a number, with --column {name}=number (columns= in Python)."
            )
        if name in declared:
            raise DecibanError(f"Column {name!r} is monotone and has a declared family. Keep one.")
        key = label_key(classes[position(label, classes, f"monotone, for {name!r},")])
        views += [View(family, (name,)) for family in _families(batch, name, key, codes.get(name))]
    return views


def _is_own(batch: Batch, label: str) -> Flags:
    assert batch.labels is not None
    return np.array([label_key(c) == label for c in batch.labels.values])[batch.labels.codes]


def _evident_codes(batch: Batch, name: str, label: str) -> list[float]:
    """The common values at either end that stand apart from the rest, and go against the trend."""
    x, own, values = batch.numbers(name), _is_own(batch, label), Values.of(batch, name).values
    weights, codes = np.ones(len(x)) if batch.weights is None else batch.weights, []
    for sign in (-1, 1) if len(values) > 3 else ():
        last, *rest = (sign * values)[::-sign]
        gap, steps = last - rest[0], -np.diff(rest)
        n_rows = weights @ (is_code := sign * x == last)
        # A code is far from its neighbours, or is the one negative value.
        is_apart = gap > 2 * steps.max() or values[0] == sign * last < 0 <= values[1]
        if is_apart and n_rows >= _HEAVY * weights.sum():
            near = np.flatnonzero(sign * x < last)
            near = near[np.argsort(-sign * x[near])]
            near = near[: weights[near].cumsum().searchsorted(max(n_rows, weights.sum() / 10)) + 1]
            usual, coded = (np.average(own[at], weights=weights[at]) for at in (near, is_code))
            error = own.std() * (1 / n_rows + 1 / weights[near].sum()) ** 0.5
            if sign * (usual - coded) > _OFF_TREND * error:
                codes.append(float(sign * last))
    return codes


def _families(batch: Batch, name: str, label: str, codes: list[float] | None) -> list[Tunable]:
    codes = _evident_codes(batch, name, label) if codes is None else codes
    apart: list[Tunable] = [CellTable(axes=(Bins(name, ()),)), *(Code(value=x) for x in codes)]
    if codes:
        batch = batch.take(np.flatnonzero(~np.isin(batch.numbers(name), codes)))
    found = Values.of(batch, name)
    if len(found.values) < 2:
        return apart
    axis = found.bins(name, _BINS)
    bins = np.searchsorted(axis.edges, found.values)
    sizes = np.bincount(bins, found.weights).astype(np.float64)
    lowest = found.values[np.searchsorted(bins, np.arange(len(sizes)))]
    ranks, places = mid_ranks(sizes), np.linspace(0, 1, len(sizes))
    wholes = [lowest / np.abs(lowest).max(), ranks, _isotonic(batch, axis, label)]
    shapes = [(shape, _WHOLE_SIZE) for shape in wholes]
    shapes += [(places.clip(*ends), _PART_SIZE) for ends in pairwise(_KNOTS)]
    families: dict[Tunable, None] = dict.fromkeys(apart)
    for shape, size in shapes:
        centred = shape - np.average(shape, weights=sizes)
        if (deviation := np.average(centred**2, weights=sizes) ** 0.5) > 1e-9:
            heights = tuple((size * centred / deviation).round(9).tolist())
            families[Rising(axis=axis, heights=heights, label=label)] = None
    return list(families)


def _isotonic(batch: Batch, axis: Bins, label: str) -> Floats:
    """The rising log odds that fit the column alone best, which can have a sharp step."""
    from scipy.optimize import isotonic_regression

    own = _is_own(batch, label)
    hits, sizes = (np.bincount(axis.slots(batch), x, axis.size)[:-1] for x in (own, None))
    shares = isotonic_regression((hits + 2 * own.mean()) / (sizes + 2), weights=sizes + 2).x
    shares = shares.clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(shares / (1 - shares)))
