"""Pictures of a column or a pair: its evidence, and how its values lie in each class."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.display.wording import signed
from deciban.kernels.arrays import Floats, Ints
from deciban.report import palette
from deciban.report.figures import drawing, legend, literal
from deciban.report.profiles import Bars, HeatMap, Line, Profile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH = 5.4
_LINE_HEIGHT = 2.5
_MOST_GROUPED_BARS = 32
# In decibans. Less than this is rounding, and favours no class.
_NOTHING = 1e-9


def class_colours(n_classes: int) -> list[str]:
    """Of two classes, the second has the colour of evidence for, and the first that of against."""
    if n_classes == 2:
        return [palette.AGAINST, palette.FOR]
    return [
        palette.colour(c) if n_classes <= len(palette.COLOURS) else palette.FOR
        for c in range(n_classes)
    ]


def draw_evidence(found: Profile, classes: Sequence[Any], ax: "Axes | None") -> "Axes":
    with drawing(ax, WIDTH, _height(found, len(classes))) as ax:
        if isinstance(found, Bars):
            _evidence_bars(ax, found, classes)
        elif isinstance(found, Line):
            _evidence_lines(ax, found, classes)
        else:
            _evidence_map(ax, found, classes)
        return ax


def draw_distribution(found: Profile, classes: Sequence[Any], ax: "Axes | None") -> "Axes":
    with drawing(ax, WIDTH, _height(found, len(classes))) as ax:
        if isinstance(found, Bars):
            _count_bars(ax, found, classes)
        elif isinstance(found, Line):
            _count_lines(ax, found, classes)
        else:
            _heat_map(
                ax,
                found,
                found.counts.sum(axis=2),
                "Training rows",
                cmap=palette.sequential(),
                vmin=0,
            )
        return ax


def _is_grouped(found: Bars, n_classes: int) -> bool:
    few = n_classes <= len(palette.COLOURS) and found.decibans.size <= _MOST_GROUPED_BARS
    return n_classes > 2 and few and not found.are_words


def _height(found: Profile, n_classes: int) -> float:
    if isinstance(found, Bars):
        return 0.85 + len(found.names) * (0.1 * n_classes if _is_grouped(found, n_classes) else 0.2)
    if isinstance(found, HeatMap):
        return 1.3 + min(max(0.2 * min(map(len, found.names)), 0.9), 2.4)
    return _LINE_HEIGHT


def scale_label(classes: Sequence[Any]) -> str:
    if len(classes) == 2:
        return f"← {literal(classes[0], 20)}   decibans   {literal(classes[1], 20)} →"
    return "Decibans for the class, against the rest"


def name_rows(ax: "Axes", names: Sequence[object], longest: int = 34) -> None:
    """Label the rows of horizontal bars, the first on top."""
    ax.set_yticks(range(len(names)), [literal(name, longest) for name in names])
    ax.set_ylim(len(names) - 0.45, -0.55)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    ax.locator_params(axis="x", nbins=6)


def _key(ax: "Axes", handles: Sequence[Any], labels: Sequence[Any]) -> None:
    n_columns = 5 if max(len(str(label)) for label in labels) <= 10 else 2
    options = {"handlelength": 1.0, "columnspacing": 1.0, "borderaxespad": 0.0, "fontsize": 8}
    legend(
        ax, handles, labels, loc="lower right", bbox_to_anchor=(1, 1), ncols=n_columns, **options
    )


def _evidence_bars(ax: "Axes", found: Bars, classes: Sequence[Any]) -> None:
    rows, colours = np.arange(len(found.names)), class_colours(len(classes))
    best = found.decibans.argmax(axis=1)
    if _is_grouped(found, len(classes)):
        step = 0.8 / len(classes)
        for c, colour in enumerate(colours):
            ax.barh(rows - 0.4 + step * (c + 0.5), found.decibans[:, c], step, color=colour)
    elif len(classes) == 2:
        ax.barh(rows, found.decibans[:, 1], 0.7, color=[colours[c] for c in best])
        reach = max(np.abs(found.decibans).max() * 1.05, 1.0)
        ax.set_xlim(-reach, reach)
    else:
        lengths = found.decibans.max(axis=1)
        drawn = ax.barh(rows, lengths, 0.7, color=[colours[c] for c in best])
        favoured = [
            literal(classes[c], 30) if length > _NOTHING else "no evidence"
            for c, length in zip(best, lengths, strict=True)
        ]
        ax.bar_label(drawn, favoured, padding=3, fontsize=8)
        room = max(map(len, favoured)) / 24
        ax.set_xlim(0, max(lengths.max(), 1.0) * (1 + room))
    ax.axvline(0, color=palette.MUTED, linewidth=0.8)
    name_rows(ax, found.names)
    ax.set_xlabel(scale_label(classes))
    # With a key of the same size, the rows line up with those of the counts beside them.
    _, labels, colours = _stacks(found, classes)
    _swatches(
        ax,
        [("", "none") if x[1] == palette.NEUTRAL else x for x in zip(labels, colours, strict=True)],
    )


def _swatches(ax: "Axes", entries: Sequence[tuple[Any, str]]) -> None:
    from matplotlib.patches import Patch

    _key(ax, [Patch(facecolor=colour) for _, colour in entries], [label for label, _ in entries])


def _stacks(found: Bars, classes: Sequence[Any]) -> tuple[Floats, list[Any], list[str]]:
    """The counts to stack, (items, parts), with the label and the colour of each part."""
    counts = found.counts
    labels, colours = [*classes, "the rest"], [*class_colours(len(classes)), palette.NEUTRAL]
    if len(classes) > len(palette.COLOURS):
        own = counts[np.arange(len(counts)), found.decibans.argmax(axis=1)]
        own = own * (found.decibans.max(axis=1) > _NOTHING)
        counts = np.column_stack([own, counts.sum(axis=1) - own])
        labels, colours = ["the class it favours", labels[-1]], [palette.FOR, palette.NEUTRAL]
    n_parts = len(labels) - (not counts[:, -1].any())
    return counts[:, :n_parts], labels[:n_parts], colours[:n_parts]


def _count_bars(ax: "Axes", found: Bars, classes: Sequence[Any]) -> None:
    counts, labels, colours = _stacks(found, classes)
    for part, starts, colour in zip(
        counts.T, (counts.cumsum(axis=1) - counts).T, colours, strict=True
    ):
        ax.barh(range(len(counts)), part, 0.7, starts, color=colour)
    _swatches(ax, list(zip(labels, colours, strict=True)))
    name_rows(ax, found.names)
    ax.set_xlim(0, counts.sum(axis=1).max() * 1.03)
    ax.set_xlabel("Times counted in training" if found.are_words else "Training rows")


def _largest(found: Line) -> tuple[Ints, list[str]]:
    """The classes that get a line, and their colours."""
    rows = found.values.counts.sum(axis=0)
    shown = np.sort(np.argsort(-rows, kind="stable")[: len(palette.COLOURS)])
    return shown, class_colours(len(shown))


def _along(ax: "Axes", found: Line, x: Floats) -> Any:
    """Set up the horizontal axis, and give x in its units."""
    from matplotlib import dates, ticker

    ax.grid(axis="y")
    ax.margins(x=0)
    ax.locator_params(axis="y", nbins=5)
    ax.set_xlabel(literal(found.column.name, 28) + " (tail squeezed)" * bool(found.knee))
    if "month" in found.column.traits.parts:
        ticks = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(ticks)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
        return (1000 * x.clip(-6.2e10, 2.5e11)).astype("datetime64[ms]")
    if period := found.column.traits.period:
        ax.xaxis.set_major_locator(
            ticker.MultipleLocator(period / (4 if np.ptp(x) > period / 2 else 8))
        )
        ax.xaxis.set_major_formatter(lambda value, _: found.column.traits.label(value))
    if found.knee:
        ax.set_xscale("asinh", linear_width=found.knee)
        powers = 10.0 ** np.arange(np.floor(np.log10(found.knee)), np.log10(found.x[-1]) + 1)
        marks = np.outer(powers, [1, 2, 5] if len(powers) < 4 else [1]).ravel()
        marks = marks[marks >= found.knee / 2][:: 1 + len(powers) // 7]
        ax.xaxis.set_major_locator(ticker.FixedLocator([0, *marks]))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
        ax.xaxis.set_major_formatter("{x:,.10g}")
    return x


def _evidence_lines(ax: "Axes", found: Line, classes: Sequence[Any]) -> None:
    x, (shown, colours) = _along(ax, found, found.x), _largest(found)
    if len(classes) == 2:
        y = found.decibans[:, 1]
        ax.fill_between(x, y.clip(0), color=palette.FOR, alpha=0.3, linewidth=0)
        ax.fill_between(x, y.clip(max=0), color=palette.AGAINST, alpha=0.3, linewidth=0)
        ax.plot(x, y, color=palette.INK, linewidth=1.3)
        ax.set_ylabel(f"Decibans for {literal(classes[1], 16)}")
        ax.set_ylim(min(y.min(), -1) * 1.08, max(y.max(), 1) * 1.08)
    else:
        lines = [
            ax.plot(x, found.decibans[:, c], color=colour)[0]
            for c, colour in zip(shown, colours, strict=True)
        ]
        _key(ax, lines, [classes[c] for c in shown])
        ax.set_ylabel("Decibans against the rest")
    if found.missing.max() >= 0.05:
        favoured = literal(classes[int(found.missing.argmax())], 20)
        ax.set_xlabel(
            f"{ax.get_xlabel()}; if missing, {signed(found.missing.max())} for {favoured}"
        )
    ax.axhline(0, color=palette.MUTED, linewidth=0.8)


def _count_lines(ax: "Axes", found: Line, classes: Sequence[Any]) -> None:
    values, (shown, colours) = found.values, _largest(found)
    steps, density = found.densities()
    x, lines = _along(ax, found, steps), []
    for c, colour in zip(shown, colours, strict=True):
        lines += ax.plot(x, density[:, c], color=colour, linewidth=1.2)
        ax.fill_between(x, density[:, c], color=colour, alpha=0.3 / len(shown), linewidth=0)
    _key(ax, lines, [classes[c] for c in shown])
    ax.set_xlim(*_along(ax, found, found.x[[0, -1]]))
    ax.set_ylim(bottom=0)
    ax.set_yticks([])
    ax.set_ylabel("Density, as fitted" if values.fitted else "Density in training")


def _evidence_map(ax: "Axes", found: HeatMap, classes: Sequence[Any]) -> None:
    c = 1 if len(classes) == 2 else int((found.decibans * found.counts).sum(axis=(0, 1)).argmax())
    reach = max(np.abs(found.decibans[..., c]).max(), 0.5)
    title = f"Decibans for {literal(classes[c], 16)}"
    _heat_map(
        ax, found, found.decibans[..., c], title, cmap=palette.diverging(), vmin=-reach, vmax=reach
    )


def _heat_map(ax: "Axes", found: HeatMap, values: Floats, title: str, **colours: Any) -> None:
    # The longer axis runs across, unless that would turn levels on their side.
    keys = [
        (ordered, len(names)) for ordered, names in zip(found.ordered, found.names, strict=True)
    ]
    down, across = (1, 0) if keys[0] > keys[1] else (0, 1)
    image = ax.imshow(
        values.T if down else values, aspect="auto", interpolation="none", origin="lower", **colours
    )
    for axis, side, most in [(ax.xaxis, across, 8), (ax.yaxis, down, 10)]:
        names = found.names[side]
        step = -(-len(names) // most) if found.ordered[side] else 1
        places = range(len(names))[::-1][::step]
        axis.set_ticks(places, [literal(names[i], 22) for i in places], fontsize=8)
        axis.set_label_text(literal(found.titles[side], 24))
    if sum(len(label.get_text()) + 2 for label in ax.get_xticklabels()) > 44:
        ax.tick_params(axis="x", labelrotation=30)
        for label in ax.get_xticklabels():
            label.set(horizontalalignment="right", rotation_mode="anchor")
    ax.figure.colorbar(image, ax=ax, aspect=14, pad=0.02).outline.set_visible(False)
    ax.set_title(title, loc="right", fontsize=8, fontweight="normal")
