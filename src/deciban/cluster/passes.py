"""Fitting an estimator by passes over the partitions of either engine.

What a worker sends back is a payload: a value with its notes, or the error that prevented it.
Payloads are pickles, like the tasks of Spark and Dask themselves. They are never saved.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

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
from deciban.tables import Chunk, Notes, Reading, Schema, Source, as_source, infer_schema, label_key
from deciban.tables.labels import compare_labels
from deciban.tables.names import distinct_names, is_name, locate
from deciban.tables.source import SAMPLE_ROWS, MemorySource, stack
from deciban.tables.targets import Wanted

Fitted = TypeVar("Fitted", bound=Estimator)
#: From a partition's number and its rows to a payload.
Work = Callable[[int, Iterable[pa.Table]], bytes]
Merge = Callable[[Iterable[bytes]], bytes]

#: The most payloads that one task, or the driver, merges.
FAN_IN = 16
#: About how many rows, from all partitions, decide the kinds of the columns.
_SURVEYED_ROWS = 100_000


class Frame(Protocol):
    """What an engine has to do. All the work that it is given runs on its workers."""

    #: What messages call the frame, and the names of its columns, which may repeat.
    name: str
    columns: list[Any]

    @property
    def n_parts(self) -> int: ...

    def survey(self, work: Callable[[Any, float], bytes], target: int, most: int) -> bytes:
        """`work` on about `most` random rows with a cell in `target`, in order, and their share."""

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        """`work` on some columns of each partition, merged in order until few payloads are left."""


def header(frame: Frame) -> Source:
    """The frame's columns without its rows, so that mistakes in names need no job."""
    names = distinct_names(map(str, frame.columns), frame.name, Notes())
    return Partition((), names, frame.name)


class Partition(Source):
    """Tables that stream past once, and are never all held."""

    is_part = True

    def __init__(self, tables: Iterable[pa.Table], names: Sequence[str], name: str) -> None:
        super().__init__(name)
        self.names = names
        rest = (table.rename_columns(list(names)) for table in tables)
        first = next(rest, None)
        self.sample = Chunk(stack([], names) if first is None else first).slice(0, SAMPLE_ROWS)
        self._tables = rest if first is None else chain([first], rest)

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        for table in self._tables:
            yield Chunk(table, start)
            start += table.num_rows


def wrap(work: Callable[[Notes], Any]) -> bytes:
    """The outcome of `work`. An error is sent too, since Spark would retry it and then bury it."""
    notes = Notes()
    try:
        value = work(notes)
    except DecibanError as error:
        value = error
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        pickle.dump((value, notes), stream, protocol=5)
    return bytes(sink.getvalue())


