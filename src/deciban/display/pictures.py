"""What a picture shows. `axes` draws it with matplotlib, and parts.html in a page or a notebook."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from deciban.kernels.arrays import Floats

FOR, AGAINST = "#0072b2", "#d55e00"
INK, MUTED, NEUTRAL, RULE = "#1c2430", "#5b6675", "#9aa3af", "#e3e7ec"
#: Okabe and Ito's, which colour-blind readers can tell apart. Their yellow is too faint on white.
COLOURS = (FOR, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", AGAINST, INK)

# The width of a letter in a label, in pixels.
_LETTER = 7


def colour(position: int) -> str:
    """One of `COLOURS`, which repeat."""
    return COLOURS[position % len(COLOURS)]


def class_colours(n_classes: int) -> list[str | None]:
    """A colour for each class, unless they are too many to tell apart."""
    if n_classes >= len(COLOURS):
        return [None] * n_classes
    return list((AGAINST, FOR) if n_classes == 2 else COLOURS[:n_classes])


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`, whose ticks are values with their labels."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    #: Whether the labels are users' names, which need room beside the chart.
    names: bool = False
    #: Where a long tail is squeezed: the axis is then even in asinh(value / knee).
    knee: float | None = None

    def place(self, values: Any) -> Any:
        """How far along the axis values lie, in percent."""
        # Halves, since the span of two floats may be too large for one.
        low, high, own = (self.even(x) / 2 for x in (self.low, self.high, values))
        return np.round(100 * ((own - low) / ((high - low) or 1.0)), 2)

    def even(self, values: Any) -> Any:
        return np.arcsinh(np.divide(values, self.knee)) if self.knee else np.asarray(values)

    def spread(self, n_points: int) -> Floats:
        """Values that lie evenly along the axis."""
        points = np.linspace(self.even(self.low), self.even(self.high), n_points)
        return np.asarray(self.knee * np.sinh(points) if self.knee else points)


def linear(title: str, low: float, high: float, style: str = "") -> Scale:
    """A scale with a few round ticks, as many as a phone has room for."""
    from matplotlib.ticker import MaxNLocator

    start, end = sorted([low, high])
    is_long = max(-start, end) >= 1e4
    style = style or (",.10g" if is_long else ".10g")
    locator = MaxNLocator(3 if is_long else 5, steps=[1, 2, 5, 10])
    slack = 1e-9 * (end - start)
    values = [float(x) + 0.0 for x in locator.tick_values(start, end)]
    ticks = [(x, format(x, style)) for x in values if start - slack <= x <= end + slack]
    return Scale(title, low, high, ticks)


def shares(title: str, low: float = 0.0) -> Scale:
    """A scale of percentages, up to 100."""
    return linear(title, low, 1.0, ".0%" if low < 0.965 else ".1%")


@dataclass(frozen=True, eq=False)
class Series:
    """Points that are joined, or that stand as dots. A NaN breaks a line."""

    x: Any
    y: Any
    colour: str | None = None
    #: Its entry in the key.
    name: str = ""
    style: Literal["line", "dashed", "area", "dots"] = "line"
    #: What an area rises from: a number, or one for each point.
    base: Any = 0.0
    #: The area of each dot, from 0 to 1.
    sizes: Floats | None = None
    #: What each dot says when it is pointed at.
    titles: Sequence[str] = ()

    @property
    def paint(self) -> str:
        return self.colour or (NEUTRAL if self.style == "dashed" else MUTED)

    @property
    def diameters(self) -> Floats:
        """In pixels."""
        return np.full(len(self.x), 10.0) if self.sizes is None else 6 + 14 * np.sqrt(self.sizes)


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str


@dataclass(frozen=True, eq=False)
class Chart:
    """Series on two scales. Its `height` is in lines of text."""

    description: str
    x: Scale
    y: Scale
    series: Sequence[Series]
    labels: Sequence[Label] = ()
    height: float = 11

    @property
    def key(self) -> dict[str, str]:
        return {one.name: one.paint for one in self.series if one.name}

    def is_flipped(self, label: Label) -> bool:
        """Whether a label stands to the left of its point, where there is more room."""
        return bool(self.x.place(label.x) > 50)

    def legible(self, width: float) -> list[Label]:
        """The labels that overprint no earlier one, in a chart of so many pixels across."""
        kept: dict[Label, tuple[float, float, float]] = {}
        for label in self.labels:
            length = _LETTER * len(label.text)
            start = self.x.place(label.x) * width / 100 - length * self.is_flipped(label)
            line = self.y.place(label.y) * self.height / 100
            if not any(
                start < right and left < start + length and abs(line - other) < 1
                for left, right, other in kept.values()
            ):
                kept[label] = start, start + length, line
        return list(kept)

    def path(self, series: Series, closed: bool = False) -> str:
        """A series as an SVG path in a square of 100."""
        x, y = np.asarray(series.x, float), np.asarray(series.y, float)
        if closed:
            x, y = np.r_[x, x[::-1]], np.r_[y, np.broadcast_to(series.base, y.shape)[::-1]]
        across, down = self.x.place(x), 100 - self.y.place(y)
        is_point = np.isfinite(across + down)
        starts = ~np.r_[False, is_point[:-1]]
        # The middle of a level run adds nothing.
        bends = np.r_[True, (down[1:-1] != down[:-2]) | (down[1:-1] != down[2:]), True][: len(x)]
        return "".join(
            f"{'M' if starts[i] else 'L'}{across[i]:.4g},{down[i]:.4g}"
            for i in np.flatnonzero(is_point & bends)
        )


@dataclass(frozen=True)
class Bar:
    """A `value` drawn from `start`, and written as `figure`. A line crosses it at `mark`."""

    name: str
    value: float
    figure: str
    colour: str | None = None
    start: float = 0.0
    remark: str = ""
    mark: float | None = None
    #: The values and colours that it is made of, if it is a stack.
    parts: Sequence[tuple[float, str | None]] = ()

    @property
    def spans(self) -> list[tuple[float, float, str]]:
        """The start, the length and the colour of each part."""
        found, start = [], self.start
        for value, paint in self.parts or [(self.value, self.colour)]:
            found.append((start, value, paint or MUTED))
            start += value
        return found


@dataclass(frozen=True)
class Bars:
    """Named bars, the first on top. The axis holds them all, and at least its `reach`."""

    description: str
    bars: Sequence[Bar]
    heading: str = ""
    #: The names and colours that it needs explained.
    key: Sequence[tuple[str, str | None]] = ()
    reach: tuple[float, float] = (0.0, 0.0)

    @property
    def scale(self) -> Scale:
        ends = [x for bar in self.bars for x in (bar.start, bar.start + bar.value, bar.mark)]
        ends = [*self.reach, *(x for x in ends if x is not None and math.isfinite(x))]
        return Scale(self.heading, min(ends), max(ends))  # type: ignore[type-var, arg-type]


@dataclass(frozen=True)
class Cell:
    """A figure on a tint, whose `shade` is from 0 to 1."""

    text: str
    shade: float = 0.0
    colour: str | None = None
    remark: str = ""


@dataclass(frozen=True)
class Grid:
    """A row of cells for each name `down`. The `titles` say what runs down and what across."""

    description: str
    down: Sequence[str]
    across: Sequence[str]
    cells: Sequence[Sequence[Cell]]
    titles: tuple[str, str] = ("", "")


Picture: TypeAlias = Chart | Bars | Grid


@dataclass(frozen=True)
class Shaded:
    """A text in pieces, each with its figure and a tint from -1 to 1. It is only for pages."""

    description: str
    pieces: Sequence[tuple[str, str, float]]
    colours: tuple[str, str] = (FOR, AGAINST)
