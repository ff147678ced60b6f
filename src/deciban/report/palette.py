"""Colours that stay apart for colour-blind readers: Okabe and Ito's, and scales made of them."""

from typing import TYPE_CHECKING

from deciban.model.explanations.explanation import AGAINST as AGAINST
from deciban.model.explanations.explanation import FOR as FOR

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

INK, MUTED, NEUTRAL, RULE = "#1c2430", "#5b6675", "#9aa3af", "#e3e7ec"

#: One for each class. Okabe and Ito's yellow is left out, as too faint on white.
COLOURS = (FOR, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", AGAINST, INK)
_DASHES = ("-", "--", ":", "-.")

_NAMES = ("blue", "amber", "green", "pink", "sky", "red")
#: What stands for each colour in a page, where base.css gives it a light and a dark shade.
TOKENS = {
    shade: f"var(--{name})"
    for shade, name in zip(
        (*COLOURS, MUTED, NEUTRAL, RULE), (*_NAMES, "ink", "muted", "neutral", "rule"), strict=True
    )
}


def page_colours(n_classes: int) -> list[str | None]:
    """Each class's colour in a page, as the plots have it. Too many to tell apart have none."""
    if n_classes > len(_NAMES):
        return [None] * n_classes
    return [TOKENS[shade] for shade in ((AGAINST, FOR) if n_classes == 2 else COLOURS[:n_classes])]


def colour(position: int) -> str:
    """The colour of a class. Beyond seven they repeat, and only `dash` tells them apart."""
    return COLOURS[position % len(COLOURS)]


def dash(position: int) -> str:
    """The line style of a class."""
    return _DASHES[position // len(COLOURS) % len(_DASHES)]


def diverging() -> "Colormap":
    """From against, through white, to for."""
    return _scale(AGAINST, "#ffffff", FOR)


def sequential() -> "Colormap":
    """From white to deep blue."""
    return _scale("#ffffff", "#56b4e9", FOR, "#00385a")


def _scale(*colours: str) -> "Colormap":
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("deciban", colours, 255).with_extremes(bad=RULE)
