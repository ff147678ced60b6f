"""Finding rows that are nearly copies of each other: forwards, templates, visits, re-exports.

Nearness alone proves nothing, as honest rows lie close together wherever a table is dense. Copies
show as small, tight groups that stand far from every other row and agree in their labels. Each row
is compared only with its neighbours in a few random sort orders, so the cost follows the rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import deciban.kernels.compiled.copies as compiled
from deciban.counts.ledger import cell_fingerprints, entry_fingerprints
from deciban.kernels.arrays import Flags, Ints, typed
from deciban.kernels.codes import binned
from deciban.tables import Batch, Column
from deciban.views.tokens import tokeniser_of

_ORDERS, _KEY_BITS = 6, 48
#: Only the columns that tell rows apart best are compared.
_MOST_COLUMNS = 48
#: A text is compared by this many minimum hashes of its bigrams, if it has enough of those.
_HASHES, _FEWEST_ITEMS = 16, 4
#: A group that holds more than this share of the rows is part of the population, and will recur.
_LARGEST_SHARE = 0.04
#: So is a group of this many rows that holds half of its class.
_FEWEST_IN_TIGHT = 4
#: The strict, the fair and the loose test of a group: every other row lies so many times as far
#: as its members do, and so much more.
_TESTS = np.array([(3.0, 1.5), (2.0, 0.7), (1.4, 0.05)])
#: The least share of copies that matters, and the least agreement of their labels beyond chance.
_NOTABLE = (0.03, 0.8)
#: With this many that agree this well, copying is the rule, and less clear groups are copies too.
_WIDESPREAD = (0.2, 0.85)
#: It is the rule too if agreement drops by this much from a group to its nearest outsiders.
_DROP = 0.45


class _Space(NamedTuple):
    """Rows as (rows, columns) of ranks from 0 to 1, or of codes that are at least 1 apart."""

    values: Any
    #: What a column adds to the distance if it differs: how unlikely two rows are to agree in it.
    nats: Any
    is_text: bool
    #: For each sort order and row, bits that near rows mostly share.
    keys: Ints


def _of_cells(batch: Batch, columns: Sequence[Column]) -> _Space:
    def sameness(column: Column) -> int:
        some = cell_fingerprints(batch, column)[:: batch.n_rows // 200 + 1]
        return int(np.count_nonzero(some == some[:16, None]))

    if len(columns) > _MOST_COLUMNS:
        columns = sorted(columns, key=sameness)[:_MOST_COLUMNS]
    # A code beside its name, or a length in two units, would set its rare values far apart.
    coded = dict(_coded(batch, column) for column in columns)
    values, nats, is_ranked = zip(*coded.values(), strict=True)
    keys, random = np.zeros((_ORDERS, batch.n_rows), np.int64), np.random.default_rng(0)
    for order, key in enumerate(keys if len(nats) > 2 else ()):
        shares = np.array(nats) + 1e-9
        shares[order % 3 :: 3] = 0.0  # A third of the columns, in turn, has no part in the key.
        chosen = random.choice(len(shares), _KEY_BITS, p=shares / shares.sum()).tolist()
        for at, cut in zip(chosen, random.uniform(0.1, 0.9, _KEY_BITS).tolist(), strict=True):
            compiled.add_bits(values[at], 1 if is_ranked[at] else cut, cut, key)
    return _Space(np.column_stack(values), np.array(nats, np.float32), False, keys)


def _coded(batch: Batch, column: Column) -> tuple[bytes, tuple[Any, float, bool]]:
    """What columns share that order or divide the rows alike; the values, nats, and if ranked."""
    is_ranked = column.stored == "numbers"
    cells: Any = batch.numbers(column.name) if is_ranked else cell_fingerprints(batch, column) >> 44
    distinct, sizes = np.unique(cells, return_counts=True)
    codes, shares = binned(distinct[:-1], cells), sizes / len(cells)
    ranks = np.where(np.isnan(distinct), 2, shares.cumsum() - shares / 2)
    values = (ranks if is_ranked else distinct).astype(np.float32)
    pattern = codes if is_ranked else np.bincount(codes, np.arange(len(codes))).take(codes)
    return pattern.tobytes(), (values.take(codes), -float(np.log(shares @ shares)), is_ranked)


def _of_bags(batch: Batch, columns: Sequence[Column]) -> _Space:
    """By hashes, in each of which two texts or vectors agree as often as they share an item."""
    # Only the column that says most counts. Sharing a sender or a subject does not make a copy.
    items, starts = max((_items(batch, column) for column in columns), key=lambda x: len(x[0]))
    # What is commoner than any group is boilerplate, such as the heading of a forward.
    slots = items >> max(32 - len(items).bit_length(), 12)
    rare = np.flatnonzero((np.bincount(slots) <= _LARGEST_SHARE * batch.n_rows).take(slots))
    starts, random = rare.searchsorted(starts), np.random.default_rng(0)
    hashes = np.full((batch.n_rows, _HASHES), 2**32 - 1, np.uint32)
    factors = random.integers(2**32, size=_HASHES, dtype=np.uint32) | 1
    compiled.least_hashes(typed(starts, np.int64), items[rare], factors, hashes)
    # A short text may be said twice by chance, so its hashes are random and match nothing.
    is_short = np.diff(starts) < _FEWEST_ITEMS
    hashes[is_short] = random.integers(2**32, size=(is_short.sum(), _HASHES))
    codes = hashes >> 1 & 0x7FFF
    keys = codes[:, (3 * np.arange(_ORDERS)[:, None] + range(4)) % _HASHES] @ 2 ** np.r_[0:60:15]
    return _Space(codes.astype(np.float32), np.full(_HASHES, 1 / _HASHES, np.float32), True, keys.T)


def _items(batch: Batch, column: Column) -> tuple[Any, Ints]:
    """A number for each entry of a vector or bigram of a text, and where each row's items start."""
    if column.stored != "text":
        found, starts = entry_fingerprints(batch, column)
        return found.astype(np.uint32), starts
    split, random = tokeniser_of(column).split(batch, column.name), np.random.default_rng(1)
    words = random.integers(2**32, size=len(split.words), dtype=np.uint32).take(split.ids)
    following = np.roll(words, -1)
    following[split.starts[1:][np.diff(split.starts) > 0] - 1] = 0
    return words + 3 * following, split.starts


