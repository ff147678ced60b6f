"""C4.5 for numeric features that are never negative and never missing, as rates are.

The method is that of Quinlan's "C4.5: Programs for Machine Learning" (1993), with the charge for
choosing a threshold from his "Improved Use of Continuous Attributes in C4.5" (1996).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.special import xlogy

from deciban.authorship.features import Sparse
from deciban.kernels.arrays import Floats, Ints

_LEAST_BRANCH = 2
_CONFIDENCE = 0.25
_DEVIATIONS = NormalDist().inv_cdf(1 - _CONFIDENCE)
# A smaller tree is preferred even where it is expected to make this many more errors.
_PRUNING_SLACK = 0.1
# In bits per row: how far under the average a gain may lie, and how near two must be to tie.
_GAIN_SLACK, _TIE = 1e-3, 1e-6


@dataclass(frozen=True)
class Tree:
    """Node i sends a passage to `children[i, rate of features[i] > thresholds[i]]`.

    A leaf's children are -1. `votes` holds each author's share of a node's training passages.
    """

    features: Ints
    thresholds: Floats
    children: Ints
    votes: Floats

    def _steps(self, rates: Sparse) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Level by level: the passages that move, and the nodes that they leave and reach."""
        rows = np.arange(rates.shape[0])
        nodes = np.zeros(len(rows), np.int64)
        while (inner := self.children[nodes, 0] >= 0).any():
            rows, nodes = rows[inner], nodes[inner]
            above = rates[rows, self.features[nodes]] > self.thresholds[nodes]
            reached = self.children[nodes, above.astype(np.int64)]
            yield rows, nodes, reached
            nodes = reached

    def scores(self, rates: Sparse) -> Floats:
        leaves = np.zeros(rates.shape[0], np.int64)
        for rows, _, reached in self._steps(rates):
            leaves[rows] = reached
        return self.votes[leaves]

    def shares(self, rates: Sparse, sizes: Ints, author: int, rival: int) -> Floats:
        lead = self.votes[:, author] - self.votes[:, rival]
        sums = np.zeros(rates.shape[1])
        for rows, left, reached in self._steps(rates):
            np.add.at(sums, self.features[left], sizes[rows] * (lead[reached] - lead[left]))
        return np.asarray(sums / sizes.sum())


@dataclass(eq=False)
class _Node:
    """`counts` holds the rows of each class, and `errors` those of the subtree as last judged.

    Unless it is a leaf, `above` says of every training row whether it passes the threshold.
    """

    counts: Ints
    children: Sequence["_Node"] = ()
    feature: int = 0
    threshold: float = 0.0
    above: Any = None
    errors: float = 0.0

    def branches(self, rows: Ints) -> list[tuple["_Node", Ints]]:
        return [(child, rows[self.above[rows] == side]) for side, child in enumerate(self.children)]

    def walk(self, rows: Ints) -> list[tuple["_Node", Ints]]:
        """This node and all below it, from the top down, with the rows that reach each."""
        found = [(self, rows)]
        for node, own in found:
            found += node.branches(own)
        return found


def c45(values: Sparse, labels: Ints) -> Tree:
    """The pruned tree for `values` (rows, features) and labels from 0 up."""
    root, rows = _grown(values.tocsc(), labels), np.arange(len(labels))
    for node, _ in reversed(root.walk(rows)):  # Drop the tests that put no training row right.
        node.errors = node.counts.sum() - node.counts.max()
        if node.children and (errors := sum(c.errors for c in node.children)) < node.errors:
            node.errors = errors
        else:
            node.children = ()
    _prune(root, labels)
    place = {node: i for i, (node, _) in enumerate(root.walk(rows))}
    return Tree(
        np.array([node.feature if node.children else 0 for node in place]),
        np.array([node.threshold if node.children else 0.0 for node in place]),
        np.array([[place[child] for child in node.children] or [-1, -1] for node in place]),
        np.array([node.counts / node.counts.sum() for node in place]),
    )


def _grown(columns: Sparse, labels: Ints) -> _Node:
    """Nodes work on the cells that are not zero: by feature, and from the greatest value down."""
    found = columns.tocoo()
    order = np.lexsort([-found.data, found.col])
    order = order[found.data[order] > 0]
    # numpy sorts small integers in linear time.
    labels = labels.astype(np.min_scalar_type(labels.max()))
    root, cells = _Node(np.bincount(labels)), (x[order] for x in (found.col, found.data, found.row))
    waiting: list[Any] = [(root, np.arange(len(labels)), *cells)]
    while waiting:
        node, rows, features, values, owners = waiting.pop()
        if (cut := _best_cut(features, values, labels[owners], node.counts)) is None:
            continue
        node.feature, middle = cut
        column = columns[:, [node.feature]].toarray().ravel().astype(np.float64)
        # A threshold is a value that occurs in the training rows.
        node.threshold, node.above = float(column[column <= middle].max()), column > middle
        for side in ~node.above, node.above:
            own, kept = rows[side[rows]], side[owners]
            child = _Node(np.bincount(labels[own], minlength=len(node.counts)))
            node.children = [*node.children, child]
            waiting.append((child, own, features[kept], values[kept], owners[kept]))
    return root


def _best_cut(features: Ints, values: Floats, labels: Ints, counts: Ints) -> Any:
    """The feature of highest gain ratio among those of at least average gain, and where to cut."""
    n = int(counts.sum())
    if counts.max() == n or not len(labels):
        return None
    least = min(max(n / 10 / len(counts), _LEAST_BRANCH), 25)
    # A cut may follow each cell, and puts it in the upper branch with the cells before it.
    upper = _places(features) + 1
    following = np.append(np.where(upper[1:] > 1, values[1:], 0), 0)
    cuts = np.flatnonzero((values > following) & (upper >= least) & (n - upper >= least))
    if not len(cuts):
        return None
    n_log_n = xlogy(np.arange(n + 1), np.arange(n + 1)) / np.log(2)
    split_information = (n_log_n[n] - n_log_n[upper[cuts]] - n_log_n[n - upper[cuts]]) / n
    purity = _purity(features, labels, counts, n_log_n)
    gains = split_information + (purity[cuts + 1] - purity[cuts + 1 - upper[cuts]]) / n

    starts = np.flatnonzero(np.diff(features[cuts], prepend=-1))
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
    low, high = float(following[cell]), float(values[cell])
    # Just past the middle, so that rounding does not decide about a value that lies there.
    return int(features[cell]), low + 0.5001 * (high - low)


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


def _prune(root: _Node, labels: Ints) -> None:
    """From the leaves up, keep the best of a subtree, a leaf, and its larger branch raised."""
    waiting: list[tuple[_Node, Ints, bool]] = [(root, np.arange(len(labels)), False)]
    while waiting:
        node, rows, children_done = waiting.pop()
        node.counts = np.bincount(labels[rows], minlength=len(node.counts))
        as_leaf = expected_errors(node.counts)
        if not node.children:
            node.errors = as_leaf
        elif not children_done:
            waiting += [(node, rows, True), *((*pair, False) for pair in node.branches(rows))]
        else:
            node.errors = sum(child.errors for child in node.children)
            larger = max(node.children, key=lambda child: child.counts.sum())
            leaves = (at for below, at in larger.walk(rows) if not below.children)
            raised = sum(expected_errors(np.bincount(labels[at])) for at in leaves)
            if as_leaf <= min(node.errors, raised) + _PRUNING_SLACK:
                node.children, node.errors = (), as_leaf
            elif raised <= node.errors + _PRUNING_SLACK:
                vars(node).update(vars(larger))
                waiting.append((node, rows, False))
