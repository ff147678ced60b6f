"""A folder of text files, with one subfolder for each class."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import MappingProxyType

from deciban.errors import DecibanError, listing
from deciban.tables import arrays
from deciban.tables.limits import MAX_CELL_CHARACTERS, cell_too_long
from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.sources.file import BLOCK, File

_MOST_CHUNK_ROWS = 10_000


def visible(folder: Path) -> list[Path]:
    """What a folder holds, in order, without the files that systems leave there."""
    litter = ("thumbs.db", "desktop.ini", "__macosx", "_success", "_metadata", "_common_metadata")
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise DecibanError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from error
    return [p for p in paths if not p.name.startswith(".") and p.name.lower() not in litter]


def _files_under(folder: Path) -> Iterator[Path]:
    for path in visible(folder):
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():  # A link could lead in a circle.
            yield from _files_under(path)


class FolderSource(Source):
    """A row for each file: its `text`, its subfolder as the `label`, and its path as `file`."""

    untyped = True
    kinds = MappingProxyType({"text": "text", "file": "ignore"})
    hint = " The name of each file's subfolder is the column 'label'."

    def __init__(self, folder: Path, options: Options) -> None:
        super().__init__()
        self.name, self.options, self._folder = str(folder), options, folder
        entries = visible(folder)
        loose = [path for path in entries if path.is_file()]
        self._rows: list[tuple[Path, str | None]] = [
            (path, entry.name)
            for entry in entries
            if entry.is_dir()
            for path in _files_under(entry)
        ]
        if self._rows and loose:
            skipped = listing(path.name for path in loose)
            self.notes.add(f"Skipped {skipped} in {folder}, for being in no subfolder.", lost=True)
        self._rows = self._rows or [(path, None) for path in loose]
        if not self._rows:
            raise DecibanError(
                f"There are no files in {folder}. Give it a subfolder of text files for each class."
            )
        if self._rows[0][0].suffix == ".parquet":
            raise DecibanError(
                f"The subfolders of {folder} hold Parquet files, not text. To read them as one "
                f"table, pass the pattern '{folder / '**' / '*.parquet'}'."
            )

    @property
    def names(self) -> Sequence[str]:
        return ["text", "label", "file"]

    @property
    def n_rows(self) -> int:
        return len(self._rows)

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        rows, size = [], 0
        for done, (path, label) in enumerate(self._rows, 1):
            with File(path).text(self.options.encoding) as file:
                text = file.read(BLOCK)
                text += file.read(MAX_CELL_CHARACTERS) if len(text) == BLOCK else ""
            if len(text) > MAX_CELL_CHARACTERS:
                raise cell_too_long(os.fspath(path))
            rows.append((text or None, label, path.relative_to(self._folder).as_posix()))
            size += len(text)
            if size > BLOCK or len(rows) == _MOST_CHUNK_ROWS or done == self.n_rows:
                columns = map(arrays.from_strings, zip(*rows, strict=True))
                yield Chunk(table(columns, self.names), done - len(rows), done / self.n_rows)
                rows, size = [], 0
