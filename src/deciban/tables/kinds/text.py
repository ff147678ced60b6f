"""Text, which is counted by its words, and addresses, which are counted by their parts."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from deciban.kernels.tokens import LATEST
from deciban.tables import arrays
from deciban.tables.arrays import pc, regex
from deciban.tables.kinds.base import Column, Guess, Kind, Origin, Sample, Unusual
from deciban.tables.notes import Notes
from deciban.tables.values import as_text


class Text(Kind):
    name, stored, family = "text", "text", "multinomial"
    bag = True

    def recognise(self, sample: Sample) -> Guess | None:
        words = sample.mean_words
        fits = (
            arrays.is_list(sample.cells.type)
            or (words >= 2 and sample.distinct_share > 0.5)
            or (words >= 1.5 and sample.all_differ)
            or (sample.all_differ and sample.are_words)
            # Sentences are text even where many of them repeat.
            or (words >= 5 and len(set(sample.filled[0])) > 30)
        )
        return Guess(("text", "category")) if fits else None

    def describe(self, column: Column, sample: Sample, notes: Notes) -> Column:
        return replace(column, tokeniser=LATEST)

    def cast(self, cells: pa.Array, at: Origin) -> pa.Array:
        return as_text(cells)

    def cast_cell(self, cell: Any) -> str | None:
        if cell is None or (type(cell) is str and (cell.isascii() or cell.isprintable())):
            return cell
        raise Unusual


#: A tokeniser cuts at all other punctuation, but would keep offer_12, offer12 and %20offer whole.
DIGITS, JOINER = "([0-9]+)", "_"

_DIGITS = regex(DIGITS)
_MAILBOX = r"[^\s@<>]+@[\w-]+(?:\.[\w-]+)+"
_ADDRESS = regex(
    r"(?i)[a-z][a-z0-9+.-]*://\S+"
    r"|(?:[\w-]+\.)+[a-z][a-z0-9]+(?::\d+)?(?:[/?#]\S*)?"  # A host, or a file's name.
    rf"|{_MAILBOX}|[^<>@]*<{_MAILBOX}>"
    r"|(?:[a-z]:|~|\.\.?)?[/\\]\S.*"
    r"|(?:[\w.-]+[/\\])+[\w. -]+\.[a-z][a-z0-9]*|(?=.*[a-z])(?:[\w.-]+[/\\]){2,}[\w.-]*"
)
_MOST_LEVELS = 30


class Address(Text):
    """URLs, paths and mail addresses."""

    name, like = "address", "text"

    def recognise(self, sample: Sample) -> Guess | None:
        cells = sample.filled[0]
        # A few addresses that come again and again are better known whole, as a category.
        if len(cells) <= _MOST_LEVELS and sample.distinct_share <= 0.5:
            return None
        glance = cells[:: max(1, len(cells) // 50)]
        found = sum(bool(_ADDRESS.fullmatch(cell[:300])) for cell in glance)
        fits = found >= 0.8 * len(glance) and not arrays.is_list(sample.cells.type)
        return Guess(("address", "text", "category")) if fits else None

    def cast(self, cells: pa.Array, at: Origin) -> pa.Array:
        spaced = pc.replace_substring_regex(super().cast(cells, at), DIGITS, r" \1 ")
        return pc.replace_substring(spaced, JOINER, " ")

    def cast_cell(self, cell: Any) -> str | None:
        text = super().cast_cell(cell)
        return text and _DIGITS.sub(r" \1 ", text).replace(JOINER, " ")
