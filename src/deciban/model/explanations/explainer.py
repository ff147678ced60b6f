"""Explaining batches of rows: as objects, as a table, or as a few reasons each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.scores import softmax
from deciban.model.decisions import Costs, choices, cost_matrix, position
from deciban.model.explanations.explanation import ADJUSTMENT, OTHERS, PRIOR, Evidence, Explanation
from deciban.model.explanations.shading import shading
from deciban.model.explanations.terms import Comparison, Terms, cell_terms, grouped
from deciban.model.explanations.wording import signed, spelled
from deciban.model.explanations.words import has_words, token_terms
from deciban.model.outputs import label_array
from deciban.model.scorer import Scorer
from deciban.tables import Batch, Notes
from deciban.tables.arrays import from_numpy, from_strings

# Bounds the items that are held at once.
_MOST_CELLS = 2_000_000
_MOST_ROWS = 20_000

_UNDEFINED = "Both classes have probability zero for {n} row{s}, so their odds are undefined (NaN)."


@dataclass(frozen=True, eq=False)
class _Odds:
    """A batch's odds, with the terms of all its rows laid end to end in `rows` and `decibans`."""

    comparison: Comparison
    prior: Floats
    total: Floats
    probability: Floats
    parts: list[Terms]
    rows: Ints
    decibans: Floats

    def ranked(self, strength: Floats, most: int | None) -> Ints:
        """The items by row and then strongest first, at most so many to a row."""
        # Rounding keeps items that are equal on paper in the order of their columns.
        order = np.lexsort((-np.minimum(strength, 1e290).round(9), self.rows))
        rows = self.rows[order]
        return (
            order if most is None else order[np.arange(len(rows)) - rows.searchsorted(rows) < most]
        )

    def evidence(self, items: Ints) -> list[list[Evidence]]:
        """These items, in this order, in a list for each row."""
        wanted = np.sort(items)
        starts = np.cumsum([0, *(len(part.rows) for part in self.parts)])
        cuts = wanted.searchsorted(starts).tolist()
        found = [
            (part.column, *finding)
            for part, start, low, high in zip(self.parts, starts, cuts, cuts[1:], strict=False)
            if high > low
            for finding in part.describe(wanted[low:high] - start)
        ]
        by_row: list[list[Evidence]] = [[] for _ in self.total]
        columns = wanted.searchsorted(items), self.rows[items], self.decibans[items] + 0.0
        for at, row, decibans in zip(*(column.tolist() for column in columns), strict=True):
            column, value, note = found[at]
            by_row[row].append(Evidence(column, value, decibans, note))
        return by_row


