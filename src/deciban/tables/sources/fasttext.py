"""fastText's lines: a text, with its class as a word such as __label__spam."""

import re
from collections.abc import Iterator
from types import MappingProxyType

from deciban.tables import arrays
from deciban.tables.source import Options, table
from deciban.tables.sources.file import File
from deciban.tables.sources.spool import SpooledSource, groups

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class FasttextSource(SpooledSource):
    untyped = True
    kinds = MappingProxyType({"text": "text"})
    hint = " The word after __label__ is the column 'label'."

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file.name, options)
        parts = groups(self._rows(file), lambda row: 200 + 2 * len(row[0] or ""))
        names = "text", "label"
        self._keep(table(map(arrays.from_strings, zip(*p, strict=True)), names) for p in parts)

    def _rows(self, file: File) -> Iterator[tuple[str | None, str | None]]:
        for number, line in file.lines():
            if len(labels := sorted(set(_LABEL.findall(line)))) > 1:
                note = f"Joined several labels by | in {{n}} row{{s}}, from {file.place(number)}."
                self.notes.count(("labels", self.name), 1, note, lost=False)
            if line.strip():
                yield _LABEL.sub("", line).strip() or None, "|".join(labels) or None
