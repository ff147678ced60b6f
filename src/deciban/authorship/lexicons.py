"""Word lists and systemic functional trees, read into one form: each feature's phrases."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from deciban.authorship.corpus import FilePath, read_text
from deciban.authorship.passages import cut
from deciban.errors import DecibanError

# Each feature's name, and the phrases that count towards it, as tokens joined by spaces.
Lexicon: TypeAlias = dict[str, list[str]]

_DATA = Path(__file__).parent / "data"


def function_words(source: FilePath | Iterable[str] | None = None) -> Lexicon:
    """A feature per entry of a list, or of a file with commas or line ends between entries."""
    entries = _entries(_DATA / "function-words.txt" if source is None else source)
    lexicon = {phrase: [phrase] for phrase in entries}
    if not lexicon:
        raise DecibanError("The list of function words is empty. Give one word a line.")
    return lexicon


def stop_words(source: FilePath | Iterable[str]) -> list[str]:
    """Every word of a list or a file."""
    return sorted({word for phrase in _entries(source) for word in phrase.split(" ")})


def pronouns() -> dict[str, list[str]]:
    """By language."""
    lines = [line.partition(":") for _, line in _lines(_DATA / "pronouns.txt")]
    return {language: words.split() for language, _, words in lines}


def _entries(source: FilePath | Iterable[str]) -> list[str]:
    if isinstance(source, str | os.PathLike):
        source = [entry for _, line in _lines(source) for entry in line.split(",")]
    return _phrases(list(source))


def trees(path: FilePath | None = None) -> Lexicon:
    """A feature per node of an indented outline, holding every phrase at or below the node."""
    path = path or _DATA / "systemic-trees.txt"
    lexicon: Lexicon = {}
    ancestors: list[tuple[int, str]] = []
    for number, line in _lines(path):
        label, _, entries = line.strip().partition(":")
        indent = len(line) - len(line.lstrip())
        ancestors = [node for node in ancestors if node[0] < indent]
        name = f"{ancestors[-1][1]}/{label.strip()}" if ancestors else label.strip()
        if name in lexicon:
            raise DecibanError(f"{path}, line {number}: the node {name!r} is there twice.")
        lexicon[name] = []
        ancestors.append((indent, name))
        phrases = _phrases(entries.split(","))
        for _, node in ancestors:
            lexicon[node] += [phrase for phrase in phrases if phrase not in lexicon[node]]
    bare = [name for name, phrases in lexicon.items() if not phrases]
    if bare or not lexicon:
        found = f"the node {bare[0]!r} has no words under it" if bare else "there are no nodes"
        raise DecibanError(f"{path}: {found}. Write each leaf as 'name: word, other words'.")
    return lexicon


def _lines(path: FilePath) -> list[tuple[int, str]]:
    lines = enumerate(read_text(Path(path)).splitlines(), 1)
    return [(n, line.expandtabs()) for n, line in lines if line.strip()[:1] not in ("", "#")]


def _phrases(entries: list[str]) -> list[str]:
    """The entries as they would be found in a text."""
    found = cut(entries, 1_000_000)
    bounds = zip(found.starts, found.starts[1:], strict=False)
    return list(dict.fromkeys(" ".join(found.words[i] for i in found.ids[a:b]) for a, b in bounds))