def unwrap(payloads: Iterable[bytes], join: Any, notes: Notes) -> Any:
    """The payloads' values, made one by `join`, or None if there is none. Notes are added up."""
    total = None
    for payload in payloads:
        with pa.CompressedInputStream(pa.BufferReader(payload), "zstd") as stream:
            value, theirs = pickle.load(stream)
        if isinstance(value, DecibanError):
            raise value
        notes.add_up(theirs)
        if value is not None:
            total = value if total is None else join(total, value)
    return total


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
    name, declared, kind = frame.name, allowed_kinds(model.columns), model.target_kind()

    def infer(rows: Any, share: float, notes: Notes) -> Schema:
        source = MemorySource((drawn := as_source(rows)).to_arrow(), like=drawn)
        source.name, source.share = name, share
        if not source.n_rows:
            raise DecibanError(f"No row of {name} has a label. Check the target, and any filter.")
        schema = infer_schema(source, declared, notes, position, kind=kind)
        # A partition may be too small to show that a column is mostly unreadable.
        Reading(source, schema, Notes(), position).typed(source.sample)
        return schema

    payload = frame.survey(lambda *drawn: wrap(partial(infer, *drawn)), position, _SURVEYED_ROWS)
    schema = unwrap([payload], None, notes)
    with update_lock(model):
        learned = model._learn(ClusterPasses(frame, schema, notes), notes)
        check_decisions(model.priors, model.costs, learned.counts.classes)
        warn_of_losses(notes)
        return model._publish(learned, notes.messages())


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
        added = partial(Counts.plus, spent=True)
        counts: Counts = self._pass(lambda _, rows: count_rows(rows, recipe, 1), added)
        self._met(int(rows_in(counts, self.schema)), counts.classes)
        return counts

    def sample(self, seed: int, wanted: Wanted = "labelled") -> Sample | None:
        """A sample of the `wanted` rows, if there are any."""
        cutoffs = self._cutoffs() if wanted == "labelled" and self.frame.n_parts > FAN_IN else {}
        sample = self._pass(partial(_draw, seed, cutoffs), lambda *both: Sample.join(both), wanted)
        if wanted == "labelled":
            self._met(sample.n_seen if sample else 0, sample and sample.batch.labels.values)
        return sample  # type: ignore[no-any-return]

    def _met(self, n_rows: int, labels: Sequence[Any]) -> None:
        """Tuning takes the sampled rows out of the counts, so each pass must meet the same rows."""
        if not n_rows or self.n_rows not in (None, n_rows):
            raise DecibanError(
                f"The rows of {self.frame.name} changed from one pass of training to the next. "
                "Seed what is random in it, or write it to files and train on those."
            )
        self.n_rows = n_rows
        # Two labels may look like a slip of typing, though no partition held both.
        if self.schema.target_kind is None:
            compare_labels(labels, {}, f"the target {self.schema.target!r}", self.notes)

    def _cutoffs(self) -> dict[str, float]:
        """For each class, the random key above which a row cannot be in the sample.

        It takes a pass over the labels, and saves each partition from sending a whole sample.
        """
        labels = self.under(replace(self.schema, columns=()))
        sizes, self.n_rows = labels.count(Recipe(())), labels.n_rows
        # Where ten deviations more are expected, the chance of too few rows is under 1e-12.
        overall, per_class = (n + 10 * math.sqrt(n) for n in (MOST_ROWS, ROWS_PER_CLASS))
        cutoffs = np.maximum(overall / rows_in(sizes, self.schema), per_class / sizes.weights)
        return dict(zip(sizes.keys, cutoffs.tolist(), strict=True))

    def _pass(
        self, read: Callable[[int, Reading], Any], join: Any, wanted: Wanted = "labelled"
    ) -> Any:
        """What `read` makes of each partition, given its number, joined in order."""
        name, schema, found = self.frame.name, self.schema, Notes()
        inputs = schema.input_names if schema.spread else [column.name for column in schema.used]
        names = {schema.target, *inputs}
        used = {at: column for at, column in enumerate(header(self.frame).names) if column in names}
        # Unused columns are never read, so the others must go by name and not by position.
        schema = replace(schema, named=True)

        def work(part: int, tables: Iterable[pa.Table]) -> bytes:
            source = Partition(tables, list(used.values()), name)
            reading = partial(Reading, source, schema, y=schema.target, wanted=wanted)
            return wrap(lambda notes: read(part, reading(notes)))

        def merge(payloads: Iterable[bytes]) -> bytes:
            return wrap(partial(unwrap, payloads, join))

        value = unwrap(self.frame.fold(work, merge, list(used)), join, found)
        self.notes.absorb(found)  # A second pass meets the same rows, so it replaces the totals.
        return value


def _draw(seed: int, cutoffs: dict[str, float], part: int, reading: Reading) -> Sample | None:
    sample = draw(reading, seed, part)
    if sample is None or (labels := sample.batch.labels) is None or not cutoffs:
        return sample
    by_code = np.array([cutoffs.get(label_key(label), 1.0) for label in labels.values])
    return sample.take(np.flatnonzero(sample.keys <= by_code[labels.codes]))
