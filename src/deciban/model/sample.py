"""A bounded random sample of the rows, which parts of the data can draw apart and then join."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.kernels.arrays import Floats, Ints
from deciban.tables import Batch, Coded, Notes, Reading, Schema, as_source, label_key

MOST_ROWS = 100_000
MOST_BYTES = 96 << 20
#: A byte of text grows to about this many once it is split into n-grams.
_TEXT_FACTOR = 2
#: A class keeps up to this many rows, however rare it is.
ROWS_PER_CLASS = 200


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows with the lowest random `keys`, in their first order, out of `n_seen` rows."""

    batch: Batch
    keys: Floats
    n_seen: int

    @property
    def is_whole(self) -> bool:
        """Whether it holds every row."""
        return self.batch.n_rows == self.n_seen

    def take(self, rows: Ints, n_gone: int = 0) -> "Sample":
        """Some of the sample, once `n_gone` of the rows that it was drawn from are no more."""
        return Sample(self.batch.take(rows), self.keys[rows], max(self.n_seen - n_gone, len(rows)))

    def relabelled(self, renamed: Callable[[list[Any]], list[Any]]) -> "Sample":
        labels = _labels(self.batch)
        values = renamed(labels.values)
        labels = labels.recode(values, list(map(label_key, values)))
        return replace(self, batch=replace(self.batch, labels=labels))

    def under(self, schema: Schema) -> "Sample":
        """The sample, with gaps in the columns that the model took up after these rows."""
        have = {*self.batch.columns, *self.batch.dense_names}
        if not (new := tuple(column for column in schema.used if column.name not in have)):
            return self
        gaps = as_source({column.name: [None] * self.batch.n_rows for column in new})
        columns = Batch.concat(list(Reading(gaps, Schema(new), Notes()))).columns
        return replace(self, batch=replace(self.batch, columns=self.batch.columns | columns))

    def faded(self, left: Any) -> "Sample":
        """The sample in which a row has the chance of what is `left` of its weight."""
        keys = self.keys / left
        return replace(self, keys=keys).take(np.flatnonzero(keys <= max(1, keys.min())))

    @classmethod
    def join(cls, samples: Sequence["Sample"]) -> "Sample":
        """The sample of all the rows that some samples were drawn from."""
        batch = Batch.concat([sample.batch for sample in samples])
        keys = np.concatenate([sample.keys for sample in samples])
        n_seen, most = sum(sample.n_seen for sample in samples), _most_rows(batch)
        if batch.n_rows <= most:
            return cls(batch, keys, n_seen)
        kept = lowest(keys, _labels(batch).codes, most)
        return cls(batch.take(kept), keys[kept], n_seen)


def draw(batches: Iterable[Batch], seed: int, part: int = 0) -> Sample | None:
    """Sample labelled batches, or give None if they hold no row. Each part needs its own number."""
    random = np.random.default_rng([seed, part])
    held: list[Sample] = []
    # Keys above these can no longer be among the lowest, so such rows are dropped at once.
    cutoff, class_cutoffs, n_held, room = 1.0, dict[Any, float](), 0, 0
    for batch in batches:
        if not batch.n_rows:
            continue
        keys, labels, n_seen = random.random(batch.n_rows), _labels(batch), batch.n_rows
        if cutoff < 1:
            cutoffs = np.array([class_cutoffs.get(label, 1.0) for label in labels.values])
            kept: Ints = np.flatnonzero(keys <= np.maximum(cutoffs, cutoff)[labels.codes])
            batch, keys = batch.take(kept), keys[kept]
        elif batch.n_rows > 2 * (most := _most_rows(batch)):
            kept = lowest(keys, labels.codes, most, ROWS_PER_CLASS)
            batch, keys = batch.take(kept), keys[kept]
        held.append(Sample(batch, keys, n_seen))
        n_held, room = n_held + batch.n_rows, room or _most_rows(batch)
        if n_held > 1.5 * room:
            held = [Sample.join(held)]
            n_held, room = held[0].batch.n_rows, max(_most_rows(held[0].batch), 1)
            cutoff, class_cutoffs = _cutoffs(held[0], room)
            room = max(room, n_held)
    return Sample.join(held) if held else None


def lowest(keys: Floats, labels: Ints, most: int, per_class: int | None = None) -> Ints:
    """The positions, in order, of the `most` lowest keys and of each class's few lowest.

    >>> lowest(np.array([0.1, 0.2, 0.3, 0.4, 0.9]), np.array([0, 0, 0, 0, 1]), 2).tolist()
    [0, 1, 4]
    """
    sizes = np.bincount(labels)
    per_class = per_class or _per_class(most, len(sizes))
    kept = keys <= np.partition(keys, most - 1)[most - 1]
    short = np.bincount(labels[kept], minlength=len(sizes)) < np.minimum(sizes, per_class)
    rare = np.flatnonzero(short[labels])
    rare = rare[np.lexsort((keys[rare], labels[rare]))]
    ranks = np.arange(len(rare)) - np.searchsorted(labels[rare], labels[rare])
    kept[rare[ranks < per_class]] = True
    return np.flatnonzero(kept)


def _per_class(most: int, n_classes: int) -> int:
    return min(max(most // (4 * n_classes), 1), ROWS_PER_CLASS)


def _cutoffs(sample: Sample, most: int) -> tuple[float, dict[Any, float]]:
    if sample.is_whole:
        return 1.0, {}
    labels, at = _labels(sample.batch), min(most, len(sample.keys)) - 1
    highest = np.zeros(len(labels.values))
    np.maximum.at(highest, labels.codes, sample.keys)
    highest[labels.counts() < _per_class(most, len(highest))] = 1.0
    by_class = dict(zip(labels.values, highest.tolist(), strict=True))
    return float(np.partition(sample.keys, at)[at]), by_class


def _labels(batch: Batch) -> Coded:
    assert batch.labels is not None
    return batch.labels


def _most_rows(batch: Batch) -> int:
    size = 0 if batch.dense is None else batch.dense.nbytes
    for column in batch.columns.values():
        if isinstance(column, Coded):
            size += column.codes.nbytes
        elif isinstance(column, np.ndarray):
            size += column.nbytes
        else:
            size += 12 * column.nnz if hasattr(column, "nnz") else _TEXT_FACTOR * column.nbytes
    return max(min(MOST_ROWS, MOST_BYTES * batch.n_rows // max(size, 1)), 1)
