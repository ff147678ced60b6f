"""Priors, costs and abstaining: how probabilities become answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from deciban.errors import DecibanError, DecibanTypeError, listing, suggestion
from deciban.families.options import finite
from deciban.kernels.arrays import Floats, Ints
from deciban.tables import label_key
from deciban.tables.labels import as_known

Priors: TypeAlias = Mapping[Any, float] | Sequence[float] | Literal["uniform"] | None
Costs: TypeAlias = Mapping[tuple[Any, Any], float] | None

# Thirds written as 0.3333 still count as summing to one.
_SUM_SLACK = 1e-3


def position(label: Any, classes: Sequence[Any], what: str) -> int:
    """Where a class that the user named stands."""
    keys, (label,) = [label_key(known) for known in classes], as_known([label], classes)
    if label_key(label) not in keys:
        raise DecibanError(
            f"{what} names {label!r}, which is an unknown class. {suggestion(label, classes)}"
        )
    return keys.index(label_key(label))


def prior_vector(priors: Priors, classes: Sequence[Any]) -> Floats:
    """The given priors in the order of the classes."""
    if isinstance(priors, str) and priors == "uniform":
        return np.full(len(classes), 1 / len(classes))
    if isinstance(priors, list | tuple | np.ndarray) and len(priors) == len(classes):
        priors = dict(zip(classes, priors, strict=True))
    if not isinstance(priors, Mapping):
        raise DecibanError(
            f"priors is {priors!r}. Give 'uniform', or a mapping from each class to its "
            f"probability. The classes are {listing(classes)}."
        )
    vector = np.full(len(classes), np.nan)
    for label, value in priors.items():
        vector[position(label, classes, "A prior")] = finite(value, f"The prior of {label!r}")
        if value < 0:
            raise DecibanError(f"The prior of {label!r} is negative. Give a probability.")
    if absent := [label for label, value in zip(classes, vector, strict=True) if np.isnan(value)]:
        raise DecibanError(f"There is no prior for {listing(absent)}. Give every class one.")
    if abs(vector.sum() - 1) > _SUM_SLACK:
        raise DecibanError(f"The priors sum to {vector.sum():g}. Make them sum to 1.")
    return np.asarray(vector / vector.sum())


def cost_matrix(costs: Costs, classes: Sequence[Any]) -> Floats | None:
    """(true, predicted) costs: 0 when right and 1 when wrong, unless given. None if none are."""
    if costs is None:
        return None
    if not isinstance(costs, Mapping) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in costs
    ):
        raise DecibanTypeError(
            f"costs is {costs!r}. Give a mapping from (true class, predicted class) to a cost."
        )
    matrix = 1 - np.eye(len(classes))
    for pair, cost in costs.items():
        true, predicted = (position(label, classes, "A cost") for label in pair)
        matrix[true, predicted] = finite(cost, f"The cost of {pair!r}")
    return matrix


def check_decisions(priors: Priors, costs: Costs, classes: Sequence[Any]) -> None:
    """Refuse priors or costs that do not suit these classes."""
    if priors is not None:
        prior_vector(priors, classes)
    cost_matrix(costs, classes)


def choices(probabilities: Floats, costs: Floats | None) -> Ints:
    """The class of least expected cost in each row; the first, where several tie."""
    if costs is None:
        return probabilities.argmax(axis=1)  # type: ignore[no-any-return]
    return (probabilities @ costs).argmin(axis=1)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Cut:
    """The class `at` is the answer from a probability of `least`, and never below that.

    >>> Cut.of("b=0.3", ["a", "b"]).choose(np.array([[0.7, 0.3], [0.8, 0.2]])).tolist()
    [1, 0]
    """

    at: int
    least: float

    @classmethod
    def of(cls, given: Any, classes: Sequence[Any]) -> "Cut":
        """From "CLASS=P", or a mapping of one class to its probability."""
        try:
            pairs = given.items() if isinstance(given, Mapping) else [given.rsplit("=", 1)]
            ((label, least),) = pairs
            is_sound = not isinstance(least, bool) and 0 <= float(least) <= 1
        except (AttributeError, TypeError, ValueError, OverflowError):
            is_sound = False
        if not is_sound:
            raise DecibanError(
                f"The cut is {given!r}. Give one class and a probability, such as sales=0.3."
            )
        return cls(position(label, classes, "The cut"), float(least))

    def choose(self, probabilities: Floats, costs: Floats | None = None) -> Ints:
        """Each row's answer. Below the cut, it is the other class of least expected cost."""
        losses = -probabilities if costs is None else probabilities @ costs
        losses[:, self.at] = np.where(probabilities[:, self.at] >= self.least, -np.inf, np.inf)
        return losses.argmin(axis=1)  # type: ignore[no-any-return]
