"""Comparing a stream of batches with a model's counts: in full, or at a glance."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from deciban.counts import LevelsOf, Measure, TokensOf
from deciban.display import diagrams
from deciban.display.html import notebook
from deciban.display.wording import share
from deciban.drift.base import Observed, Reference, Shift, between
from deciban.drift.class_shares import ClassShares, TagShares
from deciban.drift.items import CountedLevels, CountedTokens
from deciban.drift.numbers import of_numbers
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.tables import Batch, Column, Notes
from deciban.tables.output import Table, printable
from deciban.tables.tags import Tags

#: The customary index from which a shift deserves a look.
NOTABLE_PSI = 0.1
#: The chance of a false alarm that each test is allowed, over all the columns together.
FALSE_ALARMS = 0.01
_FEW_ROWS = 100
_MOST_NEW = _MOST_SHOWN = 10
# So many rows, spread evenly, stand for a batch. Fewer than the least say nothing of a column.
_ROWS_SAMPLED, _FEWEST = 100, 20
_NEARLY_ALL = 0.9

Part = tuple[Floats, list[Observed]]
_references: WeakKeyDictionary[Model, list[Reference]] = WeakKeyDictionary()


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
        n, rows = sum(c.shifted for c in self), f"{self.rows:,} row{'s' * (self.rows != 1)}"
        if not n:
            return f"No column has shifted from training, in {rows}."
        columns = f"{n:,} of {len(self):,} column{'s' * (len(self) != 1)}"
        return f"{columns} {'has' if n == 1 else 'have'} shifted from training, in {rows}."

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

    def _repr_html_(self) -> str:
        shown = [(x.column, x.psi, x.shifted, "") for x in self.ranked()[:_MOST_SHOWN]]
        return notebook(self.headline, *self.tables(), diagrams.shifts(shown, NOTABLE_PSI))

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


def references(model: Model) -> list[Reference]:
    """One for each column of which the model has counted something, in the order of the schema.

    Their counts are in rows, whatever the scale of the training weights.
    """
    by_column: dict[tuple[str, ...], dict[Measure[Any], Any]] = {}
    for measure, statistic in model.counts.statistics.items():
        by_column.setdefault(measure.columns, {})[measure] = statistic
    unit = model.schema.unit or 1.0
    found = (_reference(c, by_column.get((c.name,), {}), unit) for c in model.schema.used)
    return [reference for reference in found if reference is not None]


def _reference(
    column: Column, statistics: dict[Measure[Any], Any], unit: float
) -> Reference | None:
    if LevelsOf(column.name) in statistics:
        return CountedLevels(column, statistics[LevelsOf(column.name)], unit)
    if tokens := [measure for measure in statistics if isinstance(measure, TokensOf)]:
        measure = min(tokens, key=lambda m: (m.tokeniser.mode == "characters", m.order))
        return CountedTokens(column, measure, statistics[measure], unit)
    if column.stored != "numbers" or not statistics:
        return None
    found = of_numbers(column, statistics, unit)
    # New rows are later than the old, so dates always shift, and only their gaps are compared.
    return Reference(column, found.present) if column.traits.parts else found


class Monitor:
    """`observe` batches, on any thread, and `conclude` from the parts that this gives."""

    def __init__(self, model: Model, notes: Notes, n_described: int = 0) -> None:
        """`n_described` of the model's rows are descriptions, which fill only the texts."""
        self._model, self._notes, self._scorer = model, notes, model.scorer()
        self._n_old = model.n_rows / (model.schema.unit or 1.0)
        self._n_described = n_described
        self._references = references(model.disjoint)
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
        model = self._model
        sort = TagShares if isinstance(model.schema.target_kind, Tags) else ClassShares
        shares = sort(np.exp(self._scorer.log_prior))
        n_rows, totals = 0, list[Observed]()
        for probabilities, observed in parts:
            n_rows += len(probabilities)
            shares.add(probabilities)
            for total, more in zip(totals, observed, strict=False):
                total.add(more)
            totals = totals or observed
        if not n_rows:
            raise DecibanError("There are no rows to compare with training. Give at least one.")
        self._note_limits(n_rows)
        pairs = zip(self._references, totals, strict=True)
        estimate, old = shares.estimate(), model.counts.weights / model.n_rows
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
        return ColumnDrift(
            reference.column.name,
            psi,
            shifted,
            p_value,
            finding if shifted else "",
            new,
            old,
            values.unknown,
            tuple(name for name, _ in seen.unknown.most_common(_MOST_NEW)),
            values.surging,
        )


class Screen:
    """`look` at batches, on any thread, and then `note` what was found in all of them."""

    def __init__(self, model: Model) -> None:
        self._model, self._lock = model, threading.Lock()
        self._sums: dict[Reference, np.ndarray] = {}

    def look(self, batch: Batch) -> Batch:
        """Take a look, and hand the batch on."""
        if batch.n_rows < _FEWEST:
            return batch
        if self._model not in _references:
            _references[self._model] = references(self._model.disjoint)
        step = max(batch.n_rows // _ROWS_SAMPLED, 1)
        sample = batch if step == 1 else batch.take(slice(None, None, step))
        found = {one: step * np.array(one.strange(sample)) for one in _references[self._model]}
        with self._lock:
            self._sums = {one: sums + self._sums.get(one, 0) for one, sums in found.items()}
        return batch

    def note(self, notes: Notes) -> None:
        names: dict[str, list[str]] = {}
        for reference, (strange, present) in self._sums.items():
            if present >= _FEWEST and strange >= _NEARLY_ALL * present:
                names.setdefault(reference.strange_name, []).append(reference.column.name)
        for strangeness, columns in names.items():
            notes.add(
                f"Nearly all of column{'s' * (len(columns) > 1)} {listing(columns)} is "
                f"{strangeness}, compared with training, so the answers may be wrong. Check for a "
                "changed unit, coding or language; `deciban drift` (drift in Python) says more.",
                lost=True,
            )
