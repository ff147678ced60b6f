"""A normal for each class of a dense vector, all with one covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deciban.counts import Counts
from deciban.counts.vectors import VectorsOf, VectorSums
from deciban.errors import DecibanError
from deciban.families.base import Family
from deciban.families.values import Random
from deciban.forms.linear import Linear
from deciban.kernels.arrays import Floats
from deciban.kernels.threads import ONE_BLAS_THREAD
from deciban.tables import Column

#: The covariance starts as a sphere, which counts as this many rows for each entry of the vector.
_PRIOR_ROWS_PER_ENTRY = 2
#: Vectors that differ by less than this share of their squared length differ only by rounding.
_LEAST_SPREAD = 1e-12


class Normals:
    """What some sums determine. `unit` is the weight of one row."""

    def __init__(self, counted: VectorSums, unit: float = 1.0) -> None:
        rows, width = counted.rows, len(counted.products)
        n, seen = rows.sum() or 1.0, rows > 0
        self.means = counted.means()
        #: Classes count alike here, so that a common class is not also the central one.
        self.centre = self.means.mean(axis=1)
        self._apart = (self.means - self.centre[:, None]) * seen
        within = counted.within()
        self._total = (within + (self._apart * rows) @ self._apart.T) / n
        #: The mean squared distance of a vector from the centre.
        self.spread = float(np.trace(self._total))
        if self.spread <= _LEAST_SPREAD * np.trace(counted.products) / n:
            self.spread, self._apart = 1.0, 0 * self._apart
        prior = _PRIOR_ROWS_PER_ENTRY * width * unit
        sphere = np.eye(width) * self.spread / width
        self.covariance = (within + prior * sphere) / (max(n - unit * seen.sum(), 0) + prior)

    @cached_property
    def _precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.covariance))

    @cached_property
    def scale(self) -> float:
        """The mean squared Mahalanobis distance of a vector from the centre."""
        return float(np.vdot(self._precision, self._total)) if self._apart.any() else 1.0

    def linear(self, by_angle: bool = False) -> tuple[Floats, Floats]:
        """The slopes (width, classes) and constants of the log densities, less `shared`.

        `by_angle` moves every mean to the same distance from the centre. The mean of a few rows
        lies further out than the true one, which would count against the rarest classes.
        """
        slopes = self._precision @ self._apart
        squares = np.einsum("wc,wc->c", slopes, self._apart)
        if by_angle:
            slopes = slopes * np.sqrt(squares.mean() / np.where(squares > 0, squares, 1))
        return slopes, -self.centre @ slopes - (0 if by_angle else squares / 2)

    def shared(self, vectors: Floats) -> Floats:
        """The log density of a normal about the centre."""
        d, (_, log_volume) = vectors - self.centre, np.linalg.slogdet(2 * np.pi * self.covariance)
        return np.asarray(-(np.einsum("rw,rw->r", d @ self._precision, d) + log_volume) / 2)


@dataclass(frozen=True, kw_only=True, repr=False)
class Discriminant(Family):
    """A normal per class with one covariance, shrunk towards a sphere: a linear discriminant."""

    name = "discriminant"
    kinds = ("embedding",)

    def measures(self, column: Column) -> list[VectorsOf]:
        return [VectorsOf(column.name, column.width or 0)]

    @ONE_BLAS_THREAD
    def forms(self, column: Column, counts: Counts) -> list[Linear]:
        (measure,) = self.measures(column)
        if not counts[measure].rows.any():
            return []
        normals = Normals(counts[measure])
        return [Linear(measure, *normals.linear(), shared=normals.shared)]

    def summary(self, column: Column, counts: Counts) -> str:
        return f"{column.width:,} entries"

    def draw(self, column: Column, counts: Counts, sizes: list[int], rng: Random) -> list[Floats]:
        counted = counts[self.measures(column)[0]]
        if not counted.rows.any():
            return []
        normals = Normals(counted)
        root = np.linalg.cholesky(normals.covariance)
        pairs = zip(normals.means.T, sizes, strict=True)
        return [mean + rng.standard_normal((size, len(mean))) @ root.T for mean, size in pairs]

    @property
    def _own_kinds(self) -> tuple[str, ...]:
        raise self.no_distribution()

    def no_distribution(self) -> DecibanError:
        return DecibanError(
            "The discriminant family shares one covariance among a model's classes, so it cannot "
            "be used alone. Declare it for a column of NaiveBayes."
        )
