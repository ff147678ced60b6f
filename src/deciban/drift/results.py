"""What a comparison with the training rows found, and how it prints."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from deciban.tables import printable


@dataclass(frozen=True)
class ColumnDrift:
    """One column's population stability index, and whether its shift is both large and real.

    `missing` is a share of the new rows, and `unknown` of their levels or words. `new` names the
    commonest of those, and `surging` the ones that have become many times as common.
    """

    column: str
    psi: float
    shifted: bool
    p_value: float
    finding: str
    missing: float
    missing_in_training: float
    unknown: float | None = None
    new: tuple[str, ...] = ()
    surging: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Drift(Sequence[ColumnDrift]):
    """An item per column, in the model's order, and the estimated share of each class."""

    columns: tuple[ColumnDrift, ...]
    rows: int
    class_shares: dict[Any, float]
    training_shares: dict[Any, float]
    notes: list[str]

    def __getitem__(self, index: Any) -> Any:
        return self.columns[index]

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def shifted(self) -> bool:
        """Whether any column has shifted."""
        return any(column.shifted for column in self.columns)

    def ranked(self) -> list[ColumnDrift]:
        """The shifted columns and then the others, each by falling index."""
        return sorted(self.columns, key=lambda column: (not column.shifted, -column.psi))

    @property
    def headline(self) -> str:
        n, rows = sum(c.shifted for c in self), f"{self.rows:,} row{'s' * (self.rows != 1)}"
        if not n:
            return f"No column has shifted from training, in {rows}."
        columns = f"{n:,} of {len(self):,} column{'s' * (len(self) != 1)}"
        return f"{columns} {'has' if n == 1 else 'have'} shifted from training, in {rows}."

    def to_json(self) -> dict[str, Any]:
        return {
            "shifted": self.shifted,
            "rows": self.rows,
            "columns": [asdict(column) for column in self.columns],
            "class_shares": {str(label): x for label, x in self.class_shares.items()},
            "training_shares": {str(label): x for label, x in self.training_shares.items()},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        lines = [f"  {c.column} (PSI {c.psi:.2f}): {c.finding}" for c in self.ranked() if c.shifted]
        return "\n".join(map(printable, [self.headline, *lines]))
