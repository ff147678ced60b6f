"""Columns that give the target away: by their values, by being filled, or by a few words."""

import math

import numpy as np

from deciban.counts import CellsOf, Counts, TokensOf
from deciban.errors import listing
from deciban.kernels.arrays import Floats, owners
from deciban.model import Model
from deciban.tables import Notes
from deciban.tuning.rows import Rows
from deciban.views.cells import Shrunk

#: A column is suspect if it removes all but this share of the errors of guessing one class.
_LEAK_ERRORS = 0.1
_FEWEST_ERRORS = 15
# Rows tell a class if this share of them is of it, and chance would not have put them there.
_PURE = 0.97
_CHANCE = 1e-9
# Cells that are filled, or empty, for one class matter if they mark this share of it.
_MARKED = 0.1
_MOST_SCORES = 1 << 23
_WORDS_PER_CLASS = 5
_ROWS_FOR_WORDS = 2_000
_REMEDY = (
    "which is often a leak. If it is not known when you predict, ignore it with "
    "--column NAME=ignore (columns= in Python)."
)


def note_leaks(model: Model, rows: Rows, notes: Notes) -> None:
    """Name the columns that seem to have been filled in after the label was known."""
    counts = model.counts
    guessing = rows.size * (1 - counts.weights.max() / counts.weights.sum())
    if guessing < _FEWEST_ERRORS:
        return
    if named := _by_values(model, rows, guessing):
        which = "Column {} alone" if len(named) == 1 else "Each of the columns {} alone"
        notes.add(
            f"{which.format(listing(named))} predicts the target almost perfectly "
            f"({min(named.values()):.1%} right), {_REMEDY}"
        )
    for (state, at), names in _by_gaps(counts, rows.size, set(named)).items():
        which = "Column {} is" if len(names) == 1 else "Each of the columns {} is"
        notes.add(
            f"{which.format(listing(names))} {state} only, or almost only, in rows of the class "
            f"{counts.classes[at]!r}, {_REMEDY}"
        )
    for measure in counts.statistics:
        is_words = isinstance(measure, TokensOf) and not measure.width and measure.order == 1
        if is_words and (words := _telling_words(measure, rows)):  # type: ignore[arg-type]
            notes.add(
                f"A few words of column {measure.columns[0]!r}, such as {listing(words[:3])}, "
                f"predict the target almost perfectly, {_REMEDY}"
            )


def _by_values(model: Model, rows: Rows, guessing: float) -> dict[str, float]:
    """The columns that alone predict nearly every row left out in turn, with their accuracy."""
    counts = model.counts
    left_out = rows.left_out(counts).at_most(_MOST_SCORES // len(counts.classes), 0)
    size = left_out.weights.sum()
    guessing *= size / rows.size
    log_shares, found = np.log(counts.weights / counts.weights.sum())[:, None], {}
    for view in model.recipe.views:
        if isinstance(view.family, Shrunk) and len(view.columns) == 1:
            column = model.schema[view.columns[0]]
            # Errors on the counted rows are cheap to find, and rule out nearly every column.
            table = view.family.table(column, counts)[1]
            fewest = (table.sum() - table.max(axis=1).sum()) / table.sum() * size
            if fewest > _LEAK_ERRORS * guessing:
                continue
            scores = log_shares + view.family.left_out(column, counts, left_out)
            errors = left_out.weights[scores.argmax(axis=0) != left_out.labels].sum()
            if errors <= _LEAK_ERRORS * guessing:
                found[column.name] = 1 - errors / size
    return found


def _by_gaps(counts: Counts, n_rows: float, named: set[str]) -> dict[tuple[str, int], list[str]]:
    """The columns that are filled, or empty, in one class alone, by that state and class."""
    scale, found = n_rows / counts.weights.sum(), dict[tuple[str, int], list[str]]()
    every = scale * counts.weights
    for name, filled in _filled_rows(counts).items():
        for state, own in [("filled", scale * filled), ("empty", every - scale * filled)]:
            at = int(own.argmax())
            is_pure = own[at] >= max(_PURE * own.sum(), _MARKED * every[at])
            if is_pure and name not in named and _is_beyond_chance(own, every, at):
                found.setdefault((state, at), []).append(name)
                break
    return found


def _is_beyond_chance(own: Floats, every: Floats, at: int) -> bool:
    purity, share = min(own[at] / own.sum(), 1 - 1e-12), every[at] / every.sum()
    # A class of nearly all rows must not pass on its size alone.
    if 1 - purity > _LEAK_ERRORS * (1 - share):
        return False
    # Chernoff's bound on the chance of so pure a draw.
    divergence = purity * math.log(purity / share) + (1 - purity) * math.log(
        (1 - purity) / (1 - share)
    )
    return bool(own.sum() * divergence > -math.log(_CHANCE))


def _filled_rows(counts: Counts) -> dict[str, Floats]:
    """For each column, the rows of each class in which it has a value."""
    found: dict[str, Floats] = {}
    for measure, statistic in counts.statistics.items():
        if len(measure.columns) == 1:
            # A grid counts every row, and keeps the missing in its last slot.
            is_grid = isinstance(measure, CellsOf)
            rows = counts[measure].table[:-1].sum(axis=0) if is_grid else statistic.rows
            found.setdefault(measure.columns[0], rows)
    return found


def _telling_words(measure: TokensOf, rows: Rows) -> list[str]:
    """A few words for each class, if having one of them tells nearly every row's class."""
    step = -(-rows.batch.n_rows // _ROWS_FOR_WORDS)
    split, sizes = (
        measure.tokeniser.split(rows.batch, measure.column),
        np.bincount(rows.codes[::step]),
    )
    owner, width = owners(split.starts).astype(np.int64), max(len(split.words), 1)
    row, word = np.divmod(np.unique((owner * width + split.ids)[owner % step == 0]), width)
    label = rows.codes[row]
    _, pair, hits = np.unique(word * len(sizes) + label, return_inverse=True, return_counts=True)
    is_telling = hits[pair] >= np.maximum(_PURE * np.bincount(word)[word], _FEWEST_ERRORS)
    missed, words = sizes.copy(), []
    for c in np.unique(label[is_telling]).tolist():
        left = np.flatnonzero(is_telling & (label == c))
        for _ in range(_WORDS_PER_CLASS):
            if len(left):
                best = int(np.bincount(word[left]).argmax())
                told = row[left][word[left] == best]
                words.append((-len(told), split.words[best]))
                missed[c] -= len(told)
                left = left[~np.isin(row[left], told)]
    # One class needs no words: it is what remains.
    errors, guessing = missed.sum() - missed.max(), sizes.sum() - sizes.max()
    return [found for _, found in sorted(words)] if errors <= _LEAK_ERRORS * guessing else []
