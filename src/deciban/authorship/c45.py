"""C4.5 for numeric features that are never negative and never missing, as rates are.

The method is that of Quinlan's "C4.5: Programs for Machine Learning" (1993), with the charge for
choosing a threshold from his "Improved Use of Continuous Attributes in C4.5" (1996).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from scipy.special import xlogy

from deciban.authorship.features import Sparse
from deciban.authorship.scorers import Tree
from deciban.kernels.arrays import Flags, Floats, Ints

_LEAST_BRANCH = 2
_CONFIDENCE = 0.25
_DEVIATIONS = NormalDist().inv_cdf(1 - _CONFIDENCE)
# A smaller tree is preferred even where it is expected to make this many more errors.
_PRUNING_SLACK = 0.1
# In bits per row: how far under the average a gain may lie, and how near two must be to tie.
_GAIN_SLACK, _TIE = 1e-3, 1e-6


@dataclass
class _Test:
    """`above` says of every training row whether its feature exceeds the threshold."""

    feature: int
    threshold: float
    above: Flags


@dataclass
class _Node:
    """`counts` holds the rows of each class, and `errors` those of the subtree as last judged."""

    counts: Ints
    test: _Test | None = None
    children: list["_Node"] = field(default_factory=list)
    errors: float = 0.0

    def branches(self, rows: Ints) -> list[tuple["_Node", Ints]]:
        if self.test is None:
            return []
        above = self.test.above[rows]
        return list(zip(self.children, (rows[~above], rows[above]), strict=True))


@dataclass(frozen=True)
class _Cells:
    """The cells that are not zero, feature by feature, and in each from the greatest value down."""

    features: Ints
    values: Floats
    rows: Ints

    def where(self, kept: Flags) -> "_Cells":
        return _Cells(self.features[kept], self.values[kept], self.rows[kept])


def c45(values: Sparse, labels: Ints) -> Tree:
    """The pruned tree for `values` (rows, features) and labels from 0 up."""
    root = _grown(values.tocsc(), labels)
    _collapse(root)
    _prune(root, labels)
    nodes = _top_down(root)
    place = {id(node): i for i, node in enumerate(nodes)}
    return Tree(
        np.array([node.test.feature if node.test else 0 for node in nodes]),
        np.array([node.test.threshold if node.test else 0.0 for node in nodes]),
        np.array([[place[id(child)] for child in node.children] or [-1, -1] for node in nodes]),
        np.array([node.counts / node.counts.sum() for node in nodes]),
    )


def _top_down(root: _Node) -> list[_Node]:
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children)
    return nodes


def _grown(columns: Sparse, labels: Ints) -> _Node:
    found = columns.tocoo()
    order = np.lexsort([-found.data, found.col])
    cells = _Cells(found.col[order], found.data[order], found.row[order])
    # numpy sorts small integers in linear time.
    labels = labels.astype(np.min_scalar_type(labels.max()))
    root = _Node(np.bincount(labels))
    waiting = [(root, np.arange(len(labels)), cells.where(cells.values > 0))]
    while waiting:
        node, rows, cells = waiting.pop()
        if (cut := _best_cut(cells, labels[cells.rows], node.counts)) is None:
            continue
        feature, middle = cut
        column = columns[:, [feature]].toarray().ravel().astype(np.float64)
        # A threshold is a value that occurs in the training rows.
        node.test = _Test(feature, float(column[column <= middle].max()), column > middle)
        for side in ~node.test.above, node.test.above:
            own = rows[side[rows]]
            node.children.append(_Node(np.bincount(labels[own], minlength=len(node.counts))))
            waiting.append((node.children[-1], own, cells.where(side[cells.rows])))
    return root


def _best_cut(cells: _Cells, labels: Ints, counts: Ints) -> tuple[int, float] | None:
    """The feature of highest gain ratio among those of at least average gain, and where to cut."""
    n = int(counts.sum())
    if counts.max() == n or not len(labels):
        return None
    least = min(max(n / 10 / len(counts), _LEAST_BRANCH), 25)
    # A cut may follow each cell, and puts it in the upper branch with the cells before it.
    upper = _places(cells.features) + 1
    following = np.append(np.where(upper[1:] > 1, cells.values[1:], 0), 0)
    cuts = np.flatnonzero((cells.values > following) & (upper >= least) & (n - upper >= least))
    if not len(cuts):
        return None
    n_log_n = xlogy(np.arange(n + 1), np.arange(n + 1)) / np.log(2)
    split_information = (n_log_n[n] - n_log_n[upper[cuts]] - n_log_n[n - upper[cuts]]) / n
    purity = _purity(cells.features, labels, counts, n_log_n)
    gains = split_information + (purity[cuts + 1] - purity[cuts + 1 - upper[cuts]]) / n

    starts = np.flatnonzero(np.diff(cells.features[cuts], prepend=-1))
    n_cuts = np.diff(starts, append=len(cuts))
    tied = gains >= np.repeat(np.maximum.reduceat(gains, starts), n_cuts) - _TIE
    lowest = np.maximum.reduceat(np.where(tied, np.arange(len(cuts)), 0), starts)
    # Naming one of many thresholds costs bits.
    gain = gains[lowest] - np.log2(n_cuts) / n
    useful = gain > _TIE
    if not useful.any():
        return None
    eligible = useful & (gain >= gain[useful].mean() - _GAIN_SLACK)
    ratio = np.where(eligible, gain / split_information[lowest], -1)
    cell = cuts[lowest[np.argmax(ratio >= ratio.max() - _TIE)]]
    low, high = float(following[cell]), float(cells.values[cell])
    # Just past the middle, so that rounding does not decide about a value that lies there.
    return int(cells.features[cell]), low + 0.5001 * (high - low)


def _places(*keys: Ints) -> Ints:
    """Each item's position in its run of equal keys.

    >>> _places(np.array([4, 4, 4, 7, 7])).tolist()
    [0, 1, 2, 0, 1]
    """
    positions, begins = np.arange(len(keys[0])), np.zeros(len(keys[0]), bool)
    for key in keys:
        begins[1:] |= key[1:] != key[:-1]
    return np.asarray(positions - np.maximum.accumulate(positions * begins))


def _purity(features: Ints, labels: Ints, counts: Ints, n_log_n: Floats) -> Floats:
    """The running change in the sum of n·log n over branches and classes, as cells move up.

    A cell changes only its own class's two terms, so the work does not grow with the classes.
    """
    by_class = np.argsort(labels, kind="stable")
    moved = _places(labels[by_class], features[by_class])
    steps, changes = np.diff(n_log_n), np.zeros(len(labels) + 1)
    changes[by_class + 1] = steps[moved] - steps[counts[labels[by_class]] - moved - 1]
    return np.cumsum(changes)


def _collapse(root: _Node) -> None:
    """Drop the tests that put no training row right."""
    for node in reversed(_top_down(root)):
        node.errors = node.counts.sum() - node.counts.max()
        if node.children and (errors := sum(c.errors for c in node.children)) < node.errors:
            node.errors = errors
        else:
            node.test, node.children = None, []


def expected_errors(counts: Ints) -> float:
    """A leaf's rows times the upper confidence limit of its error rate.

    >>> round(expected_errors(np.array([6, 0])) / 6, 3)
    0.206
    """
    n = float(counts.sum())
    if counts.max() == n:
        return float(n * (1 - _CONFIDENCE ** (1 / n)))
    # Wilson's limit, with half an error added for continuity.
    rate, z = (n - counts.max() + 0.5) / n, _DEVIATIONS
    reach = z * np.sqrt(rate * (1 - rate) / n + z**2 / (4 * n**2))
    return float(n * (rate + z**2 / (2 * n) + reach) / (1 + z**2 / n))


def _leaves(node: _Node, rows: Ints) -> Iterator[Ints]:
    """The rows that reach each leaf."""
    waiting = [(node, rows)]
    while waiting:
        node, rows = waiting.pop()
        waiting += node.branches(rows)
        if node.test is None:
            yield rows


def _prune(root: _Node, labels: Ints) -> None:
    """From the leaves up, keep the best of a subtree, a leaf, and its larger branch raised."""
    waiting: list[tuple[_Node, Ints, bool]] = [(root, np.arange(len(labels)), False)]
    while waiting:
        node, rows, children_done = waiting.pop()
        node.counts = np.bincount(labels[rows], minlength=len(node.counts))
        as_leaf = expected_errors(node.counts)
        if node.test is None:
            node.errors = as_leaf
        elif not children_done:
            waiting += [(node, rows, True), *((*pair, False) for pair in node.branches(rows))]
        else:
            node.errors = sum(child.errors for child in node.children)
            larger = max(node.children, key=lambda child: child.counts.sum())
            raised = sum(expected_errors(np.bincount(labels[at])) for at in _leaves(larger, rows))
            if as_leaf <= min(node.errors, raised) + _PRUNING_SLACK:
                node.test, node.children, node.errors = None, [], as_leaf
            elif raised <= node.errors + _PRUNING_SLACK:
                node.test, node.children = larger.test, larger.children
                waiting.append((node, rows, False))
