r"""Sums over tokens as plain tables, and the tokeniser as one regular expression.

Engines lack \p{L}, or know different versions of Unicode, so every range is written in full.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from deciban.counts import Tokeniser
from deciban.forms import TokenSum
from deciban.kernels import tokens
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.tokens import ALONE, COMPATIBLE, INVISIBLE, SPACE, Mode, plain_form

#: How an engine's regular expressions write one code point.
Escape = Callable[[int], str]

#: What `str.strip` removes, and so what is trimmed from a level.
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001))))


def braced(point: int) -> str:
    """The escape of RE2 and of Java."""
    return rf"\x{{{point:x}}}"


@cache
def _all() -> str:
    return "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))


@cache
def members(inside: str) -> str:
    """The characters of a class, given in the syntax of the regex module."""
    import regex

    return "".join(regex.findall(f"[{inside}]+", _all(), regex.VERSION1))


def capitals(words: Iterable[str]) -> tuple[str, str]:
    """The characters whose lower case occurs in some word, and those lower cases.

    No others need changing, since a word that holds one is unknown either way.

    >>> capitals(["aσ"])
    ('AΣ', 'aσ')
    """
    alphabet = set("".join(words))
    pairs = {upper: lower for upper, lower in _lower_cases().items() if lower in alphabet}
    return "".join(pairs), "".join(pairs.values())


@cache
def _lower_cases() -> dict[str, str]:
    """Each character that the tokeniser lower-cases, and what it becomes."""
    return {a: b for a, b in zip(_all(), tokens.arrow_lower(_all()), strict=True) if a != b}


@cache
def plain_forms() -> dict[str, str]:
    """Each visible character that tokeniser 2 reads as something else, and what that is."""
    found = members(f"{COMPATIBLE}--[{INVISIBLE}]")
    return {c: plain_form(c) for c in found if plain_form(c) != c}


def ranges(characters: str, escape: Escape) -> str:
    r"""The inside of a class of these characters.

    >>> print(ranges("cab_", braced))
    \x{5f}\x{61}-\x{63}
    """
    points = np.unique(np.frombuffer(characters.encode("utf-32-le"), "<u4"))
    runs = np.split(points, np.flatnonzero(np.diff(points) > 1) + 1)
    return "".join("-".join(map(escape, sorted({int(run[0]), int(run[-1])}))) for run in runs)


UNKNOWN, STOPPED = 0, -1
# A smaller table is quicker to read whole, and packing saves little of a narrower one.
_MANY_CELLS, _MANY_CLASSES = 500_000, 12
_CELLS_AT_ONCE = 500_000
# Rounding lets equal values share a code. Ten thousand such errors add up to less than 1e-6.
_PLACES = 10
#: The ranges of the letters that make a Hangul syllable.
_JAMO = (0x1100, 0x1112), (0x1161, 0x1175), (0x11A8, 0x11C2)


@dataclass(frozen=True)
class Packed:
    """A large table as its cells that are not zero, once a product of thin tables is taken out.

    Each cell has a row, and a code for its column and value. Codes rise with the column, and each
    column's first stands for 0. The last columns are the thin table's, to be multiplied by `right`.
    """

    n_rows: int
    rows: Ints
    codes: Ints
    columns: Ints
    values: Floats
    right: Floats

    @property
    def firsts(self) -> Ints:
        """The first code of each column."""
        return np.flatnonzero(np.diff(self.columns, prepend=-1))

    def lines(self) -> list[str]:
        """Each row's codes with commas between, and one more row with each column's first."""
        rows = np.split(self.codes, self.rows.searchsorted(np.arange(1, self.n_rows)))
        return [",".join(map(str, codes.tolist())) for codes in [*rows, self.firsts]]


@dataclass(frozen=True)
class Sum:
    """A form's `token_table` in the order of an export.

    `grams` are their words' numbers, with spaces between, and map to their rows. A single word's
    row is its number. `ids` has each row's token, or -1 for zeros. Row 0 is for what is unknown.
    """

    form: TokenSum
    grams: dict[str, int]
    ids: Ints

    def packed(self) -> Packed | None:
        """The table packed, if it is large and that saves most of it."""
        n_classes = len(self.form.counted.rows)
        is_large = n_classes >= _MANY_CLASSES and len(self.ids) * n_classes >= _MANY_CELLS
        if not is_large or (sparse := self.form.sparse_part) is None:
            return None
        cells, values = [], []
        filled = np.flatnonzero(self.ids >= 0)
        for rows in np.array_split(filled, len(filled) * n_classes // _CELLS_AT_ONCE + 1):
            table = token_table(self.form, self.ids[rows])
            _, left, right = sparse.factors(self.ids[rows])
            right = np.pad(right, [(0, 0), (0, table.shape[1] - n_classes)])
            rest = np.hstack([table - left @ right, left]).round(_PLACES)
            at, columns = np.nonzero(rest)
            cells.append(rows[at])
            values.append(columns + 1j * rest[at, columns])
        width = rest.shape[1]
        if 2 * sum(map(len, cells)) > len(self.ids) * width:
            return None
        # Complex numbers sort by their real part, the column. Each zero stands just before its own.
        zeros = np.arange(width) - 0.5
        pairs, codes = np.unique(np.concatenate([zeros, *values]), return_inverse=True)
        columns, rows = np.ceil(pairs.real).astype(int), np.concatenate(cells)
        return Packed(len(self.ids), rows, codes[width:], columns, pairs.imag.astype(float), right)


@dataclass(frozen=True)
class Text:
    """One way of cutting one column into words, which are numbered from 1, and its sums."""

    column: str
    tokeniser: Tokeniser
    words: dict[str, int]
    sums: list[Sum]


def token_table(form: TokenSum, ids: Ints) -> Floats:
    """For each token: its score per class, a 1 if known, and whether each class requires it."""
    if form.required is None:
        return form.rows(ids)
    return np.hstack([form.rows(ids), form.required[ids] & (ids >= 0)[:, None]])


def counts_once(form: TokenSum) -> bool:
    return form.measure.weighting in ("binary", "unit")


def texts_of(forms: Iterable[TokenSum]) -> list[Text]:
    """The forms that read text, grouped so that each column is cut once."""
    groups: dict[tuple[str, Tokeniser], list[TokenSum]] = {}
    for form in forms:
        if form.measure.width is None:
            groups.setdefault((form.measure.column, form.measure.tokeniser), []).append(form)
    return [_text(*key, group) for key, group in groups.items()]


def _text(column: str, tokeniser: Tokeniser, forms: Sequence[TokenSum]) -> Text:
    known = [_known(form) for form in forms]
    # Sorted, so that an export does not show the order of the training rows.
    spelled = sorted({word for _, grams in known for gram in grams for word in gram})
    words = {word: number for number, word in enumerate(spelled, 1)}
    sums = []
    for form, (ids, grams) in zip(forms, known, strict=True):
        keys = [" ".join(str(words[word]) for word in gram) for gram in grams]
        in_order = map(str, words.values()) if form.measure.order == 1 else sorted(keys)
        rows = {key: row for row, key in enumerate(in_order, 1)}
        by_row = np.full(len(rows) + 1, -1)
        by_row[[rows[key] for key in keys]] = ids
        sums.append(Sum(form, rows, by_row))
    return Text(column, tokeniser, words | dict.fromkeys(tokeniser.stop_words, STOPPED), sums)


def _known(form: TokenSum) -> tuple[Ints, list[list[str]]]:
    ids, vocabulary = form.known_ids(), form.counted.vocabulary
    assert vocabulary is not None
    return ids, [[vocabulary.words[i] for i in gram] for gram in vocabulary.grams(ids).tolist()]


def token_pattern(
    tokeniser: Tokeniser, escape: Escape, *, normalised: bool, run: str = "[{}]+"
) -> str:
    """What matches each token. In mode "characters", a run of spaces is one match.

    `run` is how the engine best repeats a class. Unless the text is `normalised`, a token of one
    character takes along the marks that NFC would have joined to it.
    """
    patterns = tokens.VERSIONS[tokeniser.version]
    mode, spaces = tokeniser.mode, ranges(members(SPACE), escape)
    if mode == "characters":
        choices = [f"[{spaces}]+"]
    else:
        choices = [run.format(ranges(members(patterns.in_runs), escape))]
    if mode != "characters" and patterns.unspaced:
        classes = {name: ranges(members(x), escape) for name, x in tokens.CLUSTER_CLASSES.items()}
        choices.append(tokens.CLUSTER.format(**classes))
    if not normalised:
        alone = r"\P{InHangul_Syllables}" if mode == "characters" else rf"{ALONE}\p{{S}}\p{{P}}"
        singles = rf"[{alone}]&&\p{{dt=canonical}}&&\p{{NFC_QC=Y}}"
        if mode == "characters":
            first, vowel, last = (f"[{escape(low)}-{escape(high)}]" for low, high in _JAMO)
            choices.append(f"{first}{vowel}{last}?")
        choices += _decomposed(members(singles), mode, escape)
    choices.append(f"[{ranges(members(ALONE), escape)}]" if mode == "words" else f"[^{spaces}]")
    return "|".join(choices)


def _decomposed(characters: str, mode: Mode, escape: Escape) -> list[str]:
    """Patterns for the NFD spellings of some characters, the longest first."""
    bases: dict[str, str] = {}
    for character in characters:
        # Where symbols are no tokens, a match of one would be taken for an unknown word.
        is_token = mode != "words" or character in members(ALONE)
        if is_token and len(parts := unicodedata.normalize("NFD", character)) > 1:
            bases[parts[1:]] = bases.get(parts[1:], "") + parts[0]
    return [
        f"[{ranges(bases[marks], escape)}]{''.join(escape(ord(mark)) for mark in marks)}"
        for marks in sorted(bases, key=len, reverse=True)
    ]
