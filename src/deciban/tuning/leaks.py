"""Columns that give the target away: by their values, gaps or words, or by naming a person."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from deciban.counts import TokensOf
from deciban.errors import listing
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags, distinct
from deciban.kernels.codes import binned, cross
from deciban.model import Model
from deciban.model.gaps import missing_cells
from deciban.tables import Batch, Column, Notes
from deciban.tuning.binning import Values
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
# A column restates the class if the class settles all but this share of its variety.
_RESTATED = 0.02
# A column may name people if it has this many values, whose rows agree this well in their label.
_MANY_VALUES, _AGREEMENT = 50, 0.5
_LARGEST_PERSON = 0.1
_REMEDY = (
    "which is often a leak. If it is not known when you predict, ignore it with "
    "--column NAME=ignore (columns= in Python)."
)
_GROUP_REMEDY = "as new patients or customers do, name it with --group (group= in Python)."


def are_noted(notes: Iterable[str]) -> bool:
    """Whether the notes of training tell of a column that may flatter the model."""
    return any(note.endswith((_REMEDY, _GROUP_REMEDY)) for note in notes)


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
    columns = [column for column in model.schema.used if column.name not in named]
    found = leaking(rows.batch, columns, rows.copies)
    for how in dict.fromkeys(found.values()):
        names = [name for name in found if found[name] == how]
        which = "Column" if len(names) == 1 else "Each of the columns"
        notes.add(f"{which} {listing(names)} {how}, {_REMEDY}")
    if names := recurring(rows.batch, model.schema.used):
        notes.add(
            f"Rows that share a value of {listing(names)} mostly share their label. If new rows "
            f"will have new values there, {_GROUP_REMEDY}"
        )
    for measure in (measure for measure in counts.statistics if isinstance(measure, TokensOf)):
        if not measure.width and measure.order == 1 and (words := _telling_words(measure, rows)):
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


def leaking(
    batch: Batch, columns: Sequence[Column], copies: Floats | None = None
) -> dict[str, str]:
    """The columns that seem to follow from the class, and in what way."""
    assert batch.labels is not None
    labels, found = batch.labels.codes, dict[str, str]()
    every = np.bincount(labels, copies).astype(np.float64)
    if (n_rows := every.sum()) - every.max() < _FEWEST_ERRORS:
        return {}
    for column in (column for column in columns if column.stored != "matrix"):
        codes = _codes(batch, column) + 1
        # A flag that holds for some of many classes is how classes are honestly told apart.
        is_coarse = column.stored == "levels" or len(every) == 2
        if len(every) * (int(codes.max()) + 1) > _MOST_SCORES or len(every) > len(labels) / 4:
            codes, is_coarse = codes.clip(max=1), False
        table = cross(codes, int(codes.max()) + 1, labels, len(every), copies)
        if table[0].any() and (how := _by_gaps(table[0], every, batch.labels.values)):
            found[column.name] = how
        variety, unsettled = n_rows - table.sum(axis=1).max(), n_rows - table.max(axis=0).sum()
        if is_coarse and variety >= _FEWEST_ERRORS and unsettled <= _RESTATED * variety:
            found.setdefault(column.name, "restates the class, or names a group of classes")
    return found


def _by_gaps(empty: Floats, every: Floats, classes: Sequence[object]) -> str | None:
    """How a column's gaps follow from the class, if they do, from their number in each class."""
    for state, own in ("filled", every - empty), ("empty", empty):
        at = int(own.argmax())
        is_pure = own[at] >= max(_PURE * own.sum(), _MARKED * every[at])
        if is_pure and _is_beyond_chance(own, every, at):
            return f"is {state} only, or almost only, in rows of the class {classes[at]!r}"
    at = int((every - empty).argmax())
    is_large = every[at] >= max(_MARKED * every.sum(), _FEWEST_ERRORS) and not empty[at]
    if is_large and empty.sum() >= max((every.sum() - every[at]) / 2, _FEWEST_ERRORS):
        return f"is mostly empty, but never in the class {classes[at]!r}"
    return None


def _codes(batch: Batch, column: Column) -> Ints:
    """Each cell's level, or whether a number is other than 0. A missing cell is -1."""
    if column.stored == "levels":
        return batch.levels(column.name).codes
    if column.stored == "text":
        return np.where(missing_cells(batch, [column])[:, 0], -1, 0)
    numbers = batch.numbers(column.name)
    return np.asarray((numbers != 0) - 2 * np.isnan(numbers).view(np.int8))


def recurring(batch: Batch, columns: Sequence[Column]) -> list[str]:
    """The columns with many values, each in a few rows that mostly share their label."""
    return [column.name for column in columns if _names_people(batch, column)]


def _names_people(batch: Batch, column: Column) -> bool:
    assert batch.labels is not None
    if column.stored == "levels":
        groups = batch.levels(column.name).codes
    elif column.traits.amount and not (batch.numbers(column.name)[:100] % 1 > 0).any():
        (values, sizes, _), x = Values.of(batch, column.name), batch.numbers(column.name)
        # A number is a measurement, and no name, if one value is common or neighbours agree too.
        if len(values) < _MANY_VALUES or sizes.max() > _LARGEST_PERSON * sizes.sum():
            return False
        groups = np.where(np.isnan(x), -1, binned(values, x))
    else:
        return False
    n_values, filled = np.count_nonzero(np.bincount(groups + 1)[1:]), groups >= 0
    if not _MANY_VALUES <= n_values <= filled.sum() / 2:
        return False
    groups, labels = groups[filled], batch.labels.codes[filled]
    if agreement(groups, labels) <= _AGREEMENT:
        return False
    own = labels[np.unique(groups, return_index=True)[1]]
    return column.stored == "levels" or agreement(np.arange(n_values) // 2, own) < _AGREEMENT / 2


def agreement(groups: Ints, labels: Ints) -> float:
    """How far rows of one group share their label: 0 as by chance, and 1 always."""
    sizes, shares = np.bincount(groups), np.bincount(labels) / len(labels)
    alike = np.unique(groups.astype(np.int64) * len(shares) + labels, return_counts=True)[1]
    agreeing = float(alike @ (alike - 1)) / max(float(sizes @ (sizes - 1)), 1)
    by_chance = float(shares @ shares)
    return max(agreeing - by_chance, 0) / max(1 - by_chance, 1e-9)


def _is_beyond_chance(own: Floats, every: Floats, at: int) -> bool:
    purity, share = min(own[at] / own.sum(), 1 - 1e-12), every[at] / every.sum()
    # A class of nearly all rows must not pass on its size alone.
    if 1 - purity > _LEAK_ERRORS * (1 - share):
        return False
    # Chernoff's bound on the chance of so pure a draw.
    divergence = purity * math.log(purity / share)
    divergence += (1 - purity) * math.log((1 - purity) / (1 - share))
    return bool(own.sum() * divergence > -math.log(_CHANCE))


def _telling_words(measure: TokensOf, rows: Rows) -> list[str]:
    """A few words for each class, if having one of them tells nearly every row's class."""
    some = np.arange(0, rows.batch.n_rows, math.ceil(rows.batch.n_rows / _ROWS_FOR_WORDS))
    split, labels = measure.tokeniser.split(rows.batch, measure.column), rows.codes[some]
    row, word, _ = distinct(Bags(split.starts, split.ids, len(split.words)).take(some)).items()
    sizes, label = np.bincount(labels), labels[row]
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
