"""Explaining rows of a class, a tag or an amount: as objects, a table, or a few reasons each."""

import copy
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from deciban.counts import Tokeniser, TokensOf
from deciban.display.wording import spelled, title
from deciban.errors import DecibanError, suggestion
from deciban.forms.terms import DECIBANS, Comparison, Terms, cell_terms
from deciban.kernels.arrays import Floats, Ints, times
from deciban.kernels.scores import softmax
from deciban.kernels.tokens import normalised
from deciban.model.answers import AmountAnswers, TagAnswers, label_array
from deciban.model.decisions import Costs, choices, cost_matrix, position
from deciban.model.distributions import shifts
from deciban.model.explanations.explanation import (
    ADJUSTMENT,
    OTHERS,
    PRIOR,
    AmountExplanation,
    Evidence,
    Explanation,
    Shading,
)
from deciban.model.gaps import missing_cells
from deciban.model.scorer import Scorer, logistic
from deciban.tables import Batch, Column, Notes, label_key
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.tags import EVERY

# These bound the items that are held at once.
_MOST_CELLS, _MOST_ROWS = 2_000_000, 20_000
_UNDEFINED = "Both classes have probability zero for {n} row{s}, so their odds are undefined (NaN)."
_QUADRATURE_POINTS = 48
# Beyond this a probability is 0, and an infinite score would spoil the sums.
_LOWEST_SCORE = -1e4

#: Terms, each with the title of its columns.
Titled = list[tuple[str, Terms]]
#: Each row's explanation, as yet without evidence. They are made only if they are read.
Verdicts = Iterator[Explanation]
#: How rows are compared, their verdicts, and the terms that no form gives.
Compared = tuple[Comparison, Verdicts, Titled]


def scorer_parts(scorer: Scorer) -> list[tuple[Scorer, Floats]]:
    """Each part of a score as a scorer, with its factor in each of the three sets of weights."""
    if scorer.gaps is None:
        return [(scorer, np.ones(3))]
    parts = scorer.gaps.parts
    return [(replace(scorer, forms=x.forms, offsets=x.offsets), x.factors) for x in parts]


