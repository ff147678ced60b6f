"""The count, mean and variance of a number in each class, from sums that are fractions.

Fractions add and subtract without rounding, so shards merge exactly and a forgotten outlier leaves
no trace. A small batch is summed exactly. A large one is summed in float64 about a value of the
class, with its rounding error stated; but a class in which a few wild values would drown the rest
is summed exactly again. Values that are not finite count as missing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import deciban.kernels.compiled.numbers as compiled
from deciban.counts.base import Measure, Refusal, Statistic, regroup, remainder
from deciban.counts.saved import Arrays, Saved, expect
from deciban.kernels.arrays import Floats, Ints, typed
from deciban.tables import Batch

#: x, log x or log(1 - x).
Transform = Literal["x", "log", "log1m"]

# A sum of squares is trusted while it is this many times its possible rounding error.
_MARGIN = 1e7
# So many cells take about ten milliseconds to sum exactly, and a fifteenth of that in float64.
_EXACT_CELLS = 1_000_000
# A class is counted exactly when its spread comes from fewer values than this.
_FEW_VALUES = 100


def transformed(x: Floats, transform: Transform) -> Floats:
    """The transform of x. It is not finite, and so missing, where there is none."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return x if transform == "x" else np.log(x) if transform == "log" else np.log1p(-x)


def root(value: Fraction) -> float:
    """The square root of a fraction that may itself be too large or small for a float."""
    half = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** half), half)


@dataclass(frozen=True, eq=False)
class Moments(Statistic):
    """Σw, Σw·x and Σw·x² as fractions, so that centring and subtracting lose nothing."""

    powers: NDArray[Any]
    #: For each class, how far rounding may have moved its centred sum of squares.
    error: Floats

    @property
    def rows(self) -> Floats:  # type: ignore[override]
        return np.asarray(self.powers[0], np.float64)

    def pooled(self) -> "Moments":
        """All the classes as one."""
        return Moments(self.powers.sum(axis=1, keepdims=True), self.error.sum(keepdims=True))

    def means(self) -> Floats:
        """Each class's mean. A class without values takes that of all the others."""
        n, total, _ = self.powers
        overall = total.sum() / (n.sum() or 1)
        return np.array([t / w if w else overall for w, t in zip(n, total, strict=True)], float)

    def squares(self) -> list[Fraction]:
        """Each class's centred sum of squares, Σw·(x - mean)²."""
        return [max(_centred(*powers), Fraction(0)) for powers in self.powers.T]

    def variances(self) -> NDArray[Any]:
        """As fractions. That of a class without values is 0."""
        return np.asarray(self.squares() / np.where(self.powers[0], self.powers[0], 1))

    def deviations(self) -> Floats:
        return np.array(list(map(root, self.variances())))

    def regrouped(self, sources: Ints) -> "Moments":
        return Moments(regroup(self.powers, sources), regroup(self.error, sources))

    def plus(self, other: "Moments", spent: bool = False) -> "Moments":
        return Moments(self.powers + other.powers, self.error + other.error)

    def scaled(self, factor: float) -> "Moments":
        # Exact products would grow without end, so they keep four times the digits of a float.
        def product(value: Fraction) -> Fraction:
            value *= Fraction(factor)
            size = value.numerator.bit_length() - value.denominator.bit_length()
            return round(value * Fraction(2) ** (212 - size)) * Fraction(2) ** (size - 212)

        powers = np.frompyfunc(product, 1, 1)(self.powers)
        # The weights with which rows are later forgotten are rounded too.
        rounding = 1e-20 * np.minimum(powers[2], 1e300).astype(float)
        return Moments(powers, factor * self.error + rounding)

    def minus(self, other: "Moments") -> "Moments":
        emptied = remainder(self.rows, other.rows) == 0
        powers, error = self.powers - other.powers, self.error + other.error
        for c in np.flatnonzero(other.rows).tolist():
            allowed = Fraction(_MARGIN * error[c])
            if emptied[c]:
                ours, theirs = self.powers[:, c], other.powers[:, c]
                gap = ours[1] / ours[0] - theirs[1] / theirs[0]
                if abs(_centred(*ours) - _centred(*theirs)) + gap**2 * ours[0] > allowed:
                    raise Refusal(c, "these are not the values that it learned")
                powers[:, c], error[c] = 0, 0.0
            elif (square := _centred(*powers[:, c])) < -allowed:
                raise Refusal(c, "the variance would fall below zero")
            elif square != 0 and square < allowed:
                raise Refusal(
                    c,
                    "the values to forget are so extreme that the variance of the rest is lost "
                    "in rounding",
                    "Train again without these rows.",
                )
        return Moments(powers, error)

    def dump(self) -> Arrays:
        powers = [f"{value.numerator:x}/{value.denominator:x}" for value in self.powers.flat]
        return {"powers": powers, "error": self.error}


