"""Training and predicting on a Spark frame."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.cluster.partitions import FAN_IN, Merge, Partition, Work, header
from deciban.cluster.passes import Fitted, check_estimator, fit
from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning, listing, require
from deciban.estimators import Estimator
from deciban.estimators.learning import warn_of_losses
from deciban.kernels.arrays import Floats
from deciban.model.answers import Answers, refuse_collisions
from deciban.model.decisions import check_decisions
from deciban.tables import Notes, Reading, Schema
from deciban.tables.arrays import decoded
from deciban.tables.source import SAMPLE_ROWS, stack
from deciban.tables.sources.spool import gathered

# A payload travels in pieces, because a cell of Spark's or Arrow's holds at most 2 GB.
_PIECES = "part long, piece long, bytes binary"
_PIECE_BYTES = 32 << 20
# Each chunk has a vocabulary of its own to merge, so Spark's small batches are gathered.
_CHUNK_BYTES = 32 << 20


def fit_spark(model: Fitted, frame: Any, target: str) -> Fitted:
    """Fit `model` on a Spark frame whose column `target` holds the labels, and return it.

    If it fails, the model is as it was.
    """
    return fit(model, SparkFrame(frame), target)


def predict_spark(model: Estimator, frame: Any, *, prefix: str = "") -> Any:
    """The frame with `prediction` and one `p_<class>` column per class. Like Spark, it is lazy."""
    from_spark = SparkFrame(frame)
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    check_estimator(model)
    model = model.snapshot()  # The job may run long after this call.
    scorer, columns = model._scorer, header(from_spark)
    check_decisions(model.priors, model.costs, scorer.classes)
    Reading(columns, scorer.schema, Notes())  # A missing column shows now, not inside a job.
    answers, rows = model.answers(), from_spark.portable
    outputs, empty = answers.names(prefix), _columns(answers, np.zeros((0, len(scorer.classes))))
    refuse_collisions(outputs, frame.columns)
    _refuse_cases(outputs, frame.sparkSession)
    added = [StructField(f"out{i}", from_arrow_type(x.type)) for i, x in enumerate(empty)]
    heard = None
    if not from_spark.is_remote:
        heard = frame.sparkSession.sparkContext.accumulator(Notes(), _Announcer())
    elif not frame.isStreaming:
        _check_first_rows(from_spark, scorer.schema)
    work = partial(_predict, model, columns.names, columns.name, heard)
    answered = rows.mapInArrow(work, StructType([*rows.schema, *added]))
    for field in filter(_lacks_arrow, from_spark.numbered.schema):
        answered = answered.withColumn(field.name, answered[field.name].cast(field.dataType))
    return answered.toDF(*frame.columns, *outputs)


def _refuse_cases(outputs: Sequence[str], session: Any) -> None:
    """Refuse output columns that Spark would take for one."""
    spellings = Counter(map(str.lower, outputs))
    alike = [name for name in outputs if spellings[name.lower()] > 1]
    if alike and session.conf.get("spark.sql.caseSensitive").lower() != "true":
        raise DecibanError(
            f"Spark cannot tell the columns {listing(alike)} apart. Merge or rename those classes "
            "with model.rename_classes, or set spark.sql.caseSensitive to true."
        )


def _check_first_rows(frame: "SparkFrame", schema: Schema) -> None:
    """Warn of unreadable cells where numbers come as text, and workers cannot tell the driver."""
    names, notes = header(frame).names, Notes()
    sorts = dict(zip(names, dict(frame.portable.dtypes).values(), strict=True))
    if any(c.stored == "numbers" and sorts.get(c.name) == "string" for c in schema.used):
        first = frame.portable.limit(SAMPLE_ROWS).toArrow()
        list(Reading(Partition([first], names, frame.name), schema, notes))
        warn_of_losses(notes, stacklevel=4)


class SparkFrame:
    """A `Frame` on Spark."""

    name = "the Spark frame"

    def __init__(self, frame: Any) -> None:
        if not issubclass(sort := type(frame), require("pyspark.sql", "spark").DataFrame):
            raise DecibanTypeError(
                f"This takes a Spark frame, not a {sort.__module__}.{sort.__name__}. "
                "For a table on this machine, call the model's own fit or predict."
            )
        self.frame, self.columns = frame, list(frame.columns)
        #: The frame under plain names, since Spark trips on those that repeat or hold a dot.
        self.numbered = frame.toDF(*(f"c{i}" for i in range(len(self.columns))))
        #: Whether it is reached by Spark Connect, which has neither RDDs nor accumulators.
        self.is_remote = ".connect." in sort.__module__

    @cached_property
    def portable(self) -> Any:
        """The numbered frame, with text for the types that Arrow lacks, such as intervals."""
        rows = self.numbered
        cells = [rows[f.name].cast("string") if _lacks_arrow(f) else f.name for f in rows.schema]
        return rows.select(cells).toDF(*rows.columns)

    @cached_property
    def n_parts(self) -> int:
        if not self.is_remote:
            return int(self.frame.rdd.getNumPartitions())
        parts = self.frame.selectExpr("spark_partition_id() as part")
        return int(parts.selectExpr("max(part)").first()[0] or 0) + 1

    def survey(self, work: Callable[[Any, float], bytes], target: int, most: int) -> bytes:
        names, label = self.columns, self.portable[f"c{target}"]
        labelled = self.portable.where(~label.cast("string").isin("", "NaN"))
        share = most / max(labelled.count(), most)

        def on_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tables = list(gathered(batches, _CHUNK_BYTES)) or [stack([], names)]
            return _pieces(0, work(pa.concat_tables(tables).rename_columns(names), share))

        drawn = labelled.sample(share, 0).selectExpr("*", "monotonically_increasing_id() as place")
        rows = drawn.repartition(1).sortWithinPartitions("place").drop("place")
        payloads = _payloads(_collected(rows.mapInArrow(on_rows, _PIECES)))
        # Spark runs no task at all where it can tell that there are no rows.
        return next(payloads, None) or work(stack([], names), 1)

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        rows = self.portable.select([f"c{at}" for at in positions])
        pieces, n_payloads = rows.mapInArrow(partial(_on_part, work), _PIECES), self.n_parts
        while n_payloads > FAN_IN:
            n_payloads = math.ceil(n_payloads / FAN_IN)
            groups = pieces.repartitionById(n_payloads, (pieces["part"] / FAN_IN).cast("int"))
            groups = groups.sortWithinPartitions("part", "piece")
            pieces = groups.mapInArrow(partial(_on_groups, merge, FAN_IN), _PIECES)
        return _payloads(_collected(pieces))


def _lacks_arrow(field: Any) -> bool:
    from pyspark.sql.pandas.types import to_arrow_type

    try:
        to_arrow_type(field.dataType, timezone="UTC")
    except TypeError:
        return True
    return False


def _collected(pieces: Any) -> pa.Table:
    try:
        return pieces.toArrow()
    except Exception as error:  # Its class depends on how Spark is reached.
        if "spark.driver.maxResultSize" not in str(error):
            raise
        raise DecibanError(
            "The counts are larger than Spark lets its driver receive. Raise "
            "spark.driver.maxResultSize, or train on fewer columns or n-grams."
        ) from error


def _on_part(work: Work, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    from pyspark import TaskContext

    part = TaskContext.get().partitionId()
    return _pieces(part, work(part, gathered(batches, _CHUNK_BYTES)))


def _on_groups(
    merge: Merge, size: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for group, payloads in groupby(_whole(batches), lambda payload: payload[0] // size):
        yield from _pieces(group, merge(payload for _, payload in payloads))


def _pieces(part: int, payload: bytes) -> Iterator[pa.RecordBatch]:
    for at in range(0, len(payload), _PIECE_BYTES):
        cells = {"part": [part], "piece": [at], "bytes": [payload[at : at + _PIECE_BYTES]]}
        yield pa.record_batch(cells)


def _whole(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, bytes]]:
    """Each part's number and payload, from pieces that come in order."""
    rows = (batch.slice(at, 1).to_pylist()[0] for batch in batches for at in range(len(batch)))
    for part, pieces in groupby(rows, lambda row: row["part"]):
        yield part, b"".join(piece["bytes"] for piece in pieces)


