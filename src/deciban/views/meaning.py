"""The tuned model's views of an embedding, or of what a text means."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np

from deciban.counts import Arrays, Counts, Saved
from deciban.counts.saved import expect
from deciban.counts.vectors import VectorsOf, VectorSums
from deciban.encoders import Encoder
from deciban.families.discriminant import Normals
from deciban.forms.linear import Linear
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.logistic import RIDGE, Singles, fit_logistic
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, Fitted, LeftOut, Table, Tunable, centred
from deciban.views.guesses import FOLDS, GUESS_WEIGHT, guesses, held_out_factor, hurts, neighbours
from deciban.views.tokens import tokeniser_of

_SHARPNESSES = 2.0 ** np.arange(1.5, 6.1, 0.5)
#: A correction can only sharpen the scores of the rows that it is fitted on, so it starts softer.
_SOFTENING = 0.6
#: Names are used if they alone get this share of the way from chance to every row right.
_TELLING_NAMES = 0.25
#: What each earlier row of a class adds to the curvature that holds a correction in place.
_STIFFNESS = 0.003


@dataclass(frozen=True, kw_only=True, repr=False)
class Meaning(Tunable):
    """The discriminant of the counts, scaled so that a typical vector has length √`sharpness`.

    `unit` is the weight of a typical row.
    """

    name = "meaning"
    kinds = kinds_like("text", "embedding")
    knows_groups = True
    by_angle: ClassVar[bool] = False

    width: int
    encoder: Encoder | None = None
    unit: float = 1.0
    sharpness: float = 12.0

    def __post_init__(self) -> None:
        sound = self.width > 0 and self.unit > 0 and 0 < self.unit * self.sharpness < math.inf
        expect(sound, "a view of meaning is out of range")

    def measures(self, column: Column) -> list[VectorsOf]:
        expect(column.width == (None if self.encoder else self.width), "a view's width is wrong")
        return [VectorsOf(column.name, self.width, self.encoder)]

    def _linear(self, column: Column, normals: Normals) -> Linear:
        (measure,), words = self.measures(column), tokeniser_of(column) if self.encoder else None
        slopes, constant = normals.linear(self.by_angle)
        factor = self.sharpness / normals.scale
        return Linear(measure, factor * slopes, factor * constant, words)

    def forms(self, column: Column, counts: Counts) -> list[Linear]:
        (measure,) = self.measures(column)
        return [self._linear(column, Normals(counts[measure], self.unit))]

    def _folds(self, column: Column, counts: Counts, rows: LeftOut) -> list[tuple[Ints, Normals]]:
        """Each fold's rows, with the normals of the counts without them."""
        (measure,) = self.measures(column)
        if measure not in rows.cache:
            vectors, weights = measure.vectors(rows.batch), measure.weights(rows.batch)
            rows.cache[measure] = folds = []
            for held in rows.held_out(FOLDS):
                n_classes = len(counts.classes)
                part = VectorSums.of(vectors[held], rows.labels[held], weights[held], n_classes)
                folds.append((held, Normals(counts[measure].without(part), rows.unit)))
        return rows.cache[measure]  # type: ignore[no-any-return]

    def _held_out(self, column: Column, counts: Counts, rows: LeftOut) -> Floats:
        """Each row's score under the counts without its fold: (rows, classes)."""
        (measure,) = self.measures(column)
        scores = np.zeros((rows.batch.n_rows, len(counts.classes)))
        for held, normals in self._folds(column, counts, rows):
            scores[held] = self._linear(column, normals).at(measure.vectors(rows.batch)[held])
        return scores

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        if not rows.weights.any():
            return replace(self, unit=rows.unit), None
        scores = self._held_out(column, counts, rows) / self.sharpness
        best, _ = held_out_factor(scores, counts, rows, _SHARPNESSES)
        return replace(self, unit=rows.unit, sharpness=best), None

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        return np.asarray(centred(self._held_out(column, counts, rows), counts).T, np.float32)

    def summary(self, column: Column, counts: Counts) -> str:
        return f"meaning by {self.encoder.name}" if self.encoder else f"{self.width:,} entries"