def _centred(n: Fraction, total: Fraction, squares: Fraction) -> Fraction:
    return squares - total * total / n if n else Fraction(0)


def moments(
    columns: Sequence[Floats] | Floats, labels: Ints, n_classes: int, weights: Floats | None
) -> list[Moments]:
    """Those of each column. `columns` may be the transpose of a row-major matrix."""
    labels, weights = typed(labels, np.int32), typed(weights, np.float64)
    if len(columns) * len(labels) <= _EXACT_CELLS:
        return [
            Moments(_exact(x, labels, n_classes, weights), np.zeros(n_classes)) for x in columns
        ]
    found = compiled.centred_sums(columns, labels, n_classes, weights).swapaxes(0, 1)
    _, total, first, second, absolute = found
    rows = np.maximum(total if weights is None else np.bincount(labels, None, n_classes), 1)
    with np.errstate(all="ignore"):
        spread_widely = absolute / second * absolute > _FEW_VALUES * total / rows
        well_centred = first / total * first < 0.999 * second
    in_range = (second > 1e-280) & np.isfinite(found).all(axis=0)
    sound = (absolute == 0) | (spread_widely & well_centred & in_range)
    centre, n, d, d2 = np.vectorize(Fraction, [object])(np.where(sound, found[:4], 0.0))
    sum_x = n * centre + d
    powers = np.stack([n, sum_x, d2 + centre * (sum_x + d)], axis=1)
    for j in np.flatnonzero(~sound.all(axis=1)).tolist():
        again = np.flatnonzero(~sound[j][labels])
        own = None if weights is None else weights[again]
        powers[j] += _exact(columns[j][again], labels[again], n_classes, own)
    errors = np.where(sound, second, 0.0) * (4 * math.ulp(1.0) * np.sqrt(rows))
    return list(map(Moments, powers, errors))


def _exact(x: Floats, labels: Ints, n_classes: int, weights: Floats | None) -> NDArray[Any]:
    x, bits = np.require(x, np.float64, "A"), int(compiled.DIGIT_BITS)
    powers = np.zeros((3, n_classes), object)
    for some in (slice(first, first + 2**bits) for first in range(0, len(x), 2**bits)):
        own = None if weights is None else weights[some]
        digits = compiled.exact_sums(x[some], labels[some], n_classes, own)
        filled = digits != 0
        classes, used = (np.flatnonzero(filled.any(axis=others)) for others in ((1, 2), (0, 1)))
        places = (used - digits.shape[2] // 2).tolist()
        lowest = min([0, *places])
        worths = np.array([1 << bits * (place - lowest) for place in places], object)
        wholes = digits[..., used][classes] @ worths
        powers[:, classes] += wholes.T * Fraction(1, 1 << bits * -lowest)
    return powers


@dataclass(frozen=True)
class MomentsOf(Measure[Moments]):
    """The moments of a number, a date, or a transform of one."""

    column: str
    transform: Transform = "x"

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> Moments:
        return self.count_many([self], batch, labels, n_classes)[0]

    @classmethod
    def count_many(
        cls, measures: Sequence["MomentsOf"], batch: Batch, labels: Ints, n_classes: int
    ) -> list[Moments]:
        matrix = batch.matrix([measure.column for measure in measures])
        columns: Any = [transformed(batch.raw_numbers(m.column), m.transform) for m in measures]
        if matrix is not None and all(measure.transform == "x" for measure in measures):
            columns = matrix.T
        found = moments(columns, labels, n_classes, batch.weights)
        for measure, sums in zip(measures, found, strict=True):
            if batch.weights is None and sums.rows.sum() == batch.n_rows:
                batch.found_finite.add(measure.column)
        return found

    def empty(self, n_classes: int) -> Moments:
        return Moments(np.zeros((3, n_classes), object), np.zeros(n_classes))

    def restore(self, saved: Saved, n_classes: int) -> Moments:
        halves = [text.split("/") for text in saved.strings("powers")]
        powers = np.array([Fraction(int(a, 16), int(b, 16)) for a, b in halves], object)
        found = Moments(powers.reshape(3, n_classes), saved.counts("error", n_classes))
        for sums, error in zip(found.powers.T, found.error, strict=True):
            possible = _centred(*sums) >= -_MARGIN * error if sums[0] > 0 else not sums.any()
            expect(possible, f"the moments of {self.column!r} are impossible")
        return found