def _payloads(pieces: pa.Table) -> Iterator[bytes]:
    """The payloads in the order of their parts, so that sums are the same on every run."""
    batches = sorted(pieces.to_batches(1), key=lambda row: (row[0][0].as_py(), row[1][0].as_py()))
    return (payload for _, payload in _whole(batches))


def _predict(
    model: Estimator, names: Sequence[str], name: str, heard: Any, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scorer, notes = model._scorer, Notes()
    reading = Reading(Partition(gathered(batches, _CHUNK_BYTES), names, name), scorer.schema, notes)
    answers = model.answers()
    for chunk in reading.chunks():
        added = _columns(answers, scorer.probabilities(reading.typed(chunk), notes))
        arrays = [*chunk.data.columns, *added]
        keys = [f"c{i}" for i in range(len(names))] + [f"out{i}" for i in range(len(added))]
        yield from pa.table(arrays, keys).to_batches()
    if heard is not None:
        heard.add(notes)


def _columns(answers: Answers, probabilities: Floats) -> list[pa.Array]:
    """The output columns, in the types that Spark takes."""
    found = map(decoded, answers.columns(probabilities).values())
    return [x.cast(pa.string()) if x.type == pa.large_string() else x for x in found]


class _Announcer:
    """Tells the driver of what workers could not read, as their tasks end."""

    def __init__(self) -> None:
        self._on_driver = True

    def __getstate__(self) -> dict[str, bool]:
        return {"_on_driver": False}

    def zero(self, value: Notes) -> Notes:
        return Notes()

    def addInPlace(self, total: Notes, part: Notes) -> Notes:
        n_known = len(total.losses())
        total.add_up(part)
        # Once for each kind of loss, and not once for each of a thousand partitions.
        if self._on_driver and (new := total.losses()[n_known:]):
            message = f"{' '.join(new)} Other partitions may have more."
            try:
                warnings.warn(message, DecibanWarning, stacklevel=1)
            except DecibanWarning as warning:  # Raising here would stop Spark's own thread.
                warnings.showwarning(warning, DecibanWarning, __file__, 0)
        return total
