"""The container of everything that deciban saves: a manifest and named arrays.

It is an uncompressed zip, whose checksums catch damage that Parquet alone would miss. The arrays
lie end to end in three zstd Parquet tables, one for each type, and the manifest lists their shapes.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa

from deciban.counts.saved import Arrays, Saved, expect
from deciban.errors import DecibanError, DecibanFileNotFoundError
from deciban.tables import arrays as convert
from deciban.tables import atomic_write
from deciban.tables.limits import MAX_MODEL_BYTES
from deciban.tables.source import path_name
from deciban.version import __version__

FORMAT = 3
SUFFIX = ".deciban"

Table = Literal["floats", "integers", "strings"]
_TYPES: dict[Table, pa.DataType] = {
    "floats": pa.float64(),
    "integers": pa.int64(),
    "strings": pa.large_string(),
}
_MANIFEST = "manifest.json"


class _Refused(DecibanError):
    """A file that is turned away for a reason other than damage."""


def write_archive(
    path: str | os.PathLike[str], content: str, manifest: dict[str, Any], arrays: Arrays
) -> None:
    """Write a file that holds a `content`, such as "model". Equal input gives equal bytes."""
    import pyarrow.parquet as pq

    index, pieces = {}, {table: list[Any]() for table in _TYPES}
    for name, array in arrays.items():
        if isinstance(array, list):
            index[name] = ["strings", [len(array)]]
            pieces["strings"].append(array)
        else:
            table: Table = "floats" if array.dtype.kind == "f" else "integers"
            index[name] = [table, list(array.shape)]
            pieces[table].append(array.ravel())
    columns = {
        "floats": convert.from_numpy(np.concatenate([np.zeros(0), *pieces["floats"]])),
        "integers": convert.from_numpy(
            np.concatenate([np.zeros(0, np.int64), *pieces["integers"]])
        ),
        "strings": convert.from_strings(list(chain.from_iterable(pieces["strings"]))),
    }
    if (size := sum(column.nbytes for column in columns.values())) > MAX_MODEL_BYTES:
        raise DecibanError(f"{_too_large(size, 'The ' + content)} Use fewer n-grams or classes.")
    header = {"format": FORMAT, "content": content, "written_by": f"deciban {__version__}"}
    text = json.dumps(header | manifest | {"arrays": index}, allow_nan=False, separators=(",", ":"))
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for name, column in columns.items():
            sink = pa.BufferOutputStream()
            values = pa.Table.from_arrays([column], ["value"])
            options = {"use_dictionary": False, "write_statistics": False}
            pq.write_table(values, sink, compression="zstd", **options)
            archive.writestr(
                zipfile.ZipInfo(f"{name}.parquet"), memoryview(sink.getvalue()).cast("B")
            )


@contextmanager
def read_archive(path: str | os.PathLike[str], content: str) -> Iterator[tuple[Any, Saved]]:
    """The manifest and the arrays. Whatever fails inside the block is reported as damage."""
    name = path_name(path)
    try:
        file = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        sort = DecibanFileNotFoundError if isinstance(error, FileNotFoundError) else DecibanError
        raise sort(
            f"Cannot open the {content} {name!r}: {error.strerror}. Check the path."
        ) from None
    try:
        with file:
            if file.read(4) != b"PK\x03\x04":
                raise _Refused(_not_ours(name, content))
            archive = zipfile.ZipFile(file)
            manifest = _manifest(archive, name, content)
            arrays = _arrays(archive, manifest["arrays"], name)
        yield manifest, Saved(arrays)
    except _Refused as refusal:
        raise DecibanError(str(refusal)) from None
    except Exception as error:
        # Damaged bytes surface as nearly any exception of zipfile, json, Arrow or numpy.
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DecibanError(
            f"The {content} {name!r} is damaged or was edited: {detail[:300] or 'it ends early'}. "
            "Restore it from a copy, or train again."
        ) from error


def _not_ours(name: str, content: str) -> str:
    return f"{name!r} is not a deciban {content}. Give a {SUFFIX} file that training wrote."


def _too_large(size: int, what: str) -> str:
    return (
        f"{what} unpacks to {size / 2**30:,.1f} GiB, and the limit is {MAX_MODEL_BYTES >> 30} GiB."
    )


def _manifest(archive: zipfile.ZipFile, name: str, content: str) -> Any:
    if _MANIFEST not in archive.namelist():
        raise _Refused(_not_ours(name, content))
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_MODEL_BYTES:
        raise _Refused(f"{_too_large(size, repr(name))} Check that it is the right file.")
    stored = all(member.compress_type == zipfile.ZIP_STORED for member in archive.infolist())
    expect(stored, "its zip is compressed")
    manifest = json.loads(archive.read(_MANIFEST))
    version = manifest["format"]
    expect(type(version) is int and version >= 1, f"its format is {version!r}")
    if version > FORMAT:
        raise _Refused(
            f"{name!r} is in format {version}, which is newer than the format {FORMAT} that "
            f"deciban {__version__} reads. Upgrade deciban."
        )
    if manifest["content"] != content:
        raise _Refused(
            f"{name!r} holds a deciban {manifest['content']!r}, where a {content!r} is needed. "
            "Check that it is the right file."
        )
    return manifest


def _arrays(archive: zipfile.ZipFile, listed: Any, name: str) -> Arrays:
    import pyarrow.parquet as pq

    index = msgspec.convert(listed, dict[str, tuple[Table, list[int]]])
    files = {t: pq.ParquetFile(pa.BufferReader(archive.read(f"{t}.parquet"))) for t in _TYPES}
    if (size := sum(map(_unpacked_size, files.values()))) > MAX_MODEL_BYTES:
        raise _Refused(f"{_too_large(size, repr(name))} Check that it is the right file.")
    arrays: Arrays = {}
    for table, file in files.items():
        column = convert.whole(file.read(use_threads=False).column("value"))
        expect(column.type == _TYPES[table] and not column.null_count, f"its {table} are not that")
        dtype = np.float64 if table == "floats" else np.int64
        values = column.to_pylist() if table == "strings" else convert.to_numpy(column, dtype, 0)
        end = 0
        for key, (holder, shape) in index.items():
            if holder == table:
                start, end = end, end + math.prod(shape)
                expect(min(shape, default=0) >= 0 and end <= len(values), f"{key!r} does not fit")
                piece = values[start:end]
                arrays[key] = piece if isinstance(piece, list) else piece.reshape(shape)
        expect(end == len(values), f"its {table} do not match their listed shapes")
    return arrays


def _unpacked_size(file: Any) -> int:
    groups = [file.metadata.row_group(i) for i in range(file.metadata.num_row_groups)]
    # With a dictionary, the stated size would say nothing about the size in memory.
    expect(not any(group.column(0).has_dictionary_page for group in groups), "it has a dictionary")
    return int(sum(max(group.total_byte_size, 8 * group.num_rows) for group in groups))
