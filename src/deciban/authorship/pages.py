"""The pictures of attributions, grids and explorations, and the pages and files that hold them.

Each `plot_` function draws on `ax`, or on a new figure, and returns the axes.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from deciban.authorship.attribution import Attribution, Rolling
from deciban.authorship.attributor import Attributor
from deciban.authorship.calibration import NAMED, NOBODY
from deciban.authorship.corpus import FilePath
from deciban.authorship.evaluation import Grid
from deciban.authorship.exploration import DISTANCES, Clade, Exploration
from deciban.authorship.features import shown
from deciban.display import axes, pictures
from deciban.display.html import render, write_page
from deciban.display.pictures import FOR, NEUTRAL, Bar, Bars, Cell, Chart, Label, Scale, Series
from deciban.display.wording import percent, signed
from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats
from deciban.tables.arrays import from_numpy, from_strings
from deciban.tables.atomic import atomic_write
from deciban.tables.output import table_writer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: What `write_exploration_files` writes.
EXPLORATION_FILES = (
    *("index.html", "frequencies.csv", "distances.csv", "pca.csv", "loadings.csv"),
    *("dendrogram.nwk", "consensus.nwk", "dendrogram.svg", "consensus.svg", "pca.svg"),
)
_NAMED_AUTHORS = 6
# A point that breaks a line.
_GAP = np.nan, np.nan
_MOST_NAMED_POINTS = 30
# A table of distances between more texts than this is too large for a page.
_MOST_TABULATED = 150


def plot_rolling(rolling: Rolling, ax: "Axes | None" = None) -> "Axes":
    """Each author's probability along the text, under a band that gives each stretch's answer."""
    return axes.draw(_rolling_chart(rolling), ax)


def plot_grid(grid: Grid, ax: "Axes | None" = None) -> "Axes":
    """The share of passages right in each cell."""
    return axes.draw(grid_picture(grid), ax)


def plot_dendrogram(found: Exploration, ax: "Axes | None" = None) -> "Axes":
    """The texts, joined in order of their distance."""
    return axes.draw(_charts(found)["dendrogram"], ax)


def plot_consensus(found: Exploration, ax: "Axes | None" = None) -> "Axes":
    """The groups that last as features are added, with the percentage of trees that have each."""
    return axes.draw(_charts(found)["consensus"], ax)


def plot_components(found: Exploration, ax: "Axes | None" = None) -> "Axes":
    """The texts on the first two principal components."""
    return axes.draw(_charts(found)["pca"], ax)


def write_report(
    path: FilePath, attributor: Attributor, answers: Mapping[str, Attribution]
) -> None:
    """Write a page about these attributions, each under the name of its text."""
    values = {"answers": answers, "styles": attributor.model_, "notes": attributor.notes_}
    write_page(path, render("attribution.html", __package__, pictures=_pictures, **values))


def _pictures(answer: Attribution) -> dict[str, Bars | Chart]:
    paint, pair = FOR if answer.verdict == NAMED else NEUTRAL, (answer.best, answer.against)
    ranked = [Bar(str(who), p, percent(p), paint) for who, p in answer.probabilities.items()]
    limits = {
        "True authors' texts average": 1,
        "A name takes": answer.bar,
        f"{NOBODY.capitalize()}, under": answer.floor,
    }
    resemblances = [Bar("This text", answer.resemblance, f"{answer.resemblance:.2f}", FOR)]
    resemblances += [Bar(name, x, f"{x:.2f}", NEUTRAL) for name, x in limits.items()]
    key, evidence = [(f"for {answer.best}", FOR), (f"for {answer.against}", pictures.AGAINST)], []
    for item in answer.evidence:
        name, paint = shown(item.feature, item.feature_set), key[item.decibans <= 0][1]
        uses = f"{item.rate:.2f} here" + "".join(f"; {a} {item.rates[a]:.2f}" for a in pair)
        evidence.append(Bar(f"“{name}”", item.decibans, signed(item.decibans), paint, remark=uses))
    return {
        "ranking": Bars("Each candidate's probability", ranked[:_NAMED_AUTHORS], reach=(0, 1)),
        "resemblance": Bars("Resemblance, beside its limits", resemblances),
        "evidence": Bars("The strongest features", evidence, "Decibans", key),
        "rolling": _rolling_chart(answer.rolling),
    }


def _rolling_chart(rolling: Rolling) -> Chart:
    probabilities, authors = rolling.probabilities, rolling.authors
    named = [stretch.author for stretch in rolling.stretches]
    ranked = sorted(
        range(len(authors)), key=lambda i: (authors[i] not in named, -probabilities[:, i].sum())
    )
    drawn = [i for i in ranked if probabilities[:, i].max() >= 0.05][:_NAMED_AUTHORS]
    colours = {authors[i]: pictures.colour(at) for at, i in enumerate(drawn)}
    steps, base, series = rolling.edges.repeat(2)[1:-1], np.zeros(2 * len(probabilities)), []
    for i in drawn:
        top = base + probabilities[:, i].repeat(2)
        series.append(Series(steps, top, colours[authors[i]], str(authors[i]), "area", base))
        base = top
    if base.min() < 0.99:
        series.append(Series(steps, np.ones(len(base)), NEUTRAL, "the others", "area", base))
    for part in rolling.stretches:
        paint = colours.get(part.author, NEUTRAL)
        series.append(Series([part.start, part.end], [1.1, 1.1], paint, style="area", base=1.05))
    longest = sorted(rolling.stretches, key=lambda part: part.start - part.end)
    labels = [Label((part.start + part.end) / 2, 1.12, part.answer) for part in longest]
    x = pictures.linear("Words from the start", 0, rolling.edges[-1])
    y = Scale("Probability", 0, 1.25, [(0, "0%"), (0.5, "50%"), (1, "100%")])
    return Chart("Each author's probability along the text", x, y, series, labels)


def grid_picture(grid: Grid) -> pictures.Grid:
    cells = [[Cell(f"{100 * share:.1f}", share) for share in row] for row in grid.accuracy]
    title = f"Percent right of {grid.passages:,} passages from held-out works"
    return pictures.Grid(title, grid.features, grid.learners, cells, ("Features", "Learner"))


def write_exploration(path: FilePath, found: Exploration) -> None:
    """Write the page. Distances that are too many for it go in a file beside it."""
    table = None
    if len(found.names) > _MOST_TABULATED:
        table = Path(path).with_name(f"{Path(path).stem}-distances.csv")
        _write_table(table, "text", found.names, found.names, found.distances)
    write_page(path, _exploration_page(found, table.name if table else None))


def write_exploration_files(folder: FilePath, found: Exploration) -> None:
    """Write the page, the tables as CSV, the trees in Newick's format and the pictures as SVG."""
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
    for name, chart in _charts(found).items():
        axes.save(chart, folder / f"{name}.svg")
    write_page(folder / "index.html", _exploration_page(found, "distances.csv"))


