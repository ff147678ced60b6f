"""Explaining batches of rows: as objects, as a table, or as a few reasons each."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from deciban.counts import Tokeniser, TokensOf
from deciban.display.wording import signed, spelled, title
from deciban.errors import DecibanError
from deciban.forms.terms import Comparison, Terms, cell_terms
from deciban.kernels.arrays import Floats, Ints, times
from deciban.kernels.scores import softmax
from deciban.kernels.tokens import normalised
from deciban.model.decisions import Costs, choices, cost_matrix, position
from deciban.model.explanations.explanation import (
    ADJUSTMENT,
    OTHERS,
    PRIOR,
    Evidence,
    Explanation,
    Shading,
)
from deciban.model.gaps import missing_cells
from deciban.model.outputs import label_array
from deciban.model.scorer import Scorer
from deciban.tables import Batch, Column, Notes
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
    probabilities: Floats
    parts: list[tuple[str, Terms]]
    rows: Ints
    decibans: Floats

    @cached_property
    def runs(self) -> dict[str, tuple[Tokeniser, list[int]]]:
        """For each text, how it was cut and the lengths of the runs that its terms are."""
        found: dict[str, tuple[Tokeniser, list[int]]] = {}
        for name, part in self.parts:
            if part.runs:
                found.setdefault(name, (part.runs[0], []))[1].append(part.runs[1])
        return found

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
        starts = np.cumsum([0, *(len(part.rows) for _, part in self.parts)])
        cuts = wanted.searchsorted(starts).tolist()
        found = [
            (column, *finding)
            for (column, part), start, low, high in zip(
                self.parts, starts, cuts, cuts[1:], strict=False
            )
            if high > low
            for finding in part.findings(wanted[low:high] - start)
        ]
        by_row: list[list[Evidence]] = [[] for _ in self.total]
        columns = wanted.searchsorted(items), self.rows[items], self.decibans[items] + 0.0
        for at, row, decibans in zip(*(column.tolist() for column in columns), strict=True):
            column, value, note = found[at]
            by_row[row].append(Evidence(column, value, decibans, note))
        return by_row


def scorer_parts(scorer: Scorer) -> list[tuple[Scorer, Floats]]:
    """Each part of a score as a scorer, with its factor in each of the three sets of weights."""
    if scorer.gaps is None:
        return [(scorer, np.ones(3))]
    return [
        (replace(scorer, forms=part.forms, offsets=part.offsets), part.factors)
        for part in scorer.gaps.parts
    ]


class Explainer:
    """Explains `label` against `against`: by default, each row's answer against its runner-up."""

    signed: Callable[[float], str] = staticmethod(signed)
    legend = "Plus favours the first class: +3 decibans double its odds, and +10 is tenfold."

    def __init__(
        self, scorer: Scorer, costs: Costs = None, label: Any = None, against: Any = None
    ) -> None:
        classes = scorer.classes
        if len(classes) < 2:
            raise DecibanError(
                f"The model has only the class {classes[0]!r}, so there is none to weigh it "
                "against. Train it on two classes or more."
            )
        self._scorer, self._groups = scorer, scorer.by_columns
        self._costs = cost_matrix(costs, classes)
        self._label = None if label is None else position(label, classes, "The label")
        self._rival = None if against is None else position(against, classes, "'against'")
        if self._label is not None and self._label == self._rival:
            raise DecibanError(f"{label!r} cannot be odds against itself. Name another class.")

    def unknown(self, names: Collection[str]) -> Self:
        """The explainer for rows whose gaps in these columns say nothing: see `Scorer.unknown`."""
        twin = copy.copy(self)
        twin._scorer = self._scorer.unknown(names)
        return twin

    def _comparison(self, batch: Batch, scores: Floats, probabilities: Floats) -> Comparison:
        labels = choices(probabilities, self._costs)
        if self._label is not None:
            labels = np.full(len(scores), self._label)
        if self._rival is None:
            return Comparison(labels, _best_other(scores, labels))
        rivals = np.full(len(scores), self._rival)
        return Comparison(np.where(labels == rivals, _best_other(scores, rivals), labels), rivals)

    def _parts(self, batch: Batch) -> list[tuple[Scorer, Floats]]:
        """The sets of forms that score a batch, each with its factor in every row."""
        if (gaps := self._scorer.gaps) is not None:
            shares = gaps.shares(missing_cells(batch, gaps.columns))
            if (shares[:, 0] < 1).any():
                return [(own, shares @ factors) for own, factors in self._with_gaps]
        return [(self._scorer, np.ones(batch.n_rows))]

    @cached_property
    def _with_gaps(self) -> list[tuple[Scorer, Floats]]:
        return scorer_parts(self._scorer)

    def _terms(self, batch: Batch, comparison: Comparison) -> Iterator[tuple[str, Terms]]:
        """Everything that the odds hold besides the prior, with the title of its columns."""
        schema, parts = self._scorer.schema, self._parts(batch)
        for names in dict.fromkeys(names for own, _ in parts for names in own.by_columns):
            found: dict[Any, Terms] = {}
            for own, factors in parts:
                forms = own.by_columns.get(names, ())
                for x in (x for form in forms for x in form.terms(schema, batch, comparison)):
                    x = replace(x, decibans=times(x.decibans, factors[x.rows]))
                    found[x.key] = found[x.key].plus(x) if x.key in found else x
            for x in [*found.values(), *_unlisted(schema[names[0]], batch, found.values())]:
                yield title(names), x
        yield from self._other_terms(batch, comparison)

    def _offsets(self, batch: Batch) -> Floats:
        """What tuning adds to each row's prior: (rows, classes)."""
        return np.asarray(sum(np.outer(x, own.offsets) for own, x in self._parts(batch)))

    def _other_terms(self, batch: Batch, comparison: Comparison) -> Iterator[tuple[str, Terms]]:
        """Those that no form gives."""
        if self._scorer.offsets.any():
            rows, decibans = np.arange(batch.n_rows), comparison.of(self._offsets(batch))
            yield ADJUSTMENT, Terms.alike(rows, decibans, None, "set by tuning")

    def _odds(self, batch: Batch, notes: Notes) -> _Odds:
        scorer, every = self._scorer, np.arange(batch.n_rows)
        scores = scorer.scores(batch, notes)
        probabilities = softmax(scores.copy())
        comparison = self._comparison(batch, scores, probabilities)
        parts = list(self._terms(batch, comparison))
        rows = np.concatenate([every[:0], *(part.rows for _, part in parts)])
        decibans = np.concatenate([np.zeros(0), *(part.decibans for _, part in parts)])
        if (scores == scorer.log_prior).all(axis=1).any():
            # Where every class is impossible the prior answers, and no evidence has counted.
            impossible = ~np.isfinite(scorer.raw_scores(batch, Notes()).max(axis=1))
            decibans[impossible[rows]] = 0.0
        total = comparison.of(scores, every)
        notes.count("undefined", int(np.isnan(total).sum()), _UNDEFINED)
        prior = comparison.of_constant(scorer.log_prior)
        return _Odds(comparison, prior, total, probabilities, parts, rows, decibans)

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
                texts = {
                    name: shading(text, *cut, _by_value(items, name))
                    for name, cut in odds.runs.items()
                    if (text := batch.text(name)[first + row].as_py())
                }
                explanation = Explanation(
                    classes[odds.comparison.labels[row]],
                    classes[odds.comparison.rivals[row]],
                    float(odds.prior[row]),
                    tuple(items),
                    float(odds.total[row]),
                    float(odds.probabilities[row, odds.comparison.labels[row]]),
                    texts,
                    self._deciding_costs(odds, row),
                )
                found.append(explanation)
        return found

    def _deciding_costs(self, odds: _Odds, row: int) -> tuple[float, float] | None:
        """The expected costs of the label and its rival, if they alone made it the answer."""
        if self._costs is None or not odds.total[row] < 0:
            return None
        label, rival = odds.comparison.labels[row], odds.comparison.rivals[row]
        costs = odds.probabilities[row] @ self._costs
        return (float(costs[label]), float(costs[rival])) if costs.argmin() == label else None

    def table(self, batch: Batch, notes: Notes, most: int | None = None) -> pa.Table:
        """A line per item, each row's prior first. Beyond `most`, a row's items are summed."""
        heads, lines = list[tuple[int, int, int]](), list[Evidence]()
        for first, odds in self._in_pieces(batch, notes):
            items = odds.ranked(np.abs(odds.decibans), most)
            owners, n_rows = np.delete(odds.rows, items), len(odds.total)
            rest = np.bincount(owners, np.delete(odds.decibans, items), n_rows).tolist()
            n_left, classes = np.bincount(owners, minlength=n_rows).tolist(), odds.comparison
            for row, evidence in enumerate(odds.evidence(items)):
                evidence.insert(0, Evidence(PRIOR, None, odds.prior[row]))
                if n_left[row]:
                    evidence.append(Evidence(OTHERS, None, rest[row], f"{n_left[row]:,} more"))
                lines += evidence
                heads += [(first + row, classes.labels[row], classes.rivals[row])] * len(evidence)
        rows, own, rivals = map(from_numpy, np.array(heads, np.int64).reshape(-1, 3).T)
        labels = label_array(self._scorer.classes)
        columns = {
            "row": rows,
            "label": labels.take(own),
            "against": labels.take(rivals),
            "column": from_strings([line.column for line in lines]),
            "value": from_strings([None if x.value is None else spelled(x.value) for x in lines]),
            "decibans": from_numpy(np.array([line.decibans for line in lines], np.float64)),
            "note": from_strings([line.note or None for line in lines]),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def _strength(self, odds: _Odds) -> Floats:
        """How good a reason each item is."""
        return odds.decibans

    def reasons(self, batch: Batch, notes: Notes, most: int) -> list[pa.Array]:
        """Each row's strongest evidence for its label, as `most` columns of text."""
        by_row: list[list[str]] = []
        for _, odds in self._in_pieces(batch, notes):
            # The adjustment is the same for every row, and so is no reason for this one.
            adjusts = [column == ADJUSTMENT for column, _ in odds.parts]
            own = ~np.repeat(np.array(adjusts, bool), [len(part.rows) for _, part in odds.parts])
            strength = self._strength(odds) * own
            items = odds.ranked(strength, most)
            by_row += [
                [
                    f"{item.column}: {item.finding} ({self.signed(item.decibans)})"
                    for item in evidence
                ]
                for evidence in odds.evidence(items[strength[items] > 1e-9])
            ]
        return [
            from_strings([reasons[rank] if rank < len(reasons) else None for reasons in by_row])
            for rank in range(most)
        ]


def _by_value(items: Iterable[Evidence], column: str) -> dict[Any, float]:
    """A column's evidence for each word, which has an item for each way of cutting the text."""
    sums: defaultdict[Any, float] = defaultdict(float)
    for item in items:
        if item.column == column:
            sums[item.value] += item.decibans
    return sums


def _unlisted(column: Column, batch: Batch, parts: Iterable[Terms]) -> Iterator[Terms]:
    """A term of no evidence for each row of which the column's forms say nothing."""
    unlisted = np.ones(batch.n_rows, bool)
    for part in parts:
        unlisted[part.rows] = False
    if not unlisted.any():
        return
    if column.stored in ("numbers", "levels"):
        yield cell_terms([column], batch, np.zeros(batch.n_rows))
        return
    present = TokensOf(column.name, width=column.width).present(batch)
    for flags, note in [(unlisted & ~present, "missing"), (unlisted & present, "no evidence")]:
        yield Terms.alike(np.flatnonzero(flags), np.zeros(flags.sum()), None, note)


def _best_other(scores: Floats, taken: Ints) -> Ints:
    others = np.maximum(scores, np.finfo(float).min)
    others[np.arange(len(taken)), taken] = -np.inf
    return others.argmax(axis=1)  # type: ignore[no-any-return]


def shading(
    text: str, tokeniser: Tokeniser, orders: Iterable[int], evidence: Mapping[str, float]
) -> Shading:
    """The text in pieces. A token's evidence is shared among its occurrences and their words.

    >>> shading("Not bad, not!", Tokeniser(), [1, 2], {"not": -2.0, "not bad": 6.0})
    [('Not', 2.0), (' ', 0.0), ('bad', 3.0), (', ', 0.0), ('not', -1.0), ('!', 0.0)]
    """
    text = normalised(text, tokeniser.version)
    words, starts = _located(text, tokeniser)
    places: dict[str, list[int]] = defaultdict(list)
    for order in orders:
        for first in range(len(words) - order + 1):
            token = tokeniser.joiner.join(words[first : first + order])
            places[token] += range(first, first + order)
    shares = [0.0] * len(words)
    for token, positions in places.items():
        for at in positions:
            shares[at] += evidence.get(token, 0.0) / len(positions)
    pieces, done = [], 0
    for word, start, share in zip(words, starts, shares, strict=True):
        pieces += [(text[done:start], 0.0), (text[start : start + len(word)], share)]
        done = start + len(word)
    return [piece for piece in [*pieces, (text[done:], 0.0)] if piece[0]]


def _located(text: str, tokeniser: Tokeniser) -> tuple[list[str], list[int]]:
    """The words, and where each starts. Folding keeps every character in its place."""
    lowered, words, starts, done = tokeniser.folded(text), [], [], 0
    # Stop words are found too, or "he" would be found inside a dropped "the".
    for word in replace(tokeniser, stop_words=()).words(text):
        start = done if word == " " else lowered.index(word, done)
        done = start + len(word)
        if word not in tokeniser.stop_words:
            words.append(word)
            starts.append(start)
    return words, starts
