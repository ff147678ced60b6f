"""A folder of text files, with one subfolder for each class."""

import re
from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType

from deciban.errors import DecibanError, listing
from deciban.tables import arrays
from deciban.tables.source import Chunk, Options, Source, table
from deciban.tables.sources.file import File
from deciban.tables.sources.spool import groups

_LITTER = re.compile(
    r"\..*|thumbs\.db|desktop\.ini|__macosx|_success|_(common_)?metadata|_(started|committed)_\d+",
    re.IGNORECASE,
)


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The files in a folder and its subfolders, in order, without what systems leave there."""
    try:
        paths = sorted(path for path in folder.iterdir() if not _LITTER.fullmatch(path.name))
    except OSError as error:
        raise DecibanError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from error
    files, above = [], (*above, folder.resolve())
    for path in paths:
        if path.is_file():
            files.append(path)
        elif path.is_dir() and path.resolve() not in above:  # A link could lead in a circle.
            files += files_under(path, above)
    return files


def natural(path: Path) -> tuple[str, Path]:
    """A key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix()), path


class FolderSource(Source):
    """A row for each file: its `text`, its subfolder as the `label`, and its path as `file`."""

    untyped = True
    kinds = MappingProxyType({"text": "text", "file": "ignore"})
    hint = " The name of each file's subfolder is the column 'label'."
    names = ("text", "label", "file")

    def __init__(self, folder: Path, paths: list[Path], options: Options) -> None:
        super().__init__(str(folder), options)
        loose = [path.name for path in paths if path.parent == folder]
        self._paths = [path for path in paths if path.parent != folder] or paths
        self._folder, self.n_rows = folder, len(self._paths)
        if 0 < len(loose) < len(paths):
            note = f"Skipped {listing(loose)} in {folder}, for being in no subfolder."
            self.notes.add(note, lost=True)
        if not paths:
            raise DecibanError(
                f"There are no files in {folder}. Give it a subfolder of text files for each class."
            )
        if any(path.suffix == ".parquet" for path in self._paths):
            raise DecibanError(
                f"The folder {folder} holds Parquet files among others, or in subfolders. To read "
                f"them as one table, pass the pattern '{folder / '**' / '*.parquet'}'."
            )

    def chunks(self, parts: int = 1) -> Iterator[Chunk]:
        start = 0
        for rows in groups(map(self._row, self._paths), lambda row: 4 * len(row[0] or "") + 800):
            columns = map(arrays.from_strings, zip(*rows, strict=True))
            yield Chunk(table(columns, self.names), start, (start + len(rows)) / len(self._paths))
            start += len(rows)

    def _row(self, path: Path) -> tuple[str | None, ...]:
        text, place = File(path, self.options.encoding).read_text(), path.relative_to(self._folder)
        return text or None, place.parts[0] if place.parts[1:] else None, place.as_posix()
