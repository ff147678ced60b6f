"""Whatever a caller gives as a table, as a Source."""

import glob
import os
import re
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

from deciban.errors import DecibanError
from deciban.tables.related import Related, with_related
from deciban.tables.source import Options, Source, path_name
from deciban.tables.sources import database, folder, mail
from deciban.tables.sources.file import File, absent, codec, suffix
from deciban.tables.sources.lines import cell_pattern
from deciban.tables.sources.memory import from_memory

_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".sav", ".zsav", ".por", ".dta"], "readstat"),
    ".arff": "arff",
}
_MAGIC = {
    b"PAR1": "parquet",
    **dict.fromkeys([b"PK\x03\x04", b"\xd0\xcf\x11\xe0"], "workbook"),
    **dict.fromkeys([b"$FL2", b"$FL3", b"<stata_dta>"], "readstat"),
}
_FASTTEXT = re.compile(r"\s*(__label__[^\s,;]+[^\S\n]|.*[^\S\n]__label__[^\s,;]+\n)")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_ARFF = re.compile(r"(\s*+%.*+)*+\s*@relation\s", re.IGNORECASE)
_DELIMITERS = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def as_source(X: Any) -> Source:
    """A path, a frame, an Arrow stream, a matrix, or plain lists and dicts, ready to be read."""
    if isinstance(X, Source):
        return X
    if hasattr(type(X), "fetchmany") and not hasattr(X, "__arrow_c_stream__"):
        return database.CursorSource(X)
    return read(X) if isinstance(X, str | os.PathLike) else from_memory(X)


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
        return with_related(as_source(path), related, as_source)
    name = path_name(path, "Pass data in memory straight to fit.")
    if database.is_database(name):
        source: Source = database.DatabaseSource(name, options, query, table)
    elif query or table:
        raise DecibanError(f"{name} is no database. Leave out --query and --table.")
    else:
        source = _open_all(name, options)
    return with_related(source, related, as_source) if related else source


def _open_all(name: str, options: Options) -> Source:
    open_file = partial(_open, options=options)
    if name == "-":
        return open_file(None)
    if os.path.isdir(name):  # noqa: PTH112  Path.is_dir raises for a name that is too long.
        root, paths = Path(name), folder.files_under(Path(name))
        if not paths or not all(_is_shard(path.relative_to(root)) for path in paths):
            if mail.are_mail(paths):
                return mail.MailSource(root, options, paths)
            return folder.FolderSource(root, paths, options)
    elif os.path.exists(name):  # noqa: PTH110
        return open_file(Path(name))
    else:
        root = Path(*takewhile(lambda part: not glob.has_magic(part), Path(name).parts))
        found = [] if "\0" in name else glob.glob(name, recursive=True)  # noqa: PTH207
        if not (paths := [path for path in map(Path, found) if path.is_file()]):
            raise absent(name)
        if mail.are_mail(paths):
            return mail.MailSource(root, options, sorted(paths))
    return folder.ShardedSource(name, root, sorted(paths, key=folder.natural), open_file)


def suffix_format(name: str) -> str | None:
    """The format of table that a file's name promises, if any."""
    return _SUFFIXES.get(suffix(name))


def _is_shard(path: Path) -> bool:
    """Whether a file within a folder is a part of one table, rather than a text of some class."""
    return bool(suffix_format(path.name)) and len(folder.partition(path)) == len(path.parts) - 1


def _format(file: File, options: Options) -> str:
    """By the first bytes if they are a signature, else by the suffix, else by the first lines."""
    if not (start := file.first_bytes()):
        raise file.empty()
    # Many programs export delimited text under the name .xls.
    named = None if suffix(file.name) == ".xls" else suffix_format(file.name)
    if suffix(file.name) in mail.SUFFIXES or (not named and mail.looks_like_mail(start)):
        return "mail"
    _refuse_foreign(file.name, start)
    named = next((format for magic, format in _MAGIC.items() if start.startswith(magic)), named)
    if b"SPSS PORT FILE" in start[:100] and not named:
        return "readstat"
    if named and named in _MAGIC.values():
        return named
    head = file.head(1 << 16)
    if named in ("json", "arff"):
        return named
    if not named and (_JSON.match(head) or _ARFF.match(head)):
        return "json" if _JSON.match(head) else "arff"
    if options.delimiter is None and options.header and _FASTTEXT.match(head):
        return "fasttext"
    return "aligned" if options.delimiter is None and cell_pattern(head) else "delimited"


def _open(path: Path | None, options: Options) -> Source:
    file = File(path, options.encoding)
    format = _format(file, options)
    if options.sheet is not None and format != "workbook":
        raise DecibanError(
            f"{file.name} is not a workbook, so it has no sheets. Leave out --sheet."
        )
    # A format's module is imported when it is needed, since some are slow to load.
    home = "lines" if format in ("aligned", "arff", "fasttext") else format
    module = import_module(f"{__package__}.{home}")
    source: Source = getattr(module, f"{format.title()}Source")(file, options)
    return source


# Formats that are not read, each known by its name and given the line that converts it.
_PANDAS = "In Python, pandas.read_{}(PATH).to_csv('data.csv', index=False) converts it."
_NUMBER = rb"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
_LIBSVM = rb"(?:#.*\n)*+%b(?:,\d+)*+(?: +qid:\d+)?(?:[ \t]+\d+:%b)++[ \t]*(?:#.*|\r)?\n"
_SCIKIT_LEARN = (
    "In Python, NaiveBayes().fit(*sklearn.datasets.load_svmlight_file(PATH)) learns it as "
    "counts. If they are other numbers, pass X.toarray()."
)
# The name of each, its suffixes, how it begins, and the remedy.
_FOREIGN = [
    ("libsvm", "", _LIBSVM % (_NUMBER, _NUMBER), _SCIKIT_LEARN),
    ("SAS", ".sas7bdat .xpt", rb"HEADER RECORD\*{7}", _PANDAS.format("sas")),
    ("Feather", ".feather .arrow", rb"ARROW1\0", _PANDAS.format("feather")),
    ("HDF5", ".h5 .hdf5", rb"\x89HDF", _PANDAS.format("hdf")),
    ("R", ".rds .rdata .rda", rb"(RDX\d\n)?X\n\0", "In R, write.csv(data, 'data.csv') saves it."),
    ("NumPy", ".npy .npz", rb"\x93NUMPY", "In Python, pass numpy.load(PATH) to fit."),
    ("Zstandard", ".zst", rb"\x28\xb5\x2f\xfd", "Unpack it with unzstd."),
    ("Outlook", ".msg .pst .ost", rb"!BDN", "Save the mail as .eml, or convert it with readpst."),
    ("PDF", ".pdf", rb"%PDF-", "Save its text or its table in a file of their own."),
]


def _refuse_foreign(name: str, head: bytes) -> None:
    """Refuse a file that begins as one of these does, or that is named so and is no text."""
    for format, suffixes, beginning, remedy in _FOREIGN:
        if re.match(beginning, head) or (b"\0" in head and suffix(name) in suffixes.split()):
            raise DecibanError(
                f"{name} is in the {format} format, which deciban does not read. "
                + remedy.replace("PATH", repr(name))
            )
