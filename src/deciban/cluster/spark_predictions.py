"""Predicting on a Spark frame."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.cluster.frames import Partition, gathered, header
from deciban.cluster.passes import check_estimator
from deciban.cluster.spark import SparkFrame
from deciban.errors import DecibanWarning
from deciban.estimators import Estimator
from deciban.kernels.arrays import Floats
from deciban.model.answers import Answers
from deciban.model.decisions import check_decisions
from deciban.model.outputs import refuse_collisions
from deciban.tables import Notes, Reading
from deciban.tables.arrays import decoded


def predict_spark(model: Estimator, frame: Any, *, prefix: str = "") -> Any:
    """The frame with `prediction` and one `p_<class>` column per class. Like Spark, it is lazy."""
    from_spark = SparkFrame(frame)
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    check_estimator(model)
    model = model.snapshot()  # The job may run long after this call.
    scorer, columns = model.scorer_, header(from_spark)
    check_decisions(model.priors, model.costs, scorer.classes)
    Reading(columns, scorer.schema, Notes())  # A missing column shows now, not inside a job.
    answers, rows = model.answers(), from_spark.numbered
    outputs, empty = answers.names(prefix), _columns(answers, np.zeros((0, len(scorer.classes))))
    refuse_collisions(outputs, frame.columns)
    added = [StructField(f"out{i}", from_arrow_type(x.type)) for i, x in enumerate(empty)]
    heard = frame.sparkSession.sparkContext.accumulator(Notes(), _Announcer())
    work = partial(_predict, model, columns.names, columns.name, heard)
    return rows.mapInArrow(work, StructType([*rows.schema, *added])).toDF(*frame.columns, *outputs)


def _predict(
    model: Estimator, names: Sequence[str], name: str, heard: Any, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scorer, notes = model.scorer_, Notes()
    reading = Reading(Partition(gathered(batches), names, name), scorer.schema, notes)
    answers = model.answers()
    for chunk in reading.chunks():
        added = _columns(answers, scorer.probabilities(reading.typed(chunk), notes))
        arrays = [*chunk.data.columns, *added]
        keys = [f"c{i}" for i in range(len(names))] + [f"out{i}" for i in range(len(added))]
        yield from pa.table(arrays, keys).to_batches()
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
