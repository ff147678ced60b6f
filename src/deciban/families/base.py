"""What every family offers to the layers above it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from deciban.counts import Counts, Measure
from deciban.families.forms import Form
from deciban.kernels.arrays import Floats
from deciban.tables import Batch, Column, Kind


@dataclass(frozen=True, kw_only=True, repr=False)
class Family(ABC):
    """A way to model a column. Its fields are its options, and are saved with the model."""

    name: ClassVar[str]
    #: The kinds of column that it can model, the most natural first.
    kinds: ClassVar[tuple[Kind, ...]]
    #: False where the score is no likelihood, so that the class shares do not belong beside it.
    is_distribution: ClassVar[bool] = True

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

    def __repr__(self) -> str:
        options = [
            f"{field.name}={value!r}"
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{type(self).__name__}({', '.join(options)})"


def settle(family: Family, **options: Any) -> None:
    """Store options in their one canonical form, from a frozen family's `__post_init__`."""
    for name, value in options.items():
        object.__setattr__(family, name, value)