@dataclass(frozen=True, eq=False)
class Slopes(Table):
    """A slope for each entry of a vector and each class, and a constant for each class."""

    slopes: Floats
    constant: Floats

    def regrouped(self, shares: Floats) -> "Slopes":
        return Slopes(self.slopes @ shares.T, self.constant @ shares.T)

    def times(self, factors: Floats) -> "Slopes":
        return Slopes(self.slopes * factors, self.constant * factors)

    def plus(self, other: "Slopes | None") -> "Slopes":
        return Slopes(self.slopes + other.slopes, self.constant + other.constant) if other else self

    def dump(self) -> Arrays:
        return {"slopes": self.slopes, "constant": self.constant}


class FittedMeaning(Meaning, Fitted):
    """The discriminant, plus a correction by logistic regression that tells close classes apart."""

    name = "fitted meaning"
    by_angle = True

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        view, _ = super().smoothed(column, counts, rows)
        return replace(view, sharpness=_SOFTENING * view.sharpness), None

    def fitted_forms(self, column: Column, counts: Counts, table: Slopes) -> list[Linear]:
        return [_plus(self.forms(column, counts)[0], table)]

    @staticmethod
    def fit_together(
        views: Sequence[tuple[Any, Slopes | None]], column: Column, counts: Counts, rows: LeftOut
    ) -> list[tuple[Slopes, Evidence]]:
        found = [family._learned(table, column, counts, rows) for family, table in views]
        # Guesses come last, and are judged beside the fit without them.
        (_, plain), (_, guessed) = found[0], found[-1]
        if len(found) > 1 and rows.weights.any() and not rows.n_earlier:
            guessed *= rows.unlabelled is not None and not hurts(guessed, plain, counts, rows)
        return [(table, centred(scores, counts).T.astype(np.float32)) for table, scores in found]

    def _learned(
        self, table: Slopes | None, column: Column, counts: Counts, rows: LeftOut
    ) -> tuple[Slopes, Floats]:
        """The correction after these rows, and their scores from the folds: (rows, classes)."""
        (measure,) = self.measures(column)
        examples = _Examples.of(measure, counts, rows)
        scores = np.zeros((rows.batch.n_rows, len(counts.classes)))
        for held, fewer in self._folds(column, counts, rows):
            start = _plus(self._linear(column, fewer), table)
            form = _plus(start, self._correction(start, fewer, examples.without(held), rows))
            scores[held] = form.at(measure.vectors(rows.batch)[held])
        normals = Normals(counts[measure], rows.unit)
        start = _plus(self._linear(column, normals), table)
        return self._correction(start, normals, examples, rows).plus(table), scores

    def _correction(
        self, start: Linear, normals: Normals, examples: "_Examples", rows: LeftOut
    ) -> Slopes:
        return examples.correction(start, normals)

    def without(
        self, column: Column, table: Slopes, before: Counts, removed: Counts, left: Counts
    ) -> Slopes:
        """No slope can be traced to a row, so each class's fall with the square of its rows.

        Guessed ones fall only in step with them, since the unlabelled rows stay.
        """
        shares = left.weights / np.maximum(before.weights, 1e-300)
        return table.times(shares if self.guesses else shares**2)

    def merged(
        self, column: Column, sides: Sequence[tuple[Slopes, Counts]], counts: Counts
    ) -> Slopes:
        parts = (t.times(own.weights / np.maximum(counts.weights, 1e-300)) for t, own in sides)
        return reduce(Slopes.plus, parts)

    def restore(self, saved: Saved, n_classes: int) -> Slopes:
        slopes = saved.floats("slopes", self.width, n_classes)
        return Slopes(slopes, saved.floats("constant", n_classes))


def _plus(form: Linear, table: Slopes | None) -> Linear:
    return form.plus(replace(form, slopes=table.slopes, constant=table.constant)) if table else form


