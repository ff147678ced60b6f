"""Which rows to label next: those that stand for many others of which the model is unsure."""

import heapq
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from deciban.counts import Counts, TokensOf
from deciban.counts.vectors import VectorsOf
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import distinct
from deciban.model.fitted import Model
from deciban.tables import Batch

#: These bound the memory: the rows that are kept, and the least sure of them that may be chosen.
_MOST_KEPT, _MOST_CANDIDATES = 10_000, 3_000
_SIMILARITIES_AT_ONCE = 1 << 21
#: A smaller gain is rounding.
_LEAST_GAIN = 1e-4


class Pool(NamedTuple):
    """Rows that could be labelled: what to compare them on, and the gap between their top classes.

    `keys` are equal where the model cannot tell two rows apart.
    """

    cells: Batch
    margins: Floats
    keys: Floats
    positions: Ints

    @classmethod
    def of(cls, model: Model, batch: Batch, probabilities: Floats) -> "Pool":
        """All the rows of a batch."""
        cells = {
            m.column: m.vectors(batch) if isinstance(m, VectorsOf) else batch.columns[m.column]
            for m in _compared(model)
        }
        top = np.partition(np.pad(probabilities, [(0, 0), (1, 0)]), -2, axis=1)
        keys = (probabilities @ np.sqrt(np.arange(probabilities.shape[1]) + 2)).round(12)
        margins = (top[:, -1] - top[:, -2]).round(12)
        return cls(Batch(batch.n_rows, cells), margins, keys, np.arange(len(keys)))


def _compared(model: Model) -> list[VectorsOf | TokensOf]:
    """The model's vectors or, if it has none, the first measure of each of its texts."""
    measures = model.recipe.measures(model.schema)
    bags = [m for m in measures if isinstance(m, TokensOf) and m.weighting != "log"]
    vectors: list[VectorsOf | TokensOf] = [m for m in measures if isinstance(m, VectorsOf)]
    return vectors or list({measure.column: measure for measure in reversed(bags)}.values())


def _joined(pools: list[Pool], most: int) -> Pool:
    """At most so many of the pools' rows, least sure first."""
    cells = Batch.concat([pool.cells for pool in pools])
    margins, keys, positions = map(np.concatenate, zip(*(x[1:] for x in pools), strict=True))
    ranks = margins
    if cells.columns:
        # The least sure of a great many texts are oddities, so they are drawn by their doubt.
        ranks = (positions + 1) * (5**0.5 - 1) / 2 % 1 / (1 + 1e-9 - margins)
    kept = np.lexsort((positions, ranks))[:most]
    kept = kept[np.lexsort((positions[kept], margins[kept]))]
    return Pool(cells.take(kept), margins[kept], keys[kept], positions[kept])


def next_to_label(model: Model, pools: Iterable[Pool], n: int) -> Ints:
    """The positions of up to `n` of the pools' rows, most useful first."""
    held, n_rows, most = list[Pool](), 0, max(_MOST_KEPT, n)
    for pool in pools:
        held.append(pool._replace(positions=pool.positions + n_rows))
        n_rows += len(pool.margins)
        if sum(len(pool.margins) for pool in held) > 2 * most:
            held = [_joined(held, most)]
    if not n_rows:
        return np.zeros(0, np.int64)
    pool, chosen = _joined(held, most), list[int]()
    if pool.cells.columns:
        cells = pool.cells.take(slice(_MOST_KEPT))
        similarities = _similarities(model, cells, min(max(n_rows // 2, 3 * n), _MOST_CANDIDATES))
        chosen = _covering(*similarities, 1 - pool.margins[:_MOST_KEPT], n)
    # Then the least sure of the rest, with the repeats of earlier rows last.
    order = np.concatenate([chosen, np.delete(np.arange(len(pool.margins)), chosen)]).astype(int)
    is_repeat = np.ones(len(order), bool)
    is_repeat[np.unique(pool.keys[order], return_index=True)[1]] = False
    is_repeat[: len(chosen)] = False
    return np.asarray(pool.positions[order[is_repeat.argsort(kind="stable")][:n]], np.int64)


def _similarities(model: Model, cells: Batch, n_candidates: int) -> tuple[Floats, Floats]:
    """The cosine of each of the first rows with every row, and of every row with its best class."""
    parts = [_points(measure, model.counts, cells) for measure in _compared(model)]
    stack: Any = sparse.hstack if sparse.issparse(parts[0][0]) else np.hstack
    rows, means = (_unit(stack(list(map(_unit, side)))) for side in zip(*parts, strict=True))
    others = rows.T.tocsr() if sparse.issparse(rows) else rows.T

    def cosines(points: Any) -> Any:
        step = _SIMILARITIES_AT_ONCE // cells.n_rows + 1
        found = np.empty((points.shape[0], cells.n_rows), np.float32)
        for first in range(0, len(found), step):
            block = points[first : first + step] @ others
            found[first : first + step] = block.toarray() if sparse.issparse(block) else block
        return found

    return cosines(rows[:n_candidates]), cosines(means).max(axis=0)


def _points(measure: VectorsOf | TokensOf, counts: Counts, cells: Batch) -> tuple[Any, Any]:
    """The rows, and the classes' means, in one space: vectors, or words weighted by rarity."""
    if isinstance(measure, VectorsOf):
        return cells.columns[measure.column], counts[measure].sums.T
    (bags, own), tally = measure.bags(cells), counts[measure]
    bags, entries = distinct(bags), tally.entries()
    ids, width = entries.items, bags.width
    if own is not None and tally.vocabulary is not None:
        # The model's words that these rows lack come after theirs.
        ids, width = own.ids_of(tally.vocabulary, grow=True)[ids], len(own)
    rarity = np.log((cells.n_rows + 1) / np.bincount(bags.ids, minlength=width).clip(1))
    rows = sparse.csr_array((rarity[bags.ids], bags.ids, bags.starts), (cells.n_rows, width))
    layout = rarity[ids] * entries.counts, (entries.classes, ids)
    return rows, sparse.csr_array(layout, (len(tally.rows), width))


def _unit(x: Any) -> Any:
    lengths = np.sqrt((x * x).sum(axis=1))
    return (sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x).astype(np.float32)


def _covering(similarities: Floats, nearest: Floats, doubts: Floats, n: int) -> list[int]:
    """Up to `n` candidates, each the one that brings doubtful rows closest to something known.

    This is greedy facility location. A gain can only fall, so only the best is worked out again.
    """

    def gain(candidate: int) -> float:
        return float(np.maximum(similarities[candidate] - nearest, 0) @ doubts)

    queue, chosen = sorted((-gain(at), at) for at in range(len(similarities))), list[int]()
    while queue and len(chosen) < n and -queue[0][0] > _LEAST_GAIN:
        _, best = heapq.heappop(queue)
        found = gain(best)
        if queue and found < -queue[0][0]:
            heapq.heappush(queue, (-found, best))
        elif found > _LEAST_GAIN:
            chosen.append(best)
            nearest = np.maximum(nearest, similarities[best])
    return chosen
