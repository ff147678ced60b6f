"""Explaining rows of a class, a tag or an amount: as objects, a table, or a few reasons each."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from deciban.counts import Tokeniser, TokensOf
from deciban.display.wording import amount, pushed, signed, spelled, title
from deciban.errors import DecibanError, suggestion
from deciban.forms.terms import DECIBANS, Comparison, Terms, cell_terms
from deciban.kernels.arrays import Floats, Ints, times
from deciban.kernels.scores import softmax
from deciban.kernels.tokens import normalised
from deciban.model.answers import AmountAnswers, TagAnswers, label_array
from deciban.model.decisions import Costs, choices, cost_matrix, position
from deciban.model.distributions import shifts
from deciban.model.explanations.explanation import ADJUSTMENT, OTHERS, PRIOR, Evidence, Explanation
from deciban.model.gaps import missing_cells
from deciban.model.scorer import Scorer, logistic
from deciban.tables import Batch, Column, Notes, label_key
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.tags import EVERY

# Bounds the items that are held at once.
_MOST_CELLS = 2_000_000
_MOST_ROWS = 20_000

_UNDEFINED = "Both classes have probability zero for {n} row{s}, so their odds are undefined (NaN)."
_POINTS = 48
# Beyond this a probability is 0, and an infinite score would spoil the sums.
_LOWEST_SCORE = -1e4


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
        ranks = np.arange(len(rows)) - rows.searchsorted(rows)
        return order if most is None else order[ranks < most]

    def evidence(self, items: Ints) -> list[list[Evidence]]:
        """These items, in this order, in a list for each row."""
        wanted = np.sort(items)
        starts = np.cumsum([0, *(len(part.rows) for _, part in self.parts)])
        cuts = wanted.searchsorted(starts).tolist()
        found: list[tuple[str, Any, str]] = []
        for at, (column, part) in enumerate(self.parts):
            if len(own := wanted[cuts[at] : cuts[at + 1]]):
                found += [(column, *finding) for finding in part.findings(own - starts[at])]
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
    parts = scorer.gaps.parts
    return [(replace(scorer, forms=x.forms, offsets=x.offsets), x.factors) for x in parts]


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
        size = int(np.clip(_MOST_CELLS // max(len(self._scorer.by_columns), 1), 1, _MOST_ROWS))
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
                label, rival = odds.comparison.labels[row], odds.comparison.rivals[row]
                figures = float(odds.prior[row]), tuple(items), float(odds.total[row])
                p, costs = float(odds.probabilities[row, label]), self._deciding_costs(odds, row)
                found.append(Explanation(classes[label], classes[rival], *figures, p, texts, costs))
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
        by_row, spell = list[list[str]](), self.signed
        for _, odds in self._in_pieces(batch, notes):
            # The adjustment is the same for every row, and so is no reason for this one.
            adjusts = [column == ADJUSTMENT for column, _ in odds.parts]
            own = ~np.repeat(np.array(adjusts, bool), [len(part.rows) for _, part in odds.parts])
            strength = self._strength(odds) * own
            items = odds.ranked(strength, most)
            for evidence in odds.evidence(items[strength[items] > 1e-9]):
                by_row.append([f"{x.column}: {x.finding} ({spell(x.decibans)})" for x in evidence])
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
) -> list[tuple[str, float]]:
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


class TagExplainer(Explainer):
    """Explains a tag against its absence: by default, each row's most probable tag."""

    def __init__(self, answers: TagAnswers, label: Any = None, against: Any = None) -> None:
        if against is not None:
            raise DecibanError("A tag is weighed against its own absence. Leave out 'against'.")
        if label is not None and label_key(label) not in map(str, answers.tags):
            raise DecibanError(f"{label!r} is an unknown tag. {suggestion(label, answers.tags)}")
        super().__init__(answers.scorer, None, label, EVERY)
        self._tags = dict(zip(map(str, answers.tags), answers.tags, strict=True))

    def explanations(self, batch: Batch, notes: Notes) -> list[Explanation]:
        found = []
        for x in super().explanations(batch, notes):
            tag, p = self._tags[x.label], float(logistic(np.array(x.total / DECIBANS)))
            found.append(replace(x, label=tag, against=f"not {x.label}", probability=p))
        return found

    def table(self, batch: Batch, notes: Notes, most: int | None = None) -> pa.Table:
        found = super().table(batch, notes, most)
        against = from_strings([f"not {tag}" for tag in found["label"].to_pylist()])
        return found.set_column(2, "against", against)


