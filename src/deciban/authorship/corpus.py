"""Texts with their authors: read from folders and tables, checked, and gathered into works."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby, repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deciban.authorship.passages import has_words, plain
from deciban.errors import DecibanError, DecibanTypeError, listing, suggestion
from deciban.kernels.arrays import Ints
from deciban.tables import Notes, Source, read
from deciban.tables.labels import encode_labels
from deciban.tables.names import Finder, locate
from deciban.tables.sources.file import File
from deciban.tables.sources.paths import files_under, natural, suffix_format
from deciban.tables.values import as_text, is_missing, spell

FilePath: TypeAlias = str | os.PathLike[str]
#: Texts, by the author and the name of their work.
ByWork: TypeAlias = dict[tuple[Any, str], str]

_TEXTS = ("", ".txt", ".text", ".md")
_MARKED_UP = (".htm", ".html", ".xml", ".rtf", ".pdf", ".doc", ".docx", ".odt", ".epub")
_LAYOUT = "Give each author a subfolder of .txt files, or name the files Author_Title.txt."
_GUTENBERG = re.compile(r"\*\*\* ?(START|END) OF TH(?:E|IS) PROJECT GUTENBERG[^*]*\*\*\*")


class _Text(NamedTuple):
    """The author and the work are None where none is given. `place` is a file, or a row of one."""

    text: str
    author: Any
    work: Any
    place: str = ""


@dataclass(frozen=True)
class Corpus:
    """Texts, and the author and work of each. Without `works`, each text is a work of its own."""

    texts: Iterable[str]
    authors: Iterable[Any]
    works: Iterable[Any] | None = None
    notes: Notes = field(default_factory=Notes)

    def _rows(self) -> list[_Text]:
        texts, authors = as_list(self.texts, "texts"), as_list(self.authors, "authors")
        works = [None] * len(texts) if self.works is None else as_list(self.works, "works")
        for what, values in ("authors", authors), ("works", works):
            if len(values) != len(texts):
                raise DecibanError(
                    f"There are {len(texts):,} texts and {len(values):,} {what}. Give one per text."
                )
        return list(map(_Text, texts, authors, works))

    def only(self, authors: Iterable[Any]) -> "Corpus":
        """The texts of these authors."""
        wanted, present = list(authors), dict.fromkeys(a for a in self.authors if a is not None)
        for author in wanted:
            if author not in present:
                raise DecibanError(f"There is no author {author!r}. {suggestion(author, present)}")
        return _corpus([row for row in self._rows() if row.author in wanted], self.notes)

    def without(self, authors: Collection[Any]) -> "Corpus":
        """The texts of all other authors."""
        return _corpus([row for row in self._rows() if row.author not in (*authors, None)], Notes())


Known: TypeAlias = Iterable[str] | Corpus | FilePath | Source
Background: TypeAlias = tuple[Iterable[Any], ...] | Corpus | FilePath | Source


def joined(corpora: list[Corpus]) -> Corpus:
    notes = Notes()
    for corpus in corpora:
        notes.add_up(corpus.notes)
    return _corpus([row for corpus in corpora for row in corpus._rows()], notes)


def read_text(path: Path, encoding: str = "utf-8") -> str:
    if path.suffix.lower() in _MARKED_UP:
        raise DecibanError(f"{path} is not plain text. Save it as a .txt file.")
    return File(path, encoding).read_text()


@dataclass(frozen=True)
class Reader:
    """Reads text files, folders of them, and tables with these columns, but not `leave_out`."""

    encoding: str = "utf-8"
    author_column: str = "author"
    text_column: str = "text"
    work_column: str | None = None
    leave_out: Iterable[FilePath] = ()

    def known(self, path: FilePath | Source) -> Corpus:
        """The texts of a folder or a table that gives their authors."""
        notes = Notes()
        if isinstance(path, Source) or not Path(path).is_dir():
            source = path if isinstance(path, Source) else read(path, encoding=self.encoding)
            locate(source, self.author_column)
            texts = self._rows(source, notes)
            if not any(text.work for text in texts):
                notes.add(
                    f"Each row of {source.name} is taken as a whole work. If rows are parts of "
                    "longer works, name the column of their titles with --work-column, or results "
                    "will flatter."
                )
            return _corpus(texts, notes)
        texts = self._folder(Path(path), notes)
        if not any(text.author for text in texts):
            found = "".join(f" {loss}" for loss in notes.losses())
            raise DecibanError(f"There are no texts of known authors in {path}. {_LAYOUT}{found}")
        if loose := [text.work for text in texts if not text.author]:
            notes.add(f"Skipped files of no author: {listing(loose, most=3)}. {_LAYOUT}", lost=True)
        return _corpus([text for text in texts if text.author], notes)

    def disputed(self, paths: Iterable[FilePath], notes: Notes) -> dict[str, str]:
        """Each text, by its place."""
        return {text.place: text.text for path in paths for text in self._texts(Path(path), notes)}

    def everything(self, paths: Iterable[FilePath]) -> Corpus:
        """Every text once, with its author where the layout or a column gives one."""
        notes, found = Notes(), dict[Path, _Text]()
        for path in map(Path, paths):
            taken = {(text.author, text.work) for text in found.values()}
            for text in self._texts(path, notes):
                row = f"{text.author or path.name}, {text.place.rpartition(', ')[2]}"
                work = text.work.removesuffix(".txt") if text.work else row
                # Works of one name from different paths are not chapters of one work.
                work = f"{path}: {work}" if (text.author, work) in taken else work
                found.setdefault(Path(text.place).resolve(), text._replace(work=work))
        return _corpus(list(found.values()), notes)

    def _texts(self, path: Path, notes: Notes) -> list[_Text]:
        if path.is_dir():
            texts = self._folder(path, notes)
        elif suffix_format(path.name) or path.suffix.lower() == ".gz":
            texts = self._rows(read(path, encoding=self.encoding), notes)
        else:
            texts = [_Text(read_text(path, self.encoding), _prefix(path), path.name, str(path))]
        if not texts:
            raise DecibanError(f"There are no texts in {path}. Save each as a .txt file.")
        return texts

    def _rows(self, source: Source, notes: Notes) -> list[_Text]:
        finder = Finder(source.names, source.name)
        columns = [
            locate(source, self.text_column),
            finder.find(self.author_column),
            locate(source, self.work_column) if self.work_column else finder.find("work"),
        ]
        table = source.to_arrow()
        notes.absorb(source.notes)
        cells = [repeat(None) if i is None else as_text(table[i]).to_pylist() for i in columns]
        return [
            _Text(text or "", author, work, f"{source.name}, row {row}")
            for row, (text, author, work) in enumerate(zip(*cells, strict=False), 1)
        ]

    def _folder(self, folder: Path, notes: Notes) -> list[_Text]:
        every = sorted(files_under(folder), key=natural)
        if others := [str(file) for file in every if file.suffix.lower() not in _TEXTS]:
            notes.add(f"Skipped what is not a .txt file: {listing(others, most=3)}.", lost=True)
        every = [file for file in every if file.suffix.lower() in _TEXTS]
        left = [Path(other).resolve() for other in self.leave_out]
        files = [file for file in every if not any(map(file.resolve().is_relative_to, left))]
        message = "Left {n} disputed file{s} out of the known texts."
        notes.count("disputed", len(every) - len(files), message, lost=False)
        has_subfolders, texts = any(file.parent != folder for file in files), []
        for file in files:
            parts = file.relative_to(folder).parts
            author = parts[0] if parts[1:] else None if has_subfolders else _prefix(file)
            text = read_text(file, self.encoding)
            texts.append(_Text(text, author, "/".join(parts[:2]), str(file)))
        return texts


def _prefix(file: Path) -> str | None:
    """The author in a name such as Austen_Emma.txt."""
    return file.stem.split("_")[0] if "_" in file.stem[1:] else None


def _corpus(texts: list[_Text], notes: Notes) -> Corpus:
    authors, works = [text.author for text in texts], [text.work for text in texts]
    return Corpus([text.text for text in texts], authors, works, notes)


def read_corpus(path: FilePath | Source, **options: Any) -> Corpus:
    """Read a folder with a subfolder per author, or a table with a text in each row.

    In an author's folder, a file is a work, and so is a folder of chapters. The options are the
    `encoding`, files and folders to `leave_out`, and a table's `author_column`, `text_column` and
    `work_column`, which are otherwise those called "author", "text" and "work".
    """
    return Reader(**options).known(path)


@dataclass(frozen=True)
class Works:
    """Work i is called `names[i]`, and is by author `authors[i]`.

    Authors are numbered through the candidates, who are the `classes`, and then the `background`.
    """

    texts: list[str]
    names: list[str]
    authors: Ints
    classes: list[Any]
    background: list[Any]

    def lone_authors(self) -> list[Any]:
        """The candidates with a single work."""
        return [c for c, n in zip(self.classes, np.bincount(self.authors), strict=False) if n == 1]


def as_list(values: Any, what: str) -> list[Any]:
    is_frame = getattr(values, "ndim", 1) != 1 or hasattr(type(values), "columns")
    if is_frame or isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise DecibanTypeError(
            f"{what} cannot be of type {type(values).__name__}. Pass a list, even for one text."
        )
    cells = values.to_pylist() if hasattr(values, "to_pylist") else values
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]


def as_texts(values: Any, notes: Notes) -> list[str]:
    """Strings, with gaps as empty ones and without Project Gutenberg's header and licence."""
    texts = []
    for number, value in enumerate(as_list(values, "texts"), 1):
        if not isinstance(value, str) and not is_missing(value):
            raise DecibanTypeError(
                f"Text {number} is of type {type(value).__name__}. Pass each text as a string."
            )
        text = value if isinstance(value, str) else ""
        marks = {match[1]: match for match in _GUTENBERG.finditer(text)}
        if marks:
            notes.count("licence", 1, "Cut Project Gutenberg's notices from {n} text{s}.", False)
            start, end = marks.get("START"), marks.get("END")
            text = text[start.end() if start else 0 : end.start() if end else None]
        texts.append(text)
    return texts


