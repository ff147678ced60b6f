"""Cells, odds and evidence as people read them."""

import math
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from deciban.tables.output import printable


def title(columns: Sequence[str]) -> str:
    return " × ".join(columns)


def spelled(value: Any) -> str:
    """
    >>> spelled((2.0, None, True))
    '2, missing, yes'
    """
    if isinstance(value, tuple):
        return ", ".join(map(spelled, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    return "missing" if value is None else str(value)


def shortened(text: object, most: int) -> str:
    """Users' text on one line, cut to `most` characters."""
    line = printable(str(text))
    return line if len(line) <= most else line[: most - 1] + "…"


def visible(text: object, most: int = 300) -> str:
    r"""Users' text on one line, whole unless it is very long. What has no glyph is named.

    >>> visible("\ufe0f")
    '(invisible U+FE0F)'
    """
    kinds = map(unicodedata.category, text := str(text))
    if text and all(kind[0] in "MZ" or kind in ("Cf", "Cc") for kind in kinds):
        return f"(invisible {' '.join(f'U+{ord(point):04X}' for point in text[:5])})"
    return shortened(" ".join(text.splitlines()), most)


def signed(decibans: float) -> str:
    """
    >>> signed(3.0103), signed(-0.001), signed(-2.5e9)
    ('+3.0', '0.0', '-2.5e+09')
    """
    if math.isnan(decibans):
        return "undefined"
    style = "+.1f" if abs(decibans) < 1e5 else "+.2g"
    return "0.0" if abs(decibans) < 0.05 else format(decibans, style)


def amount(value: float) -> str:
    """
    >>> amount(3.14159), amount(-1234567.8), amount(0.000012345)
    ('3.142', '-1,234,568', '1.234e-05')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def figure(value: float, style: str | None = None, interval: Any = None) -> str:
    """A measure in some format, or else as an amount, with any interval.

    >>> figure(0.5, ".0%", (0.4, 0.6)), figure(1234.5), figure(math.nan, ".0%")
    ('50% (40% to 60%)', '1,234', 'undefined')
    """
    if math.isnan(value):
        return "undefined"
    text = amount(value) if style is None else format(value, "z" + style)
    if interval is None or math.isnan(interval[0]):
        return text
    return f"{text} ({figure(interval[0], style)} to {figure(interval[1], style)})"


def pushed(value: float) -> str:
    """An amount with its sign."""
    return "0" if abs(value) < 1e-12 else "+" * (value > 0) + amount(value)


def percent(probability: float) -> str:
    """A probability that is never rounded to certainty.

    >>> percent(0.25), percent(0.99999), percent(0)
    ('25.0%', '>99.9%', '0.0%')
    """
    if 0 < probability < 0.0005:
        return "<0.1%"
    return ">99.9%" if probability >= 0.9995 else f"{probability:.1%}"


def odds(decibans: float) -> str:
    """
    >>> odds(3.0103), odds(-23.82), odds(math.inf)
    ('2.0 to 1', '1 to 241', 'over a million to 1')
    """
    if math.isnan(decibans):
        return "0 to 0"
    ratio = 10 ** (min(abs(decibans), 61) / 10)
    size = "over a million" if ratio > 1e6 else f"{ratio:,.{1 if ratio < 10 else 0}f}"
    return f"{size} to 1" if decibans >= 0 else f"1 to {size}"


def share(part: float) -> str:
    """
    >>> share(0.254), share(0.004), share(1)
    ('25%', '0.4%', '100%')
    """
    return f"{part:.0%}" if 0.02 <= part <= 0.98 or part in (0, 1) else percent(part)


def tally(rows: float) -> str:
    """A number of rows, which weights may have made a fraction."""
    return f"{rows:,.0f}" if rows >= 10 else f"{rows:.3g}"


def counted(n: float, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200.0, "class"), counted(2.5, "row")
    ('1 row', '1,200 classes', '2.5 rows')
    """
    return f"{tally(n)} {noun}{'' if n == 1 else 'es' if noun.endswith('s') else 's'}"


def rounded_out(low: float, high: float, digits: int = 2) -> tuple[float, float]:
    """Numbers around a range, rounded to some digits of its size, which tell no row's own value.

    >>> rounded_out(18.25, 118.75), rounded_out(0.3, 0.7123)
    ((10.0, 120.0), (0.3, 0.72))
    """
    half = high / 2 - low / 2 or abs(high) / 2 or 0.5
    place = Decimal(1).scaleb(math.floor(math.log10(half) + math.log10(2)) + 1 - digits)
    ends = [Decimal(f"{end:.15g}") / place for end in (low, high)]
    return float(math.floor(ends[0]) * place), float(math.ceil(ends[1]) * place)
