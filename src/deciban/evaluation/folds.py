"""Which rows have labels, and the fold in which each is held out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from deciban.counts import Counts
from deciban.errors import DecibanError
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Batch, Chunk, Coded, Notes, Source, settle_labels
from deciban.tables.labels import as_known, encode_labels
from deciban.tables.names import is_name, locate
from deciban.tables.targets import Targets


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have a label and a weight: where they are in the source, and their classes."""

    rows: Ints
    classes: list[Any]
    truth: Ints
    weights: Floats | None

    def take(self, kept: Flags) -> "Labelled":
        weights = None if self.weights is None else self.weights[kept]
        return Labelled(self.rows[kept], self.classes, self.truth[kept], weights)

    def with_classes(self, more: list[Any]) -> "Labelled":
        """The same rows, among these classes too."""
        counts = Counts.empty((), [*as_known(more, self.classes), *self.classes])
        truth = counts.positions(self.classes)[self.truth]
        return Labelled(self.rows, counts.classes, truth, self.weights)


class Numbered(Targets):
    def numbered(self, chunk: Chunk) -> Batch:
        """The labels and weights of the rows that training would keep, with their positions."""
        _, labels, weights = self.select(chunk)
        rows = np.arange(chunk.n_rows)
        if labels is not None and len(labels.codes) < chunk.n_rows:
            every = self._labels(chunk)
            assert every is not None
            all_weights = self._weights(chunk, every.codes >= 0)
            rows = rows[(every.codes >= 0) & (True if all_weights is None else all_weights > 0)]
        return Batch(len(rows), {"row": chunk.start + rows}, labels, weights)


def labelled(source: Source, y: Any, sample_weight: Any, notes: Notes) -> Labelled:
    if y is None:
        raise DecibanError("Evaluating needs labels. Give y, or the name of their column.")
    parts = list(map(Numbered(source, y, sample_weight, notes).numbered, source.chunks()))
    if not any(part.n_rows for part in parts):
        raise DecibanError(
            f"No row of {source.name} has both a label and a weight. Give at least one."
        )
    every = Batch.concat(parts)
    assert every.labels is not None
    values = every.labels.values
    counts = Counts.empty((), settle_labels(values, source) if is_name(y) else values)
    return Labelled(
        every.columns["row"], counts.classes, counts.positions_of(every.labels), every.weights
    )


def unlabelled_rows(source: Source, y: Any) -> Ints:
    """Where the rows without a label are in the source."""
    every = np.arange(sum(chunk.n_rows for chunk in source.chunks()))
    return np.setdiff1d(every, labelled(source, y, None, Notes()).rows)


def check_length(what: str, n_values: int, source: Source) -> None:
    if n_values != (n_rows := sum(chunk.n_rows for chunk in source.chunks())):
        raise DecibanError(
            f"{what} has {n_values:,} values, but {source.name} has {n_rows:,} rows. "
            "Pass one value for each row, or the name of a column."
        )


def group_codes(source: Source, group: Any, rows: Ints) -> Ints:
    """A number for the group of each of these rows. A row without a group is one by itself."""
    if is_name(group):
        at = locate(source, group)
        parts = [Batch(c.n_rows, {}, encode_labels(c.column(at))) for c in source.chunks()]
        coded: Coded = Batch.concat(parts).labels  # type: ignore[assignment]
    else:
        coded = encode_labels(np.asarray(group))
        check_length("group", len(coded.codes), source)
    codes = np.where(coded.codes[rows] < 0, -1 - rows, coded.codes[rows])
    return np.unique(codes, return_inverse=True)[1]


def stratified_folds(truth: Ints, n_folds: int, seed: int, groups: Ints | None = None) -> Ints:
    """Each row's fold. Folds hold the classes as evenly as they can without parting a group.

    `groups` is a number for each row, which related rows share.
    """
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    random = np.random.default_rng(seed)
    n_units = len(truth) if groups is None else int(groups.max()) + 1
    if n_units < n_folds:
        noun = "labelled row" if groups is None else "group"
        raise DecibanError(
            f"{n_folds:,} folds need as many {noun}s, and the data has {n_units:,}. "
            "Use fewer folds, or more data."
        )
    order, folds = random.permutation(n_units), np.zeros(n_units, np.intp)
    if groups is None:
        folds[order[np.argsort(truth[order], kind="stable")]] = np.arange(n_units) % n_folds
        return folds
    sizes, class_sizes = np.bincount(groups), np.bincount(truth)
    members = np.split(truth[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])
    held = np.zeros((n_folds, len(class_sizes)))
    # The largest groups go first, each to the fold that has the least of its classes so far.
    for group in order[np.argsort(-sizes[order], kind="stable")].tolist():
        own = np.bincount(members[group], minlength=len(class_sizes))
        folds[group] = np.lexsort((held.sum(axis=1), held @ (own / class_sizes.clip(1))))[0]
        held[folds[group]] += own
    return folds[groups]


def splits(
    folds: Ints, groups: Ints | None, in_time: bool, notes: Notes
) -> Iterator[tuple[Flags, Flags]]:
    """For each fold from 0, the rows to train on and the rows to test.

    In time, only earlier folds train, and without the rows whose group is being tested.
    """
    for fold in range(int(folds.max()) + 1):
        test = folds == fold
        train = folds < fold if in_time else ~test
        if in_time and groups is not None:
            recurring = train & np.isin(groups, groups[test])
            if recurring.any():
                notes.add(
                    f"Period {fold + 1} trained without {recurring.sum():,} of the "
                    f"{train.sum():,} rows before it, whose groups come again in it."
                )
            train &= ~recurring
        if not train.any():
            raise DecibanError(
                f"Every group of the rows before period {fold + 1} comes again in it, so none is "
                "left to train on. To measure later rows of known groups, leave out the group."
            )
        yield train, test