class Explainer:
    """Explains `label` against `against`: by default, each row's answer against its runner-up."""

    legend = "Plus favours the first class: +3 decibans double its odds, and +10 is tenfold."
    _sort = Explanation
    #: The fields of an explanation that a table repeats in each of its lines.
    _repeated: tuple[str, ...] = ("label", "against")
    #: How good a reason an item is, from its decibans.
    _merit: Any = operator.pos

    def __init__(
        self, scorer: Scorer, costs: Costs = None, label: Any = None, against: Any = None
    ) -> None:
        classes = scorer.classes
        if len(classes) < 2:
            raise DecibanError(
                f"The model has only the class {classes[0]!r}, so there is none to weigh it "
                "against. Train it on two classes or more."
            )
        self._scorer, self._costs = scorer, cost_matrix(costs, classes)
        self._label = None if label is None else position(label, classes, "The label")
        self._rival = None if against is None else position(against, classes, "'against'")
        if self._label is not None and self._label == self._rival:
            raise DecibanError(f"{label!r} cannot be odds against itself. Name another class.")

    def unknown(self, names: Collection[str]) -> Self:
        """The explainer for rows whose gaps in these columns say nothing: see `Scorer.unknown`."""
        twin = copy.copy(self)
        twin._scorer = self._scorer.unknown(names)
        return twin

    def explanations(self, batch: Batch, notes: Notes) -> list[Explanation]:
        """Each row's, with all its evidence and its texts shaded."""
        found = []
        for piece, verdicts, terms in self._pieces(batch, notes):
            cuts, evidence = _cuts(terms), _strongest(terms, piece.n_rows)
            for row, (verdict, items) in enumerate(zip(verdicts, evidence, strict=True)):
                texts = {
                    name: shading(text, *cut, [x for x in items if x.column == name])
                    for name, cut in cuts.items()
                    if (text := piece.text(name)[row].as_py())
                }
                found.append(replace(verdict, evidence=tuple(items), texts=texts))
        return found

    def table(self, batch: Batch, notes: Notes, most: int | None = None) -> pa.Table:
        """A line per item, each row's prior first. Beyond `most`, a row's items are summed."""
        found, lines, sizes = list[Explanation](), list[Evidence](), list[int]()
        for piece, verdicts, terms in self._pieces(batch, notes):
            for verdict, items in zip(verdicts, _strongest(terms, piece.n_rows, most), strict=True):
                found.append(verdict)
                lines += [Evidence(PRIOR, None, verdict.prior), *items]
                sizes.append(1 + len(items))
        rows = from_numpy(np.arange(batch.n_rows).repeat(sizes))
        columns, label_type = {"row": rows}, label_array(self._scorer.classes).type
        for name in self._repeated:
            labels = from_strings([str(getattr(one, name)) for one in found])
            columns[name] = labels.cast(label_type).take(rows)
        columns |= {
            "column": from_strings([line.column for line in lines]),
            "value": from_strings([None if x.value is None else spelled(x.value) for x in lines]),
            self._sort.unit: from_numpy(np.array([line.decibans for line in lines], np.float64)),
            "note": from_strings([line.note or None for line in lines]),
        }
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def reasons(self, batch: Batch, notes: Notes, most: int) -> list[pa.Array]:
        """Each row's strongest evidence for its label, as `most` columns of text."""
        by_row, spell = [], self._sort.signed
        for piece, _, terms in self._pieces(batch, notes):
            # The adjustment is the same for every row, and so is no reason for this one.
            own = [(name, term) for name, term in terms if name != ADJUSTMENT]
            for items in _strongest(own, piece.n_rows, most, self._merit):
                items = [x for x in items[:most] if self._merit(x.decibans) > 1e-9]
                said = [f"{x.column}: {x.finding} ({spell(x.decibans)})" for x in items]
                by_row.append(said + [None] * (most - len(said)))
        return [from_strings([said[rank] for said in by_row]) for rank in range(most)]

    def _pieces(self, whole: Batch, notes: Notes) -> Iterator[tuple[Batch, Verdicts, Titled]]:
        """Some rows at a time, with their verdicts and all their terms."""
        size = int(np.clip(_MOST_CELLS // max(len(self._scorer.by_columns), 1), 1, _MOST_ROWS))
        for first in range(0, whole.n_rows, size):
            batch = whole if whole.n_rows <= size else whole.take(slice(first, first + size))
            scores = self._scorer.scores(batch, notes)
            parts = self._parts(batch, scores)
            offsets = np.asarray(sum(np.outer(factors, own.offsets) for own, factors in parts))
            comparison, verdicts, others = self._compare(batch, scores, offsets)
            notes.count("undefined", int(np.isnan(comparison.of(scores)).sum()), _UNDEFINED)
            yield batch, verdicts, _terms(parts, batch, comparison) + others

    def _parts(self, batch: Batch, scores: Floats) -> list[tuple[Scorer, Floats]]:
        """The sets of forms that score a batch, each with its factor in every row."""
        scorer, counted = self._scorer, np.ones(batch.n_rows)
        if (scores == scorer.log_prior).all(axis=1).any():
            # Where every class is impossible the prior answers, and no evidence has counted.
            counted *= np.isfinite(scorer.raw_scores(batch, Notes()).max(axis=1))
        if scorer.gaps is not None:
            shares = scorer.gaps.shares(missing_cells(batch, scorer.gaps.columns))
            if (shares[:, 0] < 1).any():
                return [(own, shares @ factors * counted) for own, factors in scorer_parts(scorer)]
        return [(scorer, counted)]

    def _compare(self, batch: Batch, scores: Floats, offsets: Floats) -> Compared:
        """`offsets` is what tuning adds to each row's prior: (rows, classes)."""
        classes, rows, p = self._scorer.classes, np.arange(batch.n_rows), softmax(scores.copy())
        answers = choices(p, self._costs)
        labels = answers if self._label is None else np.full(len(rows), self._label)
        rivals = _best_other(scores, labels)
        if self._rival is not None:
            labels = np.where(labels == self._rival, rivals, labels)
            rivals = np.full(len(rows), self._rival)
        comparison = Comparison(labels, rivals)
        priors, totals = comparison.of_constant(self._scorer.log_prior), comparison.of(scores)

        def verdict(row: int, label: int, rival: int, prior: float, total: float) -> Explanation:
            costs = None
            if self._costs is not None and total < 0 and label == answers[row]:
                costs = tuple((p[row] @ self._costs[:, [label, rival]]).tolist())
            sure = p.item(row, label)
            return Explanation(classes[label], classes[rival], prior, (), total, sure, {}, costs)

        verdicts = map(verdict, *(x.tolist() for x in (rows, labels, rivals, priors, totals)))
        adjustment = ADJUSTMENT, Terms.alike(rows, comparison.of(offsets), None, "set by tuning")
        return comparison, verdicts, [adjustment] if self._scorer.offsets.any() else []


def _best_other(scores: Floats, taken: Ints) -> Ints:
    others = np.maximum(scores, np.finfo(float).min)
    others[np.arange(len(taken)), taken] = -np.inf
    return np.asarray(others.argmax(axis=1))


def _terms(parts: list[tuple[Scorer, Floats]], batch: Batch, comparison: Comparison) -> Titled:
    """What the forms give, with those that list the same items added up."""
    schema, titled = parts[0][0].schema, []
    for names in dict.fromkeys(names for own, _ in parts for names in own.by_columns):
        found: dict[Any, Terms] = {}
        for own, factors in parts:
            for form in own.by_columns.get(names, ()):
                for x in form.terms(schema, batch, comparison):
                    x = replace(x, decibans=times(x.decibans, factors[x.rows]))
                    found[x.key] = found[x.key].plus(x) if x.key in found else x
        silent = _unlisted(schema[names[0]], batch, found.values())
        titled += [(title(names), x) for x in [*found.values(), *silent]]
    return titled


def _unlisted(column: Column, batch: Batch, terms: Iterable[Terms]) -> Iterator[Terms]:
    """A term of no evidence for each row of which the column's forms say nothing."""
    unlisted = np.ones(batch.n_rows, bool)
    for term in terms:
        unlisted[term.rows] = False
    if unlisted.any() and column.stored in ("numbers", "levels"):
        yield cell_terms([column], batch, np.zeros(batch.n_rows))
    elif unlisted.any():
        present = TokensOf(column.name, width=column.width).present(batch)
        for flags, note in [(unlisted & ~present, "missing"), (unlisted & present, "no evidence")]:
            yield Terms.alike(np.flatnonzero(flags), np.zeros(flags.sum()), None, note)


def _strongest(
    terms: Titled, n_rows: int, most: int | None = None, merit: Callable[[Floats], Floats] = np.abs
) -> list[list[Evidence]]:
    """Each row's items, best first. Beyond the `most`, they are summed and never spelled."""
    rows = np.concatenate([np.arange(0), *(term.rows for _, term in terms)])
    decibans = np.concatenate([np.zeros(0), *(term.decibans for _, term in terms)]) + 0.0
    # Rounding keeps items that are equal on paper in the order of their columns.
    order = np.lexsort((-np.minimum(merit(decibans), 1e290).round(9), rows))
    is_shown = np.ones(len(rows), bool)
    if most is not None:
        is_shown[order] = np.arange(len(rows)) - rows[order].searchsorted(rows[order]) < most
    items, first = np.empty(len(rows), object), 0
    for column, term in terms:
        own = np.flatnonzero(is_shown[first : first + len(term.rows)])
        each = zip(term.findings(own), decibans[first + own].tolist(), strict=True)
        items[first + own] = [Evidence(column, value, x, note) for (value, note), x in each]
        first += len(term.rows)
    order = order[is_shown[order]]
    ends = rows[order].searchsorted(np.arange(n_rows + 1)).tolist()
    by_row = [items[order[start:end]].tolist() for start, end in pairwise(ends)]
    rest = np.bincount(rows[~is_shown], decibans[~is_shown]).tolist()
    for row, n_left in enumerate(np.bincount(rows[~is_shown]).tolist()):
        if n_left:
            by_row[row].append(Evidence(OTHERS, None, rest[row], f"{n_left:,} more"))
    return by_row


def _cuts(terms: Titled) -> dict[str, tuple[Tokeniser, list[int]]]:
    """For each text, how it was cut and the lengths of the runs that its terms are."""
    found: dict[str, tuple[Tokeniser, list[int]]] = {}
    for name, term in terms:
        if term.runs:
            found.setdefault(name, (term.runs[0], []))[1].append(term.runs[1])
    return found


def shading(
    text: str, tokeniser: Tokeniser, orders: Iterable[int], evidence: Iterable[Evidence]
) -> Shading:
    """The text in pieces. A token's evidence is shared among its occurrences and their words.

    >>> evidence = [Evidence("text", "not", -2.0), Evidence("text", "not bad", 6.0)]
    >>> shading("Not bad, not!", Tokeniser(), [1, 2], evidence)
    [('Not', 2.0), (' ', 0.0), ('bad', 3.0), (', ', 0.0), ('not', -1.0), ('!', 0.0)]
    """
    text = normalised(text, tokeniser.version)
    # Folding keeps every character in its place.
    folded, pieces, words, done = tokeniser.folded(text), list[str](), dict[int, str](), 0
    # Stop words are found too, or "he" would be found inside a dropped "the".
    for word in replace(tokeniser, stop_words=()).words(text):
        start = done if word == " " else folded.index(word, done)
        pieces += [text[done:start], text[start : start + len(word)]]
        done = start + len(word)
        if word not in tokeniser.stop_words:
            words[len(pieces) - 1] = word
    pieces.append(text[done:])
    places, tokens, positions = defaultdict[str, list[int]](list), [*words.values()], [*words]
    for order in orders:
        for at in range(len(tokens) - order + 1):
            places[tokeniser.joiner.join(tokens[at : at + order])] += positions[at : at + order]
    shares = [0.0] * len(pieces)
    for item in evidence:
        for at in places[item.value]:
            shares[at] += item.decibans / len(places[item.value])
    return [(piece, share) for piece, share in zip(pieces, shares, strict=True) if piece]


class TagExplainer(Explainer):
    """Explains a tag against its absence: by default, each row's most probable tag."""

    def __init__(self, answers: TagAnswers, label: Any = None, against: Any = None) -> None:
        if against is not None:
            raise DecibanError("A tag is weighed against its own absence. Leave out 'against'.")
        self._tags = {str(tag): tag for tag in answers.tags}
        if label is not None and label_key(label) not in self._tags:
            raise DecibanError(f"{label!r} is an unknown tag. {suggestion(label, answers.tags)}")
        super().__init__(answers.scorer, None, label, EVERY)

    def _compare(self, batch: Batch, scores: Floats, offsets: Floats) -> Compared:
        comparison, verdicts, others = super()._compare(batch, scores, offsets)
        sure = logistic(comparison.of(scores) / DECIBANS).tolist()
        of_tags = (
            replace(one, label=self._tags[one.label], against=f"not {one.label}", probability=p)
            for one, p in zip(verdicts, sure, strict=True)
        )
        return comparison, of_tags, others


@dataclass(frozen=True, eq=False)
class Slopes(Comparison):
    """How far each row's mean moves for one unit of each step's score: (rows, steps)."""

    slopes: Floats

    def of(self, scores: Floats, lines: Ints | None = None, rows: Any = slice(None)) -> Floats:
        scores = scores[slice(None) if lines is None else lines, : self.slopes.shape[1]]
        return np.asarray((np.maximum(scores, _LOWEST_SCORE) * self.slopes[rows]).sum(axis=1))


class AmountExplainer(Explainer):
    """Turns all of a row's evidence up together, from none to full, and sees what moves the mean.

    These are integrated gradients, so the items add up to the whole move.
    """

    legend = "Each item moves the answer up or down by so much, in the target's own units."
    _sort, _repeated, _merit = AmountExplanation, (), operator.abs

    def __init__(self, answers: AmountAnswers, label: Any = None, against: Any = None) -> None:
        if label is not None or against is not None:
            raise DecibanError("An amount has no classes. Leave out 'label' and 'against'.")
        super().__init__(answers.scorer)
        self._means = answers.steps.means

    def _compare(self, batch: Batch, scores: Floats, offsets: Floats) -> Compared:
        scorer, means = self._scorer, self._means
        # What tuning adds belongs to the scores before any evidence.
        start = np.maximum(scorer.log_prior + offsets, _LOWEST_SCORE)
        moves, slopes = np.maximum(scores, _LOWEST_SCORE) - start, np.zeros(scores.shape)
        moves -= moves.mean(axis=1, keepdims=True)
        for point, weight in zip(*np.polynomial.legendre.leggauss(_QUADRATURE_POINTS), strict=True):
            p = softmax(start + moves * (point + 1) / 2)
            slopes += weight / 2 * p * (means - (p @ means)[:, None])
        # What the quadrature misses is spread along the path, so that the sum is exact.
        before, after = softmax(start) @ means, softmax(scores.copy()) @ means
        missed = after - before - (slopes * moves).sum(axis=1)
        slopes += moves * (missed / (moves**2).sum(axis=1).clip(1e-12))[:, None]
        target, nowhere = scorer.schema.target or "prediction", np.zeros(batch.n_rows, np.intp)
        ends = zip(before.tolist(), (after + shifts(scorer.trends, batch)).tolist(), strict=True)
        verdicts = (AmountExplanation(target, None, prior, (), total, 1.0) for prior, total in ends)
        return Slopes(nowhere, nowhere, slopes), verdicts, list(self._beyond(batch))

    def _beyond(self, batch: Batch) -> Iterator[tuple[str, Terms]]:
        """What each trend adds, in the rows that lie beyond training's."""
        for trend in self._scorer.trends:
            moves = shifts([trend], batch)
            rows = np.flatnonzero(moves)
            found = cell_terms([self._scorer.schema[trend.column]], batch.take(rows), moves[rows])
            yield trend.column, replace(found, rows=rows, silent=rows >= 0, why="beyond training")
