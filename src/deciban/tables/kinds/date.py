"""Dates, as seconds since 1970, and times of day, as seconds since midnight."""

import datetime as dt
import re
from math import isnan, nan
from typing import Any

import numpy as np
import pyarrow as pa

from deciban.tables import arrays
from deciban.tables.arrays import Floats, regex
from deciban.tables.kinds.ambiguous import Ambiguous
from deciban.tables.kinds.base import Guess, Sample, Scalar, by_arrow
from deciban.tables.source import Options

DAY = 86_400
_EPOCH = dt.datetime(1970, 1, 1)
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    name[:length]: number for number, name in enumerate(_NAMES.split(), 1) for length in (3, 9)
}
_MAY_BE_A_DATE = regex(r"\d[-/.年]\d\d?[-/.月]\d|^\d{8}|" + "|".join(m[:3] for m in _MONTHS))
_TIME = (
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d{1,9})?))?|(?= ?[ap]m)) ?(?:(?P<half>[ap])m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<hours>[01]\d|\d(?!\d)):?(?P<minutes>[0-5]\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = (
    r"(?P<year>\d{4})(?P<by>[-/.])(?P<month>\d\d?|[a-z]{3})(?P=by)(?P<day>\d\d?)" + _TIME,
    r"(?P<a>\d\d?)(?P<by>[-/.])(?P<b>\d\d?)(?P=by)(?P<year>\d{4})" + _TIME,
    # With points, 1.2.10 is more often a version, so both parts must have two digits.
    r"(?=\d\d?[-/]|\d\d\.\d\d)(?P<a>\d\d?)(?P<by>[-/.])(?P<b>\d\d?)(?P=by)(?P<year>\d\d)" + _TIME,
    _WEEKDAY + _DAY + r"\.?[-/ ]?(?P<month>[a-z]{3,9})[.,]?[-/ ]?(?P<year>\d{4}|\d\d)" + _TIME,
    _WEEKDAY + r"(?P<month>[a-z]{3,9})\.?[- ]+" + _DAY + r",?[- ](?P<year>\d{4})" + _TIME,
    _WEEKDAY + r"(?P<month>[a-z]{3}) +" + _DAY + _TIME + r" (?P<year>\d{4})",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)" + _TIME,
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日" + _TIME,
)
_PATTERNS = [regex(form, re.ASCII) for form in _FORMS]


def parse_date(cell: str) -> tuple[float, float]:
    """A cell's time if the day comes first, and if the month does. NaN where it has none.

    >>> parse_date("02/01/1970"), parse_date("1/31/70"), parse_date("2 Jan 1970 12:01 am")
    ((86400.0, 2678400.0), (nan, 2592000.0), (86460.0, 86460.0))
    """
    text = cell.strip().lower()
    if len(text) > 60 or not _MAY_BE_A_DATE.search(text):
        return nan, nan
    text = text.replace("\xa0", " ").replace("\u202f", " ")
    for form in _PATTERNS:
        if match := form.fullmatch(text):
            parts = match.groupdict()
            if "a" in parts:
                a, b = int(parts["a"]), int(parts["b"])
                return _seconds(parts, month=b, day=a), _seconds(parts, month=a, day=b)
            name = parts["month"]
            month = int(name) if name.isdigit() else _MONTHS.get(name, 0)
            value = _seconds(parts, month, int(parts["day"]))
            return value, value
    return nan, nan


def _seconds(parts: dict[str, str], month: int, day: int) -> float:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # The POSIX rule.
    try:
        days = (dt.datetime(year, month, day) - _EPOCH).days
    except ValueError:
        return nan
    offset = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    midnight = days * DAY + (offset if parts["east"] == "-" else -offset)
    return (1e6 * midnight + round(1e6 * _on_the_clock(parts), 0)) / 1e6  # To the bit, as Arrow.


def _on_the_clock(parts: dict[str, str]) -> float:
    """The seconds since midnight, up to 24:00, or NaN."""
    hour, second = int(parts["hour"] or 0), float((parts["second"] or "0").replace(",", "."))
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p") if hour <= 12 else 25
    seconds = 3600 * hour + 60 * int(parts["minute"] or 0) + second
    return seconds if seconds <= DAY else nan


class Date(Ambiguous):
    """One without a zone is taken to be in UTC."""

    name, family, parts = "date", "normal", ("weekday", "month", "hour")
    remedy = "Format them as dates, as a spreadsheet can"
    spellings, meanings = ("day-first", "month-first"), ("the day first", "the month first")
    flags = "--day-first or --month-first (day_first= in deciban.read)"
    marks = memorable = b"-/."
    telling = r"^\s*\d\d?[-/.]\d\d?[-/.]\d\d"
    parse = staticmethod(parse_date)

    def told(self, options: Options) -> int | None:
        return None if options.day_first is None else int(not options.day_first)

    def recognise(self, sample: Sample) -> Guess | None:
        if self.from_typed(sample.cells) is None and self.parse_sample(sample) is None:
            return None
        return Guess(("date", "category"))

    def from_typed(self, cells: pa.Array) -> Floats | None:
        for zone in (None, "UTC") if arrays.may_hold(cells, b"-") else ():
            cells = by_arrow(cells, pa.timestamp("us", zone)) or cells
        return arrays.to_seconds(cells) if arrays.is_date(cells.type) else None

    def value(self, number: float) -> Any:
        if not -6.2e10 < number < 2.5e11:
            return super().value(number)
        moment = _EPOCH + dt.timedelta(seconds=number)
        return moment if number % 86_400 else moment.date()


# 9.30 and 9 are times only before am or pm.
_CLOCK = regex(
    r"(?P<hour>\d\d?)(?:(?::|h|\.(?=[\d.]+ *[ap]))(?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-5]\d(?:[.,]\d{1,9})?))?|(?= *[ap])) *(?:(?P<half>[ap])\.?m\.?)?",
    re.ASCII,
)
_SPAN = regex(r"\d+:\d\d(?:[:.]\d+)*$")


def parse_time(cell: str) -> float:
    """The seconds since midnight, or NaN.

    >>> parse_time("00:01"), parse_time("12:30 am"), parse_time("1 P.M."), parse_time("25:00")
    (60.0, 1800.0, 46800.0, nan)
    """
    match = _CLOCK.fullmatch(" ".join(cell[:60].lower().split()))
    # 9:30.5 is minutes and seconds, as on a stopwatch.
    if not match or (match["second"] and match[0].count(":") == 1):
        return nan
    return _on_the_clock(match.groupdict()) % DAY


class Time(Scalar):
    name, family, like = "time", "histogram", "date"
    continuous, period = True, DAY
    remedy = "Write them as 14:30 or 2:30 pm, without a date or a zone"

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

    def value(self, number: float) -> dt.time | None:
        if isnan(number):
            return None
        return (dt.datetime.min + dt.timedelta(seconds=number % DAY)).time()

    def label(self, number: float) -> str:
        return "{:02}:{:02}".format(*divmod(round(number / 60), 60))
