"""Given distributions as weighted rows, whose maximum-likelihood estimates are those distributions.

A model made from them is counts like any other, so it explains, saves, exports and learns more.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deciban.errors import DecibanError, DecibanTypeError, listing
from deciban.families import Bernoulli, Categorical, Family, Multinomial, Normal, Uniform
from deciban.families.numeric import Numeric
from deciban.families.options import positive
from deciban.kernels.tokens import LATEST, folded
from deciban.reasoning.hypotheses import class_priors
from deciban.tables import label_key

# A few cells, and the share of the rows that has each.
Cells = tuple[list[Any], list[float]]

_CLOSE = 1e-6


class WeightedRows(NamedTuple):
    """`families` are the columns' own, without the parameters that each class was `given`."""

    given: dict[Any, dict[str, Family]]
    families: dict[str, Family]
    table: dict[str, list[Any]]
    labels: list[Any]
    weights: list[float]


def weighted_rows(classes: Any, priors: Any, rows: float) -> WeightedRows:
    """For each class's distributions by column, with the weights summing to `rows`."""
    is_nested = isinstance(classes, Mapping) and len(classes) > 1
    if not is_nested or not all(isinstance(own, Mapping) and own for own in classes.values()):
        raise DecibanTypeError(
            "Give two or more classes, each with a distribution for each column, as in "
            "{'cat': {'weight': Normal(mean=4, std=1)}, 'dog': {'weight': Normal(mean=9, std=3)}}."
        )
    classes = {c: {name: _as_family(x) for name, x in own.items()} for c, own in classes.items()}
    families = _families(classes)
    shares = class_priors(priors, list(classes)).values()
    found = WeightedRows(classes, families, {name: [] for name in families}, [], [])
    for (label, own), share in zip(classes.items(), shares, strict=True):
        cells = {name: _cells(name, own[name]) for name in families}
        # Each column's cells lie along the same line from 0 to 1, which is cut at all their ends.
        ends = {name: np.cumsum(parts) / np.cumsum(parts)[-1] for name, (_, parts) in cells.items()}
        cuts = np.unique(np.concatenate([[0], *ends.values()]))
        for name, (values, _) in cells.items():
            found.table[name] += [values[i] for i in np.searchsorted(ends[name], cuts[1:])]
        found.labels.extend([label] * (len(cuts) - 1))
        total = positive(rows, "rows") * positive(share, f"The prior of {label!r}")
        found.weights.extend((total * np.diff(cuts)).tolist())
    return found


def _as_family(value: Any) -> Any:
    """
    >>> _as_family(0.3), _as_family({"mean": 4, "std": 1}).name, _as_family({"a": 1}).name
    (Bernoulli(p=0.3), 'normal', 'categorical')
    """
    if not isinstance(value, Mapping):
        return Bernoulli(value) if isinstance(value, int | float) else value
    is_normal = set(value) in ({"mean", "std"}, {"mean", "variance"})
    return Normal(**value) if is_normal else Categorical(value)


def _families(classes: Mapping[Any, Mapping[str, Family]]) -> dict[str, Family]:
    families: dict[str, Family] = {}
    for name in dict.fromkeys(name for own in classes.values() for name in own):
        for label, own in classes.items():
            if not isinstance(own.get(name), Family):
                raise DecibanTypeError(
                    f"The class {label!r} has no distribution for the column {name!r}. "
                    "Give it a family with its parameters, such as Bernoulli(0.3), or a mapping "
                    "from level to probability."
                )
            own[name].check_given()
            # Smoothing would move the parameters, so it is unset with them.
            unset = {*own[name].parameter_names, "variance", "length", "alpha", "prior", "levels"}
            defaults = {f.name: f.default for f in fields(own[name]) if f.name in unset}
            if families.setdefault(name, family := replace(own[name], **defaults)) != family:
                raise DecibanError(
                    f"Column {name!r} is {families[name]!r} in one class and {family!r} in "
                    "another. Give it one family, with the same options, in all."
                )
    return families


def _cells(name: str, family: Any) -> Cells:
    if isinstance(family, Normal):
        mean, std = family.given["mean"], family.given["std"]
        return [mean - std, mean + std], [0.5, 0.5]
    if isinstance(family, Uniform):
        return [family.low, family.high], [0.5, 0.5]
    if isinstance(family, Numeric):
        return _numbers(family)
    if isinstance(family, Bernoulli):
        return _flags(family.p)
    if isinstance(family, Categorical):
        return list(table := family.given["probabilities"]), list(table.values())
    if isinstance(family, Multinomial):
        table, length = family.given["probabilities"], family.length or 1
        if not isinstance(table, Mapping):
            return [[length * p for p in table]], [1.0]
        return [" ".join([str(word)] * length) for word in table], list(table.values())
    raise DecibanError(
        f"Column {name!r} is {family.name}, which can only be learned from rows. "
        "Draw some with its sample(), and fit a model to those."
    )


def _numbers(family: Numeric) -> Cells:
    frozen, support = family.to_scipy(), family.support
    if hasattr(frozen.dist, "pmf"):
        # The families of counts are estimated from the mean alone.
        part, low = math.modf(frozen.mean())
        return [low, low + 1], [1 - part, part]
    # Tanh-sinh quadrature over the quantiles, which gives even the mean of a logarithm exactly.
    steps = np.linspace(-3, 3, 61)
    tails = 1 / (1 + np.exp(np.pi * np.abs(np.sinh(steps))))
    values = np.where(steps < 0, frozen.ppf(tails), frozen.isf(tails))
    values = values.clip(np.nextafter(support.low, np.inf), np.nextafter(support.high, -np.inf))
    return values.tolist(), (np.cosh(steps) * tails * (1 - tails)).tolist()


def _flags(p: Any) -> Cells:
    if isinstance(p, float):
        return [True, False], [p, 1 - p]
    table = p if isinstance(p, Mapping) else dict(enumerate(p))
    ends = sorted({*table.values(), 1.0})
    cells: list[Any] = [[float(own >= end) for own in table.values()] for end in ends]
    if isinstance(p, Mapping):
        # A text needs a mark, since an empty one is missing.
        cells = [" ".join([*(str(word) for word in p if p[word] >= end), "."]) for end in ends]
    return cells, np.diff(ends, prepend=0).tolist()


def check_reached(name: str, given: Family, learned: Family | None) -> None:
    """Refuse a model whose distribution for a column is not the one that was given."""
    wanted, found = _flat(given), _flat(learned) if learned else {}
    size = given.given.get("std") or given.given.get("sigma", 0.0)
    close = partial(math.isclose, rel_tol=_CLOSE, abs_tol=_CLOSE * size)
    if wrong := [key for key, value in wanted.items() if not close(found.get(key, 0), value)]:
        remedy = "Give less extreme parameters, or change the units."
        if isinstance(given, Bernoulli | Multinomial):
            remedy = "Give single words. For one choice among several names, use Categorical."
        raise DecibanError(f"Column {name!r} cannot hold {listing(wrong)} of {given!r}. {remedy}")


def _flat(family: Family) -> dict[str, float]:
    """Every number of the parameters, by name, word, level or position."""
    spelled = label_key if isinstance(family, Categorical) else lambda key: folded(str(key), LATEST)
    numbers: dict[str, float] = {}
    for name, value in family.given.items():
        table = dict(enumerate(value)) if isinstance(value, tuple) else value
        pairs = table.items() if isinstance(table, dict) else [(name, value)]
        numbers |= {spelled(key).strip(): number for key, number in pairs}
    return numbers
