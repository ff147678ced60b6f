"""What a path names: a file of some format, a folder of texts, or the shards of a table."""

import glob
import os
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import chain, takewhile
from pathlib import Path
from types import MappingProxyType
from urllib.parse import unquote

import pyarrow as pa

from deciban.errors import DecibanError, listing
from deciban.tables.arrays import regex
from deciban.tables.names import Finder
from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.sources import mail
from deciban.tables.sources.file import EmptyFileError, File, absent, suffix
from deciban.tables.sources.lines import cell_pattern
from deciban.tables.sources.spool import SpooledSource, string_tables
from deciban.tables.values import UNNAMED, from_values

_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".sav", ".zsav", ".por", ".dta"], "readstat"),
    ".arff": "arff",
}
_MAGIC = {
    "parquet": rb"PAR1",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "readstat": rb"\$FL[23]|<stata_dta>|.{0,86}SPSS PORT FILE",
}
_FASTTEXT = regex(r"\s*(__label__[^\s,;]+[^\S\n]|.*[^\S\n]__label__[^\s,;]+\n)")
_JSON = regex(r'\s*(\[\s*)?\{\s*"')
_ARFF = regex(r"(\s*+%.*+)*+\s*@relation\s", re.IGNORECASE)
_LITTER = regex(
    r"\..*|thumbs\.db|desktop\.ini|__macosx|_success|_(common_)?metadata|_(started|committed)_\d+",
    re.IGNORECASE,
)


def open_path(name: str, options: Options) -> Source:
    """A file, a folder or a pattern, or "-" for standard input."""
    root, is_folder = Path(name), os.path.isdir(name)  # noqa: PTH112  Path raises for a long name.
    if name == "-" or (os.path.exists(name) and not is_folder):  # noqa: PTH110
        return _open(None if name == "-" else root, options)
    if is_folder:
        paths = files_under(root)
    else:
        root = Path(*takewhile(lambda part: not glob.has_magic(part), root.parts))
        found = [] if "\0" in name else glob.glob(name, recursive=True)  # noqa: PTH207
        if not (paths := sorted(path for path in map(Path, found) if path.is_file())):
            raise absent(name)
    are_shards = is_folder and paths and all(_is_shard(path.relative_to(root)) for path in paths)
    if not are_shards and mail.are_mail(paths):
        return mail.MailSource(root, options, paths)
    if is_folder and not are_shards:
        return FolderSource(root, paths, options)
    return ShardedSource(name, root, sorted(paths, key=natural), options)


def suffix_format(name: str) -> str | None:
    """The format of table that a file's name promises, if any."""
    return _SUFFIXES.get(suffix(name))


def _is_shard(path: Path) -> bool:
    """Whether a file within a folder is a part of one table, rather than a text of some class."""
    return bool(suffix_format(path.name)) and len(partition(path)) == len(path.parts) - 1


def _format(file: File, options: Options) -> str:
    """By the first bytes if they are a signature, else by the suffix, else by the first lines."""
    if not (start := file.first_bytes()):
        raise file.empty()
    # Many programs export delimited text under the name .xls.
    named = None if (ending := suffix(file.name)) == ".xls" else _SUFFIXES.get(ending)
    if ending in mail.SUFFIXES or (not named and mail.looks_like_mail(start)):
        return "mail"
    for format, suffixes, beginning, remedy in _FOREIGN:
        if re.match(beginning, start) or (b"\0" in start and ending in suffixes.split()):
            problem = f"{file.name} is in the {format} format, which deciban does not read."
            raise DecibanError(f"{problem} {remedy.replace('PATH', repr(file.name))}")
    named = next((format for format, magic in _MAGIC.items() if re.match(magic, start)), named)
    if named in _MAGIC:
        return named
    head = file.head(1 << 16)
    named = named or ("json" if _JSON.match(head) else "arff" if _ARFF.match(head) else None)
    if named in ("json", "arff"):
        return named
    if options.delimiter is None and options.header and _FASTTEXT.match(head):
        return "fasttext"
    return "aligned" if options.delimiter is None and cell_pattern(head) else "delimited"


def _open(path: Path | None, options: Options) -> Source:
    file = File(path, options.encoding)
    format = _format(file, options)
    if options.sheet is not None and format != "workbook":
        raise DecibanError(f"{file.name} is no workbook, so it has no sheets. Leave out --sheet.")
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
# The name of each, its suffixes unless it is text, how it begins, and the remedy.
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


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The files in a folder and its subfolders, in order, without what systems leave there."""
    try:
        paths = sorted(path for path in folder.iterdir() if not _LITTER.fullmatch(path.name))
    except OSError as error:
        problem = f"Cannot list {folder}: {error.strerror}."
        raise DecibanError(f"{problem} Check its permissions.") from error
    files, above = [], (*above, folder.resolve())
    for path in paths:
        if path.is_file():
            files.append(path)
        elif path.is_dir() and path.resolve() not in above:  # A link could lead in a circle.
            files += files_under(path, above)
    return files


def natural(path: Path) -> tuple[str, Path]:
    """A key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix()), path