def _write_table(
    path: Path, corner: str, rows: Sequence[str], columns: Sequence[str], values: Floats
) -> None:
    arrays = [from_strings(rows), *map(from_numpy, np.ascontiguousarray(values.T))]
    with table_writer(path) as writer:
        writer.write(pa.Table.from_arrays(arrays, [corner, *columns]))


def _exploration_page(found: Exploration, table: str | None) -> str:
    """`table` names a file of the distances that lies beside the page."""
    order, distances = found.dendrogram.leaves(), None
    if len(order) <= _MOST_TABULATED:
        gaps, farthest = found.distances[order][:, order].tolist(), found.distances.max()
        cells = [[Cell(f"{gap:.2f}", 1 - gap / farthest) for gap in row] for row in gaps]
        numbers = [str(number) for number in range(1, len(order) + 1)]
        names = [f"{n} {found.names[text]}" for n, text in zip(numbers, order, strict=True)]
        distances = pictures.Grid("The distance between every two texts", names, numbers, cells)
    poles = [[found.features[i] for i in np.argsort(own)] for own in found.loadings.T[:2]]
    values = {"charts": _charts(found), "poles": poles, "distances": distances, "table": table}
    return render("exploration.html", __package__, found=found, **values)


def _charts(found: Exploration) -> dict[str, Chart]:
    # Colours repeat, so they are dealt along the dendrogram, where neighbours then differ.
    authors = dict.fromkeys(found.authors[text] for text in found.dendrogram.leaves())
    authors.pop(None, None)
    colours = {author: pictures.colour(i) for i, author in enumerate(authors)}
    title = f"{DISTANCES[found.distance]}, {found.linkage} linkage"
    distance = pictures.linear(title, 1.03 * found.dendrogram.height, 0)
    title = f"Consensus over {found.bands[0]:,} to {found.bands[-1]:,} features"
    depth = Scale(title, 1.03 * found.consensus.height, 0)
    return {
        "dendrogram": _tree_chart("Dendrogram", found, found.dendrogram, distance, colours),
        "consensus": _tree_chart("Consensus tree", found, found.consensus, depth, colours),
        "pca": _components_chart(found, colours),
    }


