"""Fitting an estimator by passes over the partitions of either engine."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from deciban.cluster.partitions import FAN_IN, Frame, Join, Partition, header, merge, unwrap, wrap
from deciban.counts import Counts
from deciban.errors import DecibanError, DecibanTypeError
from deciban.estimators import Estimator
from deciban.estimators.learning import update_lock, warn_of_losses
from deciban.model import Recipe
from deciban.model.counting import count_rows
from deciban.model.decisions import check_decisions
from deciban.model.declarations import allowed_kinds
from deciban.model.fitted import rows_in
from deciban.model.sample import MOST_ROWS, ROWS_PER_CLASS, Sample, draw
from deciban.tables import Notes, Reading, Schema, as_source, infer_schema, label_key
from deciban.tables.inference import Declared
from deciban.tables.labels import compare_labels
from deciban.tables.names import is_name, locate
from deciban.tables.schema import TargetKind
from deciban.tables.source import MemorySource, Survey
from deciban.tables.targets import Wanted

Fitted = TypeVar("Fitted", bound=Estimator)
#: What a worker makes of a partition, given its number.
Read = Callable[[int, Reading], Any]

#: About how many rows, from all partitions, decide the kinds of the columns.
_SURVEYED_ROWS = 100_000


def check_estimator(model: Any) -> None:
    if not isinstance(model, Estimator):
        raise DecibanTypeError(
            f"The model cannot be of type {type(model).__name__}. "
            "Pass NaiveBayes() or TunedNaiveBayes() first, and then the frame."
        )


def fit(model: Fitted, frame: Frame, target: Any) -> Fitted:
    check_estimator(model)
    if not is_name(target):
        raise DecibanTypeError(
            f"The target cannot be of type {type(target).__name__}. "
            f"Give the name of the column of {frame.name} that holds the labels."
        )
    notes, position = Notes(), locate(header(frame), target)
    work = partial(_infer, frame.name, allowed_kinds(model.columns), position, model.target_kind())
    schema = unwrap([frame.survey(work, position, _SURVEYED_ROWS)], None, notes)
    with update_lock(model):
        learned = model._learn(ClusterPasses(frame, schema, notes), notes)
        check_decisions(model.priors, model.costs, learned.counts.classes)
        warn_of_losses(notes, stacklevel=4)
        return model._publish(learned, notes.messages())


class _Drawn(Survey):
    """Rows that the engine drew at random. Their share tells an id from a number."""

    share = 1.0

    def __init__(self, rows: pa.Table, share: float) -> None:
        super().__init__(())
        self._rows, self.share = rows, share

    def columns(self, chunks: Any) -> dict[int, pa.ChunkedArray]:
        return dict(enumerate(self._rows.columns))


def _infer(
    name: str, declared: Declared, target: int, kind: TargetKind, rows: Any, share: float
) -> bytes:
    """The schema of a frame, from a `share` of its labelled rows."""

    def decide(notes: Notes) -> Schema:
        given = as_source(rows)
        source = MemorySource(given.to_arrow(), like=given)
        source.name = name
        if not source.n_rows:
            raise DecibanError(f"No row of {name} has a label. Check the target, and any filter.")
        if share < 1:
            source.survey = _Drawn(source.to_arrow(), share)
        schema = infer_schema(source, declared, notes, target, kind=kind)
        # A partition may be too small to show that a column is mostly unreadable.
        Reading(source, schema, Notes(), target).typed(source.sample)
        return schema

    return wrap(decide)


@dataclass
class ClusterPasses:
    """Each worker passes over its partitions as one machine would, and the results are joined."""

    frame: Frame
    schema: Schema
    notes: Notes
    n_rows: int | None = None

    def under(self, schema: Schema) -> "ClusterPasses":
        return replace(self, schema=schema)

    def count(self, recipe: Recipe) -> Counts:
        """The counts of all the rows."""
        counts = self._counts(recipe, self.schema)
        self._compare(counts.classes)
        return counts

    def sample(self, seed: int, wanted: Wanted = "labelled") -> Sample | None:
        """A sample of the `wanted` rows, if there are any."""
        if wanted != "labelled":
            return self._pass(partial(_draw, seed, {}), _joined, self.schema, wanted)  # type: ignore[no-any-return]
        cutoffs = self._cutoffs() if self.frame.n_parts > FAN_IN else {}
        sample: Sample | None = self._pass(partial(_draw, seed, cutoffs), _joined, self.schema)
        self._met(sample.n_seen if sample else 0)
        assert sample is not None and sample.batch.labels is not None
        self._compare(sample.batch.labels.values)
        return sample

    def _counts(self, recipe: Recipe, schema: Schema) -> Counts:
        counts: Counts = self._pass(lambda _, rows: count_rows(rows, recipe, 1), added, schema)
        self._met(int(rows_in(counts, schema)))
        return counts

    def _met(self, n_rows: int) -> None:
        """Tuning takes the sampled rows out of the counts, so each pass must meet the same rows."""
        if not n_rows or self.n_rows not in (None, n_rows):
            raise DecibanError(
                f"The rows of {self.frame.name} changed from one pass of training to the next. "
                "Seed what is random in it, or write it to files and train on those."
            )
        self.n_rows = n_rows

    def _cutoffs(self) -> dict[str, float]:
        """For each class, the random key above which a row cannot be in the sample.

        It takes a pass over the labels, and saves each partition from sending a whole sample.
        """
        sizes = self._counts(Recipe(()), replace(self.schema, columns=()))
        overall = _with_margin(MOST_ROWS) / rows_in(sizes, self.schema)
        cutoffs = np.maximum(overall, _with_margin(ROWS_PER_CLASS) / sizes.weights)
        return dict(zip(sizes.keys, cutoffs.tolist(), strict=True))

    def _pass(self, read: Read, join: Join, schema: Schema, wanted: Wanted = "labelled") -> Any:
        name, found = self.frame.name, Notes()
        inputs = schema.input_names if schema.spread else [column.name for column in schema.used]
        names = {schema.target, *inputs}
        used = {at: column for at, column in enumerate(header(self.frame).names) if column in names}
        # Unused columns are never read, so the others must go by name and not by position.
        schema = replace(schema, named=True)

        def work(part: int, tables: Iterable[pa.Table]) -> bytes:
            source = Partition(tables, list(used.values()), name)
            reading = partial(Reading, source, schema, y=schema.target, wanted=wanted)
            return wrap(lambda notes: read(part, reading(notes)))

        value = unwrap(self.frame.fold(work, partial(merge, join), list(used)), join, found)
        self.notes.absorb(found)  # A second pass meets the same rows, so it replaces the totals.
        return value

    def _compare(self, labels: Sequence[Any]) -> None:
        """Note labels that look like slips of typing, though no partition held both."""
        if self.schema.target_kind is None:
            compare_labels(labels, {}, f"the target {self.schema.target!r}", self.notes)


def _with_margin(n_rows: int) -> float:
    """Where so many rows are expected, the chance of fewer than `n_rows` is under 1e-12."""
    return n_rows + 10 * math.sqrt(n_rows)


def added(first: Counts, second: Counts) -> Counts:
    return first.plus(second, spent=True)


def _draw(seed: int, cutoffs: dict[str, float], part: int, reading: Reading) -> Sample | None:
    sample = draw(reading, seed, part)
    if sample is None or (labels := sample.batch.labels) is None or not cutoffs:
        return sample
    by_code = np.array([cutoffs.get(label_key(label), 1.0) for label in labels.values])
    kept = np.flatnonzero(sample.keys <= by_code[labels.codes])
    return Sample(sample.batch.take(kept), sample.keys[kept], sample.n_seen)


def _joined(first: Sample, second: Sample) -> Sample:
    return Sample.join([first, second])