def _as_corpus(texts: Any, authors: Any = None, works: Any = None) -> Corpus:
    if not isinstance(texts, Corpus | Source | str | os.PathLike):
        if authors is None:
            raise DecibanError(
                "The texts have no authors. Pass one for each: fit(texts, authors). A background "
                "needs its authors too: background=(texts, authors)."
            )
        return Corpus(texts, authors, works)
    if authors is not None or works is not None:
        raise DecibanTypeError(
            "Authors and works go with a list of texts. Pass a folder or a table alone, "
            "or name its columns in read_corpus."
        )
    return texts if isinstance(texts, Corpus) else read_corpus(texts)


def as_works(texts: Known, authors: Any, works: Any, background: Any, notes: Notes) -> Works:
    """The arguments of `Attributor.fit` as whole works, without what cannot be learned from."""
    is_listed = isinstance(background, tuple | list) and len(background) in (2, 3)
    if is_listed and not isinstance(background[0], str):
        background = Corpus(*background)
    known = _signed_works(_as_corpus(texts, authors, works), notes)
    classes = _authors_in_order(known)
    if len(classes) < (2 if background is None else 1):
        found = f"only by {classes[0]!r}" if classes else "by nobody"
        skipped = "".join(f" {loss}" for loss in notes.losses())
        raise DecibanError(
            f"Attribution compares two authors or more, and the known texts are {found}. Add "
            f"texts by another candidate, or a background, of the same genre and period.{skipped}"
        )
    others = {} if background is None else _rivals(_as_corpus(background), known, notes)
    outsiders, every = _authors_in_order(others), known | others
    for _, same in groupby(sorted(classes + outsiders, key=_bare), _bare):
        if len(some := list(same)) > 1:
            notes.add(f"{listing(some)} count as different authors. If they are one, spell it so.")
    rank = {author: i for i, author in enumerate(classes + outsiders)}
    keys = sorted(every, key=lambda key: rank[key[0]])
    codes = np.array([rank[author] for author, _ in keys], np.int64)
    return Works([every[key] for key in keys], [n for _, n in keys], codes, classes, outsiders)