class FolderSource(SpooledSource):
    """A row for each file: its `text`, its subfolder as the `label`, and its path as `file`."""

    untyped = True
    kinds = MappingProxyType({"text": "text", "file": "ignore"})
    hint = " The name of each file's subfolder is the column 'label'."

    def __init__(self, folder: Path, paths: list[Path], options: Options) -> None:
        super().__init__(str(folder), options)
        if not paths:
            raise DecibanError(
                f"There are no files in {folder}. Give it a subfolder of text files for each class."
            )
        if 0 < len(loose := [path.name for path in paths if path.parent == folder]) < len(paths):
            note = f"Skipped {listing(loose)} in {folder}, for being in no subfolder."
            self.notes.add(note, lost=True)
            paths = [path for path in paths if path.parent != folder]
        if any(path.suffix == ".parquet" for path in paths):
            raise DecibanError(
                f"The folder {folder} holds Parquet files among others, or in subfolders. To read "
                f"them as one table, pass the pattern '{folder / '**' / '*.parquet'}'."
            )
        self._keep(string_tables((self._row(x, folder) for x in paths), ("text", "label", "file")))

    def _row(self, path: Path, folder: Path) -> tuple[str | None, ...]:
        text, place = File(path, self.options.encoding).read_text(), path.relative_to(folder)
        return text or None, place.parts[0] if place.parts[1:] else None, place.as_posix()


def partition(path: Path) -> dict[str, str | None]:
    """The cells that Hive, Spark and DuckDB keep in the names of folders, such as plan=pro."""
    pairs = (map(unquote, part.split("=", 1)) for part in path.parts[:-1] if "=" in part[1:])
    return {k: None if v in ("", "__HIVE_DEFAULT_PARTITION__", "NULL") else v for k, v in pairs}


class ShardedSource(Source):
    """The first shard gives the columns. The others are opened one at a time, and matched to it."""

    def __init__(self, name: str, root: Path, paths: list[Path], options: Options) -> None:
        super().__init__(name)
        self._paths, self._given = paths, options
        if (first := next(self._shards(0), None)) is None:
            raise EmptyFileError(f"Every file in {name} is empty. Give one with rows in it.")
        self.imitate(first[1])
        self.name, self._first, self._names = name, first, first[1].names
        folders = [partition(path.relative_to(root)) for path in paths]
        keys = dict.fromkeys(key for cells in folders for key in cells if key not in self._names)
        self._partitions = [_typed([cells.get(key) for cells in folders]) for key in keys]
        self.names = [*self._names, *keys]

    def _shards(self, first: int) -> Iterator[tuple[int, Source]]:
        for index in range(first, len(self._paths)):
            try:
                yield index, _open(self._paths[index], self._given)
            except EmptyFileError:
                note = f"Skipped {{n}} empty file{{s}}, such as {self._paths[index]}."
                self.notes.count(("empty", self.name), 1, note, lost=False, part=index)

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        for index, shard in chain([self._first], self._shards(self._first[0] + 1)):
            found = self._match(shard)
            for chunk in shard.chunks():
                absent = pa.nulls(chunk.n_rows)
                columns = [chunk.column(found[n]) if n in found else absent for n in self._names]
                columns += [pa.repeat(cells[index], chunk.n_rows) for cells in self._partitions]
                progress = (index + (chunk.progress or 0)) / len(self._paths)
                yield Chunk(table(columns, self.names), start, progress)
                start += chunk.n_rows
            self.notes.absorb(shard.notes)

    def _match(self, shard: Source) -> dict[str, int]:
        if not self.named and len(shard.names) != len(self._names):
            raise DecibanError(
                f"There are {len(shard.names):,} columns in {shard.name}, but {len(self._names):,} "
                f"in the first file of {self.name}. Give every file the same columns."
            )
        wanted = [n for n in self._names if not n.startswith(UNNAMED) or n in shard.names]
        hint = f" Every file in {self.name} must have the columns of the first."
        positions = Finder(shard.names, shard.name).find_all(wanted, hint)
        taken = {shard.names[at] for at in positions.values()}
        if extra := [n for n in shard.names if n not in taken and not n.startswith(UNNAMED)]:
            note = f"Left out {listing(extra)}, which the first file in {self.name} does not have."
            self.notes.add(note, lost=True)
        return positions


def _typed(cells: list[str | None]) -> pa.Array:
    """Integers come back as the integers that were written, so that labels keep their type."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", cell) for cell in cells if cell):
        return from_values([cell and int(cell) for cell in cells])
    return from_values(cells)
