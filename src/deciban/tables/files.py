"""A path as a Source."""

import os
from pathlib import Path

from deciban.errors import DecibanFileNotFoundError
from deciban.tables.formats.file import File
from deciban.tables.source import Options, Source


def read(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    header: bool = True,
    delimiter: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> Source:
    """Open a file for training or prediction."""
    options = Options(encoding, sheet, header, delimiter, decimal, day_first)
    if not Path(path).exists():
        raise DecibanFileNotFoundError(f"There is no file {path}. Check the path.")
    file = File(Path(path))
    if file.suffix == ".parquet":
        from deciban.tables.formats.parquet import ParquetSource

        return ParquetSource(file, options)
    from deciban.tables.formats.delimited import DelimitedSource

    return DelimitedSource(file, options)