def _tree_chart(
    description: str, found: Exploration, tree: Clade, x: Scale, colours: dict[Any, str]
) -> Chart:
    leaves, labels, lines = tree.leaves(), [], dict[str | None, list[tuple[float, float]]]()
    rows = {frozenset([text]): float(row) for row, text in enumerate(leaves)}
    for clade in reversed([clade for clade in tree.walk() if clade.children]):
        ends = [rows[child.texts] for child in clade.children]
        row = rows[clade.texts] = (min(ends) + max(ends)) / 2
        for child, end in zip(clade.children, ends, strict=True):
            author, *others = {found.authors[text] for text in child.texts}
            branch = [(clade.height, row), (clade.height, end), (child.height, end), _GAP]
            lines.setdefault(None if others else colours.get(author), []).extend(branch)
        if clade.support is not None and clade is not tree:
            labels.append(Label(clade.height, row, f"{100 * clade.support:.0f}"))
    paths = {paint: np.transpose(points) for paint, points in lines.items()}
    series = [Series(across, down, paint) for paint, (across, down) in paths.items()]
    ticks = [(row, found.names[text]) for row, text in enumerate(leaves)]
    y = Scale("", len(leaves) - 0.5, -0.5, ticks, names=True)
    return Chart(description, x, y, series, labels, height=len(leaves))


def _components_chart(found: Exploration, colours: dict[Any, str]) -> Chart:
    """Many texts are tied to their author's name, and only those of no author carry their own."""
    points, is_few = found.components[:, :2], len(found.names) <= _MOST_NAMED_POINTS
    series, labels = [], list[Label]()
    for author in [None, *colours]:
        own = [text for text, whose in enumerate(found.authors) if whose == author]
        names, paint = [found.names[text] for text in own], colours.get(author)
        key = str(author) if paint and len(colours) <= len(pictures.COLOURS) else ""
        series.append(Series(points[own, 0], points[own, 1], paint, key, "dots", titles=names))
        if is_few or author is None:
            labels += map(Label, *points[own].T, names)
        else:
            centre = points[own].mean(axis=0)
            ties = np.array([end for point in points[own] for end in (centre, point, _GAP)])
            series.append(Series(ties[:, 0], ties[:, 1], paint, style="dashed"))
            labels.append(Label(centre[0], centre[1], str(author)))
    sides = map("{} component, {:.1%} of the variance".format, ["First", "Second"], found.explained)
    x, y = map(pictures.linear, sides, 1.1 * points.min(axis=0), 1.1 * points.max(axis=0))
    return Chart("The texts on the first two principal components", x, y, series, labels, height=26)
