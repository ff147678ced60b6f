"""Texts with names, whose authors need not be known."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from deciban.authorship.corpus import Corpus, as_list, as_texts
from deciban.authorship.files import FilePath, read_disputed
from deciban.authorship.passages import has_words
from deciban.errors import DecibanError, listing
from deciban.tables import Notes
from deciban.tables.strings import spell


def read_texts(
    paths: Iterable[FilePath],
    encoding: str = "utf-8",
    text_column: str = "text",
    leave_out: Iterable[FilePath] = (),
) -> Corpus:
    """Every text of files, folders and tables, with the author that a folder's layout implies."""
    notes, texts, authors, works = Notes(), [], [], []
    taken: dict[Path, str] = {}
    passed_over = [Path(other).resolve() for other in leave_out]
    for path in map(Path, paths):
        for name, text in read_disputed([path], notes, encoding, text_column).items():
            if (file := Path(name).resolve()) in taken:
                continue
            if any(map(file.is_relative_to, passed_over)):
                notes.count(
                    "disputed", 1, "Left {n} disputed file{s} out of the known texts.", False
                )
                continue
            parts = Path(name).relative_to(path).parts if path.is_dir() else (Path(name).name,)
            prefix, mark, _ = parts[0].partition("_")
            is_file = file.is_file()
            work = "/".join(parts[:2]).removesuffix(".txt")
            # Only a folder of chapters is joined, and not two files of one name.
            taken[file] = name if len(parts) < 3 and work in works else work
            texts.append(text)
            works.append(taken[file])
            authors.append(parts[0] if len(parts) > 1 else prefix if mark and is_file else None)
    return Corpus(texts, authors, works, notes)


def named_texts(
    source: Mapping[str, str] | Iterable[str] | Corpus | FilePath, notes: Notes
) -> tuple[list[str], list[Any], list[str]]:
    """The name, the author or None, and the text of each work that has words."""
    if isinstance(source, str | os.PathLike):
        source = read_texts([source])
    elif isinstance(source, Mapping):
        source = Corpus(list(source.values()), [None] * len(source), list(source))
    elif not isinstance(source, Corpus):
        listed = as_list(source, "texts")
        source = Corpus(listed, [None] * len(listed))
    notes.absorb(source.notes)
    texts, authors = as_texts(source.texts, notes), as_list(source.authors, "authors")
    works = [None] * len(texts) if source.works is None else as_list(source.works, "works")
    if not len(texts) == len(authors) == len(works):
        raise DecibanError("The texts, authors and works differ in number. Give one per text.")
    parts: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for number, (text, author, work) in enumerate(zip(texts, authors, works, strict=True), 1):
        parts[spell(author) or None, spell(work) or f"text {number}"].append(text)
    joined = {key: "\n\n".join(some) for key, some in parts.items()}
    kept = {key: text for key, text in joined.items() if has_words(text)}
    if empty := [work for author, work in joined if (author, work) not in kept]:
        notes.add(f"Skipped what has no words in it: {listing(empty)}.", lost=True)
    names = [work for _, work in kept]
    if len(set(names)) < len(names):
        names = [f"{author}/{work}" if author else work for author, work in kept]
    return names, [author for author, _ in kept], list(kept.values())
