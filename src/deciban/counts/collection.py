"""All that a model has learned from its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress, zip_longest
from typing import Any

import numpy as np

from deciban.counts.base import Kept, Measure, Refusal, Statistic, class_weights, regroup, remainder
from deciban.counts.tally import Tally
from deciban.errors import DecibanError, listing
from deciban.kernels.arrays import Flags, Floats, Ints
from deciban.tables import Batch, Coded, label_key
from deciban.tables.limits import MAX_CLASSES


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Labels sorted; by type and spelling where they cannot be compared."""
    try:
        return sorted(labels := list(labels))
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, label_key(label)))


@dataclass(frozen=True, eq=False)
class Counts:
    """The weight of each class, and one statistic per measure. Classes are kept sorted.

    Adding and subtracting give new counts, which share with the old all that did not change.
    """

    classes: list[Any]
    weights: Floats
    statistics: dict[Measure[Any], Statistic]
    #: The classes on which a tuned model centres evidence, so that a new one moves no other's.
    central: Flags | None = None

    @classmethod
    def empty(cls, measures: Iterable[Measure[Any]], classes: Iterable[Any] = ()) -> "Counts":
        """The counts of no rows."""
        labels = in_order({label_key(label): label for label in classes}.values())
        return cls(labels, np.zeros(len(labels)), {m: m.empty(len(labels)) for m in measures})

    @classmethod
    def of(cls, batch: Batch, measures: Sequence[Measure[Any]]) -> "Counts":
        """Count a batch of labelled rows."""
        if batch.labels is None or not batch.n_rows:
            return cls.empty(measures)
        counts = cls.empty((), batch.labels.values)
        labels, n_classes = counts.positions_of(batch.labels), len(counts.classes)
        counts = replace(counts, weights=class_weights(batch, labels, n_classes))
        by_type: dict[type[Measure[Any]], list[Measure[Any]]] = {}
        for measure in measures:
            by_type.setdefault(type(measure), []).append(measure)
        for sort, alike in by_type.items():
            found = sort.count_many(alike, batch, labels, n_classes)
            counts.statistics.update(zip(alike, found, strict=True))
        return counts

    def __getitem__(self, measure: Measure[Kept]) -> Kept:
        return self.statistics[measure]  # type: ignore[return-value]

    @cached_property
    def keys(self) -> list[str]:
        """The identity of each class, which is the same for 2, 2.0 and "2"."""
        return [label_key(label) for label in self.classes]

    @cached_property
    def centre(self) -> Floats:
        """Equal shares for the central classes that have rows, or else for all that have."""
        present = self.weights > 0
        if self.central is not None and (present & self.central).any():
            present &= self.central
        return np.asarray(present / max(present.sum(), 1))

    def only(self, measures: Iterable[Measure[Any]]) -> "Counts":
        """These counts, without the statistics of any other measure."""
        return replace(self, statistics={measure: self[measure] for measure in measures})

    def with_measures(self, measures: Iterable[Measure[Any]]) -> "Counts":
        """These counts, with an empty statistic for each of these measures that they lack."""
        empty = {measure: measure.empty(len(self.classes)) for measure in measures}
        return replace(self, statistics=empty | self.statistics)

    def positions(self, labels: Iterable[Any]) -> Ints:
        """Where each label stands among the classes, or -1."""
        position = {key: i for i, key in enumerate(self.keys)}
        return np.array([position.get(label_key(label), -1) for label in labels], np.int32)

    def positions_of(self, labels: Coded) -> Ints:
        """The position of each row's class, or -1."""
        positions = self.positions(labels.values)
        unmoved = (positions == np.arange(len(positions))).all()
        return labels.codes if unmoved else positions.take(labels.codes)

    def with_classes(self, classes: Sequence[Any]) -> "Counts":
        """These counts under these classes, in this order. Those that are new have no counts."""
        if [label_key(label) for label in classes] == self.keys:
            return Counts(list(classes), self.weights, self.statistics)
        sources = self.positions(classes)
        statistics = {m: statistic.regrouped(sources) for m, statistic in self.statistics.items()}
        return Counts(list(classes), regroup(self.weights, sources), statistics)

    def relabelled(self, classes: Iterable[Any]) -> "Counts":
        """`with_classes`, sorted."""
        return self.with_classes(in_order(classes))

    def renamed(self, labels: Sequence[Any]) -> "Counts":
        """These counts with a new label for each class. Classes that get the same one merge."""
        if list(map(repr, labels)) == list(map(repr, self.classes)):
            return self
        found = Counts.empty((), labels)
        places = found.positions(labels)
        members = [np.flatnonzero(places == place) for place in range(len(found.classes))]
        # Each round brings one more of its old classes to each new one.
        rounds = np.array(list(zip_longest(*members, fillvalue=-1)))
        for measure, statistic in self.statistics.items():
            parts = map(statistic.regrouped, rounds)
            found.statistics[measure] = reduce(type(statistic).joined, parts)
        return replace(found, weights=np.bincount(places, self.weights).astype(np.float64))

    def scaled(self, factor: float) -> "Counts":
        """The counts of the same rows, had each weighed so many times as much."""
        statistics = {m: statistic.scaled(factor) for m, statistic in self.statistics.items()}
        return Counts(self.classes, self.weights * factor, statistics)

    def _new_classes(self, other: "Counts") -> list[Any]:
        positions = self.positions(other.classes)
        return [label for label, at in zip(other.classes, positions, strict=True) if at < 0]

    def plus(self, other: "Counts", spent: bool = False) -> "Counts":
        """The sum with counts of the same measures. New classes, levels and words are welcome.

        These are `spent` if nothing else holds any part of them, so that they may be reused.
        """
        classes = self.classes + self._new_classes(other)
        if len(classes) > MAX_CLASSES:
            raise DecibanError(
                f"The model would have {len(classes):,} classes, and the limit is "
                f"{MAX_CLASSES:,}. Check the target, or merge rare classes."
            )
        ours = self if len(classes) == len(self.classes) else self.relabelled(classes)
        theirs = other.with_classes(ours.classes)
        sums = {m: statistic.plus(theirs[m], spent) for m, statistic in ours.statistics.items()}
        return Counts(ours.classes, ours.weights + theirs.weights, sums)

    def minus(self, other: "Counts", exact: bool = True) -> "Counts":
        """What is left without some counts, and without the classes that this empties.

        Unless they are `exact`, tallies may lack some of the rows, and give what they have.
        """
        left = self.less(other, exact)
        return left.relabelled(compress(left.classes, (left.weights > 0) | (self.weights == 0)))

    def less(self, other: "Counts", exact: bool = True) -> "Counts":
        """`minus`, under the same classes."""
        if unknown := self._new_classes(other):
            raise DecibanError(
                f"Cannot forget rows of the class {listing(unknown)}: the model has only "
                f"{listing(self.classes)}. Check the labels. Nothing was changed."
            )
        other, left, place = other.with_classes(self.classes), dict[Measure[Any], Statistic](), ""
        try:
            weights = remainder(self.weights, other.weights)
            for measure, statistic in self.statistics.items():
                place = f" of column {listing(measure.columns)}" * bool(measure.columns)
                if isinstance(statistic, Tally) and not exact:
                    left[measure] = statistic.minus(other[measure], weights)
                else:
                    left[measure] = statistic.minus(other[measure])
                # The rows in which the cell is missing must not fall below zero either.
                if (excess := left[measure].rows - weights > 1e-9 * self.weights).any():
                    raise Refusal(excess.argmax(), "it never learned so many missing cells")
        except Refusal as refusal:
            raise DecibanError(
                f"Cannot forget these rows: in class {self.classes[refusal.position]!r}{place}, "
                f"{refusal.reason}. {refusal.remedy} Nothing was changed."
            ) from None
        return Counts(self.classes, weights, left, self.central)
