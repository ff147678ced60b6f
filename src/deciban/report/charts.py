"""Line charts as places in percent. The page sets their text, so that it never shrinks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deciban.kernels.arrays import Floats


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`, whose ticks are values with their labels."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    warp: Callable[[Any], Any] = np.asarray

    def place(self, values: Any) -> Any:
        """How far along the axis values lie, in percent."""
        low, high = self.warp(self.low) / 2, self.warp(self.high) / 2
        return np.round(100 * (self.warp(values) / 2 - low) / ((high - low) or 1.0), 2)


def linear(title: str, low: float, high: float, style: str = ",.10g") -> Scale:
    """A scale with a few round ticks, as many as a phone has room for."""
    from matplotlib.ticker import MaxNLocator

    values = MaxNLocator(
        5 if max(abs(low), abs(high)) < 1e4 else 3, steps=[1, 2, 5, 10]
    ).tick_values(low, high)
    slack = 1e-9 * (high - low)
    inside = [float(x) + 0.0 for x in values if low - slack <= x <= high + slack]
    return Scale(title, low, high, [(x, format(x, style)) for x in inside])


def shares(title: str, low: float = 0.0) -> Scale:
    """A scale of percentages, up to 100."""
    return linear(title, low, 1.0, ".0%" if low < 0.965 else ".1%")


@dataclass(frozen=True, eq=False)
class Series:
    """A line, in a colour of the page. It may be dashed, or filled down to 0."""

    x: Floats
    y: Floats
    colour: str | None = None
    name: str = ""
    dashed: bool = False
    filled: bool = False


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    #: From 0 to 1.
    size: float = 0.1


@dataclass(frozen=True, eq=False)
class Chart:
    """`description` is read aloud in its place."""

    description: str
    x: Scale
    y: Scale
    series: Sequence[Series]
    dots: Sequence[Dot] = field(default_factory=list)

    def points(self, series: Series, closed: bool = False) -> str:
        """A series as the points of an SVG shape in a square of 100."""
        x, y = series.x, series.y
        if closed:
            x, y = np.r_[x[0], x, x[-1]], np.r_[0, y, 0]
        across, down = self.x.place(x), 100 - self.y.place(y)
        # The middle of a level run adds nothing.
        bends = np.r_[True, (down[1:-1] != down[:-2]) | (down[1:-1] != down[2:]), True][: len(x)]
        return " ".join(f"{a:.4g},{b:.4g}" for a, b in zip(across[bends], down[bends], strict=True))
