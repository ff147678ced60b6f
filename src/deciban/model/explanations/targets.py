"""Explaining a tag and an amount."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.display.wording import amount, pushed
from deciban.errors import DecibanError, suggestion
from deciban.forms.terms import DECIBANS, Comparison, Terms, cell_terms
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.scores import softmax
from deciban.model.answers import AmountAnswers, TagAnswers
from deciban.model.distributions import shifts
from deciban.model.explanations.explainer import Explainer, _Odds
from deciban.model.explanations.explanation import Evidence, Explanation
from deciban.model.scorer import logistic
from deciban.tables import Batch, Notes, label_key
from deciban.tables.arrays import from_strings
from deciban.tables.tags import EVERY

_POINTS = 48
# Beyond this a probability is 0, and an infinite score would spoil the sums.
_LOWEST_SCORE = -1e4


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
        return [
            replace(
                x,
                label=self._tags[x.label],
                against=f"not {x.label}",
                probability=float(logistic(np.array(x.total / DECIBANS))),
            )
            for x in super().explanations(batch, notes)
        ]

    def table(self, batch: Batch, notes: Notes, most: int | None = None) -> pa.Table:
        found = super().table(batch, notes, most)
        against = from_strings([f"not {tag}" for tag in found["label"].to_pylist()])
        return found.set_column(2, "against", against)


@dataclass(frozen=True, repr=False)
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
