"""Finding rows that are nearly copies of each other: forwards, templates, visits, re-exports.

Nearness alone proves nothing, as honest rows lie close together wherever a table is dense. Copies
show as small, tight groups that stand far from every other row and agree in their labels. Each row
is compared only with its neighbours in a few random sort orders, so the cost follows the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deciban.counts.ledger import Fingerprints, cell_fingerprints, entry_fingerprints, mixed
from deciban.kernels.arrays import Flags, Ints
from deciban.kernels.threads import side_by_side
from deciban.tables import Batch, Column
from deciban.views.tokens import tokeniser_of

Distances = NDArray[np.float32]

_ORDERS, _KEY_BITS = 6, 48
#: Only the columns that tell rows apart best are compared.
_MOST_COLUMNS = 48
#: Numbers that are this far apart in rank are as different as two levels.
_FAR_IN_RANK = 0.25
#: A text is compared by this many minimum hashes of its bigrams, if it has enough of those.
_HASHES, _FEWEST_ITEMS = 16, 4
#: The distance between texts that share nothing.
_TEXT_NATS = 12.0
_RADII = (0.0, 0.05, 0.15, 0.4, 1.0, 1.6, 2.5, 4.0, 6.0, 10.0, 16.0, 27.0, 45.0, 75.0)
#: A group that holds more than this share of the rows is part of the population, and will recur.
_LARGEST_SHARE = 0.04
#: So is a group of this many rows that holds half of its class.
_FEWEST_IN_TIGHT = 4
#: Tests of a group: every other row lies so many times as far as its members do, and so much more.
_STRICT, _FAIR, _LOOSE = (3.0, 1.5), (2.0, 0.7), (1.3, 0.05)
#: The least share of copies that matters, and the least agreement of their labels beyond chance.
_NOTABLE = (0.03, 0.8)
#: With this many that agree this well, copying is the rule, and less clear groups are copies too.
_WIDESPREAD = (0.2, 0.85)
#: It is the rule too if agreement drops by this much from a group to its nearest outsiders.
_DROP = 0.45


@dataclass(frozen=True, eq=False)
class _Cells:
    """Rows as (columns, rows) of ranks from 0 to 1, or of codes that are at least 1 apart.

    A column that differs adds its `nats`, which are how unlikely two rows are to agree in it.
    """

    values: Distances
    nats: Distances
    is_ranked: list[bool]

    @classmethod
    def of(cls, batch: Batch, columns: Sequence[Column]) -> "_Cells":
        if len(columns) > _MOST_COLUMNS:
            few = batch.take(slice(None, None, batch.n_rows // 200 + 1))
            columns = sorted(columns, key=lambda column: -_coded(few, column)[1])[:_MOST_COLUMNS]
        # A code beside its name, or a length in two units, would set its rare values far apart.
        coded: dict[bytes, tuple[Distances, float, bool]] = {}
        for found in (_coded(batch, column) for column in columns):
            coded.setdefault(_pattern(found[0], found[2]), found)
        values, nats, is_ranked = zip(*coded.values(), strict=True)
        return cls(np.array(values, np.float32), np.array(nats, np.float32), list(is_ranked))

    def key(self, order: int) -> Ints:
        """Bits that near rows mostly share. A third of the columns, in turn, has no part in it."""
        key, random = np.zeros(self.values.shape[1], np.int64), np.random.default_rng(order)
        shares = self.nats.astype(np.float64) + 1e-9
        shares[order % 3 :: 3] = 0.0
        for at in random.choice(len(shares), _KEY_BITS, p=shares / shares.sum()):
            values, cut = self.values[at], np.float32(random.uniform(0.1, 0.9))
            key += key
            key += values > cut if self.is_ranked[at] else (values * cut).astype(np.int32) & 1
        return key

    def apart(self, first: Ints, second: Ints) -> Distances:
        """The distance in all columns but the worst, which may be a new date or number."""
        total, worst = np.zeros((2, len(first)), np.float32)
        for values, nats in zip(self.values, self.nats, strict=True):
            gaps = np.abs(values.take(first) - values.take(second))
            gaps = np.minimum(gaps * (nats / _FAR_IN_RANK), nats, out=gaps)
            total += gaps
            np.maximum(worst, gaps, out=worst)
        return np.asarray(total - worst)


def _coded(batch: Batch, column: Column) -> tuple[Distances, float, bool]:
    is_ranked = column.stored == "numbers"
    cells: Any = batch.numbers(column.name) if is_ranked else cell_fingerprints(batch, column)
    distinct, codes, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    shares = sizes / len(cells)
    values = np.cumsum(shares) - shares / 2 if is_ranked else 1.0 + (distinct >> np.uint64(44))
    if is_ranked and np.isnan(distinct[-1]):
        values[-1] = 2.0
    return values.astype(np.float32)[codes], -float(np.log(shares @ shares)), is_ranked


def _pattern(values: Distances, is_ranked: bool) -> bytes:
    """What two columns share if they order or divide the rows in the same way."""
    if is_ranked:
        return values.tobytes()
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    return firsts[codes].tobytes()


@dataclass(frozen=True, eq=False)
class _Bags:
    """Texts or vectors as (hashes, rows). Two agree in a hash as often as they share an item."""

    hashes: NDArray[np.uint32]

    @classmethod
    def of(cls, batch: Batch, columns: Sequence[Column]) -> "_Bags":
        """Of the column that says most. Sharing a sender or a subject does not make a copy."""
        items, starts = max((_rare_items(batch, c) for c in columns), key=lambda x: len(x[0]))
        random = np.random.default_rng(0)
        # A short text may be said twice by chance, so its hashes are random and match nothing.
        hashes = random.integers(2**32, size=(_HASHES, batch.n_rows), dtype=np.uint32)
        filled = np.flatnonzero(np.diff(starts))
        long = np.diff(starts)[filled] >= _FEWEST_ITEMS
        factors = [random.integers(2**32, dtype=np.uint32) | np.uint32(1) for _ in hashes]

        def least(factor: np.uint32) -> Any:
            return np.minimum.reduceat(items * factor, starts[filled])[long]

        if long.any():
            hashes[:, filled[long]] = list(side_by_side(least, factors, len(items)))
        return cls(hashes)

    def key(self, order: int) -> Ints:
        key = np.zeros(self.hashes.shape[1], np.int64)
        for line in np.roll(self.hashes, 3 * order, axis=0)[:4]:
            key = key << 15 | line >> 1 & 0x7FFF
        return key

    def apart(self, first: Ints, second: Ints) -> Distances:
        unequal = (self.hashes.take(first, axis=1) != self.hashes.take(second, axis=1)).mean(axis=0)
        # Squaring sets a forward, with its added lines, well apart from a text on the same topic.
        return np.asarray(_TEXT_NATS * unequal**2, np.float32)


def _rare_items(batch: Batch, column: Column) -> tuple[NDArray[np.uint32], Ints]:
    """A number for each entry of a vector or bigram of a text, and where each row's items start.

    Those of a text hold only within the batch. What is commoner than any group is boilerplate,
    such as the heading of a forward, and is left out.
    """
    if column.stored == "text":
        split = tokeniser_of(column).split(batch, column.name)
        words: Fingerprints = split.ids.astype(np.uint64) + np.uint64(1)
        following = np.roll(words, -1)
        following[split.starts[1:][np.diff(split.starts) > 0] - 1] = 0
        found, starts = mixed(words << np.uint64(32) | following), split.starts
    else:
        found, starts = entry_fingerprints(batch, column)
    items = mixed(found).astype(np.uint32)
    slots = items >> max(32 - len(items).bit_length(), 12)
    rare = np.bincount(slots).take(slots) <= _LARGEST_SHARE * batch.n_rows
    return items[rare], np.append(0, np.cumsum(rare))[starts]


def near_copies(batch: Batch, columns: Sequence[Column]) -> Ints:
    """For each labelled row, the first row of its group. Most rows are alone in theirs.

    Rows are compared by all their cells, and by their longest text alone.
    """
    rows = np.arange(batch.n_rows)
    if batch.labels is None or batch.n_rows * _LARGEST_SHARE < 2:
        return rows
    columns = sorted(columns, key=lambda column: column.name)
    bags = [column for column in columns if column.traits.bag]
    spaces: list[_Cells | _Bags] = [_Bags.of(batch, bags)] if bags else []
    if len(columns) > 2 and len((cells := _Cells.of(batch, columns)).nats) > 2:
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


def _copies(space: _Cells | _Bags, labels: Ints) -> Ints:
    rows = np.arange(len(labels))

    def neighbours(order: int) -> tuple[Ints, Ints, Distances]:
        line = np.argsort(space.key(order))
        return line[:-1], line[1:], space.apart(line[:-1], line[1:])

    found = side_by_side(neighbours, range(_ORDERS), len(rows) * _KEY_BITS)
    first, second, distances = map(np.concatenate, zip(*found, strict=True))
    groupings = list(_groupings(space, len(rows), first, second, distances))
    differing_by_chance = 1 - ((np.bincount(labels) / len(labels)) ** 2).sum()

    def passing(factor: float, margin: float) -> Ints:
        firsts = rows
        for groups, width, isolation in groupings:
            firsts = np.where((isolation >= factor * width + margin)[groups], groups, firsts)
        return firsts

    def agreement(some: Ints, others: Ints) -> float:
        expected = max(differing_by_chance * (some != others).sum(), 1e-9)
        return float(1 - (labels[some] != labels[others]).sum() / expected)

    def reaches(firsts: Ints, share: float, least: float) -> bool:
        return bool((firsts != rows).mean() >= share and agreement(rows, firsts) >= least)

    loose = passing(*_LOOSE)
    outward = np.flatnonzero(loose[first] != loose[second])
    nearest = outward[np.argsort(distances[outward])[: 3 * len(rows)]]
    beyond = agreement(first[nearest], second[nearest])
    if reaches(passing(*_FAIR), *_WIDESPREAD) or reaches(loose, _WIDESPREAD[0], beyond + _DROP):
        return loose
    return firsts if reaches(firsts := passing(*_STRICT), *_NOTABLE) else rows


def _groupings(
    space: _Cells | _Bags, n_rows: int, first: Ints, second: Ints, distances: Distances
) -> Iterator[tuple[Ints, Distances, Distances]]:
    """Single linkage at rising radii: each row's group, and each group's width and isolation."""
    rows = np.arange(n_rows)
    groups: Ints = rows
    for radius in _RADII:
        if not (near := distances <= radius).any():
            continue
        joined = components(n_rows, first[near], second[near])
        groups, first, second = joined[groups], joined[first], joined[second]
        outward = first != second
        first, second, distances = first[outward], second[outward], distances[outward]
        isolation, width = np.full(n_rows, np.inf, np.float32), np.zeros(n_rows, np.float32)
        np.minimum.at(isolation, first, distances)
        np.minimum.at(isolation, second, distances)
        isolation[np.bincount(groups, minlength=n_rows) > _LARGEST_SHARE * n_rows] = 0.0
        members = np.flatnonzero((groups != rows) & (isolation[groups] > 0))
        np.maximum.at(width, groups[members], space.apart(members, groups[members]))
        yield groups, width, isolation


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