def near_copies(batch: Batch, columns: Sequence[Column]) -> Ints:
    """For each labelled row, the first row of its group. Most rows are alone in theirs.

    Rows are compared by all their cells, and by their longest text alone.
    """
    rows = np.arange(batch.n_rows)
    if batch.labels is None or batch.n_rows * _LARGEST_SHARE < 2:
        return rows
    columns = sorted(columns, key=lambda column: column.name)
    bags = [column for column in columns if column.traits.bag]
    spaces = [_of_bags(batch, bags)] if bags else []
    if len(columns) > 2 and len((cells := _of_cells(batch, columns)).nats) > 2:
        spaces.append(cells)
    firsts = [rows, *(_copies(space, batch.labels.codes) for space in spaces)]
    groups = components(batch.n_rows, np.tile(rows, len(firsts)), np.concatenate(firsts))
    return np.where(is_its_class(groups, batch.labels.codes), rows, groups)


def is_its_class(groups: Ints, labels: Ints) -> Flags:
    """The rows of a sizeable group that is most of a class: the class is tight, and not copied."""
    keys = groups.astype(np.int64) * (labels.max() + 1) + labels
    _, places, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    half = np.bincount(labels)[labels] / 2
    return np.asarray(sizes[places] >= np.maximum(half, _FEWEST_IN_TIGHT))


def _copies(space: _Space, labels: Ints) -> Ints:
    """For each row, the row that heads its group."""
    rows, lines, points = np.arange(len(labels)), space.keys.argsort(), space[:3]
    first, second = lines[:, :-1].ravel(), lines[:, 1:].ravel()
    order = compiled.distances(*points, first, second).argsort()
    first, second, largest = first[order], second[order], _LARGEST_SHARE * len(rows)
    strict, fair, loose = compiled.tight_groups(*points, first, second, _TESTS, largest)
    differing_by_chance = 1 - ((np.bincount(labels) / len(labels)) ** 2).sum()

    def agreement(some: Ints, others: Ints) -> float:
        expected = max(differing_by_chance * (some != others).sum(), 1e-9)
        return float(1 - (labels[some] != labels[others]).sum() / expected)

    def reaches(heads: Ints, share: float, least: float) -> bool:
        return bool((heads != rows).mean() >= share and agreement(rows, heads) >= least)

    outward = np.flatnonzero(loose[first] != loose[second])[: 3 * len(rows)]
    beyond = agreement(first[outward], second[outward])
    if reaches(fair, *_WIDESPREAD) or reaches(loose, _WIDESPREAD[0], beyond + _DROP):
        return np.asarray(loose)
    return strict if reaches(strict, *_NOTABLE) else rows


def components(n_rows: int, first: Ints, second: Ints) -> Ints:
    """For each row, the lowest row that a chain of these links joins it to.

    >>> components(5, np.array([4, 1]), np.array([3, 4])).tolist()
    [0, 1, 2, 1, 1]
    """
    lowest = np.arange(n_rows)
    while (open_ := first != second).any():
        first, second = first[open_], second[open_]
        np.minimum.at(lowest, np.maximum(first, second), np.minimum(first, second))
        while ((further := lowest[lowest]) != lowest).any():
            lowest = further
        first, second = lowest[first], lowest[second]
    return lowest
