"""The pictures: rolling attribution, and the grid of feature sets against learners."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deciban.authorship import wording
from deciban.authorship.evaluation import Grid
from deciban.authorship.files import FilePath
from deciban.authorship.rolling import Rolling
from deciban.report import palette
from deciban.report.figures import drawing, legend, literal
from deciban.tables import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_AUTHORS = 6


def plot_rolling(rolling: Rolling, ax: "Axes | None" = None) -> "Axes":
    """Each author's probability along the text, under a band that gives each stretch's author."""
    probabilities, authors = rolling.probabilities, rolling.authors
    named = [stretch.author for stretch in rolling.stretches]
    ranked = sorted(
        range(len(authors)), key=lambda i: (authors[i] not in named, -probabilities[:, i].sum())
    )
    shown = [i for i in ranked if probabilities[:, i].max() >= 0.05][:_NAMED_AUTHORS]
    colours = {authors[i]: palette.colour(at) for at, i in enumerate(shown)}
    layers, labels, fills = list(probabilities.T[shown]), list(colours), list(colours.values())
    if (rest := 1 - probabilities[:, shown].sum(axis=1)).max() > 1e-6:
        layers.append(rest)
        labels.append("the others")
        fills.append(palette.RULE)
    with drawing(ax, 11, 2.7) as ax:
        steps = [np.append(layer, layer[-1]) for layer in layers]
        areas = ax.stackplot(rolling.edges, steps, colors=fills, step="post", linewidth=0)
        length = rolling.edges[-1]
        for stretch in rolling.stretches:
            width, fill = stretch.end - stretch.start, colours.get(stretch.author, palette.NEUTRAL)
            ax.barh(1.08, width, 0.05, stretch.start, color=fill, edgecolor="white")
            label = literal(wording.name(stretch.author), 20)
            if width / length > len(label) / 130:
                ax.text(stretch.start + width / 2, 1.13, label, ha="center", va="bottom")
        ax.set(
            xlim=(0, length), ylim=(0, 1.22), xlabel="Words from the start", ylabel="Probability"
        )
        ax.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
        ax.spines["left"].set_bounds(0, 1)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        legend(ax, areas, labels, loc="center left", bbox_to_anchor=(1, 0.42))
    return ax


def plot_grid(grid: Grid, ax: "Axes | None" = None) -> "Axes":
    """The share of passages right in each cell, with the best in bold."""
    accuracy = 100 * np.array(grid.accuracy)
    with drawing(ax, *_grid_inches(grid)) as ax:
        ax.imshow(accuracy, cmap=palette.sequential(), vmin=0, vmax=100, aspect="auto")
        for (i, j), value in np.ndenumerate(accuracy):
            ink = "white" if value > 55 else palette.INK
            weight = "bold" if value == accuracy.max() else "normal"
            ax.text(j, i, f"{value:.1f}", ha="center", va="center", color=ink, weight=weight)
        ax.set_xticks(range(len(grid.learners)), grid.learners)
        ax.set_yticks(range(len(grid.features)), grid.features)
        ax.set(xlabel="Learner", ylabel="Features")
        ax.set_title(f"Percent right of {grid.passages:,} passages from held-out works")
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return ax


def _grid_inches(grid: Grid) -> tuple[float, float]:
    return max(6.5, 2.5 + 0.7 * len(grid.learners)), 1.2 + 0.4 * len(grid.features)


def draw_grid(path: FilePath, grid: Grid) -> None:
    write_figure(path, lambda ax: plot_grid(grid, ax), _grid_inches(grid))


def write_figure(
    path: FilePath, plot: Callable[["Axes"], object], inches: tuple[float, float]
) -> None:
    """Write what `plot` draws, in the format that the path's suffix names."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, suffix = Figure(inches, dpi=150, layout="constrained"), Path(path).suffix[1:].lower()
    plot(figure.add_subplot())
    # In an SVG, names stay text, for which the viewer has fonts in every script.
    with (
        rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(),
        atomic_write(path) as file,
    ):
        if suffix == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from font|.* does not support ")
        figure.savefig(file, format=suffix)
