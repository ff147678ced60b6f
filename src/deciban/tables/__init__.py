"""Files and frames in, typed batches out."""

from deciban.tables.arrays import Coded
from deciban.tables.batch import Batch
from deciban.tables.inference import infer_schema
from deciban.tables.kinds import KINDS, Column
from deciban.tables.labels import label_key, settle_labels
from deciban.tables.notes import Notes
from deciban.tables.reading import Reading, row_reader
from deciban.tables.schema import Schema
from deciban.tables.source import Chunk, Source
from deciban.tables.sources.opening import as_source, read

__all__ = [
    "KINDS",
    "Batch",
    "Chunk",
    "Coded",
    "Column",
    "Notes",
    "Reading",
    "Schema",
    "Source",
    "as_source",
    "infer_schema",
    "label_key",
    "read",
    "row_reader",
    "settle_labels",
]
