"""Training and predicting on a Spark frame."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.cluster import passes
from deciban.cluster.passes import FAN_IN, Fitted, Merge, Partition, Work, header
from deciban.errors import DecibanError, DecibanTypeError, DecibanWarning, listing, require
from deciban.estimators import Estimator
from deciban.estimators.learning import warn_of_losses
from deciban.kernels.arrays import Floats
from deciban.model.answers import Answers, refuse_collisions
from deciban.tables import Notes, Reading, Schema
from deciban.tables.arrays import decoded
from deciban.tables.source import SAMPLE_ROWS, stack
from deciban.tables.sources.spool import gathered

# A payload travels in pieces, because a cell of Spark's or Arrow's holds at most 2 GB.
_PIECE_BYTES = 32 << 20
# Each chunk has a vocabulary of its own to merge, so Spark's small batches are gathered.
_CHUNK_BYTES = 32 << 20


def fit_spark(model: Fitted, frame: Any, target: str) -> Fitted:
    """Fit `model` on a Spark frame whose column `target` holds the labels, and return it.

    If it fails, the model is as it was.
    """
    return passes.fit(model, SparkFrame(frame), target)


def predict_spark(model: Estimator, frame: Any, *, prefix: str = "") -> Any:
    """The frame with `prediction` and one `p_<class>` column per class. Like Spark, it is lazy."""
    from_spark = SparkFrame(frame)
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    passes.check_estimator(model)
    model = model.snapshot()  # The job may run long after this call.
    columns, answers = header(from_spark), model.answers()
    scorer, rows, heard = answers.scorer, from_spark.portable, None
    Reading(columns, scorer.schema, Notes())  # A missing column shows now, not inside a job.
    outputs, empty = answers.names(prefix), _columns(answers, np.zeros((0, len(scorer.classes))))
    refuse_collisions(outputs, frame.columns)
    _refuse_cases(outputs, frame.sparkSession)
    added = [StructField(f"out{i}", from_arrow_type(x.type)) for i, x in enumerate(empty)]
    layout = StructType([*rows.schema, *added])
    if not from_spark.is_remote:
        heard = frame.sparkSession.sparkContext.accumulator(Notes(), _Announcer())
    elif not frame.isStreaming:
        _check_first_rows(from_spark, scorer.schema)
    names, keys = columns.names, layout.names

    def predict(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        answers, notes = model.answers(), Notes()  # A model can be pickled, and its scorer cannot.
        source = Partition(gathered(batches, _CHUNK_BYTES), names, SparkFrame.name)
        for chunk in (reading := Reading(source, answers.scorer.schema, notes)).chunks():
            found = _columns(answers, answers.scorer.probabilities(reading.typed(chunk), notes))
            yield from pa.table([*chunk.data.columns, *found], keys).to_batches()
        if heard is not None:
            heard.add(notes)

    answered = rows.mapInArrow(predict, layout)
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
        warn_of_losses(notes)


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

        def on_rows(_: int, tables: Iterable[pa.Table]) -> bytes:
            return work(stack([table.rename_columns(names) for table in tables], names), share)

        drawn = labelled.sample(share, 0).selectExpr("*", "monotonically_increasing_id() as place")
        rows = drawn.repartition(1).sortWithinPartitions("place").drop("place")
        # Spark runs no task at all where it can tell that there are no rows.
        return next(_collected(_mapped(on_rows, rows)), None) or on_rows(0, [])

    def fold(self, work: Work, merge: Merge, positions: Sequence[int]) -> Iterable[bytes]:
        rows = self.portable.select([f"c{at}" for at in positions])
        pieces, n_payloads = _mapped(work, rows), self.n_parts
        while n_payloads > FAN_IN:
            n_payloads = math.ceil(n_payloads / FAN_IN)
            groups = pieces.repartitionById(n_payloads, (pieces["part"] / FAN_IN).cast("int"))
            pieces = _mapped(lambda _, tables: merge(_payloads(tables)), groups)
        return _collected(pieces)


def _lacks_arrow(field: Any) -> bool:
    from pyspark.sql.pandas.types import to_arrow_type

    try:
        to_arrow_type(field.dataType, timezone="UTC")
    except TypeError:
        return True
    return False


def _collected(pieces: Any) -> Iterator[bytes]:
    try:
        return _payloads([pieces.toArrow()])
    except Exception as error:  # Its class depends on how Spark is reached.
        if "spark.driver.maxResultSize" not in str(error):
            raise
        raise DecibanError(
            "The counts are larger than Spark lets its driver receive. Raise "
            "spark.driver.maxResultSize, or train on fewer columns or n-grams."
        ) from error


def _mapped(work: Work, rows: Any) -> Any:
    """The frame of the pieces of each partition's payload."""

    def on_part(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        part = TaskContext.get().partitionId()
        return _pieces(part, work(part, gathered(batches, _CHUNK_BYTES)))

    return rows.mapInArrow(on_part, "part long, piece long, bytes binary")


def _pieces(part: int, payload: bytes) -> Iterator[pa.RecordBatch]:
    for at in range(0, len(payload), _PIECE_BYTES):
        cells = {"part": [part], "piece": [at], "bytes": [payload[at : at + _PIECE_BYTES]]}
        yield pa.record_batch(cells)


def _payloads(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    """The payloads in the order of their parts, so that sums are the same on every run."""
    pieces = sorted(tuple(row.values()) for table in tables for row in table.to_pylist())
    for _, own in groupby(pieces, lambda piece: piece[0]):
        yield b"".join(content for *_, content in own)


def _columns(answers: Answers, probabilities: Floats) -> list[pa.Array]:
    """The output columns, in the types that Spark takes."""
    found = map(decoded, answers.columns(probabilities).values())
    return [x.cast(pa.string()) if x.type == pa.large_string() else x for x in found]


class _Announcer:
    """Tells the driver of what workers could not read, as their tasks end."""

    def zero(self, value: Notes) -> Notes:
        return Notes()

    def addInPlace(self, total: Notes, part: Notes) -> Notes:
        from pyspark import TaskContext

        n_known, is_driver = len(total.losses()), TaskContext.get() is None
        total.add_up(part)
        # Once for each kind of loss, and not once for each of a thousand partitions.
        if is_driver and (new := total.losses()[n_known:]):
            message = f"{' '.join(new)} Other partitions may have more."
            try:
                warnings.warn(message, DecibanWarning, stacklevel=1)
            except DecibanWarning as warning:  # Raising here would stop Spark's own thread.
                warnings.showwarning(warning, DecibanWarning, __file__, 0)
        return total
