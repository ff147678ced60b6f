"""The tuned model's views of an embedding, or of what a text means."""

import math
import re
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from deciban.counts import Counts
from deciban.counts.saved import expect
from deciban.counts.vectors import VectorsOf, VectorSums
from deciban.encoders import Encoder
from deciban.families.discriminant import Normals
from deciban.forms.linear import Linear
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.logistic import RIDGE, Singles, fit_logistic
from deciban.tables import Column
from deciban.tables.kinds import kinds_like
from deciban.views.base import Evidence, LeftOut, Tunable, centred
from deciban.views.guesses import FOLDS, GUESS_WEIGHT, guesses, hurts, log_loss, neighbours
from deciban.views.tokens import tokeniser_of

_SHARPNESSES = 2.0 ** np.arange(1.5, 6.1, 0.5)
#: A correction can only sharpen the scores of the rows that it is fitted on, so it starts softer.
_SOFTENING = 0.6
#: Names are used if they alone get this share of the way from chance to every row right.
_TELLING_NAMES = 0.25


@dataclass(frozen=True, kw_only=True, repr=False)
class Meaning(Tunable):
    """The discriminant of the counts, scaled so that a typical vector has length √`sharpness`.

    `unit` is the weight of a typical row.
    """

    name = "meaning"
    kinds = kinds_like("text", "embedding")
    deals_folds = True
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
        scores = Meaning._held_out(self, column, counts, rows) / self.sharpness
        best = min(_SHARPNESSES, key=lambda sharpness: log_loss(sharpness * scores, counts, rows))
        return replace(self, unit=rows.unit, sharpness=float(best)), None

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        return np.asarray(centred(self._held_out(column, counts, rows), counts).T, np.float32)

    def summary(self, column: Column, counts: Counts) -> str:
        return f"meaning by {self.encoder.name}" if self.encoder else f"{self.width:,} entries"


@dataclass(frozen=True, kw_only=True, repr=False)
class FittedMeaning(Meaning):
    """The discriminant, plus a correction by logistic regression that tells close classes apart.

    The correction is no count: updates leave it as it is, and a class that came later has none.
    `correction` holds its slopes and then its constant for each of `classes`, as float32.
    """

    name = "fitted meaning"
    by_angle = True

    classes: tuple[str, ...] = ()
    correction: bytes = b""

    def __post_init__(self) -> None:
        super().__post_init__()
        fits = len(self.correction) == 4 * (self.width + 1) * len(self.classes)
        expect(fits and np.isfinite(self._table).all(), "a correction of meaning is not whole")

    @property
    def _table(self) -> Singles:
        return np.frombuffer(self.correction, "<f4").reshape(self.width + 1, len(self.classes))

    def forms(self, column: Column, counts: Counts) -> list[Linear]:
        (form,), position = (
            super().forms(column, counts),
            {c: i for i, c in enumerate(self.classes)},
        )
        padded = np.pad(self._table.astype(np.float64), [(0, 0), (0, 1)])
        table = padded[:, [position.get(key, -1) for key in counts.keys]]
        return [form.plus(replace(form, slopes=table[:-1], constant=table[-1]))]

    def smoothed(self, column: Column, counts: Counts, rows: LeftOut) -> tuple[Self, None]:
        view, _ = super().smoothed(column, counts, rows)
        view = replace(view, sharpness=_SOFTENING * view.sharpness)
        (measure,) = self.measures(column)
        normals = Normals(counts[measure], rows.unit)
        lessons = Lessons.of(measure, counts, rows)
        scores = np.zeros((rows.batch.n_rows, len(counts.classes)))
        for held, fewer in view._folds(column, counts, rows):
            start = view._linear(column, fewer)
            form = start.plus(view._correction(start, fewer, lessons.without(held), rows))
            scores[held] = form.at(measure.vectors(rows.batch)[held])
        found = view._correction(view._linear(column, normals), normals, lessons, rows)
        table = np.vstack([found.slopes, found.constant]).astype("<f4")
        view = replace(view, classes=tuple(counts.keys), correction=table.tobytes())
        rows.cache[column.name, self.name] = scores
        return view, None

    def _correction(
        self, start: Linear, normals: Normals, lessons: "Lessons", rows: LeftOut
    ) -> Linear:
        return lessons.correction(start, normals)

    def _held_out(self, column: Column, counts: Counts, rows: LeftOut) -> Floats:
        return rows.cache[column.name, self.name]  # type: ignore[no-any-return]


