"""Numbers that users give by name: priors, likelihoods and predictions."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from deciban.errors import DecibanError, DecibanTypeError, listing, suggestion
from deciban.families.options import amount, probability, shares


def known(name: Any, names: Collection[Any], noun: str = "hypothesis") -> Any:
    """The name, if it is one of these."""
    if name not in list(names):
        raise DecibanError(f"{name!r} is an unknown {noun}. {suggestion(name, names)}")
    return name


def one_each(values: Any, names: Collection[Any], what: str, noun: str = "hypothesis") -> list[Any]:
    """The values of a mapping that has exactly these names, in their order."""
    if not isinstance(values, Mapping):
        raise DecibanTypeError(
            f"{values!r} gives no {what} by name. Give a mapping from each {noun} to its {what}."
        )
    for name in values.keys() - set(names):
        known(name, names, noun)
    if absent := [name for name in names if name not in values]:
        raise DecibanError(f"There is no {what} for {listing(absent)}. Give every {noun} one.")
    return [values[name] for name in names]


def priors_from_odds(odds: Any) -> dict[Any, float]:
    """
    >>> priors_from_odds({"rain": 1, "dry": 3})
    {'rain': 0.25, 'dry': 0.75}
    """
    if not isinstance(odds, Mapping) or len(odds) < 2:
        raise DecibanError(
            f"The odds are {odds!r}. Give a number for each side, as in {{'ill': 1, 'well': 124}}."
        )
    checked = {name: amount(value, f"The odds of {name!r}") for name, value in odds.items()}
    if not (total := sum(checked.values())):
        raise DecibanError("The odds are all 0. Give some hypothesis a number above 0.")
    return {name: value / total for name, value in checked.items()}


def checked_priors(priors: Any) -> dict[Any, float]:
    """Priors by name, from a mapping, or from names that are all equally probable."""
    names = [] if isinstance(priors, str) or not np.iterable(priors) else list(priors)
    if not names:
        raise DecibanError(
            f"The priors are {priors!r}. Give a mapping from each name to its probability, or a "
            "list of names that are equally probable."
        )
    if not isinstance(priors, Mapping):
        priors = dict.fromkeys(names, 1 / len(names))
        if len(priors) < len(names):
            raise DecibanError(f"The names {listing(names)} are not distinct. Give each once.")
    checked = {name: probability(p, f"The prior of {name!r}") for name, p in priors.items()}
    return dict(shares(checked, "priors"))  # type: ignore[arg-type]
