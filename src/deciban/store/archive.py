"""The container of everything that deciban saves: a manifest and named arrays.

It is an uncompressed zip, whose checksums catch damage. The manifest's head is plain, so that any
release can tell the format. Its rest is one zstd member, and the arrays lie end to end in another.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.counts.saved import Arrays, Saved, expect
from deciban.errors import DecibanError, DecibanFileNotFoundError
from deciban.kernels.arrays import byte_lengths
from deciban.tables import arrays as convert
from deciban.tables.atomic import atomic_write
from deciban.tables.limits import MAX_MODEL_BYTES
from deciban.tables.source import path_name
from deciban.version import __version__

FORMAT = 3
SUFFIX = ".deciban"

_HEAD, _REST, _ARRAYS = "manifest.json", "rest.json.zst", "arrays.zst"
_Whole = Literal["u1", "i1", "u2", "i2", "u4", "i4", "i8"]
_Shape = list[Annotated[int, msgspec.Meta(ge=0)]]
_Index = dict[str, tuple[Literal[_Whole, "f8", "strings"], _Shape]]


class _Refused(DecibanError):
    """A file that is turned away for a reason other than damage."""


def write_archive(
    path: str | os.PathLike[str], content: str, manifest: dict[str, Any], arrays: Arrays
) -> None:
    """Write a file that holds a `content`, such as "model". Equal input gives equal bytes."""
    parts = {name: packed(array) for name, array in arrays.items()}
    index = {name: (kind, shape) for name, (kind, shape, _) in parts.items()}
    rest = json.dumps(manifest | {"arrays": index}, allow_nan=False, separators=(",", ":"))
    members = {_REST: rest.encode(), _ARRAYS: b"".join(data for *_, data in parts.values())}
    sizes = {name: len(data) for name, data in members.items()}
    _check_size(f"The {content}", sum(sizes.values()), index)
    head = {"format": FORMAT, "content": content, "written_by": f"deciban {__version__}"}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEAD), json.dumps(head | {"unpacked": sizes}))
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), pa.compress(data, "zstd", asbytes=True))


def packed(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    """An array's narrowest exact type, its shape and its bytes."""
    if not isinstance(array, np.ndarray):
        texts = array if isinstance(array, pa.Array) else convert.from_strings(array)
        lengths = _by_bytes(byte_lengths(texts).astype("<u4"))
        return "strings", (len(texts),), lengths + convert.raw_bytes(texts)
    low, high = array.min(initial=0).item(), array.max(initial=0).item()
    if kinds := [k for k in get_args(_Whole) if np.iinfo(k).min <= low <= high <= np.iinfo(k).max]:
        whole = array.astype(f"<{kinds[0]}")
        # An integer would lose the sign of -0.0.
        if array.dtype.kind != "f" or ((whole == array) & ~np.signbit(array)).all():
            return kinds[0], array.shape, _by_bytes(whole)
    return "f8", array.shape, array.astype("<f8").tobytes()


def _by_bytes(integers: NDArray[Any]) -> bytes:
    """All the lowest bytes, then all the next, and so on. The high ones then pack to little."""
    return integers.ravel().view(np.uint8).reshape(-1, integers.itemsize).T.tobytes()


@contextmanager
def read_archive(path: str | os.PathLike[str], content: str) -> Iterator[tuple[Any, Saved]]:
    """The manifest and the arrays. Whatever fails inside the block is reported as damage."""
    name = repr(path_name(path))
    try:
        file = Path(path_name(path)).open("rb")  # noqa: SIM115
    except OSError as error:
        sort = DecibanFileNotFoundError if isinstance(error, FileNotFoundError) else DecibanError
        raise sort(f"Cannot open the {content} {name}: {error.strerror}. Check the path.") from None
    try:
        with file:
            archive = zipfile.ZipFile(file) if file.read(4) == b"PK\x03\x04" else None
            if archive is None or _HEAD not in archive.namelist():
                remedy = f"Give a {SUFFIX} file that training wrote."
                raise _Refused(f"{name} is not a deciban {content}. {remedy}")
            head = _head(archive, name, content)
            read = _unpacked if "unpacked" in head else _from_parquet
            manifest, arrays = read(archive, head, name)
        yield manifest, Saved(arrays)
    except (_Refused, MemoryError):
        raise
    except Exception as error:
        # Damaged bytes surface as nearly any exception of zipfile, json, Arrow or numpy.
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DecibanError(
            f"The {content} {name} is damaged or was edited: {detail[:300] or 'it ends early'}. "
            "Restore it from a copy, or train again."
        ) from error


