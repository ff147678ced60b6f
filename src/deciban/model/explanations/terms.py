"""A batch's scores taken apart, into a term for each cell and each pair of cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Levels
from deciban.forms import Curve, Form, Lookup
from deciban.kernels.arrays import Floats, Ints
from deciban.model.explanations.explanation import DECIBANS
from deciban.model.explanations.wording import cell
from deciban.model.scorer import Scorer
from deciban.tables import Batch, Column

Groups = dict[tuple[str, ...], list[Form]]
Findings = list[tuple[Any, str]]


def grouped(scorer: Scorer) -> Groups:
    """The forms by the columns that they read. Each column is there, even if no form reads it."""
    names = [column.name for column in scorer.schema.columns if column.kind != "ignore"]
    position = {name: at for at, name in enumerate(names)}
    groups: Groups = {(name,): [] for name in names}
    for form in scorer.forms:
        groups.setdefault(tuple(sorted(form.columns, key=position.__getitem__)), []).append(form)
    return groups


def title(columns: Sequence[str]) -> str:
    return " × ".join(columns)


def summed_scores(forms: Sequence[Form], batch: Batch, n_classes: int) -> Floats:
    """What some forms score together: (rows, classes)."""
    scores = np.zeros((batch.n_rows, n_classes))
    for form in forms:
        form.add(batch, scores)
    return scores


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each row, the position of the class to explain and of the class to set it against."""

    labels: Ints
    rivals: Ints

    def of(self, scores: Floats, lines: Ints, rows: Ints | slice = slice(None)) -> Floats:
        """The decibans in `scores[lines]`, where each line belongs to one of `rows`."""
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = scores[lines, self.labels[rows]] - scores[lines, self.rivals[rows]]
            return np.asarray(DECIBANS * gaps)

    def of_constant(self, scores: Floats) -> Floats:
        return self.of(scores[None], np.zeros(len(self.labels), np.intp))


@dataclass(frozen=True, eq=False)
class Terms:
    """Items of evidence. Spelling is slow, so `describe` gives only the values that are wanted."""

    column: str
    rows: Ints
    decibans: Floats
    describe: Callable[[Ints], Findings]

    @classmethod
    def alike(cls, column: str, rows: Ints, decibans: Floats, value: Any, note: str) -> "Terms":
        return cls(column, rows, decibans, lambda items: [(value, note)] * len(items))


def cell_terms(
    columns: list[Column], forms: list[Form], batch: Batch, comparison: Comparison, n_classes: int
) -> Terms:
    """One term per row, for all the forms of a column or of a pair."""

    def describe(rows: Ints) -> Findings:
        cells = [_cells(column, batch, rows) for column in columns]
        if len(columns) > 1:
            return [(values, "") for values in zip(*cells, strict=True)]
        return list(zip(cells[0], _notes(forms, batch, rows, cells[0]), strict=True))

    rows, scores = np.arange(batch.n_rows), summed_scores(forms, batch, n_classes)
    return Terms(title([c.name for c in columns]), rows, comparison.of(scores, rows), describe)


def _cells(column: Column, batch: Batch, rows: Ints) -> list[Any]:
    if column.kind == "category":
        levels = batch.levels(column.name)
        return [levels.values[code] if code >= 0 else None for code in levels.codes[rows].tolist()]
    return [cell(number, column.kind) for number in batch.numbers(column.name)[rows].tolist()]


def _notes(forms: list[Form], batch: Batch, rows: Ints, cells: list[Any]) -> list[str]:
    """Why each cell gives no evidence, if it gives none."""
    notes = np.full(len(rows), "", object)
    if len(forms) == 1 and isinstance(form := forms[0], Curve):
        notes[form.support.strays(batch.numbers(form.column)[rows])] = "out of range"
    elif len(forms) == 1 and isinstance(form, Lookup) and isinstance(axis := form.axes[0], Levels):
        notes[axis.slots(batch)[rows] == len(axis.levels)] = "unknown"
    return ["missing" if value is None else note for value, note in zip(cells, notes, strict=True)]
