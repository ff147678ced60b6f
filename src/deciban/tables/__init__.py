"""Files and frames in, typed batches out."""

from deciban.tables.arrays import Coded
from deciban.tables.atomic import atomic_write  # noqa: F401  # moved
from deciban.tables.batch import Batch
from deciban.tables.inference import infer_schema
from deciban.tables.kinds import KINDS, Column, Kind, kinds_like
from deciban.tables.labels import label_key, settle_labels
from deciban.tables.notes import Notes
from deciban.tables.output import printable, table_writer  # noqa: F401  # moved
from deciban.tables.reading import Reading, row_batch, row_reader
from deciban.tables.related_schema import Related
from deciban.tables.schema import Schema
from deciban.tables.source import Chunk, Source
from deciban.tables.sources.opening import as_source, read

__all__ = [
    "KINDS",
    "Batch",
    "Chunk",
    "Coded",
    "Column",
    "Kind",
    "Notes",
    "Reading",
    "Related",
    "Schema",
    "Source",
    "as_source",
    "infer_schema",
    "kinds_like",
    "label_key",
    "read",
    "row_batch",
    "row_reader",
    "settle_labels",
]