def _check_size(name: str, size: int, index: Any = None) -> None:
    """Refuse too many bytes, also where the arrays of an `index` take them only in memory."""
    size = max(size, sum(8 * math.prod(shape) for _, shape in (index or {}).values()))
    if size > MAX_MODEL_BYTES:
        sizes = f"{size / 2**30:,.1f} GiB, and the limit is {MAX_MODEL_BYTES >> 30} GiB"
        raise _Refused(f"{name} unpacks to {sizes}. Train with fewer n-grams or classes.")


def _head(archive: zipfile.ZipFile, name: str, content: str) -> Any:
    _check_size(name, sum(member.file_size for member in archive.infolist()))
    stored = all(member.compress_type == zipfile.ZIP_STORED for member in archive.infolist())
    expect(stored, "its zip is compressed")
    head = json.loads(archive.read(_HEAD))
    version = head["format"]
    expect(type(version) is int and version >= 1, f"its format is {version!r}")
    if version > FORMAT:
        raise _Refused(
            f"{name} is in format {version}, which is newer than the format {FORMAT} that "
            f"deciban {__version__} reads. Upgrade deciban."
        )
    if head["content"] != content:
        raise _Refused(
            f"{name} holds a deciban {head['content']!r}, where a {content!r} is needed. "
            "Check that it is the right file."
        )
    return head


def _unpacked(archive: zipfile.ZipFile, head: Any, name: str) -> tuple[Any, Arrays]:
    sizes = {member: head["unpacked"][member] for member in (_REST, _ARRAYS)}
    _check_size(name, sum(map(abs, sizes.values())))
    rest, data = (pa.decompress(archive.read(one), size, "zstd") for one, size in sizes.items())
    manifest, stream = json.loads(bytes(rest)) | head, pa.BufferReader(data)
    index = msgspec.convert(manifest["arrays"], _Index)
    arrays = {key: _array(stream, kind, shape) for key, (kind, shape) in index.items()}
    expect(stream.tell() == len(data), "its arrays do not match their listed shapes")
    _check_size(name, 0, index)
    return manifest, arrays


def _array(stream: pa.BufferReader, kind: str, shape: list[int]) -> Any:
    """The inverse of `packed`."""
    if kind == "strings":
        ends = np.append(0, _array(stream, "u4", shape).cumsum(dtype=np.int64))
        buffers = [None, pa.py_buffer(ends), stream.read_buffer(int(ends[-1]))]
        texts = pa.Array.from_buffers(pa.large_string(), shape[0], buffers)
        texts.validate(full=True)
        return texts
    n, width = math.prod(shape), int(kind[1])
    raw = np.frombuffer(stream.read_buffer(n * width), np.uint8)
    if kind != "f8" and width > 1:
        raw = np.column_stack(tuple(raw.reshape(width, n)))
    return raw.view(f"<{kind}").reshape(shape)


def _from_parquet(archive: zipfile.ZipFile, manifest: Any, name: str) -> tuple[Any, Arrays]:
    """Formats 1 and 2 have the arrays of each type end to end in a table of one column."""
    import pyarrow.parquet as pq

    types = {"floats": np.float64, "integers": np.int64, "strings": None}
    index = msgspec.convert(manifest["arrays"], dict[str, tuple[str, _Shape]])
    files = {t: pq.ParquetFile(pa.BufferReader(archive.read(f"{t}.parquet"))) for t in types}
    groups = [f.metadata.row_group(i) for f in files.values() for i in range(f.num_row_groups)]
    # With a dictionary, the stated size would say nothing about the size in memory.
    expect(not any(group.column(0).has_dictionary_page for group in groups), "it has a dictionary")
    _check_size(name, sum(max(group.total_byte_size, 8 * group.num_rows) for group in groups))
    arrays: Arrays = {}
    for table, dtype in types.items():
        column, end = convert.whole(files[table].read(use_threads=False).column("value")), 0
        wanted = pa.from_numpy_dtype(dtype) if dtype else pa.large_string()
        expect(column.type == wanted and not column.null_count, f"its {table} are not that")
        for key, shape in ((key, own) for key, (holder, own) in index.items() if holder == table):
            start, end = end, end + math.prod(shape)
            piece = column[start:end]
            arrays[key] = convert.to_numpy(piece, dtype, 0).reshape(shape) if dtype else piece
        expect(end == len(column), f"its {table} do not match their listed shapes")
    return manifest, arrays
