"""Bayes' rule told as counts of cases, which most people find easier than probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_FEWEST_CASES, _MOST_CASES = 10**3, 10**12
# Rounding to whole cases moves a count of this size by a tenth at most.
_ENOUGH = 5


@dataclass(frozen=True)
class Frequencies:
    """Of `cases`, those in which each hypothesis `holds`, and also `show` the evidence."""

    cases: int
    holds: dict[Any, float]
    show: dict[Any, float]


def natural_frequencies(
    priors: Mapping[Any, float], likelihoods: Mapping[Any, float]
) -> Frequencies | None:
    """The least power of ten of cases in which each hypothesis that matters shows a few times.

    None if a likelihood is a density above 1, or if the evidence is too rare to picture.

    >>> natural_frequencies({"blue": 0.15, "green": 0.85}, {"blue": 0.8, "green": 0.2}).show
    {'blue': 120.0, 'green': 170.0}
    """
    joint = {name: prior * likelihoods[name] for name, prior in priors.items()}
    total = sum(joint.values())
    if max(likelihoods.values()) > 1 or total * _MOST_CASES < _ENOUGH:
        return None
    rarest, cases = min(p for p in joint.values() if p >= 1e-4 * total), _FEWEST_CASES
    while rarest * cases < _ENOUGH and cases < _MOST_CASES:
        cases *= 10
    holds = {name: prior * cases for name, prior in priors.items()}
    return Frequencies(cases, holds, {name: n * likelihoods[name] for name, n in holds.items()})
