"""The categorical distribution."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from deciban.counts import Counts, Levels, LevelsOf
from deciban.counts.collection import in_order
from deciban.errors import DecibanError
from deciban.families.base import Family, Smoothed, check_options, log_shares, settle
from deciban.families.options import shares
from deciban.families.values import Random, Values
from deciban.forms import Lookup
from deciban.kernels.arrays import Floats, log
from deciban.tables import Column, label_key
from deciban.tables.kinds import kinds_like


def _key(level: Any) -> str:
    return label_key(level).strip()


def _by_key(levels: Iterable[Any]) -> dict[str, Any]:
    """The first spelling of each distinct level."""
    found: dict[str, Any] = {}
    for level in levels:
        found.setdefault(_key(level), level.item() if isinstance(level, np.generic) else level)
    return found


@dataclass(frozen=True, kw_only=True, repr=False)
class Categorical(Smoothed):
    """One of several levels. Smoothing spreads over those seen and those declared in `levels`.

    `probabilities` is a mapping from level to probability, or a list for the `levels` or for
    0, 1, 2 and so on.

    >>> Categorical.fit([2, 6, 6, 6]).probabilities
    {2: 0.25, 6: 0.75}
    """

    name = "categorical"
    kinds = kinds_like("category")
    parameter_names = ("probabilities",)

    probabilities: Mapping[Any, float] | Sequence[float] | None = field(default=None, kw_only=False)
    levels: Sequence[Any] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.levels, str) or not np.iterable(self.levels):
            raise DecibanError(f"levels is {self.levels!r}. Give a list of levels.")
        settle(self, levels=tuple(_by_key(self.levels).values()))
        check_options(self, probabilities=shares)
        if (given := self.probabilities) is None:
            return
        levels = list(given if isinstance(given, Mapping) else self.levels or range(len(given)))
        if len(_by_key(levels)) != len(given):
            raise DecibanError(
                f"There are {len(given)} probabilities for {len(_by_key(levels))} distinct levels. "
                "Give one for each."
            )
        if not isinstance(given, Mapping):
            settle(self, probabilities=dict(zip(levels, given, strict=True)))

    def filled(self, **defaults: Any) -> Self:
        # A model knows its levels by key, so that 2 and "2" are one level in a merge too.
        return replace(super().filled(**defaults), levels=tuple(_by_key(self.levels)))

    def measures(self, column: Column) -> list[LevelsOf]:
        if isinstance(self.alpha, tuple) and len(self.alpha) != len(self.levels):
            raise DecibanError(
                f"Column {column.name!r} has {len(self.alpha)} alphas for {len(self.levels)} "
                "declared levels. Give one for each, or a mapping from level to alpha."
            )
        return [LevelsOf(column.name)]

    def _own_alphas(self) -> Mapping[str, float]:
        if isinstance(self.alpha, tuple):
            return dict(zip(_by_key(self.levels), self.alpha, strict=True))
        return self.alpha if isinstance(self.alpha, Mapping) else {}

    def _smoothed(self, column: Column, counts: Counts) -> tuple[tuple[str, ...], Floats]:
        """The levels, sorted, and their counts with alpha added: (levels, classes)."""
        tally, own = counts[LevelsOf(column.name)], self._own_alphas()
        assert tally.vocabulary is not None
        seen = tally.vocabulary.spell(np.flatnonzero(tally.seen()))
        levels = tuple(sorted({*seen, *_by_key(self.levels), *own}))
        alphas = np.array([own.get(level, self.usual_alpha) for level in levels])
        return levels, tally.of_levels(levels) + alphas[:, None]

    def forms(self, column: Column, counts: Counts) -> list[Lookup]:
        levels, smoothed = self._smoothed(column, counts)
        scores = np.zeros((len(levels) + 2, smoothed.shape[1]))
        scores[:-2] = log_shares(smoothed, smoothed.sum(axis=0), len(levels))
        return [Lookup((Levels(column.name, levels),), scores)]

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        """P(level | class), by level."""
        levels, smoothed = self._smoothed(column, counts)
        return dict(zip(levels, smoothed / smoothed.sum(axis=0).clip(1e-300), strict=True))

    def summary(self, column: Column, counts: Counts) -> str:
        n_levels = len(self._smoothed(column, counts)[0])
        return f"{n_levels:,} level{'s' * (n_levels != 1)}"

    def per_class(self, column: Column, counts: Counts) -> Iterator[Self]:
        keys, smoothed = self._smoothed(column, counts)
        spelled = _by_key([*self.levels, *keys])
        for own in smoothed.T if keys else ():
            amounts = own if own.any() else np.ones(len(own))
            probabilities = dict(zip(keys, (amounts / amounts.sum()).tolist(), strict=True))
            yield type(self)({level: probabilities[key] for key, level in spelled.items()})

    def _for_values(self, values: Values) -> Family:
        levels = [*self.levels, *in_order(values.cells.values)]
        return replace(self, levels=levels, alpha=0.0 if self.alpha is None else self.alpha)

    def _log_densities(self, values: Values) -> Floats:
        probabilities = {_key(level): p for level, p in self.given["probabilities"].items()}
        found = [probabilities.get(_key(level), 0.0) for level in values.cells.values]
        return log(np.array([*found, np.nan])[values.cells.codes])

    def _draws(self, n: int, rng: Random) -> Any:
        probabilities = self.given["probabilities"]
        levels = np.fromiter(probabilities, object, len(probabilities))
        if set(map(type, probabilities)) in ({int}, {float}, {bool}):
            levels = np.array(levels.tolist())
        return levels[rng.choice(len(levels), n, p=list(probabilities.values()))]
