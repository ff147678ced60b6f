"""Pictures drawn with matplotlib."""

import os
import textwrap
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.display.pictures import FOR, INK, MUTED, RULE, Bars, Chart, Grid, Picture
from deciban.display.wording import shortened
from deciban.tables.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": True,
    "text.usetex": False,
    "axes.labelcolor": MUTED,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "legend.frameon": False,
    # As text, words can be searched, and the viewer has fonts for every script.
    "svg.fonttype": "none",
}
# In inches: a figure, a line of text, and what titles and ticks take of the height.
_WIDTH, _LINE, _MARGINS = 7, 0.2, 1.1
# A figure of more cells than this has no room for their text.
_MOST_WRITTEN = 400


def draw(found: Picture, ax: "Axes | None" = None) -> "Axes":
    """Draw on `ax`, or on a new pyplot figure, and return the axes."""
    import matplotlib

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_inches(found), layout="constrained").add_subplot()
    with matplotlib.rc_context(_STYLE):
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set(color=MUTED, linewidth=0.6)
        ax.tick_params(color=MUTED, labelsize=9)
        ax.set_axisbelow(True)
        ax.set_title(textwrap.fill(_literal(found.description, 140), 70), weight="bold")
        if isinstance(found, Chart):
            _chart(found, ax)
        elif isinstance(found, Bars):
            _bars(found, ax)
        else:
            _grid(found, ax)
    return ax


def save(found: Picture, path: str | os.PathLike[str]) -> None:
    """Write a picture in the format that the path's suffix names."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(_inches(found), dpi=150, layout="constrained")
    draw(found, figure.add_subplot())
    suffix = Path(path).suffix[1:].lower()
    with rc_context(_STYLE), warnings.catch_warnings(), atomic_write(path) as file:
        if suffix == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from font|.* does not support ")
        figure.savefig(file, format=suffix)


def _inches(found: Picture) -> tuple[float, float]:
    if isinstance(found, Grid):
        return max(_WIDTH, 2 + 0.45 * len(found.across)), 2 * _MARGINS + 0.3 * len(found.down)
    lines = max(found.height, 8) if isinstance(found, Chart) else 1.25 * len(found.bars)
    return _WIDTH, _MARGINS + _LINE * lines


def _literal(text: object, most: int = 40) -> str:
    r"""Users' text as a label that matplotlib will not take for a formula.

    >>> print(_literal("$x^2$"))
    \$x^2\$
    """
    return shortened(text, most).replace("$", r"\$")


def _legend(ax: "Axes", handles: dict[str, Any]) -> None:
    """Matplotlib alone would drop the labels that start with `_`."""
    if handles:
        names = ["label"] * len(handles)
        box = ax.legend(list(handles.values()), names, loc="upper left", bbox_to_anchor=(1, 1))
        for text, name in zip(box.get_texts(), handles, strict=True):
            text.set_text(_literal(name, 24))


def _chart(found: Chart, ax: "Axes") -> None:
    handles: dict[str, Any] = {}
    for one in found.series:
        drawn: Any
        if one.style == "dots":
            drawn = ax.scatter(one.x, one.y, one.diameters**2 / 2, one.paint, clip_on=False)
        else:
            dash, width = "--" if one.style == "dashed" else "-", 1.6 if one.style == "line" else 1
            (drawn,) = ax.plot(one.x, one.y, dash, color=one.paint, linewidth=width)
        if one.style == "area":
            drawn = ax.fill_between(one.x, one.y, one.base, color=one.paint, alpha=0.3, linewidth=0)
        handles |= {one.name: drawn} if one.name else {}
    if found.x.knee:
        ax.set_xscale("asinh", linear_width=found.x.knee)
        ax.minorticks_off()
    for axis, scale in [(ax.xaxis, found.x), (ax.yaxis, found.y)]:
        axis.set_ticks([x for x, _ in scale.ticks], [_literal(text) for _, text in scale.ticks])
        axis.set_label_text(_literal(scale.title, 60), color=MUTED, size=9)
    ax.set(xlim=(found.x.low, found.x.high), ylim=(found.y.low, found.y.high))
    if found.y.names:
        ax.tick_params(axis="y", length=0, labelleft=False, labelright=True)
        ax.spines["left"].set_visible(False)
    else:
        ax.grid(axis="y", color=RULE)
    for label in found.legible(ax.bbox.width * 100 / ax.figure.dpi):
        side, shift = ("right", -5) if found.is_flipped(label) else ("left", 5)
        text, place = _literal(label.text), (label.x, label.y)
        ax.annotate(text, place, (shift, 2), textcoords="offset points", ha=side, size=8)
    _legend(ax, handles)


def _bars(found: Bars, ax: "Axes") -> None:
    from matplotlib.patches import Patch

    scale = found.scale
    span = (scale.high - scale.low) or 1.0
    for row, bar in enumerate(found.bars):
        for start, length, paint in bar.spans:
            ax.barh(row, np.nan_to_num(length, posinf=span, neginf=-span), 0.7, start, color=paint)
        if bar.mark is not None:
            ax.vlines(bar.mark, row - 0.5, row + 0.5, INK, linewidth=1)
        text = _literal(f"{bar.figure}  {bar.remark}".strip(), 48)
        places = ("axes fraction", "data")
        ax.annotate(text, (1, row), (6, 0), places, "offset points", va="center", size=8)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set_yticks(range(len(found.bars)), [_literal(bar.name, 48) for bar in found.bars])
    ax.set(xlim=(scale.low, scale.low + 1.02 * span), ylim=(len(found.bars) - 0.45, -0.55))
    ax.set_xlabel(_literal(found.heading, 70), color=MUTED, size=9)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=RULE)
    _legend(ax, {name: Patch(color=paint or MUTED) for name, paint in found.key})
    if box := ax.get_legend():
        box.set_bbox_to_anchor((1.22, 1))


def _grid(found: Grid, ax: "Axes") -> None:
    from matplotlib.colors import to_rgba

    tints = [[to_rgba(x.colour or FOR, 0.6 * x.shade) for x in row] for row in found.cells]
    ax.imshow(tints, aspect="auto", interpolation="none")
    if len(found.down) * len(found.across) <= _MOST_WRITTEN:
        for y, row in enumerate(found.cells):
            for x, cell in enumerate(row):
                text = _literal(cell.text)
                ax.text(x, y, text, ha="center", va="center", size=8, in_layout=False)
    across = [_literal(name) for name in found.across]
    is_slanted = max(map(len, across)) * len(across) > 60
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    ax.set_xticks(range(len(across)), across, **slant)
    ax.set_yticks(range(len(found.down)), [_literal(name) for name in found.down])
    ax.set(ylabel=_literal(found.titles[0]), xlabel=_literal(found.titles[1]))
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color=RULE)
