"""What every family offers: to the layers above it, and to someone who uses it alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from types import MethodType
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from deciban.counts import Counts, Measure
from deciban.errors import DecibanError
from deciban.families.options import Alpha, Check, amount, checked_alpha, whole
from deciban.families.values import Random, Values, generator, read_values
from deciban.forms import Form
from deciban.kernels.arrays import Floats, log
from deciban.tables import Batch, Column

Own = TypeVar("Own")


class _OnClassToo:
    """A method that, called on the class, works on an instance with the default options."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, instance: Own | None, owner: type[Own]) -> Callable[..., Own]:
        if instance is not None:
            return MethodType(self._method, instance)
        return lambda *values, **named: self._method(owner(), *values, **named)


@dataclass(frozen=True, kw_only=True, repr=False)
class Family(ABC):
    """A way to model a column. Its fields are its options, and are saved with the model.

    The fields in `parameter_names` are None in a model, which learns them for each class. Given
    values for them, or after `fit`, a family is one distribution, with a likelihood and samples.
    """

    name: ClassVar[str]
    #: The kinds of column that it can model, the most natural first.
    kinds: ClassVar[tuple[str, ...]]
    #: False where the score is no likelihood, so that the class shares do not belong beside it.
    is_distribution: ClassVar[bool] = True
    parameter_names: ClassVar[tuple[str, ...]] = ()

    @property
    def title(self) -> str:
        """What tells it from the other views of its column."""
        return self.name

    def filled(self, **defaults: Any) -> Self:
        """This family, with the model's value for each of its options that was left as None."""
        unset = {field.name for field in fields(self) if getattr(self, field.name) is None}
        return replace(self, **{name: defaults[name] for name in unset & defaults.keys()})

    @abstractmethod
    def measures(self, column: Column) -> Sequence[Measure[Any]]:
        """What must be counted. Raises a DecibanError if the options do not suit the column."""

    def check(self, column: Column, batch: Batch) -> None:  # noqa: B027
        """Raise a DecibanError if a training value is outside the support."""

    @abstractmethod
    def forms(self, column: Column, counts: Counts) -> Sequence[Form]:
        """The score, which for a distribution is the log likelihood of a cell in each class."""

    def parameters(self, column: Column, counts: Counts) -> dict[str, Floats]:
        """The fitted parameters that are one number per class."""
        return {}

    def summary(self, column: Column, counts: Counts) -> str:
        """A few words on what was learned, such as the number of levels."""
        return ""

    def per_class(self, column: Column, counts: Counts) -> Iterator["Family"]:
        """Each class's distribution, with its parameters. None if the values determine none."""
        raise self.no_distribution()

    def draw(self, column: Column, counts: Counts, sizes: list[int], rng: Random) -> list[Any]:
        """For each class, that many random cells. Empty if the column never had a value."""
        pairs = zip(self.per_class(column, counts), sizes, strict=False)
        drawn = [distribution._draws(size, rng) for distribution, size in pairs]
        if drawn or (cell := self._only_cell(column, counts)) is None:
            return drawn
        return [np.full((size, *np.shape(cell)), cell) for size in sizes]

    def _only_cell(self, column: Column, counts: Counts) -> Any:  # noqa: B027
        """The value, if there is any, of a column that has too little spread for `per_class`."""

    def no_distribution(self) -> DecibanError:
        return DecibanError(
            f"The {self.name} family scores classes against each other. It is no distribution, so "
            "it has neither likelihoods nor samples. Use another, such as multinomial."
        )

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that have values."""
        values = {name: getattr(self, name) for name in self.parameter_names}
        return {name: value for name, value in values.items() if value is not None}

    def _fit(self, values: Any, weights: Any = None) -> "Family":
        """A new family with the parameters that suit these values best.

        `values` may be a mapping from each value to its count. There is no smoothing, unless the
        family was given an `alpha` or a `prior`.
        """
        if not self.is_distribution:
            raise self.no_distribution()
        if self.given:
            raise DecibanError(f"{self!r} has its parameters already. Fit a family without any.")
        found = read_values(values, self._own_kinds, weights)
        if found.column.traits.amount and np.isinf(found.cells).any():
            raise DecibanError("The values hold an infinity. Leave it out.")
        family, column, batch = self._for_values(found), found.column, found.batch
        if batch.weights is not None:
            batch = batch.take(batch.weights > 0)
        family.check(column, batch)
        counts = Counts.of(batch, family.measures(column))
        if not any(statistic.rows.any() for statistic in counts.statistics.values()):
            raise DecibanError(f"There are no values to fit the {self.name} family to. Give some.")
        if (fitted := next(family.per_class(column, counts), None)) is None:
            raise DecibanError(
                f"The values do not vary, so no {self.name} distribution fits them. Give more."
            )
        return fitted

    fit = _OnClassToo(_fit)

    def _for_values(self, values: Values) -> "Family":
        """This family as it is fitted alone."""
        return self.filled(alpha=0.0)

    def log_density(self, values: Any) -> Any:
        """The log density, or log probability, of one value or of each. NaN where it is missing."""
        self.check_given()
        found = read_values(values, self._own_kinds)
        logs = self._log_densities(found)
        return float(logs[0]) if found.is_single else logs

    def density(self, values: Any) -> Any:
        """The density, or the probability, of one value or of each."""
        logs = self.log_density(values)
        with np.errstate(over="ignore"):
            return float(np.exp(logs)) if isinstance(logs, float) else np.exp(logs)

    def log_likelihood(self, values: Any) -> float:
        """The log of `likelihood`, which does not round to 0 however many values there are."""
        self.check_given()
        found = read_values(values, self._own_kinds)
        logs, weights = self._log_densities(found), found.batch.weights
        if weights is not None:
            logs = logs[weights > 0] * weights[weights > 0]
        return float(np.nansum(logs))

    def likelihood(self, values: Any) -> float:
        """The probability, or density, of one value or of several independent ones together."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_likelihood(values)))

    def sample(self, n: int = 1, random_state: Any = None) -> Any:
        """`n` random values. The same `random_state` gives the same values."""
        self.check_given()
        return self._draws(whole(n, "n", 0), generator(random_state))

    def check_given(self) -> None:
        """Refuse a family that is not yet one distribution."""
        if not self.is_distribution:
            raise self.no_distribution()
        missing = [name for name in self.parameter_names if name not in self.given]
        if missing or not self.parameter_names:
            give = f"Give its {' and '.join(missing)}, or use" if missing else "Use"
            raise DecibanError(
                f"{self!r} lacks parameters. {give} the new family that fit(values) returns."
            )

    @property
    def _own_kinds(self) -> tuple[str, ...]:
        """The kinds of value that it takes alone, which given parameters may narrow."""
        return self.kinds

    def _log_densities(self, values: Values) -> Floats:
        raise self.no_distribution()

    def _draws(self, n: int, rng: Random) -> Any:
        raise self.no_distribution()

    def __repr__(self) -> str:
        options = [
            f"{field.name}={_shortened(value)}"
            for field in sorted(fields(self), key=lambda field: bool(field.kw_only))
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{type(self).__name__}({', '.join(options)})"


def _shortened(value: Any, most: int = 30) -> str:
    if not isinstance(value, dict | tuple) or len(value) <= most:
        return repr(value)
    first = repr(dict(list(value.items())[:most]) if isinstance(value, dict) else value[:most])
    return f"{first[:-1]}, ... {len(value) - most:,} more{first[-1]}"


def settle(family: Family, **options: Any) -> None:
    """Store options in their one canonical form, from a frozen family's `__post_init__`."""
    for name, value in options.items():
        object.__setattr__(family, name, value)


def check_options(family: Family, **checks: Check) -> None:
    """Check and settle each of these fields, unless it is None and may be."""
    for name, check in checks.items():
        if (value := getattr(family, name)) is not None or getattr(type(family), name) is not None:
            object.__setattr__(family, name, check(value, name))


@dataclass(frozen=True, kw_only=True, repr=False)
class Smoothed(Family):
    """A family that adds `alpha` to every count.

    `alpha` is a number; or a mapping from word or level to number, with `default_alpha` for the
    rest; or a sequence with a number for each entry of a vector. None leaves it to the model.
    """

    alpha: Alpha | None = None
    default_alpha: float = 1.0

    def __post_init__(self) -> None:
        check_options(self, alpha=checked_alpha, default_alpha=amount)

    @property
    def usual_alpha(self) -> float:
        """The alpha of whatever has none of its own."""
        return self.alpha if isinstance(self.alpha, float) else self.default_alpha


def log_shares(smoothed: Floats, totals: Floats, n_outcomes: int) -> Floats:
    """log(smoothed / totals). A class with neither counts nor smoothing spreads evenly."""
    shares = np.full(smoothed.shape, 1 / max(n_outcomes, 1))
    return log(np.divide(smoothed, totals, out=shares, where=totals > 0))
