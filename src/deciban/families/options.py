"""Checking the options and parameters that users give to a family."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from deciban.errors import DecibanError
from deciban.tables import label_key

#: One number for each word or level, by name; or for each entry of a vector, by position.
Table: TypeAlias = dict[Any, float] | tuple[float, ...]
Alpha: TypeAlias = float | Mapping[str, float] | Sequence[float]
#: From a value and its name in messages, to the value in its one canonical form.
Check: TypeAlias = Callable[[Any, str], Any]

LONGEST_NGRAM = 10


def number(value: Any, name: str, allowed: Callable[[float], bool], wanted: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
        raise DecibanError(f"{name} is {value!r}. Give {wanted}.")
    return float(value)


def _numbers(wanted: str, allowed: Callable[[float], bool]) -> Callable[[Any, str], float]:
    return partial(number, allowed=allowed, wanted=wanted)


finite = _numbers("a finite number", math.isfinite)
positive = _numbers("a number above 0", lambda x: 0 < x < math.inf)
above_one = _numbers("a number above 1", lambda x: 1 < x < math.inf)
amount = _numbers("a number of 0 or more", lambda x: 0 <= x < math.inf)
probability = _numbers("a probability, from 0 to 1", lambda x: 0 <= x <= 1)


def switch(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise DecibanError(f"{name} is {value!r}. Give True or False.")
    return bool(value)


def whole(value: Any, name: str, lowest: int = 1, highest: int = 2**53) -> int:
    """An integer in a range."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and lowest <= value <= highest):
        span = f"of {lowest} or more" if highest == 2**53 else f"from {lowest} to {highest:,}"
        raise DecibanError(f"{name} is {value!r}. Give a whole number {span}.")
    return int(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def table(value: Any, name: str, check: Check = probability) -> Table:
    """A mapping or a list of numbers, each of which passes a check."""
    if isinstance(value, Mapping) and value:
        return {key: check(x, f"{name}[{key!r}]") for key, x in value.items()}
    if is_list(value) and len(value):
        return tuple(check(x, f"{name}[{i}]") for i, x in enumerate(value))
    raise DecibanError(f"{name} is {value!r}. Give a list of numbers, or a mapping to numbers.")


def shares(value: Any, name: str) -> Table:
    """A table of probabilities that sum to one. What rounding left over is spread among them."""
    found = table(value, name)
    total = math.fsum(found.values() if isinstance(found, dict) else found)
    # Each figure may have been rounded to two places.
    if abs(total - 1) > min(0.005 * len(found), 0.03) + 1e-9:
        raise DecibanError(f"The {name} sum to {total:g}. Make them sum to 1.")
    if abs(total - 1) < 1e-12:
        return found
    if isinstance(found, dict):
        return {key: x / total for key, x in found.items()}
    return tuple(x / total for x in found)


def checked_alpha(alpha: Any, name: str = "alpha") -> Alpha:
    """Alpha as a float, a dict or a tuple."""
    if isinstance(alpha, Mapping):
        return {label_key(key): amount(x, f"The {name} of {key!r}") for key, x in alpha.items()}
    return tuple(amount(x, name) for x in alpha) if is_list(alpha) else amount(alpha, name)


def checked_ngrams(ngrams: object, name: str = "ngrams") -> tuple[int, int]:
    """The lowest and highest order. A number n stands for 1 to n."""
    pair = ngrams if isinstance(ngrams, tuple | list) and len(ngrams) == 2 else (1, ngrams)
    lowest = whole(pair[0], f"The lowest of {name}", 1, LONGEST_NGRAM)
    return lowest, whole(pair[1], name, lowest, LONGEST_NGRAM)


def conjugate(family: str, **checks: Check) -> Check:
    """The check of a prior's parameters, given in order, by name, or as that family."""

    def checked(prior: Any, name: str) -> tuple[float, ...]:
        if getattr(prior, "name", None) == family:
            prior = prior.given
        if isinstance(prior, Mapping) and prior.keys() == checks.keys():
            prior = [prior[key] for key in checks]
        if not is_list(prior) or len(prior) != len(checks):
            raise DecibanError(
                f"{name} is {prior!r}. Give the parameters of a {family} prior: "
                f"({', '.join(checks)})."
            )
        pairs = zip(checks.items(), prior, strict=True)
        return tuple(check(x, f"The prior's {key}") for (key, check), x in pairs)

    return checked


beta_prior = conjugate("beta", a=positive, b=positive)
gamma_prior = conjugate("gamma", shape=positive, rate=positive)
