"""SPSS and Stata files, through pyreadstat."""

import io
import re
from typing import Any

import numpy as np

from deciban.errors import MissingExtraError, require
from deciban.tables.names import check_width
from deciban.tables.source import MemorySource, Options, table
from deciban.tables.sources.file import File, suffix
from deciban.tables.values import BOOLEANS, from_values, relabelled

#: The months in each of Stata's periods, which it counts from 1960.
_PERIODS = {"%tm": 1, "%tq": 3, "%th": 6, "%tw": 0}


class ReadstatSource(MemorySource):
    """Held in memory. A coded value comes as its label, and a declared missing value is missing."""

    def __init__(self, file: File, options: Options) -> None:
        data, ending = file.first_bytes(-1), suffix(file.name)
        portable = ending == ".por" or b"SPSS PORT FILE" in data[:100]
        is_spss = portable or data.startswith(b"$FL") or ending.endswith("sav")
        program = "SPSS" if is_spss else "Stata"
        try:
            pyreadstat = require("pyreadstat", "readstat")
        except MissingExtraError as error:
            raise MissingExtraError(f"{file.name} is in {program}'s format. {error}") from error
        read = getattr(pyreadstat, f"read_{'por' if portable else 'sav' if is_spss else 'dta'}")
        try:
            found, meta = read(io.BytesIO(data), output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            raise file.damaged(f"as a file of {program}: {error}") from error
        check_width(len(found), file.name)
        columns, codes = [], {}
        for name, cells in found.items():
            column = from_values([None if cell == "" else cell for cell in cells])
            labels = meta.variable_value_labels.get(name, {})
            period = (meta.original_variable_types[name] or "").replace("-", "")[:3]
            if period in _PERIODS:
                column = from_values(_first_days(np.array(cells, float), _PERIODS[period]))
            elif labels and _are_names(labels, meta.variable_measure.get(name)):
                column = relabelled(column, labels)
            codes[name] = {label: code for code, label in labels.items()}
            columns.append(column)
        super().__init__(table(columns, found))
        self.name, self.options, self.codes = file.name, options, codes


def _are_names(labels: dict[Any, str], measure: str | None) -> bool:
    """Whether a codebook names classes, and not just a scale's ends or the reasons for no answer.

    The rows have no say, since then one file's column could be of another kind than the next's.
    """
    if measure == "nominal" or any(isinstance(code, str) for code in labels):
        return True
    if len({BOOLEANS.get(label.lower()) for label in labels.values()} - {None}) == 2:
        return True
    codes = sorted(c for c in labels if c >= 0 and not re.fullmatch("9+[6-9]", f"{c:.0f}"))
    if len(codes) < 2:
        return False
    is_scale = len(codes) == 2 or (len(codes) == 3 and (codes[2] <= 10 or codes[0] == 0))
    return codes[1] - codes[0] == 1 or not is_scale


def _first_days(periods: Any, months: int) -> Any:
    """When each period begins. Those of no `months` are weeks, of which a year has 52."""
    passed = periods * months if months else periods // 52 * 12
    weeks = 0 * periods if months else periods % 52
    first = np.datetime64("1960-01") + passed.astype("timedelta64[M]")
    return first.astype("datetime64[D]") + (7 * weeks).astype("timedelta64[D]")
