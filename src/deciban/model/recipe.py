"""Which views a model has, and how rows are counted for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deciban.counts import Counts, Measure
from deciban.counts.ledger import RowsOf
from deciban.families import Family
from deciban.forms import Form
from deciban.model.distributions import Trend
from deciban.tables import Schema


@dataclass(frozen=True)
class View:
    """One family's reading of a column, or of a few."""

    family: Family
    columns: tuple[str, ...]

    @property
    def is_shared(self) -> bool:
        """Whether its score is the same in every class, so that only weights tell them apart."""
        return getattr(self.family, "is_shared", False)

    @property
    def is_joint(self) -> bool:
        """Whether it is a pair or a triple."""
        return len(getattr(self.family, "axes", ())) > 1

    def measures(self, schema: Schema) -> Sequence[Measure[Any]]:
        return self.family.measures(schema[self.columns[0]])

    def forms(self, schema: Schema, counts: Counts) -> Sequence[Form]:
        """The score that the counts give, before any weight."""
        return self.family.forms(schema[self.columns[0]], counts)


@dataclass(frozen=True)
class Recipe:
    """A textbook recipe has one view for each column, and nothing more."""

    views: tuple[View, ...]
    ledger: RowsOf | None = None
    #: What the models that come from one tuning share. Only those can merge.
    origin: str = ""
    #: False once an update has added a view or moved an axis, so that a tally may lack a row.
    is_exact: bool = True
    #: After so many more rows, a row counts half as much.
    half_life: float | None = None
    #: What is added to an amount beyond the range of training. The steps count the rest.
    trends: tuple[Trend, ...] = ()

    def measures(self, schema: Schema) -> list[Measure[Any]]:
        """What must be counted, each once."""
        measures = dict.fromkeys(m for view in self.views for m in view.measures(schema))
        return [*filter(None, [self.ledger]), *measures]
