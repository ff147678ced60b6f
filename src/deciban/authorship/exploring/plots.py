"""The pictures of an exploration. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import TYPE_CHECKING

from deciban.authorship.exploring.clades import Clade
from deciban.authorship.exploring.exploration import DISTANCES, Exploration
from deciban.report import palette
from deciban.report.figures import drawing, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^DvPX"
_MOST_NAMED_POINTS = 30


def plot_dendrogram(found: Exploration, ax: "Axes | None" = None) -> "Axes":
    """The texts, joined in order of their distance."""
    with drawing(ax, *tree_inches(found)) as ax:
        _draw_tree(found, found.dendrogram, ax)
        ax.set_xlabel(f"{DISTANCES[found.distance]}, {found.linkage} linkage")
    return ax


def plot_consensus(found: Exploration, ax: "Axes | None" = None) -> "Axes":
    """The groups that last as features are added, with the percentage of trees that have each."""
    with drawing(ax, *tree_inches(found)) as ax:
        _draw_tree(found, found.consensus, ax)
        ax.set_xticks([])
        ax.spines["bottom"].set_visible(False)
        ax.set_xlabel(f"Consensus over {found.bands[0]:,} to {found.bands[-1]:,} features")
    return ax


def plot_components(found: Exploration, ax: "Axes | None" = None) -> "Axes":
    """The texts on the first two principal components."""
    places, points = _authors(found), {}
    with drawing(ax, *component_inches(found)) as ax:
        for name, author, (x, y) in zip(
            found.names, found.authors, found.components[:, :2], strict=True
        ):
            at = places[author]
            marker = _MARKERS[at // len(palette.COLOURS) % len(_MARKERS)]
            points[author] = ax.scatter(x, y, 28, palette.colour(at), marker=marker)
            if len(found.names) <= _MOST_NAMED_POINTS or author is None:
                ax.annotate(literal(name, 24), (x, y), (4, 3), textcoords="offset points", size=7)
        ax.margins(0.12)
        ax.set_xlabel(f"First component, {found.explained[0]:.1%} of the variance")
        ax.set_ylabel(f"Second component, {found.explained[1]:.1%}")
        points.pop(None, None)
        if points:
            legend(ax, list(points.values()), list(points), loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _authors(found: Exploration) -> dict[object, int]:
    """Colours repeat, so they are dealt along the dendrogram, where neighbours then differ."""
    in_order = (found.authors[text] for text in found.dendrogram.leaves())
    return {author: i for i, author in enumerate(dict.fromkeys(in_order))}


def component_inches(found: Exploration) -> tuple[float, float]:
    return 9, max(6, 0.2 * len(_authors(found)))


def tree_inches(found: Exploration) -> tuple[float, float]:
    return 8, 1 + 0.19 * len(found.names)


def _draw_tree(found: Exploration, tree: Clade, ax: "Axes") -> None:
    clades, places = list(tree.walk()), _authors(found)
    leaves = tree.leaves()
    rows = {frozenset([text]): float(row) for row, text in enumerate(leaves)}

    def colour(clade: Clade) -> str:
        author, *others = {found.authors[text] for text in clade.texts}
        return palette.MUTED if others or author is None else palette.colour(places[author])

    for clade in reversed([clade for clade in clades if clade.children]):
        ends = [rows[child.texts] for child in clade.children]
        row = rows[clade.texts] = (min(ends) + max(ends)) / 2
        heights = [child.height for child in clade.children]
        ax.vlines(clade.height, min(ends), max(ends), colour(clade), linewidth=1.2)
        ax.hlines(ends, heights, clade.height, list(map(colour, clade.children)), linewidth=1.2)
        if clade.support is not None and clade is not tree:
            where, label = (clade.height, row), f"{100 * clade.support:.0f}"
            ax.annotate(label, where, (-2, 2), textcoords="offset points", ha="right", size=7)
    ax.set_yticks(range(len(leaves)), [literal(found.names[text], 40) for text in leaves])
    ax.set(xlim=(1.03 * tree.height, 0), ylim=(len(leaves) - 0.4, -0.6))
    ax.yaxis.tick_right()
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