class Explainer:
    """Explains `label` against `against`: by default, each row's answer against its runner-up."""

    def __init__(
        self, scorer: Scorer, costs: Costs = None, label: Any = None, against: Any = None
    ) -> None:
        classes = scorer.classes
        if len(classes) < 2:
            raise DecibanError(
                f"The model has only the class {classes[0]!r}, so there is none to weigh it "
                "against. Train it on two classes or more."
            )
        self._scorer, self._groups = scorer, grouped(scorer)
        self._costs = cost_matrix(costs, classes)
        self._label = None if label is None else position(label, classes, "The label")
        self._rival = None if against is None else position(against, classes, "'against'")
        if self._label is not None and self._label == self._rival:
            raise DecibanError(f"{label!r} cannot be odds against itself. Name another class.")

    def _comparison(self, scores: Floats, probabilities: Floats) -> Comparison:
        labels = choices(probabilities, self._costs)
        if self._label is not None:
            labels = np.full(len(scores), self._label)
        if self._rival is None:
            return Comparison(labels, _best_other(scores, labels))
        rivals = np.full(len(scores), self._rival)
        return Comparison(np.where(labels == rivals, _best_other(scores, rivals), labels), rivals)

    def _terms(self, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        """Everything that the odds hold, besides the prior."""
        scorer = self._scorer
        for names, forms in self._groups.items():
            columns = [scorer.schema[name] for name in names]
            if columns[0].kind in ("text", "vector"):
                sums = [form for form in forms if isinstance(form, TokenSum)]
                yield from token_terms(columns[0], sums, batch, comparison)
            else:
                yield cell_terms(columns, forms, batch, comparison, len(scorer.classes))
        if scorer.offsets.any():
            decibans = comparison.of_constant(scorer.offsets)
            yield Terms.alike(ADJUSTMENT, np.arange(batch.n_rows), decibans, None, "set by tuning")

    def _odds(self, batch: Batch, notes: Notes) -> _Odds:
        scorer, every = self._scorer, np.arange(batch.n_rows)
        scores = scorer.scores(batch, notes)
        probabilities = softmax(scores.copy())
        comparison = self._comparison(scores, probabilities)
        parts = list(self._terms(batch, comparison))
        rows = np.concatenate([every[:0], *(part.rows for part in parts)])
        decibans = np.concatenate([np.zeros(0), *(part.decibans for part in parts)])
        if (scores == scorer.log_prior).all(axis=1).any():
            # Where every class is impossible the prior answers, and no evidence has counted.
            impossible = ~np.isfinite(scorer.raw_scores(batch, Notes()).max(axis=1))
            decibans[impossible[rows]] = 0.0
        total = comparison.of(scores, every)
        notes.count("undefined", int(np.isnan(total).sum()), _UNDEFINED)
        prior, probability = (
            comparison.of_constant(scorer.log_prior),
            probabilities[every, comparison.labels],
        )
        return _Odds(comparison, prior, total, probability, parts, rows, decibans)

    def _in_pieces(self, batch: Batch, notes: Notes) -> Iterator[tuple[int, _Odds]]:
        size = int(np.clip(_MOST_CELLS // max(len(self._groups), 1), 1, _MOST_ROWS))
        for first in range(0, batch.n_rows, size):
            piece = batch if batch.n_rows <= size else batch.take(slice(first, first + size))
            yield first, self._odds(piece, notes)

    def explanations(self, batch: Batch, notes: Notes) -> list[Explanation]:
        classes, found = self._scorer.classes, []
        for first, odds in self._in_pieces(batch, notes):
            evidence = odds.evidence(odds.ranked(np.abs(odds.decibans), None))
            for row, items in enumerate(evidence):
                explanation = Explanation(
                    classes[odds.comparison.labels[row]],
                    classes[odds.comparison.rivals[row]],
                    float(odds.prior[row]),
                    tuple(items),
                    float(odds.total[row]),
                    float(odds.probability[row]),
                )
                found.append(replace(explanation, texts=self._texts(batch, first + row, items)))
        return found

    def _texts(self, batch: Batch, row: int, items: list[Evidence]) -> dict[str, Any]:
        texts = {}
        for (name, *_), forms in self._groups.items():
            measures = [form.measure for form in forms if isinstance(form, TokenSum)]
            if measures and not measures[0].width and (text := batch.text(name)[row].as_py()):
                evidence = {item.value: item.decibans for item in items if item.column == name}
                orders = {1} if has_words(measures[0]) else {m.order for m in measures}
                texts[name] = shading(text, measures[0].tokeniser, orders, evidence)
        return texts

    def table(self, batch: Batch, notes: Notes, most: int | None = None) -> pa.Table:
        """A line per item, each row's prior first. Beyond `most`, a row's items are summed."""
        rows, comparisons, lines = list[int](), list[tuple[int, int]](), list[Evidence]()
        for first, odds in self._in_pieces(batch, notes):
            items = odds.ranked(np.abs(odds.decibans), most)
            left_out = np.ones(len(odds.rows), bool)
            left_out[items] = False
            owners, n_rows = odds.rows[left_out], len(odds.total)
            rest = np.bincount(owners, odds.decibans[left_out], n_rows).tolist()
            n_left = np.bincount(owners, minlength=n_rows).tolist()
            for row, evidence in enumerate(odds.evidence(items)):
                evidence.insert(0, Evidence(PRIOR, None, odds.prior[row]))
                if n_left[row]:
                    evidence.append(Evidence(OTHERS, None, rest[row], f"{n_left[row]:,} more"))
                lines += evidence
                rows += [first + row] * len(evidence)
                comparisons += [(odds.comparison.labels[row], odds.comparison.rivals[row])] * len(
                    evidence
                )
        labels, pairs = (
            label_array(self._scorer.classes),
            np.array(comparisons, np.int64).reshape(-1, 2),
        )
        columns = {
            "row": from_numpy(np.array(rows, np.int64)),
            "label": labels.take(from_numpy(pairs[:, 0])),
            "against": labels.take(from_numpy(pairs[:, 1])),
            "column": from_strings([line.column for line in lines]),
            "value": from_strings([None if x.value is None else spelled(x.value) for x in lines]),
            "decibans": from_numpy(np.array([line.decibans for line in lines], np.float64)),
            "note": from_strings([line.note or None for line in lines]),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def reasons(self, batch: Batch, notes: Notes, most: int) -> list[pa.Array]:
        """Each row's strongest evidence for its label, as `most` columns of text."""
        by_row: list[list[str]] = []
        for _, odds in self._in_pieces(batch, notes):
            # The adjustment is the same for every row, and so is no reason for this one.
            adjusts = [part.column == ADJUSTMENT for part in odds.parts]
            own = ~np.repeat(np.array(adjusts, bool), [len(part.rows) for part in odds.parts])
            strength = odds.decibans * own
            items = odds.ranked(strength, most)
            by_row += [
                [f"{item.column}: {item.finding} ({signed(item.decibans)})" for item in evidence]
                for evidence in odds.evidence(items[strength[items] > 1e-9])
            ]
        return [
            from_strings([reasons[rank] if rank < len(reasons) else None for reasons in by_row])
            for rank in range(most)
        ]


def _best_other(scores: Floats, taken: Ints) -> Ints:
    others = np.maximum(scores, np.finfo(float).min)
    others[np.arange(len(taken)), taken] = -np.inf
    return others.argmax(axis=1)  # type: ignore[no-any-return]
