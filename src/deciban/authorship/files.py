"""Known and disputed texts from folders, text files and tables."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from deciban.authorship.corpus import Corpus
from deciban.errors import DecibanError, DecibanFileNotFoundError, listing
from deciban.tables import Notes, Source, read
from deciban.tables.names import Finder, locate
from deciban.tables.strings import as_text

FilePath: TypeAlias = str | os.PathLike[str]

_TEXTS = ("", ".txt", ".text", ".md")
_TABLES = (".csv", ".tsv", ".gz", ".parquet", ".jsonl", ".ndjson", ".json", ".xlsx", ".xls", ".ods")
_MARKED_UP = (".htm", ".html", ".xml", ".rtf", ".pdf", ".doc", ".docx", ".odt", ".epub")
_NUMBER = re.compile(r"\d+")
_LAYOUT = "Give each author a subfolder of .txt files, or name the files Author_Title.txt."


def read_text(path: Path, encoding: str = "utf-8") -> str:
    if path.suffix.lower() in _MARKED_UP:
        raise DecibanError(f"{path} is not plain text. Save it as a .txt file.")
    remedy = "Name its encoding with --encoding: cp1252 and utf-16 are the usual ones from Windows."
    _existing(path)
    try:
        text = path.read_text(encoding)
    except OSError as error:
        raise DecibanError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise DecibanError(f"Cannot read {path} as {encoding} text. {remedy}") from error
    except LookupError as error:
        raise DecibanError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from error
    if "\0" in text:
        raise DecibanError(f"{path} is not {encoding} text, for it holds zero bytes. {remedy}")
    return text.removeprefix("\ufeff")


def read_corpus(
    path: FilePath | Source,
    *,
    encoding: str = "utf-8",
    author_column: str = "author",
    text_column: str = "text",
    work_column: str | None = None,
    leave_out: Iterable[FilePath] = (),
) -> Corpus:
    """Read a folder with a subfolder per author, or a table with a text in each row.

    In an author's folder, a file is a work, and so is a folder of chapters. A table's works are in
    `work_column`, or in a column called "work". `leave_out` names files and folders to pass over.
    """
    if not isinstance(path, Source) and _existing(Path(path)).is_dir():
        return _folder(Path(path), encoding, [Path(other).resolve() for other in leave_out])
    source = path if isinstance(path, Source) else read(path, encoding=encoding)
    work_column = work_column or _if_present(source, "work")
    texts, authors, works = _columns(source, text_column, author_column, work_column)
    if works is None:
        source.notes.add(
            f"Each row of {source.name} is taken as a whole work. If rows are parts of longer "
            "works, name the column of their titles with --work-column, or results will flatter."
        )
    return Corpus(texts, authors, works, source.notes)


def read_disputed(
    paths: Iterable[FilePath], notes: Notes, encoding: str = "utf-8", text_column: str = "text"
) -> dict[str, str]:
    """Each text by name: text files, the text files in folders, and the rows of tables."""
    texts = {}
    for path in map(Path, paths):
        if _existing(path).is_dir():
            found = {str(file): read_text(file, encoding) for file in _text_files(path, notes)}
        elif path.suffix.lower() in _TABLES:
            source = read(path, encoding=encoding)
            cells = _columns(source, text_column)[0]
            found = {f"{path}, row {row}": cell or "" for row, cell in enumerate(cells, 1)}
            notes.absorb(source.notes)
        else:
            found = {str(path): read_text(path, encoding)}
        if not found:
            raise DecibanError(f"There are no texts in {path}. Save each as a .txt file.")
        texts.update(found)
    return texts


def _existing(path: Path) -> Path:
    if not path.exists():
        raise DecibanFileNotFoundError(f"There is no file or folder {path}. Check the path.")
    return path


def _if_present(source: Source, name: str) -> str | None:
    return None if Finder(source.names, source.name).find(name) is None else name


def _columns(source: Source, *names: str | None) -> list[Any]:
    positions = [None if name is None else locate(source, name) for name in names]
    table = source.to_arrow()
    return [None if at is None else as_text(table.column(at)).to_pylist() for at in positions]


def _text_files(folder: Path, notes: Notes) -> list[Path]:
    files: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_unreadable, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for file in (Path(parent, name) for name in names if not name.startswith(".")):
            (files if file.suffix.lower() in _TEXTS else others).append(file)
    if others:
        skipped = listing(sorted(map(str, others)), most=3)
        notes.add(f"Skipped what is not a .txt file: {skipped}.", lost=True)
    # Chapter 2 comes before chapter 10.
    return sorted(files, key=lambda file: (_NUMBER.sub(lambda n: n[0].zfill(20), str(file)), file))


def _unreadable(error: OSError) -> None:
    raise DecibanError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _folder(folder: Path, encoding: str, leave_out: list[Path]) -> Corpus:
    notes = Notes()
    every = _text_files(folder, notes)
    files = [file for file in every if not any(map(file.resolve().is_relative_to, leave_out))]
    notes.count(
        "disputed",
        len(every) - len(files),
        "Left {n} disputed file{s} out of the known texts.",
        lost=False,
    )
    places = {file: file.relative_to(folder).parts for file in files}
    authors = {file: parts[0] for file, parts in places.items() if len(parts) > 1}
    authors = authors or {file: file.stem.split("_")[0] for file in files if "_" in file.stem[1:]}
    if not authors:
        found = "".join(f" {loss}" for loss in notes.losses())
        raise DecibanError(f"There are no texts of known authors in {folder}. {_LAYOUT}{found}")
    if loose := [file.name for file in files if file not in authors]:
        notes.add(f"Skipped files of no author: {listing(loose, most=3)}. {_LAYOUT}", lost=True)
    texts = [read_text(file, encoding) for file in authors]
    works = ["/".join(places[file][:2]) for file in authors]
    return Corpus(texts, list(authors.values()), works, notes)