class GuessedMeaning(FittedMeaning):
    """The same, with the correction fitted to unlabelled rows too, under guessed classes.

    Each fold guesses afresh, so that no held-out label reaches its own row through a guess.
    """

    name = "guessed meaning"
    guesses = True

    def _correction(
        self, start: Linear, normals: Normals, examples: "_Examples", rows: LeftOut
    ) -> Slopes:
        found, pool, measure = examples.correction(start, normals), rows.unlabelled, start.measure
        if pool is None or not measure.present(pool).any():
            return found
        if (key := (measure, neighbours)) not in pool.cache:
            vectors = measure.vectors(pool)[measure.present(pool)].astype(np.float32)
            x = vectors - vectors.mean(axis=0)
            x /= np.linalg.norm(x, axis=1, keepdims=True).clip(1e-30)
            pool.cache[key] = vectors, neighbours(x)
        vectors, graph = pool.cache[key]
        targets = guesses(graph, _plus(start, found).at(vectors), examples.class_rows)
        more = _Examples(
            np.vstack([examples.vectors, vectors]),
            np.vstack([examples.targets, targets]),
            np.append(examples.weights, np.full(len(vectors), GUESS_WEIGHT)),
            examples.earlier,
        )
        return more.correction(start, normals)


@dataclass(frozen=True, eq=False)
class _Examples:
    """Vectors to fit a correction to, with each one's shares of the classes, and its weight.

    `earlier` is the rows of each class that came before an update.
    """

    vectors: Singles
    targets: Singles
    weights: Floats
    earlier: Floats

    @classmethod
    def of(cls, measure: VectorsOf, counts: Counts, rows: LeftOut) -> "_Examples":
        """The rows and, in a first fit without descriptions, the names of the classes."""
        vectors, labels = measure.vectors(rows.batch).astype(np.float32, copy=False), rows.labels
        weights, is_first = measure.weights(rows.batch) / rows.unit, not rows.n_earlier
        if is_first and rows.weights.all() and (names := _names(measure, counts, rows)) is not None:
            vectors, labels = np.vstack([vectors, names]), np.append(labels, np.arange(len(names)))
            weights = np.append(weights, np.ones(len(names)))
        targets = (labels[:, None] == np.arange(len(counts.classes))).astype(np.float32)
        earlier = rows.n_earlier * counts.weights / counts.weights.sum()
        return cls(vectors, targets, weights, earlier)

    @property
    def class_rows(self) -> Floats:
        return np.asarray(self.weights @ self.targets + self.earlier)

    def without(self, held: Ints) -> "_Examples":
        kept = np.delete(np.arange(len(self.weights)), held)
        return _Examples(self.vectors[kept], self.targets[kept], self.weights[kept], self.earlier)

    def correction(self, start: Linear, normals: Normals) -> Slopes:
        """What logistic regression adds to `start`."""
        length, ridge = math.sqrt(normals.spread), RIDGE + _STIFFNESS * float(self.earlier.mean())
        x = (self.vectors - normals.centre.astype(np.float32)) / length
        # With the class shares among the scores, the correction need not learn them.
        scores = x @ (length * start.slopes).astype(np.float32)
        scores += normals.centre @ start.slopes + start.constant + np.log(self.class_rows + 0.5)
        slopes = fit_logistic(x, self.targets, self.weights, scores, ridge) / np.float64(length)
        return Slopes(slopes, -normals.centre @ slopes)


def spoken(name: str) -> str:
    """A class's name as words.

    >>> spoken("card_lost"), spoken("sci.space"), spoken("BookFlight"), spoken("C++")
    ('card lost', 'sci space', 'Book Flight', 'C++')
    """
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[-_./:]+(?=\w)", " ", name)


def _names(measure: VectorsOf, counts: Counts, rows: LeftOut) -> Singles | None:
    """The vectors of the classes' names, if the rows show that they describe the classes."""
    names = list(map(spoken, counts.keys))
    n_worded = sum(bool(re.search(r"[^\W\d]{2}", name)) for name in names)
    if measure.encoder is None or n_worded <= len(names) / 2:
        return None
    if (vectors := measure.encoder.if_known(names)) is None:
        return None
    nearest = (measure.vectors(rows.batch) @ vectors.T).argmax(axis=1)
    recalls = np.bincount(rows.labels, nearest == rows.labels) / np.bincount(rows.labels).clip(1)
    chance = 1 / len(names)
    return vectors if recalls.mean() > chance + _TELLING_NAMES * (1 - chance) else None
