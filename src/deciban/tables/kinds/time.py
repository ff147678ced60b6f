"""Times of day, as seconds since midnight."""

import datetime as dt
import re
from math import isnan, nan
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Floats
from deciban.tables.kinds.base import Guess, Sample, Unusual
from deciban.tables.kinds.scalar import Scalar
from deciban.tables.strings import spell

DAY = 86_400
# 9.30 and 9 are times only before am or pm.
_TIME = re.compile(
    r"(?P<hour>\d\d?)(?:(?::|h|\.(?=[\d.]+ *[ap]))(?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d{1,9})?))?|(?= *[ap])) *(?:(?P<half>[ap])\.?m\.?)?",
    re.ASCII,
)
_SPAN = re.compile(r"\d+:\d\d(?:[:.]\d+)*$")


def parse_time(cell: str) -> float:
    """The seconds since midnight, or NaN.

    >>> parse_time("00:01"), parse_time("12:30 am"), parse_time("1 P.M."), parse_time("25:00")
    (60.0, 1800.0, 46800.0, nan)
    """
    if not (match := _TIME.fullmatch(" ".join(cell[:60].lower().split()))):
        return nan
    # 9:30.5 is minutes and seconds, as on a stopwatch.
    if match["second"] and match[0].count(":") == 1:
        return nan
    hour, half = int(match["hour"]), match["half"]
    if half:
        hour = hour % 12 + 12 * (half == "p") if hour <= 12 else 25
    second = float((match["second"] or "0").replace(",", "."))
    seconds = 3600 * hour + 60 * int(match["minute"] or 0) + second
    return seconds % DAY if seconds <= DAY else nan


class Time(Scalar):
    name, family, like = "time", "histogram", "date"
    continuous, period = True, DAY

    def recognise(self, sample: Sample) -> Guess | None:
        if not pa.types.is_time(sample.cells.type):
            if (values := self.parse_sample(sample)) is None:
                return None
            # One lap of 27:15 shows that the others are no times of day either.
            if any(_SPAN.match(sample.filled[0][i]) for i in np.flatnonzero(np.isnan(values))):
                return None
        return Guess(("time", "category"))

    def parse(self, cell: str) -> tuple[float, float]:
        return (seconds := parse_time(cell)), seconds

    def from_typed(self, cells: pa.Array) -> Floats | None:
        if pa.types.is_time(cells.type):
            return arrays.to_floats(cells.cast(pa.time64("ns")).cast(pa.int64())) / 1e9 % DAY
        if arrays.is_duration(cells.type):  # As MySQL and some spreadsheets give a time.
            seconds = arrays.to_seconds(cells)
            return None if ((seconds < 0) | (seconds > DAY)).any() else seconds % DAY
        return None

    def remedy(self, example: str) -> str:
        return "Write them as 14:30 or 2:30 pm, without a date or a zone"

    @staticmethod
    def cast_cell(cell: Any) -> float | None:
        if cell is None:
            return None
        if not isinstance(cell, str | dt.time) or isnan(seconds := parse_time(spell(cell) or "")):
            raise Unusual
        return seconds

    def value(self, number: float) -> dt.time | None:
        if isnan(number):
            return None
        return (dt.datetime.min + dt.timedelta(seconds=number % DAY)).time()

    def label(self, number: float) -> str:
        return "{:02}:{:02}".format(*divmod(round(number / 60), 60))
