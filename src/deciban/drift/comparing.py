"""Comparing a stream of batches with a model's counts."""

from collections.abc import Iterable

import numpy as np

from deciban.drift.base import Observed, Reference
from deciban.drift.class_shares import ClassShares, TagShares
from deciban.drift.references import references
from deciban.drift.results import ColumnDrift, Drift
from deciban.drift.shifts import Shift, between, share
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Floats
from deciban.model import Model
from deciban.tables import Batch, Notes
from deciban.tables.tags import Tags

#: The customary index from which a shift deserves a look.
NOTABLE_PSI = 0.1
#: The chance of a false alarm that each test is allowed, over all the columns together.
FALSE_ALARMS = 0.01
_FEW_ROWS = 100
_MOST_NEW = 10

Part = tuple[Floats, list[Observed]]


class IncomparableError(DecibanError):
    """A model has nothing to compare rows with."""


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
        if model.recipe.tuning is None:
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
        gaps = Shift(
            *between(n_old * np.array([old, 1 - old]), n_rows * np.array([new, 1 - new])),
            f"missing in {share(new)} of the rows, against {share(old)} in training",
        )
        values = reference.compare(seen, level) if reference.present and seen.present else Shift()
        # The index of all the slots is that of the gaps, plus that of the values where present.
        of_values = values.psi * (1 - (old + new) / 2)
        psi, p_value = gaps.psi + of_values, min(gaps.p_value, values.p_value)
        finding = values.finding if values.surging or of_values > gaps.psi else gaps.finding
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
