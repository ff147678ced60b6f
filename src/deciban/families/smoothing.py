"""Additive smoothing: one alpha for everything, or one for each word, level or entry."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from deciban.families.base import Family, settle
from deciban.families.options import amount
from deciban.kernels.arrays import Floats, log
from deciban.tables import label_key

Alpha: TypeAlias = float | Mapping[str, float] | Sequence[float]


def checked_alpha(alpha: Any, key: Callable[[Any], str] = label_key) -> Alpha:
    """Alpha as a float, a dict or a tuple."""
    if isinstance(alpha, Mapping):
        return {key(name): amount(value, f"The alpha of {name!r}") for name, value in alpha.items()}
    if isinstance(alpha, list | tuple | np.ndarray) and np.ndim(alpha) == 1:
        return tuple(map(amount, alpha))
    return amount(alpha)


@dataclass(frozen=True, kw_only=True, repr=False)
class Smoothed(Family):
    """A family that adds `alpha` to every count.

    `alpha` is a number; or a mapping from word or level to number, with `default_alpha` for the
    rest; or a sequence with a number for each entry of a vector. None leaves it to the model.
    """

    alpha: Alpha | None = None
    default_alpha: float = 1.0

    def __post_init__(self) -> None:
        alpha = None if self.alpha is None else checked_alpha(self.alpha)
        settle(self, alpha=alpha, default_alpha=amount(self.default_alpha, "default_alpha"))

    @property
    def usual_alpha(self) -> float:
        """The alpha of whatever has none of its own."""
        return self.alpha if isinstance(self.alpha, float) else self.default_alpha


def log_shares(smoothed: Floats, totals: Floats, n_outcomes: int) -> Floats:
    """log(smoothed / totals). A class with neither counts nor smoothing spreads evenly."""
    shares = np.full(smoothed.shape, 1 / max(n_outcomes, 1))
    return log(np.divide(smoothed, totals, out=shares, where=totals > 0))
