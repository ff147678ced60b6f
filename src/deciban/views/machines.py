"""Fitting support vector machines to the rows outside each fold, and to all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from deciban.counts import Counts
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import Bags
from deciban.kernels.svm import Features, Singles, fit_svms
from deciban.kernels.threads import side_by_side
from deciban.progress import announce
from deciban.tables.tags import EVERY
from deciban.views.base import Evidence, LeftOut

#: However little an update is trusted, its words get some weights; more as its class rests on it.
_LEAST_COST, _COST_OF_A_NEW_CLASS = 0.03, 0.15
#: A tag's machine learns from its own rows, and no more others than its share of this.
_OTHERS_OF_ALL_TAGS = 2_500_000
#: Folds are fitted together up to so many weights for a feature, and so many in all.
_WIDEST, _MOST_AT_ONCE = 48, 8_000_000
_TAGS_AT_ONCE = 16


def machines(
    parts: Sequence[Features], counts: Counts, rows: LeftOut, cost: float, effort: tuple[int, int]
) -> list[tuple[Singles, Evidence]]:
    """Each part's weights (features, classes), and the rows' sums of those that had not seen them.

    Classes share one machine, and each tag has its own. The `effort` is the folds and the passes.
    """
    n_rows, n_classes, folds = len(rows.labels), len(counts.classes), rows.held_out(effort[0])
    kept = [np.zeros((len(x.rates), n_classes), np.float32) for x in parts]
    sums = np.zeros((len(parts), n_classes, n_rows), np.float32)
    # The last fit holds out no row, and has the weights to keep.
    costs = np.tile(cost * _row_costs(counts, rows)[:, None], len(folds) + 1)
    for fold, held in enumerate(folds):
        costs[held, fold] = 0.0
    random = np.random.default_rng(rows.seed)
    visits = np.concatenate([random.permutation(n_rows) for _ in range(effort[1])])
    is_mirrored = rows.tagged is None and n_classes == 2  # One weight does for both classes.
    if rows.tagged is not None:
        parts, groups = [*parts, _constant(counts, rows)], _groups_of_tags(counts, rows, visits)
    elif is_mirrored:
        parts, groups = list(map(_mirrored, parts)), iter([(1, 1, 2.0 * rows.labels[:, None] - 1)])
    else:
        groups = iter([(0, n_classes, np.ones((n_rows, 1)))])
    labels = None if is_mirrored or rows.tagged is not None else rows.labels
    room = min(_WIDEST, _MOST_AT_ONCE // max(sum(map(len, kept)), 1))

    def jobs() -> Iterator[tuple[slice, range, Floats]]:
        for first, width, factors in groups:
            every, step = range(len(folds) + 1), max(room // width, 1)
            for fold in every[::step]:
                announce("Weighing words", (first + width * fold / len(every)) / n_classes)
                own = costs[:, fold : fold + step, None] * factors[:, None]
                yield slice(first, first + width), every[fold:][:step], own.reshape(n_rows, -1)

    def fit(job: tuple[slice, range, Floats]) -> None:
        classes, some, own = job
        fits = fit_svms(
            parts, labels, classes, own, visits[np.count_nonzero(own, axis=1)[visits] > 0]
        )
        width = classes.stop - classes.start
        for x, weights, final, found in zip(parts, fits, kept, sums, strict=False):
            for at, fold in enumerate(some):
                line = slice(at * width, (at + 1) * width)
                if fold < len(folds):
                    found[classes, folds[fold]] = x.sums(weights, folds[fold])[:, line].T
                else:
                    final[:, classes] = weights[:, line]

    # Each fit holds its own weights, so large ones take turns.
    is_small = sum(weights.size for weights in kept) <= _MOST_AT_ONCE
    list(side_by_side(fit, jobs(), is_small * n_classes * sum(len(x.bags.ids) for x in parts)))
    for final, found in zip(kept, sums, strict=True) if is_mirrored else ():
        final[:, 0], found[0] = -final[:, 1], -found[1]
    return list(zip(kept, sums, strict=True))


def _row_costs(counts: Counts, rows: LeftOut) -> Floats:
    # A row that has no part in the loss, as a description has none, still teaches.
    costs = np.where(rows.weights > 0, rows.weights, 1.0)
    if not rows.n_earlier or rows.tagged is not None:
        return costs.clip(_LEAST_COST * bool(rows.n_earlier))
    shares = np.bincount(rows.labels, rows.amounts)[rows.labels] / counts.weights[rows.labels]
    return costs.clip((_COST_OF_A_NEW_CLASS * shares).clip(_LEAST_COST, _COST_OF_A_NEW_CLASS))


def _mirrored(x: Features) -> Features:
    return x if x.start is None else replace(x, start=x.start - x.start.mean(axis=1)[:, None])


def _groups_of_tags(
    counts: Counts, rows: LeftOut, order: Ints
) -> Iterator[tuple[int, int, Floats]]:
    """The first of a few tags, their number, and each row's factor on its cost: (rows, tags)."""
    shares = counts.weights / counts.weights[counts.keys.index(EVERY)]
    tagged, ranks = rows.tagged.tocsc(), order[: len(rows.labels), None]
    for first in range(0, len(shares), _TAGS_AT_ONCE):
        own = shares[first : first + _TAGS_AT_ONCE]
        has_tag = tagged[:, first : first + len(own)].toarray() > 0
        is_taken = ranks < np.maximum(_OTHERS_OF_ALL_TAGS // len(shares), has_tag.sum(axis=0))
        # A rare tag's rows count for more, or the machine would hardly learn them.
        factors = np.where(has_tag, own.clip(1e-9) ** -0.5, -1.0 * is_taken)
        yield first, len(own), factors * ((own > 0) & (own < 1))


def _constant(counts: Counts, rows: LeftOut) -> Features:
    """One feature says how rare a tag is. In an update it stays at its start."""
    shares = counts.weights / counts.weights[counts.keys.index(EVERY)]
    start = (shares**0.5 - 1 + shares) / (shares**0.5 + 1 - shares)
    n_rows, rate = len(rows.labels), 0.0 if rows.n_earlier else 1.0
    bags, ones = Bags(np.arange(n_rows + 1), np.zeros(n_rows, np.int32), 1), np.ones(n_rows)
    return Features(bags, np.array([rate]), ones, rate * ones, start[None])