def _rivals(background: Corpus, known: ByWork, notes: Notes) -> ByWork:
    """The background without the candidates, who would be their own rivals."""
    others = _signed_works(background, notes)
    candidates, texts = {_bare(author) for author, _ in known}, set(known.values())
    own = [key for key in others if _bare(key[0]) in candidates or others[key] in texts]
    if len(own) == len(others):
        raise DecibanError(
            "The background has no works by anybody but the candidates. "
            "Give it works by other authors, of the same genre and period."
        )
    if dropped := [name for _, name in own]:
        notes.add(f"Left the candidates' own works out of the background: {listing(dropped, 3)}.")
    return {key: text for key, text in others.items() if key not in own}


def whole_works(corpus: Corpus, notes: Notes) -> ByWork:
    """The text of each work that has words. Its author may be None."""
    notes.add_up(corpus.notes)
    rows = corpus._rows()
    texts = as_texts([row.text for row in rows], notes)
    labels = encode_labels([a.strip() if isinstance(a, str) else a for _, a, *_ in rows])
    parts: dict[tuple[Any, str], list[str]] = defaultdict(list)
    empty = []
    for number, (text, code, row) in enumerate(zip(texts, labels.codes, rows, strict=True), 1):
        name = (spell(row.work) or "").strip() or f"text {number}"
        if has_words(text):
            parts[labels.values[code] if code >= 0 else None, name].append(text)
        else:
            empty.append(name)
    if empty:
        notes.add(f"Skipped what has no words in it: {listing(empty)}.", lost=True)
    left = {None, *(author for author, _ in parts)}
    if gone := [value for value in labels.values if value not in left]:
        notes.add(f"No text is left for {listing(gone)}, who cannot be named.", lost=True)
    return {key: "\n\n".join(some) for key, some in parts.items()}


def _authors_in_order(works: ByWork) -> list[Any]:
    authors = dict.fromkeys(author for author, _ in works)
    try:
        return sorted(authors)
    except TypeError as error:
        raise DecibanTypeError(
            f"The authors {listing(authors)} are of mixed types. Give them all as strings."
        ) from error


def _bare(author: Any) -> str:
    return re.sub(r"[\W_]", "", plain(str(author)).casefold())


def _signed_works(corpus: Corpus, notes: Notes) -> ByWork:
    """The works that have an author, each once. A copy would be recognised when held out."""
    holders: dict[str, dict[Any, str]] = defaultdict(dict)
    kept, copies = {}, []
    for (author, name), text in whole_works(corpus, notes).items():
        if author is None:
            notes.count("anonymous", 1, "Skipped {n} text{s} without an author.")
        elif holders[text].setdefault(author, name) == name:
            kept[author, name] = text
        else:
            copies.append(name)
    if copies:
        notes.add(f"Skipped copies of the same author's other works: {listing(copies)}.", lost=True)
    if shared := [name for some in holders.values() if len(some) > 1 for name in some.values()]:
        notes.add(f"The same text stands under more than one author: {listing(shared)}.")
    return kept
