"""Axes in the project's style, and figures as SVG to put in a page."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from deciban.display.wording import shortened as shortened
from deciban.report.palette import INK, MUTED, RULE, TOKENS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": True,
    "text.usetex": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "grid.color": RULE,
    "legend.frameon": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    # As text, words can be searched and read aloud, and the browser has fonts for every script.
    "svg.fonttype": "none",
}

# The label of a figure that a plot may resize.
_OURS = "deciban"
# What the page's stylesheet says once, and the ids that every figure would repeat.
_SHARED = re.compile(r'<style.*?</style>|(?<=<g) id="[^"]*"| xmlns(?::xlink)?="[^"]*"(?=[^<>]*>)')
_FONTS = re.compile(r"font-family: [^;\"<>]*;? ?(?=[^<>]*>)")
_COLOURS = re.compile(r"(?<=: )#[0-9a-f]{6}(?=[^<>]*>)")
_PHONE_INCHES = 3.6


def literal(text: object, most: int = 32) -> str:
    r"""Users' text as a label that matplotlib will not take for a formula.

    >>> print(literal("$x^2$"))
    \$x^2\$
    """
    return shortened(text, most).replace("$", r"\$")


def legend(ax: "Axes", handles: Sequence[Any], labels: Sequence[object], **options: Any) -> None:
    """A legend of users' labels. Matplotlib alone would drop those that start with `_`."""
    box = ax.legend(handles, ["label"] * len(handles), **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(literal(label, 24))


@contextmanager
def drawing(ax: "Axes | None", width: float, height: float) -> Iterator["Axes"]:
    """The axes to plot on, in the project's style: `ax`, or new ones of this size in inches."""
    import matplotlib
    from matplotlib.figure import Figure

    if ax is None:
        from matplotlib import pyplot

        # The backend is chosen first, or leaving the style would undo the choice.
        pyplot.get_backend()
    with matplotlib.rc_context(_STYLE):
        if ax is None:
            ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
        elif isinstance(figure := ax.figure, Figure) and figure.get_label() == _OURS:
            figure.set_size_inches(width, height)
        yield ax


def inline_svg(plot: Callable[["Axes"], object], description: str, phones: bool = False) -> Markup:
    """What `plot` draws on new axes, as elements for a page. `description` is read aloud.

    The palette's colours follow the page's theme. With `phones`, it is laid out a second time for
    those, where scaling it down would leave its text unreadable.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    style: Any = ["default", _STYLE, {"svg.hashsalt": description}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|.* does not support ")
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        figure = Figure(layout="constrained")
        figure.set_label(_OURS)
        plot(figure.add_subplot())
        if not phones:
            return _element(figure, "plot", description)
        broad = _element(figure, "plot broad", description)
        figure.set_figwidth(_PHONE_INCHES)
        return broad + _element(figure, "plot narrow", description)


def _element(figure: "Figure", classes: str, description: str) -> Markup:
    text, metadata = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(text, format="svg", metadata=metadata, transparent=True)
    svg = _FONTS.sub("", _SHARED.sub("", text.getvalue().partition("<svg")[2]))
    svg = _COLOURS.sub(lambda found: TOKENS.get(found[0], found[0]), svg)
    opening = Markup('<svg class="{}" role="img" aria-label="{}"').format(classes, description)
    return opening + Markup(svg)
