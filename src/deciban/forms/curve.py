"""A score that is a formula in one number."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deciban.counts.moments import Transform, transformed
from deciban.errors import warn
from deciban.forms.base import Form
from deciban.forms.terms import Comparison, Terms, cell_terms
from deciban.kernels.arrays import Flags, Floats, times
from deciban.kernels.scores import add_parabolas, parabola_one, sum_one
from deciban.tables import Batch, Notes, Schema


@dataclass(frozen=True)
class Support:
    """The values that a family can give: a range, its ends left out if `open`, or its integers."""

    low: float = -math.inf
    high: float = math.inf
    open: bool = False
    whole: bool = False

    def holds(self, x: Any) -> Any:
        """Whether a number is in the support; for an array, whether each is."""
        if self.open:
            inside = (x > self.low) & (x < self.high)
        else:
            inside = (x >= self.low) & (x <= self.high)
        return inside & (x == np.floor(x)) if self.whole else inside

    def strays(self, x: Floats) -> Flags:
        """The values that are present and outside the support."""
        return np.asarray(~self.holds(x) & ~np.isnan(x))

    def __str__(self) -> str:
        """
        >>> print(Support(0, whole=True), "/", Support(0, 1, open=True))
        whole numbers from 0 up / numbers above 0 and below 1
        """
        low, high = ("above", "and below") if self.open else ("from", "to")
        top = f" {high} {self.high:,.15g}" if self.high < math.inf else "" if self.open else " up"
        ends = f" {low} {self.low:,.15g}{top}" if self.low > -math.inf else ""
        return f"{'whole ' * self.whole}numbers{ends}"


@dataclass(frozen=True, eq=False)
class Piece:
    """constant + slope·d - (scale·d)², where d = transform(x) - centre.

    `shape` is (4, classes): the centre, constant, slope and scale, all finite.
    """

    transform: Transform
    shape: Floats

    @classmethod
    def of(
        cls,
        transform: Transform = "x",
        *,
        centre: Any = 0.0,
        constant: Any = 0.0,
        slope: Any = 0.0,
        scale: Any = 0.0,
    ) -> "Piece":
        """At least one of the four must be an array with a value per class."""
        shape = np.empty((4, np.broadcast(centre, constant, slope, scale).size))
        shape[0], shape[1], shape[2], shape[3] = centre, constant, slope, scale
        return cls(transform, shape)


_TRANSFORMS: dict[Transform, Callable[[float], float]] = {
    "x": float,
    "log": math.log,
    "log1m": lambda x: math.log1p(-x),
}


@dataclass(frozen=True, eq=False)
class Curve(Form):
    """The sum of some pieces. A missing value, or one outside the `support`, scores 0.

    The value is first limited to `clip`. A class scores -inf outside its `bounds`, which are
    (2, classes) and closed. `shared` is the term of the log density that no class depends on.
    """

    column: str
    pieces: tuple[Piece, ...]
    support: Support = Support()
    clip: tuple[float, float] | None = None
    bounds: Floats | None = None
    shared: Callable[[Floats], Floats] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def key(self) -> Hashable:
        return self.column, self.support, self.clip, None if self.bounds is None else id(self)

    @property
    def is_flat(self) -> bool:
        arrays = [piece.shape for piece in self.pieces]
        arrays += [] if self.bounds is None else [self.bounds]
        return all((array == array[:, :1]).all() for array in arrays)

    @property
    def is_whole(self) -> bool:
        return self.support.whole

    def weighted(self, weights: Floats) -> "Curve":
        """A weight may be negative only where the scale is 0."""
        factors = np.array([np.ones(len(weights)), weights, weights, np.sqrt(weights.clip(0))])
        pieces = tuple(Piece(p.transform, times(p.shape, factors)) for p in self.pieces)
        bounds = self.bounds
        if bounds is not None:
            bounds = np.where(weights == 0, [[-np.inf], [np.inf]], bounds)
        return replace(self, pieces=pieces, bounds=bounds, shared=None)

    def plus(self, other: "Curve") -> "Curve":
        return replace(self, pieces=self.pieces + other.pieces, shared=None)

    def usable(self, x: Floats) -> Floats:
        """The values that the pieces are given, with NaN where there is no evidence."""
        if self.support != _ANY:
            x = np.where(self.support.holds(x), x, np.nan)
        return x if self.clip is None else np.clip(x, *self.clip)

    def at(self, x: Floats) -> Floats:
        """The scores of some values, without the shared term: (values, classes)."""
        scores = np.zeros((len(x), self.pieces[0].shape.shape[1]))
        _add([self], [x], scores)
        return scores

    def log_densities(self, x: Floats) -> Floats:
        """`at`, with the shared term. It is -inf outside the support, and NaN if missing."""
        logs, inside = self.at(x), np.isfinite(x) & self.support.holds(x)
        if self.shared is not None:
            logs[inside] += self.shared(x[inside])[:, None]
        logs[~inside], logs[np.isnan(x)] = -np.inf, np.nan
        return logs

    def add(self, batch: Batch, scores: Floats) -> None:
        _add([self], [batch.numbers(self.column)], scores)

    @classmethod
    def add_all(cls, forms: Sequence["Curve"], batch: Batch, scores: Floats, notes: Notes) -> None:
        if all(map(_is_plain, forms)):
            names = [curve.column for curve in forms]
            matrix = batch.matrix(names)
            values = list(map(batch.raw_numbers, names)) if matrix is None else matrix.T
            if add_parabolas(values, np.array([curve.pieces[0].shape for curve in forms]), scores):
                batch.found_finite.update(names)
            return
        columns = [batch.numbers(curve.column) for curve in forms]
        for curve, x in zip(forms, columns, strict=True):
            if curve.support != _ANY and len(strays := x[curve.support.strays(x)]):
                message = curve._outside("{n} value{s}", strays[0])
                notes.count(("support", curve.column), len(strays), message)
        _add(forms, columns, scores)

    def add_shared(self, batch: Batch, scores: Floats) -> None:
        if self.shared is not None:
            x = self.usable(batch.numbers(self.column))
            scores[~np.isnan(x)] += self.shared(x[~np.isnan(x)])[:, None]

    def terms(self, schema: Schema, batch: Batch, comparison: Comparison) -> Iterator[Terms]:
        x = batch.numbers(self.column)
        terms = cell_terms([schema[self.column]], batch, comparison.of(self.at(x)))
        yield replace(terms, silent=self.support.strays(x), why="out of range")

    def masses(self, points: Floats) -> tuple[Floats, Floats] | None:
        if self.bounds is not None:
            points = np.append(points, np.linspace(self.bounds[0], self.bounds[1]))
        points = np.unique(points.round() if self.is_whole else points)
        points = points[self.support.holds(points) & np.isfinite(points)]
        if len(points) < 2:
            return None
        density = self.log_densities(points)
        masses = np.nan_to_num(np.exp(density - density.max(axis=0))) * np.gradient(points)[:, None]
        return points, np.nan_to_num(masses / masses.sum(axis=0))

    def _outside(self, count: str, example: float) -> str:
        return (
            f"Column {self.column!r} takes only {self.support}, so {count} such as "
            f"{example:,.15g} gave no evidence."
        )

    @cached_property
    def _terms(self) -> list[tuple[Callable[[float], float], bytes]]:
        return [(_TRANSFORMS[piece.transform], piece.shape.tobytes()) for piece in self.pieces]

    def one(self, row: Mapping[str, Any]) -> Sequence[float] | None:
        x = row[self.column]
        if x is None:
            return None
        if self.support is not _ANY and not self.support.holds(x):
            warn(self._outside("a value", x))
            return None
        if self.clip:
            x = min(max(x, self.clip[0]), self.clip[1])
        terms = [parabola_one(transform(x), shape) for transform, shape in self._terms]
        total = terms[0] if len(terms) == 1 else sum_one(terms, len(terms[0]))
        if self.bounds is None:
            return total
        ranges = zip(total, *self.bounds.tolist(), strict=True)
        return [score if low <= x <= high else -math.inf for score, low, high in ranges]


_ANY = Curve.support


def _is_plain(curve: Curve) -> bool:
    simple = [piece.transform for piece in curve.pieces] == ["x"]
    return simple and curve.support == _ANY and curve.clip is None and curve.bounds is None


def _add(curves: Sequence[Curve], columns: Sequence[Floats], scores: Floats) -> None:
    inputs, shapes = [], []
    for curve, column in zip(curves, columns, strict=True):
        x = curve.usable(column)
        inputs += [transformed(x, piece.transform) for piece in curve.pieces]
        shapes += [piece.shape for piece in curve.pieces]
        if curve.bounds is not None:
            scores[(x[:, None] < curve.bounds[0]) | (x[:, None] > curve.bounds[1])] = -np.inf
    add_parabolas(inputs, np.array(shapes), scores)
