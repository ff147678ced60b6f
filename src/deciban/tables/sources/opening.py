"""Whatever a caller gives as a table, as a Source.

What reads files, databases and streams is imported when one comes, so that a row is scored sooner.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError, DecibanTypeError
from deciban.tables import arrays
from deciban.tables.names import distinct_names
from deciban.tables.notes import Notes
from deciban.tables.related_schema import Related
from deciban.tables.source import SAMPLE_ROWS, MemorySource, Options, Row, Source, path_name, table
from deciban.tables.values import COMPLEX, from_values, shared_strings

_PLAIN = {"bool", "int8", "uint8", "int32", "int64", "float64"}
_DELIMITERS = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def as_source(X: Any) -> Source:
    """A path, a frame, an Arrow stream, a matrix, or plain lists and dicts, ready to be read."""
    if isinstance(X, Source):
        return X
    if isinstance(X, str | os.PathLike):
        return read(X)
    if hasattr(X, "tocsr"):
        _check_shape(X.shape)
        if X.dtype.kind == "c":
            raise DecibanError(COMPLEX)
        return MemorySource(X.tocsr())
    if isinstance(X, pa.RecordBatch | pa.Table):
        return _from_columns(X.schema.names, X.columns)
    if hasattr(type(X), "iloc"):
        return _from_series(X) if X.ndim == 1 else _from_pandas(X)
    if hasattr(type(X), "collect_schema"):  # A Polars frame, lazy or not.
        return _from_columns((frame := X.lazy().collect()).columns, frame.get_columns())
    if isinstance(X, pa.Array | pa.ChunkedArray) or hasattr(type(X), "to_frame"):
        return _from_series(X)
    if (is_stream := hasattr(X, "__arrow_c_stream__")) or hasattr(type(X), "fetchmany"):
        from deciban.tables.sources.spool import FetchedSource, fetched, streamed

        source = FetchedSource(streamed(X) if is_stream else fetched(X))
        _check_shape((0, len(source.names)))
        return source
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if hasattr(X, "__array__"):
        return _from_array(X if arrays.is_masked(X) else np.asarray(X))
    if isinstance(X, Iterable) and not isinstance(X, bytes | set) and not hasattr(X, "read"):
        return _from_rows(X if isinstance(X, list) else list(X))
    raise DecibanTypeError(
        f"X cannot be of type {type(X).__name__}. Pass a path, a data frame, a matrix, "
        "a dict of lists, or a list of dicts or strings."
    )


def read(
    path: Any,
    *,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool = True,
    delimiter: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    query: str | None = None,
    table: str | None = None,
    related: Mapping[str, Related] | None = None,
) -> Source:
    """Open a file, a folder, a pattern such as "part-*.csv", a database, or "-" for standard input.

    `sheet` is the name of a workbook's sheet, or its position from 0. Without a `header`, columns
    are called "0", "1" and so on. `decimal` ("." or ",") and `day_first` settle cells such as
    1,234 and 01/02/2024 in columns whose other cells do not.

    From a database's file or URL come the rows of a `query` or a `table`. Each of the `related`
    tables adds columns that summarise it, and `path` may then be a table in memory.
    """
    from deciban.tables.sources import database, paths
    from deciban.tables.sources.file import codec

    mark = delimiter and _DELIMITERS.get(delimiter, delimiter)
    codec(encoding)
    if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
        raise DecibanError(
            f"The delimiter cannot be {mark!r}. Give --delimiter one ASCII character, or 'tab'."
        )
    if decimal not in (None, ".", ","):
        raise DecibanError(f"The decimal mark cannot be {decimal!r}. Give '.' or ','.")
    options = Options(encoding, sheet, bool(header), mark, decimal, day_first)
    if related and not isinstance(path, str | os.PathLike):
        source = as_source(path)
    elif database.is_database(name := path_name(path, "Pass data in memory straight to fit.")):
        source = database.read_database(name, options, query, table)
    elif query or table:
        raise DecibanError(f"{name} is no database. Leave out --query and --table.")
    else:
        source = paths.open_path(name, options)
    if not related:
        return source
    from deciban.tables.related import with_related

    return with_related(source, related, as_source)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DecibanError(
            f"X must have rows and columns, but it has {len(shape)} dimension(s). Reshape your "
            "data with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if shape[1] == 0:
        problem = f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        raise DecibanError(f"{problem} Pass at least one column.")


def _from_columns(
    names: Sequence[Any], columns: Sequence[Any], n_rows: int = 0, one_row: bool = False
) -> Source:
    """With `one_row`, each of the columns is a single cell."""
    _check_shape((n_rows, len(names)))
    distinct, packed = distinct_names(map(str, names), Source.name, notes := Notes()), {}
    if not one_row:
        packed = {at: found for at, cells in enumerate(columns) if (found := shared_strings(cells))}
        columns = [packed.get(at) or from_values(cells) for at, cells in enumerate(columns)]
        if odd := [at for at, cells in enumerate(columns) if len(cells) != len(columns[0])]:
            raise DecibanError(
                f"The column {distinct[odd[0]]!r} has {len(columns[odd[0]]):,} cells, but "
                f"{distinct[0]!r} has {len(columns[0]):,}. Give every column one cell for each row."
            )
    data = Row(columns, distinct) if one_row else table(columns, distinct)
    source = MemorySource(data, named=list(names) != list(range(len(names))))
    source.notes, source.packed = notes, frozenset(packed)
    return source


def _from_pandas(X: Any) -> Source:
    # pandas takes longer to hand out a short column than we take to read it, so some come at once.
    names = list(X.columns)
    is_flat = len(X) == 1 or (len(X) <= SAMPLE_ROWS and len(names) > 50)
    sorts = set(map(str, set(X.dtypes))) if is_flat else {""}
    if len(X) == 1 and sorts <= {*_PLAIN, "object", "str"}:
        return _from_columns(names, X.to_numpy(object)[0].tolist(), 1, one_row=True)
    is_matrix = len(sorts) == 1 and sorts <= _PLAIN
    columns = list(X.to_numpy().T) if is_matrix else [column for _, column in X.items()]
    return _from_columns(names, columns, len(X))


def _from_mapping(X: Mapping[Any, Any]) -> Source:
    for name, column in X.items():
        if isinstance(column, str | bytes | Mapping | set) or not hasattr(column, "__len__"):
            raise DecibanTypeError(
                f"A dict must hold a list for each column, but {name!r} is of type "
                f"{type(column).__name__}. To pass one row, put the dict in a list."
            )
    if all(type(column) is list and len(column) == 1 for column in X.values()):
        return _from_columns(list(X), [cell for [cell] in X.values()], one_row=True)
    return _from_columns(list(X), list(X.values()))


def _from_series(X: Any) -> Source:
    column, name = from_values(X), getattr(X, "name", None)
    if arrays.is_list(column.type):
        return _from_rows(column.to_pylist())
    kind = getattr(column.type, "value_type", column.type)
    if len(column) and not (arrays.is_string(kind) or pa.types.is_null(kind)):
        _check_shape((len(column),))
    source = MemorySource(table([column], [name if name and isinstance(name, str) else "text"]))
    source.bare_text = True
    return source


def _from_array(X: Any) -> Source:
    if X.dtype.names:
        return _from_columns(X.dtype.names, [X[name] for name in X.dtype.names])
    if X.ndim == 1 and X.dtype.kind in "OUST":
        return _from_rows(X.tolist())
    _check_shape(X.shape)
    if X.dtype.kind not in "iuf":
        return _from_columns(range(X.shape[1]), list(X.T))
    if arrays.is_masked(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    return MemorySource(X if X.dtype.kind != "f" or X.itemsize in (4, 8) else X.astype(float))


def _from_rows(rows: list[Any]) -> Source:
    if not rows:
        raise DecibanError("X has no rows. Pass at least one.")
    first = rows[0]
    sort: Any = Mapping if isinstance(first, Mapping) else list | tuple | np.ndarray
    if not isinstance(first, sort):
        return _from_series(rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, sort) or (sort is not Mapping and len(row) != len(first)):
            raise DecibanError(
                f"Row {number:,} of X is not like the first. Pass rows that are all dicts, "
                "or all lists of one length."
            )
    if sort is Mapping and len(rows) == 1:
        return _from_columns(list(first), list(first.values()), 1, one_row=True)
    if sort is Mapping:
        names = list(dict.fromkeys(name for row in rows for name in row))
        return _from_columns(names, [[row.get(name) for row in rows] for name in names], len(rows))
    fields = getattr(first, "_fields", None)
    source = _from_columns(fields or range(len(first)), list(zip(*rows, strict=True)), len(rows))
    columns = source.to_arrow().columns
    if not fields and all(arrays.is_number(column.type) for column in columns):
        return MemorySource(np.column_stack([arrays.to_floats(column) for column in columns]))
    return source
