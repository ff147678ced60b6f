"""Known and disputed texts from folders, text files and tables."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from deciban.authorship.corpus import Corpus
from deciban.errors import DecibanError, listing
from deciban.tables import Notes, Source, read
from deciban.tables.names import Finder, locate
from deciban.tables.sources.file import File
from deciban.tables.sources.folder import files_under, natural
from deciban.tables.sources.opening import suffix_format
from deciban.tables.strings import as_text

FilePath: TypeAlias = str | os.PathLike[str]

_TEXTS = ("", ".txt", ".text", ".md")
_MARKED_UP = (".htm", ".html", ".xml", ".rtf", ".pdf", ".doc", ".docx", ".odt", ".epub")
_LAYOUT = "Give each author a subfolder of .txt files, or name the files Author_Title.txt."


def read_text(path: Path, encoding: str = "utf-8") -> str:
    if path.suffix.lower() in _MARKED_UP:
        raise DecibanError(f"{path} is not plain text. Save it as a .txt file.")
    return File(path, encoding).read_text()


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
    if not isinstance(path, Source) and Path(path).is_dir():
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
        if path.is_dir():
            found = {str(file): read_text(file, encoding) for file in _text_files(path, notes)}
        elif suffix_format(path.name) or path.suffix.lower() == ".gz":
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


def _if_present(source: Source, name: str) -> str | None:
    return None if Finder(source.names, source.name).find(name) is None else name


def _columns(source: Source, *names: str | None) -> list[Any]:
    positions = [None if name is None else locate(source, name) for name in names]
    table = source.to_arrow()
    return [None if at is None else as_text(table.column(at)).to_pylist() for at in positions]


def _text_files(folder: Path, notes: Notes) -> list[Path]:
    files = sorted(files_under(folder), key=natural)
    if others := [str(file) for file in files if file.suffix.lower() not in _TEXTS]:
        notes.add(f"Skipped what is not a .txt file: {listing(others, most=3)}.", lost=True)
    return [file for file in files if file.suffix.lower() in _TEXTS]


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
