"""Known texts with their authors, checked and gathered into works."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np

from deciban.authorship.passages import has_words, plain
from deciban.errors import DecibanError, DecibanTypeError, listing, suggestion
from deciban.kernels.arrays import Ints
from deciban.tables import Notes
from deciban.tables.labels import encode_labels
from deciban.tables.strings import is_missing, spell

_GUTENBERG = re.compile(r"\*\*\* ?(START|END) OF TH(?:E|IS) PROJECT GUTENBERG[^*]*\*\*\*")


@dataclass(frozen=True)
class Corpus:
    """Texts, and the author and work of each. Without `works`, each text is a work of its own."""

    texts: Iterable[str]
    authors: Iterable[Any]
    works: Iterable[Any] | None = None
    notes: Notes = field(default_factory=Notes)

    def only(self, authors: Iterable[Any]) -> "Corpus":
        """The texts of these authors."""
        wanted, present = list(authors), dict.fromkeys(a for a in self.authors if a is not None)
        for author in wanted:
            if author not in present:
                raise DecibanError(f"There is no author {author!r}. {suggestion(author, present)}")

        def kept(values: Iterable[Any]) -> list[Any]:
            return [v for v, author in zip(values, self.authors, strict=True) if author in wanted]

        works = None if self.works is None else kept(self.works)
        return Corpus(kept(self.texts), kept(self.authors), works, self.notes)

    def without(self, authors: Iterable[Any]) -> "Corpus":
        """The texts of all other authors."""
        return replace(self.only(set(self.authors) - {*authors, None}), notes=Notes())


def joined(corpora: list[Corpus]) -> Corpus:
    notes, rows = Notes(), list[tuple[Any, ...]]()
    for corpus in corpora:
        notes.add_up(corpus.notes)
        works = repeat(None) if corpus.works is None else corpus.works
        rows += zip(corpus.texts, corpus.authors, works, strict=False)
    texts, authors, titles = map(list, zip(*rows, strict=True))
    return Corpus(texts, authors, titles, notes)


@dataclass(frozen=True)
class Works:
    """Work i is called `names[i]`, and is by author `authors[i]`.

    Authors are numbered through the candidates, who are the `classes`, and then the `background`.
    """

    texts: list[str]
    names: list[str]
    authors: Ints
    classes: list[Any]
    background: list[Any] = field(default_factory=list)

    def author_names(self) -> list[Any]:
        """Of each work."""
        everybody = self.classes + self.background
        return [everybody[i] for i in self.authors]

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


def gathered(corpus: Corpus, notes: Notes, background: Corpus | None = None) -> Works:
    """Join the texts of each work, leaving out what cannot be learned from."""
    known = _works(corpus, notes)
    if len(known.classes) < (2 if background is None else 1):
        found = f"only by {known.classes[0]!r}" if known.classes else "by nobody"
        skipped = "".join(f" {loss}" for loss in notes.losses())
        raise DecibanError(
            f"Attribution compares two authors or more, and the known texts are {found}. Add "
            f"texts by another candidate, or a background, of the same genre and period.{skipped}"
        )
    if background is not None:
        known = _with_background(known, _works(background, notes), notes)
    _note_namesakes(known.classes + known.background, notes)
    return known


def _with_background(known: Works, others: Works, notes: Notes) -> Works:
    """A candidate in the background would be their own rival."""
    candidates, texts = set(map(_bare, known.classes)), set(known.texts)
    pairs = zip(others.author_names(), others.texts, strict=True)
    kept = [_bare(author) not in candidates and text not in texts for author, text in pairs]
    if dropped := [name for name, stays in zip(others.names, kept, strict=True) if not stays]:
        notes.add(f"Left the candidates' own works out of the background: {listing(dropped, 3)}.")
    at = np.flatnonzero(kept)
    codes, authors = np.unique(others.authors[at], return_inverse=True)
    if not len(codes):
        raise DecibanError(
            "The background has no works by anybody but the candidates. "
            "Give it works by other authors, of the same genre and period."
        )
    return Works(
        known.texts + [others.texts[i] for i in at],
        known.names + [others.names[i] for i in at],
        np.concatenate([known.authors, len(known.classes) + authors]),
        known.classes,
        [others.classes[code] for code in codes],
    )


def _works(corpus: Corpus, notes: Notes) -> Works:
    notes.add_up(corpus.notes)
    texts = as_texts(corpus.texts, notes)
    authors = as_list(corpus.authors, "authors")
    works = [None] * len(texts) if corpus.works is None else as_list(corpus.works, "works")
    for what, values in ("authors", authors), ("works", works):
        if len(values) != len(texts):
            raise DecibanError(
                f"There are {len(texts):,} texts and {len(values):,} {what}. Give one per text."
            )
    labels = encode_labels([a.strip() if isinstance(a, str) else a for a in authors])
    parts: dict[tuple[int, str], list[str]] = defaultdict(list)
    empty = []
    for number, (text, code, work) in enumerate(zip(texts, labels.codes, works, strict=True), 1):
        name = (spell(work) or "").strip() or f"text {number}"
        if code < 0:
            notes.count("anonymous", 1, "Skipped {n} text{s} without an author.")
        elif has_words(text):
            parts[int(code), name].append(text)
        else:
            empty.append(name)
    if empty:
        notes.add(f"Skipped what has no words in it: {listing(empty)}.", lost=True)
    codes = _in_order({code for code, _ in parts}, labels.values)
    classes = [labels.values[code] for code in codes]
    if gone := [value for value in labels.values if value not in classes]:
        notes.add(f"No text is left for {listing(gone)}, who cannot be named.", lost=True)
    rank = {code: i for i, code in enumerate(codes)}
    whole = {(rank[code], name): "\n\n".join(some) for (code, name), some in parts.items()}
    keys = sorted(_without_copies(whole, notes), key=lambda key: key[0])
    authors_of_works = np.array([author for author, _ in keys], np.int64)
    return Works([whole[key] for key in keys], [n for _, n in keys], authors_of_works, classes)


def _in_order(codes: set[int], labels: list[Any]) -> list[int]:
    try:
        return sorted(codes, key=labels.__getitem__)
    except TypeError as error:
        raise DecibanTypeError(
            f"The authors {listing(labels)} are of mixed types. Give them all as strings."
        ) from error


def _bare(author: Any) -> str:
    return re.sub(r"[\W_]", "", plain(str(author)).casefold())


def _note_namesakes(authors: list[Any], notes: Notes) -> None:
    spellings = defaultdict(list)
    for author in authors:
        spellings[_bare(author)].append(author)
    for some in spellings.values():
        if len(some) > 1:
            notes.add(f"{listing(some)} count as different authors. If they are one, spell it so.")


def _without_copies(works: dict[tuple[int, str], str], notes: Notes) -> list[tuple[int, str]]:
    """A work that is there twice would be recognised when held out, and flatter the model."""
    holders: dict[str, dict[int, str]] = defaultdict(dict)
    kept, copies = [], []
    for (author, name), text in works.items():
        if holders[text].setdefault(author, name) == name:
            kept.append((author, name))
        else:
            copies.append(name)
    if copies:
        notes.add(f"Skipped copies of the same author's other works: {listing(copies)}.", lost=True)
    if shared := [name for some in holders.values() if len(some) > 1 for name in some.values()]:
        notes.add(f"The same text stands under more than one author: {listing(shared)}.")
    return kept
