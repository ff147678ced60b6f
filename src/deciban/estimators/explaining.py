"""Reading the rows that an estimator is asked to explain."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables import Schema, Source, as_source
from deciban.tables.arrays import from_numpy, to_numpy


def one_row(row: Any, schema: Schema) -> Source:
    """A dict, a series, a text, a list of cells or a table of one row, as a source."""
    has_vectors = any(column.stored == "matrix" and not column.spread for column in schema.columns)
    if hasattr(row, "keys") and getattr(row, "ndim", 1) == 1 and not hasattr(row, "tocsr"):
        cells = dict(row)
        if not schema.named and set(schema.input_names) <= set(map(str, cells)):
            by_name = {str(name): cell for name, cell in cells.items()}
            cells = {name: by_name[name] for name in schema.input_names}
        are_lists = all(isinstance(cell, list | tuple | np.ndarray) for cell in cells.values())
        row = cells if are_lists and not has_vectors else [cells]
    elif hasattr(row, "tocsr"):
        row = row.reshape(1, -1) if row.ndim == 1 else row
    elif isinstance(row, str):
        row = [row]
    elif isinstance(row, list | tuple | np.ndarray) and all(map(_is_cell, row)):
        row = [list(row)]
    source = as_source(row)
    if (n_rows := source.sample.n_rows if source.n_rows is None else source.n_rows) != 1:
        raise DecibanError(
            f"explain takes one row, and was given {'several' if n_rows else 'none'}. "
            "For a table, call explain_rows."
        )
    source.name = "the row"
    return source


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


def renumbered(parts: Iterable[tuple[int, pa.Table]], first: int = 0) -> Iterable[pa.Table]:
    """The tables of batches of so many rows, with their `row` counting on through all of them."""
    for n_rows, table in parts:
        rows = to_numpy(table["row"].combine_chunks(), np.int64, 0) + first
        yield table.set_column(0, "row", from_numpy(rows))
        first += n_rows
