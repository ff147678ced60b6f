"""Inferring the schema on a worker, from the rows that one machine would look at."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from deciban.cluster.frames import Frame
from deciban.cluster.payloads import unwrap, wrap
from deciban.errors import DecibanError
from deciban.tables import Chunk, Notes, Reading, Schema, as_source, infer_schema
from deciban.tables.ambiguity import CHECKED_ROWS
from deciban.tables.inference import Declared
from deciban.tables.schema import TargetKind
from deciban.tables.source import SAMPLE_ROWS, MemorySource


def infer(frame: Frame, declared: Declared, target: int, kind: TargetKind, notes: Notes) -> Schema:
    """The schema of a frame whose labels are in the column at `target`."""

    def from_first(most: int) -> Any:
        work = partial(_infer, frame.name, declared, target, kind, most)
        return unwrap([frame.head(work, target, most)], None, notes)

    # Few guesses need the longer look, and text can make it costly.
    schema: Schema = from_first(SAMPLE_ROWS) or from_first(CHECKED_ROWS)
    return schema


class _Head(MemorySource):
    """The first rows, which can tell whether their reader wanted more."""

    ran_out = False

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        yield from super().chunks(parts)
        self.ran_out = True


def _infer(
    name: str, declared: Declared, target: int, kind: TargetKind, most: int, rows: Any
) -> bytes:
    """The schema that one machine would infer, or None if that takes more rows."""

    def decide(notes: Notes) -> Schema | None:
        given, found = as_source(rows), Notes()
        head = _Head(given.to_arrow(), like=given)
        head.name = name
        if not head.n_rows:
            raise DecibanError(f"No row of {name} has a label. Check the target, and any filter.")
        schema = infer_schema(head, declared, found, target, kind=kind)
        if head.ran_out and head.n_rows == most < CHECKED_ROWS:
            return None
        # A partition may be too small to show that a column is mostly unreadable.
        Reading(head, schema, Notes(), target).typed(head.sample)
        notes.absorb(found)
        return schema

    return wrap(decide)
