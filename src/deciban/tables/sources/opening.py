"""A path as a Source."""

import glob
import io
import os
import re
from functools import partial
from pathlib import Path

from deciban.errors import DecibanError, DecibanFileNotFoundError
from deciban.tables.paths import path_name
from deciban.tables.source import Options, Source
from deciban.tables.sources.arff import ArffSource
from deciban.tables.sources.delimited import DelimitedSource
from deciban.tables.sources.file import File
from deciban.tables.sources.folder import FolderSource, visible
from deciban.tables.sources.json import JsonSource
from deciban.tables.sources.shards import ShardedSource

_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".arff": "arff",
}
_MAGIC = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_ARFF = re.compile(r"(\s*+%.*+)*+\s*@relation\s", re.IGNORECASE)
_DELIMITER_NAMES = {
    "\\t": "\t",
    "tab": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}


def read(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool = True,
    delimiter: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> Source:
    """Open a file, a folder, a pattern such as "part-*.csv", or "-" for standard input.

    `sheet` is the name of a workbook's sheet, or its position from 0. Without a `header`, columns
    are called "0", "1" and so on. `decimal` ("." or ",") and `day_first` settle cells such as
    1,234 and 01/02/2024 in columns whose other cells do not.
    """
    name = path_name(path, "Pass data in memory straight to fit.")
    delimiter = delimiter and _DELIMITER_NAMES.get(delimiter, delimiter)
    options = _checked(Options(encoding, sheet, bool(header), delimiter, decimal, day_first))
    if path == "-":
        return _open(None, options)
    if os.path.isdir(name):  # noqa: PTH112  Path.is_dir raises for a name that is too long.
        shards = sorted(visible(Path(name)), key=lambda path: _natural(path.name))
        if not shards or not all(_suffix_format(shard.name) for shard in shards):
            return FolderSource(Path(name), options)
    elif os.path.exists(name):  # noqa: PTH110
        return _open(Path(name), options)
    else:
        shards = _matches(name)
    return ShardedSource(name, shards, partial(_open, options=options))


def _checked(options: Options) -> Options:
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise DecibanError(
            f"There is no encoding called {options.encoding!r}. "
            "Give --encoding a name such as utf-8, cp1252, latin-1 or utf-16."
        ) from error
    mark = options.delimiter
    if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
        raise DecibanError(
            f"The delimiter cannot be {mark!r}. Give --delimiter one ASCII character, or 'tab'."
        )
    if options.decimal not in (None, ".", ","):
        raise DecibanError(f"The decimal mark cannot be {options.decimal!r}. Give '.' or ','.")
    return options


def _matches(pattern: str) -> list[Path]:
    found = [] if "\0" in pattern else glob.glob(pattern, recursive=True)  # noqa: PTH207
    if paths := [Path(name) for name in sorted(found, key=_natural) if Path(name).is_file()]:
        return paths
    if "://" in pattern:
        raise DecibanFileNotFoundError(f"{pattern} is an address, not a file. Download it first.")
    shown = pattern if len(pattern) < 300 else pattern[:100] + "..."
    what = "No file matches" if "*" in pattern else "There is no file"
    raise DecibanFileNotFoundError(f"{what} {shown!r}. Check the path.")


def _natural(name: str) -> list[str]:
    """A key that puts part-2 before part-10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def _suffix_format(name: str) -> str | None:
    return _SUFFIXES.get(Path(re.sub(r"\.(gz|bz2|xz)$", "", name.lower())).suffix)


def _format(file: File, encoding: str) -> str:
    """By the first bytes if they are a signature, else by the suffix, else by the first line."""
    with file.open() as stream:
        magic = stream.read(4)
    if not magic:
        raise file.empty()
    named = _MAGIC.get(magic) or _suffix_format(file.name)
    # Many programs export delimited text under the name .xls.
    if named and (magic in _MAGIC or not file.name.lower().endswith(".xls")):
        return named
    with file.text(encoding) as text:
        head = text.read(1 << 16)
    return "json" if _JSON.match(head) else "arff" if _ARFF.match(head) else "delimited"


def _open(path: Path | None, options: Options) -> Source:
    file = File(path)
    format = _format(file, options.encoding)
    if format == "workbook":
        from deciban.tables.sources.workbook import read_workbook

        return read_workbook(file, options)
    if options.sheet is not None:
        raise DecibanError(
            f"{file.name} is not a workbook, so it has no sheets. Leave out --sheet."
        )
    if format == "parquet":
        from deciban.tables.sources.parquet import ParquetSource

        return ParquetSource(file, options)
    if format == "delimited":
        return DelimitedSource(file, options)
    return (JsonSource if format == "json" else ArffSource)(file, options)
