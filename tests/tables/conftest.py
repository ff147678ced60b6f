from dataclasses import dataclass

import pytest

from deciban.tables import Batch, Notes, Reading, Schema, as_source, infer_schema, read
from deciban.tables.sources import delimited, json, spool


@dataclass
class Typed:
    """What a reading gave, as plain Python values with None for a gap."""

    schema: Schema
    columns: dict
    labels: list | None
    weights: list | None
    notes: str
    losses: str

    @property
    def kinds(self):
        return {column.name: column.kind for column in self.schema.columns}


def decode(coded):
    return [None if code < 0 else coded.values[code] for code in coded.codes]


@pytest.fixture(scope="session")
def typed():
    """Reads X for training or, given a schema, for prediction."""

    def run(X, y=None, *, kinds=None, weight=None, schema=None):
        source, notes = as_source(X), Notes()
        declared = {name: (kind,) for name, kind in kinds.items()} if kinds else None
        schema = schema or infer_schema(source, declared, notes, y, weight)
        batch = Batch.concat(list(Reading(source, schema, notes, y, weight)))
        return Typed(
            schema,
            {column.name: batch.cells(column) for column in schema.used},
            batch.labels and decode(batch.labels),
            None if batch.weights is None else batch.weights.tolist(),
            "\n".join(notes.messages()),
            "\n".join(notes.losses()),
        )

    return run


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a file, and opens it with these options."""

    def write(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return write


@pytest.fixture
def blocks(monkeypatch):
    """Sets the size of a block, so that a small file meets every seam of a large one."""

    def resize(size):
        monkeypatch.setattr(delimited, "BLOCK", size)
        monkeypatch.setattr(delimited, "_BLOCK_PER_COLUMN", 0)
        monkeypatch.setattr(json, "BLOCK", size)
        monkeypatch.setattr(spool, "GROUP_SIZE", 4 * size)

    return resize


@pytest.fixture
def column(file, typed):
    """Reads a file whose one column holds these cells."""

    def run(cells, schema=None, **options):
        text = "x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells)
        return typed(file(text, **options), None if schema else "y", schema=schema)

    return run