@dataclass(frozen=True, kw_only=True, repr=False)
class GuessedMeaning(FittedMeaning):
    """The same, with the correction fitted to unlabelled rows too, under guessed classes.

    Each fold guesses afresh, so that no held-out label reaches its own row through a guess.
    """

    name = "guessed meaning"
    guesses = True

    def _correction(
        self, start: Linear, normals: Normals, lessons: "Lessons", rows: LeftOut
    ) -> Linear:
        found, pool, measure = lessons.correction(start, normals), rows.unlabelled, start.measure
        if pool is None or not measure.present(pool).any():
            return found
        if (key := (measure, neighbours)) not in pool.cache:
            vectors = measure.vectors(pool)[measure.present(pool)].astype(np.float32)
            x = vectors - vectors.mean(axis=0)
            x /= np.linalg.norm(x, axis=1, keepdims=True).clip(1e-30)
            pool.cache[key] = vectors, neighbours(x)
        vectors, graph = pool.cache[key]
        targets = guesses(graph, start.plus(found).at(vectors), lessons.class_rows)
        more = Lessons(
            np.vstack([lessons.vectors, vectors]),
            np.vstack([lessons.targets, targets]),
            np.append(lessons.weights, np.full(len(vectors), GUESS_WEIGHT)),
        )
        return more.correction(start, normals)

    def left_out(self, column: Column, counts: Counts, rows: LeftOut) -> Evidence:
        guessed, plain = (rows.cache[column.name, v.name] for v in (self, FittedMeaning))
        useless = rows.unlabelled is None or hurts(guessed, plain, counts, rows)
        return super().left_out(column, counts, rows) * (not useless)


@dataclass(frozen=True, eq=False)
class Lessons:
    """Vectors to fit a correction to, with each one's shares of the classes, and its weight."""

    vectors: Singles
    targets: Singles
    weights: Floats

    @classmethod
    def of(cls, measure: VectorsOf, counts: Counts, rows: LeftOut) -> "Lessons":
        """The rows and, unless some of them are descriptions, the names of the classes."""
        vectors, labels = measure.vectors(rows.batch).astype(np.float32, copy=False), rows.labels
        weights = measure.weights(rows.batch) / rows.unit
        if rows.weights.all() and (names := _names(measure, counts, rows)) is not None:
            vectors, labels = np.vstack([vectors, names]), np.append(labels, np.arange(len(names)))
            weights = np.append(weights, np.ones(len(names)))
        targets = labels[:, None] == np.arange(len(counts.classes))
        return cls(vectors, targets.astype(np.float32), weights)

    @property
    def class_rows(self) -> Floats:
        return np.asarray(self.weights @ self.targets)

    def without(self, held: Ints) -> "Lessons":
        kept = np.delete(np.arange(len(self.weights)), held)
        return Lessons(self.vectors[kept], self.targets[kept], self.weights[kept])

    def correction(self, start: Linear, normals: Normals) -> Linear:
        """What logistic regression adds to `start`."""
        length = math.sqrt(normals.spread)
        x = (self.vectors - normals.centre.astype(np.float32)) / length
        # With the class shares among the scores, the correction need not learn them.
        scores = x @ (length * start.slopes).astype(np.float32)
        scores += normals.centre @ start.slopes + start.constant + np.log(self.class_rows + 0.5)
        slopes = fit_logistic(x, self.targets, self.weights, scores, RIDGE) / np.float64(length)
        return replace(start, slopes=slopes, constant=-normals.centre @ slopes)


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
