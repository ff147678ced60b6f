"""Which rows to label next: those that the model is unsure of, and that stand for many others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deciban.counts import Measure, TokensOf
from deciban.counts.vectors import VectorsOf
from deciban.kernels.arrays import Floats, Ints
from deciban.kernels.bags import distinct
from deciban.model.fitted import Model
from deciban.tables import Batch

#: Rows are chosen among this share of them, the least sure.
_UNSURE = 0.25
#: These bound the memory: the least sure rows that are kept, and those that are compared.
_MOST_KEPT, _MOST_CANDIDATES = 20_000, 4_000
_SIMILARITIES_AT_ONCE = 1 << 22
#: A row stands for those at least this similar to it, in meaning or in words.
_LIKE_IN_MEANING, _LIKE_IN_WORDS = 0.65, 0.35


@dataclass(frozen=True, eq=False)
class Pool:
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
            m.columns[0]: m.vectors(batch)
            if isinstance(m, VectorsOf)
            else batch.columns[m.columns[0]]
            for m in _compared(model)
        }
        top = np.partition(np.pad(probabilities, [(0, 0), (1, 0)]), -2, axis=1)
        keys = (probabilities @ np.sqrt(np.arange(probabilities.shape[1]) + 2)).round(12)
        return cls(Batch(batch.n_rows, cells), top[:, -1] - top[:, -2], keys, np.arange(len(keys)))

    def take(self, rows: Ints) -> "Pool":
        return Pool(
            self.cells.take(rows), self.margins[rows], self.keys[rows], self.positions[rows]
        )


def _compared(model: Model) -> list[Measure[Any]]:
    """The model's vectors or, if it has none, the first measure of each of its texts."""
    measures = model.recipe.measures(model.schema)
    texts = {
        m.column: m for m in measures[::-1] if isinstance(m, TokensOf) and m.weighting != "log"
    }
    return [m for m in measures if isinstance(m, VectorsOf)] or list(texts.values())


def _least_sure(pools: list[Pool], most: int) -> Pool:
    """The rows of all the pools, least sure first."""
    arrays = zip(*((pool.margins, pool.keys, pool.positions) for pool in pools), strict=True)
    joined = Pool(Batch.concat([pool.cells for pool in pools]), *map(np.concatenate, arrays))
    return joined.take(np.lexsort((joined.positions, joined.margins.round(12)))[:most])


def next_to_label(model: Model, pools: Iterable[Pool], n: int) -> Ints:
    """The positions of up to `n` of the pools' rows, most useful first."""
    held, n_rows, most = list[Pool](), 0, max(_MOST_KEPT, n)
    for pool in pools:
        held.append(replace(pool, positions=pool.positions + n_rows))
        n_rows += len(pool.margins)
        if sum(len(pool.margins) for pool in held) > 2 * most:
            held = [_least_sure(held, most)]
    if not n_rows:
        return np.zeros(0, np.int64)
    pool = _least_sure(held, most)
    n_candidates = min(max(int(_UNSURE * n_rows), 3 * n), _MOST_CANDIDATES, len(pool.margins))
    chosen = (
        _covering(_neighbours(model, pool.cells, n_candidates), n) if pool.cells.columns else []
    )
    # Then the least sure of the rest, with the repeats of earlier rows last.
    order = np.concatenate([chosen, np.delete(np.arange(len(pool.margins)), chosen)]).astype(int)
    is_repeat = np.ones(len(order), bool)
    is_repeat[np.unique(pool.keys[order], return_index=True)[1]] = False
    is_repeat[: len(chosen)] = False
    return np.asarray(pool.positions[order[is_repeat.argsort(kind="stable")][:n]], np.int64)


def _neighbours(model: Model, cells: Batch, n_candidates: int) -> Any:
    """A sparse table of which rows each of the first rows stands for: (candidates, rows)."""
    from scipy import sparse

    measures, like = _compared(model), _LIKE_IN_MEANING
    if isinstance(measures[0], VectorsOf):
        x = np.hstack([_unit(cells.columns[measure.columns[0]]) for measure in measures])
    else:
        x, like = sparse.hstack([_unit(_words(m, cells)) for m in measures], "csr"), _LIKE_IN_WORDS
    x, step = _unit(x), _SIMILARITIES_AT_ONCE // cells.n_rows + 1
    others = x.T.tocsr() if sparse.issparse(x) else x.T
    blocks = (x[at : min(at + step, n_candidates)] for at in range(0, n_candidates, step))
    return sparse.vstack([sparse.csr_array(block @ others > like) for block in blocks], "csr")


def _words(measure: Any, cells: Batch) -> Any:
    """Each row's words, known to the model or not, weighted by their rarity among these rows."""
    from scipy import sparse

    bags = distinct(measure.bags(cells)[0])
    rarity = np.log((cells.n_rows + 1) / np.bincount(bags.ids).clip(1))
    return sparse.csr_array((rarity[bags.ids], bags.ids, bags.starts), (cells.n_rows, bags.width))


def _unit(x: Any) -> Any:
    from scipy import sparse

    lengths = np.sqrt((x * x).sum(axis=1))
    return (sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ x).astype(np.float32)


def _covering(neighbours: Any, n: int) -> list[int]:
    """Up to `n` candidates, each the one that stands for most rows that no earlier one does."""
    gains, by_row = np.diff(neighbours.indptr), neighbours.T.tocsr()
    covered, chosen = np.zeros(neighbours.shape[1], bool), list[int]()
    while len(chosen) < n and gains.max() > 0:
        chosen.append(best := int(gains.argmax()))
        rows = neighbours.indices[neighbours.indptr[best] : neighbours.indptr[best + 1]]
        gains -= np.bincount(by_row[rows[~covered[rows]]].indices, minlength=len(gains))
        covered[rows] = True
    return chosen