class AmountExplanation(Explanation):
    """prior + Σ evidence = total, in the target's own units and not in decibans.

    The prior is the answer before any evidence, near the middle of the amounts. The total is
    the row's prediction.
    """

    unit = "effect"
    signed = staticmethod(pushed)  # type: ignore[assignment]

    @property
    def headline(self) -> str:
        return (
            f"{self.label}: {amount(self.total)}, which is a starting point of "
            f"{amount(self.prior)} and {pushed(self.total - self.prior)} from this row"
        )

    def lengths(self, lines: Sequence[Evidence]) -> list[float]:
        """The starting point is no move, and has no bar. The unit may be of any size."""
        moves = [0.0, *(line.decibans for line in lines[1:])]
        longest = max(map(abs, moves)) or 1.0
        return [move / longest for move in moves]

    def to_json(self, most: int | None = None) -> dict[str, Any]:
        found = super().to_json(most)
        return {key: found[key] for key in ("prior", "evidence", "total")}


@dataclass(frozen=True, eq=False)
class Slopes(Comparison):
    """How far each row's mean moves for one unit of each step's score: (rows, steps)."""

    slopes: Floats

    def of(self, scores: Floats, lines: Ints | None = None, rows: Any = slice(None)) -> Floats:
        scores = scores[slice(None) if lines is None else lines, : self.slopes.shape[1]]
        scores = np.maximum(scores, _LOWEST_SCORE)
        return np.asarray((scores * self.slopes[rows]).sum(axis=1))


class AmountExplainer(Explainer):
    """Turns all of a row's evidence up together, from none to full, and sees what moves the mean.

    These are integrated gradients, so the items add up to the whole move.
    """

    signed = staticmethod(pushed)
    legend = "Each item moves the answer up or down by so much, in the target's own units."

    def __init__(self, answers: AmountAnswers, label: Any = None, against: Any = None) -> None:
        if label is not None or against is not None:
            raise DecibanError(
                "An amount has no classes to weigh. Leave out 'label' and 'against'."
            )
        super().__init__(answers.scorer)
        self._means = answers.steps.means

    def _start(self, batch: Batch) -> Floats:
        """Each row's scores before any evidence. What tuning adds belongs to them."""
        return np.maximum(self._scorer.log_prior + self._offsets(batch), _LOWEST_SCORE)

    def _comparison(self, batch: Batch, scores: Floats, probabilities: Floats) -> Comparison:
        prior, means = self._start(batch), self._means
        moves, slopes = np.maximum(scores, _LOWEST_SCORE) - prior, np.zeros(scores.shape)
        moves -= moves.mean(axis=1, keepdims=True)
        for point, weight in zip(*np.polynomial.legendre.leggauss(_POINTS), strict=True):
            p = softmax(prior + moves * (point + 1) / 2)
            slopes += weight / 2 * p * (means - (p @ means)[:, None])
        # What the quadrature misses is spread along the path, so that the sum is exact.
        missed = (probabilities - softmax(prior)) @ means - (slopes * moves).sum(axis=1)
        slopes += moves * (missed / (moves**2).sum(axis=1).clip(1e-12))[:, None]
        nowhere = np.zeros(len(scores), np.intp)
        return Slopes(nowhere, nowhere, slopes)

    def _other_terms(self, batch: Batch, comparison: Comparison) -> Iterator[tuple[str, Terms]]:
        for trend in self._scorer.trends:
            moves = shifts([trend], batch)
            rows = np.flatnonzero(moves)
            found = cell_terms([self._scorer.schema[trend.column]], batch.take(rows), moves[rows])
            yield trend.column, replace(found, rows=rows, silent=rows >= 0, why="beyond training")

    def _odds(self, batch: Batch, notes: Notes) -> _Odds:
        odds = super()._odds(batch, notes)
        total = odds.probabilities @ self._means + shifts(self._scorer.trends, batch)
        return replace(odds, prior=softmax(self._start(batch)) @ self._means, total=total)

    def explanations(self, batch: Batch, notes: Notes) -> list[Explanation]:
        target = self._scorer.schema.target or "prediction"
        return [
            AmountExplanation(target, None, x.prior, x.evidence, x.total, 1.0, x.texts)
            for x in super().explanations(batch, notes)
        ]

    def table(self, batch: Batch, notes: Notes, most: int | None = None) -> pa.Table:
        found = super().table(batch, notes, most).drop_columns(["label", "against"])
        return found.rename_columns({"decibans": AmountExplanation.unit})

    def _strength(self, odds: _Odds) -> Floats:
        return np.abs(odds.decibans)
