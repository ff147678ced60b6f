"""An exploration as one offline page, and as files for other programs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from deciban.authorship.exploring.exploration import DISTANCES, Exploration
from deciban.authorship.exploring.plots import (
    component_inches,
    plot_components,
    plot_consensus,
    plot_dendrogram,
    tree_inches,
)
from deciban.authorship.files import FilePath
from deciban.authorship.plots import write_figure
from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.report.figures import inline_svg
from deciban.report.page import render, write_page
from deciban.tables import atomic_write, table_writer
from deciban.tables.arrays import from_numpy, from_strings

_PLOTS = {"dendrogram": plot_dendrogram, "consensus": plot_consensus, "pca": plot_components}


def write_exploration(path: FilePath, found: Exploration) -> None:
    """Write the page."""
    page = render(
        "exploration.html",
        "deciban.authorship",
        found=found,
        distance=DISTANCES[found.distance],
        order=found.dendrogram.leaves(),
        poles=[[found.features[i] for i in np.argsort(own)] for own in found.loadings.T[:2]],
        plots={name: inline_svg(partial(plot, found), name) for name, plot in _PLOTS.items()},
    )
    write_page(path, page)


def write_exploration_files(folder: FilePath, found: Exploration) -> None:
    """Write the tables as CSV, the trees in Newick's format and the pictures as SVG."""
    folder = Path(folder)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise DecibanError(f"Cannot make {folder}: {error.strerror}. Name another.") from error
    names, components = found.names, [f"PC{i + 1}" for i in range(len(found.explained))]
    _write_table(folder / "frequencies.csv", "feature", found.features, names, found.frequencies.T)
    _write_table(folder / "distances.csv", "text", names, names, found.distances)
    _write_table(folder / "pca.csv", "text", names, components, found.components)
    _write_table(folder / "loadings.csv", "feature", found.features, components, found.loadings)
    for name, tree in ("dendrogram", found.dendrogram), ("consensus", found.consensus):
        with atomic_write(folder / f"{name}.nwk") as file:
            file.write(f"{tree.newick(names)}\n".encode("utf-8", "replace"))
    for name, plot in _PLOTS.items():
        inches = component_inches(found) if plot is plot_components else tree_inches(found)
        write_figure(folder / f"{name}.svg", partial(plot, found), inches)


def _write_table(
    path: Path, corner: str, rows: Sequence[str], columns: Sequence[str], values: Floats
) -> None:
    arrays = [from_strings(rows), *map(from_numpy, np.ascontiguousarray(values.T))]
    with table_writer(path) as writer:
        writer.write(pa.Table.from_arrays(arrays, [corner, *columns]))
