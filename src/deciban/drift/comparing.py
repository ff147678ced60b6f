"""Comparing a stream of batches with a model's counts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deciban.display.html import notebook
from deciban.display.pictures import AGAINST, NEUTRAL, Bar, Bars
from deciban.display.wording import counted, share
from deciban.drift.class_shares import likeliest_shares
from deciban.drift.references import Observed, Reference, Shift, between, references
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.tables import Batch, Notes
from deciban.tables.output import Table, printable
from deciban.tables.tags import Tags

#: The customary index from which a shift deserves a look.
NOTABLE_PSI = 0.1
#: The chance of a false alarm that each test is allowed, over all the columns together.
FALSE_ALARMS = 0.01
_FEW_ROWS = 100
_MOST_NEW = _MOST_SHOWN = 10

Part = tuple[Floats, list[Observed]]


class IncomparableError(DecibanError):
    """A model has nothing to compare rows with."""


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
        n = sum(column.shifted for column in self)
        which = f"{n:,} of {counted(len(self), 'column')}" if n else "No column"
        verb = "have" if n > 1 else "has"
        return f"{which} {verb} shifted from training, in {counted(self.rows, 'row')}."

    def tables(self) -> list[Table]:
        """The columns, and the classes whose shares moved most."""
        rows = [(x.column, f"{x.psi:.3f}", x.finding or "steady") for x in self.ranked()]
        several = [x for x in self if len(x.surging) > 1]
        surging = [f"Far commoner in {x.column}: {', '.join(x.surging)}." for x in several]
        most = sum(column.shifted for column in self) + _MOST_SHOWN
        old, new = self.training_shares, self.class_shares
        labels = sorted(old, key=lambda label: -abs(new[label] - old[label]))
        shares = [(str(label), f"{old[label]:.1%}", f"{new[label]:.1%}") for label in labels]
        caution = "The estimate assumes that each class looks as it did, which a shift may belie."
        headings = ["Share of", "In training", "Estimated here"]
        return [
            Table("", ["Column", "Shift (PSI)", "Finding"], rows, [1], most, " ".join(surging)),
            Table("", headings, shares, most=_MOST_SHOWN, footer=caution * self.shifted),
        ]

    def bars(self, most: int | None, remark: Callable[[ColumnDrift], str] = lambda _: "") -> Bars:
        """The `most` shifted columns, with what to say of each."""
        bars = []
        for x in self.ranked()[:most]:
            colour = AGAINST if x.shifted else NEUTRAL
            bars.append(Bar(x.column, x.psi, f"{x.psi:.2f}", colour, 0, remark(x), NOTABLE_PSI))
        heading = "Population stability index"
        return Bars("Each column, against training", bars, heading, reach=(0, 0.3))

    def _repr_html_(self) -> str:
        return notebook(self.headline, *self.tables(), self.bars(_MOST_SHOWN))

    def to_json(self) -> dict[str, Any]:
        found = {"shifted": self.shifted, **vars(self), "columns": list(map(asdict, self))}
        for key in "class_shares", "training_shares":
            found[key] = {str(label): x for label, x in found[key].items()}
        return found

    def __repr__(self) -> str:
        lines = [f"  {c.column} (PSI {c.psi:.2f}): {c.finding}" for c in self.ranked() if c.shifted]
        return "\n".join(map(printable, [self.headline, *lines]))


class Monitor:
    """`observe` batches, on any thread, and `conclude` from the parts that this gives."""

    def __init__(self, model: Model, notes: Notes, n_described: int = 0) -> None:
        """`n_described` of the model's rows are descriptions, which fill only the texts."""
        self._model, self._notes, self._scorer = model, notes, model.scorer()
        self._n_old = model.n_rows / (model.schema.unit or 1.0)
        self._n_described = n_described
        self._references = references(model)
        if not self._references:
            raise IncomparableError(
                "The model keeps no counts that new rows can be compared with, as it reads only "
                "embeddings, or no column at all. Evaluate it on newly labelled rows instead."
            )

    def observe(self, batch: Batch) -> Part:
        probabilities = self._scorer.probabilities(batch, self._notes)
        probabilities = probabilities[:, : len(self._scorer.classes)]  # Less an amount's shift.
        return probabilities, [reference.observe(batch) for reference in self._references]

    def conclude(self, parts: Iterable[Part]) -> Drift:
        model, totals = self._model, list[Observed]()

        def probabilities() -> Iterator[Floats]:
            for found, observed in parts:
                for total, more in zip(totals, observed, strict=False):
                    total.add(more)
                totals.extend(observed[len(totals) :])
                yield found

        prior, of_tags = np.exp(self._scorer.log_prior), isinstance(model.schema.target_kind, Tags)
        estimate, n_rows = likeliest_shares(prior, probabilities(), of_tags)
        if not n_rows:
            raise DecibanError("There are no rows to compare with training. Give at least one.")
        self._note_limits(n_rows)
        pairs = zip(self._references, totals, strict=True)
        old = model.counts.weights / model.n_rows
        return Drift(
            tuple(self._column(reference, seen, n_rows) for reference, seen in pairs),
            n_rows,
            {label: float(estimate[at]) for at, label in model.shown.items()},
            {label: float(old[at]) for at, label in model.shown.items()},
            self._notes.messages(),
        )

    def _note_limits(self, n_rows: int) -> None:
        model, compared = self._model, {reference.column.name for reference in self._references}
        if (fewest := min(n_rows, self._n_old)) < _FEW_ROWS:
            where = "here" if fewest == n_rows else "in training"
            self._notes.add(
                f"With so few rows {where} ({fewest:.3g}), only a large shift can show."
            )
        if others := [c.name for c in model.schema.used if c.name not in compared]:
            self._notes.add(f"The model keeps no counts to compare {listing(others)} with.")
        if model.weights is None:
            self._notes.add(
                "The class shares are rough, because a textbook model is seldom well calibrated."
            )
        if model.schema.weight or model.schema.unit:
            by = f" by {model.schema.weight!r}" if model.schema.weight else ""
            self._notes.add(
                f"Training was weighted{by}, and each new row counts once. "
                "That alone may show as a shift."
            )

    def _column(self, reference: Reference, seen: Observed, n_rows: int) -> ColumnDrift:
        level, n_old = FALSE_ALARMS / len(self._references), self._n_old
        if reference.column.kind != "text":
            n_old = max(n_old - self._n_described, reference.present)
        old = max(1 - reference.present / n_old, 0.0) if n_old else 1.0
        new = float(1 - seen.present / n_rows)
        old = old if old > 1e-9 else 0.0
        of_gaps, p_value = between(n_old * np.r_[old, 1 - old], n_rows * np.r_[new, 1 - new])
        gaps = f"missing in {share(new)} of the rows, against {share(old)} in training"
        values = reference.compare(seen, level) if reference.present and seen.present else Shift()
        # The index of all the slots is that of the gaps, plus that of the values where present.
        of_values = values.psi * (1 - (old + new) / 2)
        psi, p_value = of_gaps + of_values, min(p_value, values.p_value)
        finding = values.finding if values.surging or of_values > of_gaps else gaps
        shifted = (psi >= NOTABLE_PSI and p_value < level) or bool(values.surging)
        named = tuple(name for name, _ in seen.unknown.most_common(_MOST_NEW))
        verdict = reference.column.name, psi, shifted, p_value, finding if shifted else ""
        return ColumnDrift(*verdict, new, old, values.unknown, named, values.surging)
