"""SPSS and Stata files, through pyreadstat."""

import io

from deciban.errors import MissingExtraError, require
from deciban.tables.names import check_width
from deciban.tables.source import MemorySource, Options, table
from deciban.tables.sources.file import File
from deciban.tables.values import from_values


class ReadstatSource(MemorySource):
    """Held in memory. A coded value comes as its label, and a declared missing value is missing."""

    def __init__(self, file: File, options: Options) -> None:
        with file.open() as (stream, _):
            data = stream.read()
        is_spss = data.startswith(b"$FL") or file.name.lower().endswith("sav")
        program = "SPSS" if is_spss else "Stata"
        try:
            pyreadstat = require("pyreadstat", "readstat")
        except MissingExtraError as error:
            raise MissingExtraError(f"{file.name} is in {program}'s format. {error}") from error
        read = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
        try:
            found, meta = read(io.BytesIO(data), output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            raise file.damaged(f"as a file of {program}: {error}") from error
        check_width(len(found), file.name)
        columns = []
        for name, cells in found.items():
            labels = meta.variable_value_labels.get(name, {})
            cells = [None if cell != cell or cell == "" else cell for cell in list(cells)]
            # A scale may have labels for its ends alone, and is then still numbers.
            if labels and all(cell is None or cell in labels for cell in cells):
                columns.append(from_values(list(map(labels.get, cells))).dictionary_encode())
            else:
                columns.append(from_values(cells))
        super().__init__(table(columns, found))
        self.name, self.options = file.name, options
