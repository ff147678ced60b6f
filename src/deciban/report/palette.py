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
