"""Sums of dense vectors: those of an embedding column, or those that an encoder gives texts."""

from dataclasses import dataclass, replace

import numpy as np

from deciban.counts.base import Measure, Refusal, Statistic, regroup, remainder
from deciban.counts.saved import Arrays, Saved
from deciban.encoders import Encoder
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.kernels.threads import ONE_BLAS_THREAD
from deciban.tables import Batch

#: A row that is encoded again, on other hardware, may move by this share of its length.
_DRIFT = 0.005
#: What is left after forgetting is trusted down to this share of what there was.
_PRECISION = 1e-9
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class VectorSums(Statistic):
    """Σw and Σw·x for each class, (width, classes), and Σw·x·xᵀ for all together."""

    rows: Floats
    sums: Floats
    products: Floats

    @classmethod
    @ONE_BLAS_THREAD
    def of(cls, vectors: Floats, labels: Ints, weights: Floats, n_classes: int) -> "VectorSums":
        from scipy import sparse

        width = vectors.shape[1]
        sums, products = np.zeros((n_classes, width)), np.zeros((width, width))
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            x, roots = vectors[part].astype(np.float64), np.sqrt(weights[part])[:, None]
            members = weights[part], labels[part], np.arange(len(x) + 1)
            sums += sparse.csc_array(members, (n_classes, len(x))) @ x
            x *= roots
            products += x.T @ x
        return cls(np.bincount(labels, weights, n_classes).astype(np.float64), sums.T, products)

    def means(self) -> Floats:
        """(width, classes). A class without vectors takes the mean of the other classes' means."""
        seen = self.rows > 0
        means = self.sums / np.where(seen, self.rows, 1)
        means[:, ~seen] = means.sum(axis=1, keepdims=True) / max(seen.sum(), 1)
        return np.asarray(means)

    def within(self) -> Floats:
        """The scatter of the vectors about the means of their classes: (width, width)."""
        return np.asarray(self.products - self.sums @ self.means().T)

    def regrouped(self, sources: Ints) -> "VectorSums":
        return VectorSums(regroup(self.rows, sources), regroup(self.sums, sources), self.products)

    def plus(self, other: "VectorSums", spent: bool = False) -> "VectorSums":
        return replace(self.joined(other), products=self.products + other.products)

    def scaled(self, factor: float) -> "VectorSums":
        return VectorSums(self.rows * factor, self.sums * factor, self.products * factor)

    def joined(self, other: "VectorSums") -> "VectorSums":
        return VectorSums(self.rows + other.rows, self.sums + other.sums, self.products)

    def without(self, part: "VectorSums") -> "VectorSums":
        """`minus`, for rows that are known to have been counted."""
        rows = remainder(self.rows, part.rows)
        products = (self.products - part.products) * rows.any()
        return VectorSums(rows, (self.sums - part.sums) * (rows > 0), products)

    def minus(self, other: "VectorSums") -> "VectorSums":
        left, position = self.without(other), other.rows.argmax()
        removed = float(np.trace(other.products))
        if not removed:
            return left
        gaps = ((self.sums - other.sums) ** 2).sum(axis=0)
        stray = (left.rows == 0) & (gaps > _DRIFT**2 * removed * other.rows)
        if stray.any():
            raise Refusal(stray.argmax(), "these are not the vectors that it learned")
        if left.rows.any() and np.trace(left.products) < _PRECISION * removed:
            raise Refusal(
                position,
                "the vectors to forget are so long that the rest are lost in rounding",
                "Train again without these rows.",
            )
        if np.linalg.eigvalsh(left.within())[0] < -2 * _DRIFT * removed:
            raise Refusal(position, "the variance would fall below zero")
        return left

    def dump(self) -> Arrays:
        upper = self.products[np.triu_indices(len(self.products))]
        return {"rows": self.rows, "sums": self.sums, "products": upper}


@dataclass(frozen=True)
class VectorsOf(Measure[VectorSums]):
    """The vectors of an embedding column or, given an `encoder`, of a text column."""

    column: str
    width: int
    encoder: Encoder | None = None

    def vectors(self, batch: Batch) -> Floats:
        """(rows, width), with zeros where the cell is missing. A batch is encoded once."""
        if self.encoder is None:
            return batch.vector(self.column)  # type: ignore[no-any-return]
        if self not in batch.cache:
            batch.cache[self] = self.encoded(batch.text(self.column).to_pylist())
        return batch.cache[self]  # type: ignore[no-any-return]

    def encoded(self, texts: list[str | None]) -> Floats:
        assert self.encoder is not None
        filled = {row: text for row, text in enumerate(texts) if text and not text.isspace()}
        vectors = np.zeros((len(texts), self.width), np.float32)
        if filled:
            vectors[list(filled)] = self.encoder.vectors(list(filled.values()))
        return vectors  # type: ignore[return-value]

    def present(self, batch: Batch) -> Flags:
        return np.asarray(self.vectors(batch).any(axis=1))

    def weights(self, batch: Batch) -> Floats:
        """What each row adds to the counts."""
        return np.asarray(self.present(batch) * (1.0 if batch.weights is None else batch.weights))

    def count(self, batch: Batch, labels: Ints, n_classes: int) -> VectorSums:
        return VectorSums.of(self.vectors(batch), labels, self.weights(batch), n_classes)

    def empty(self, n_classes: int) -> VectorSums:
        sums, products = np.zeros((self.width, n_classes)), np.zeros((self.width, self.width))
        return VectorSums(np.zeros(n_classes), sums, products)

    def restore(self, saved: Saved, n_classes: int) -> VectorSums:
        width = self.width
        upper = saved.floats("products", width * (width + 1) // 2)
        products, (above, beside) = np.zeros((width, width)), np.triu_indices(width)
        products[above, beside] = products[beside, above] = upper
        rows, sums = saved.counts("rows", n_classes), saved.floats("sums", width, n_classes)
        return VectorSums(rows, sums, products)
