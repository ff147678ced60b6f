"""Rows of totals, which are known by their arithmetic, whatever they are called."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from deciban.errors import DecibanError
from deciban.tables.arrays import Floats, is_number, is_string, regex, to_floats
from deciban.tables.kinds.base import Column, Origin
from deciban.tables.kinds.number import is_numeral, parse_number
from deciban.tables.notes import Notes
from deciban.tables.source import Chunk, Source
from deciban.tables.values import as_text

#: Totals stand this near to the top or the foot of a table.
_EDGE_ROWS = 12
#: Fewer numbers than this add up to another by chance.
_FEWEST_TERMS = 8
#: A sum of rounded numbers is not quite the rounded sum.
_ROUNDING = 2e-3
_DIGIT = regex(r"\d")
#: Some rows of each column that may be summed, by its position, or None for the amounts beside.
Columns = Callable[[Chunk, slice], dict[int | None, pa.Array]]


def totals_rows(source: Source, chunk: Chunk, columns: Columns) -> list[int]:
    """The rows at a chunk's ends in which at least half of the numbers sum up the other rows."""
    if chunk.n_rows <= _FEWEST_TERMS // 2 or chunk.is_sparse or source.is_part:
        return []
    end = chunk.n_rows - (int(chunk.blank_rows()[::-1].argmin()) if source.untyped else 0)
    found: set[int] = set()
    for first in {max(end - _EDGE_ROWS, 0), *([0] if chunk.start == 0 else [])}:
        row = _towering(columns(chunk, slice(first, first + _EDGE_ROWS)).values())
        found |= set() if row is None else _totals(source, chunk, first + row, columns)
    return sorted(found)


def _towering(columns: Iterable[pa.Array]) -> int | None:
    """The row whose numbers are mostly far above the others, if any. It is a quick look."""
    sizes = np.abs(list(map(_both_readings, columns)))
    sizes[~np.isfinite(sizes)] = 0
    second = np.sort(sizes, axis=1)[:, -2:-1]
    towers = ((sizes / 1.5 > second) & (second > 0)).any(axis=2).sum(axis=0)
    row = int(towers.argmax())
    return row if 2 * towers[row] >= sizes[:, row].any(axis=1).sum() > 0 else None


def _both_readings(cells: pa.Array) -> list[tuple[float, float]]:
    if is_string(cells.type):
        texts = cells.to_pylist()
        return [parse_number(x) if x and _DIGIT.search(x, 0, 6) else (0, 0) for x in texts]
    numbers = to_floats(cells).tolist() if is_number(cells.type) else [0] * len(cells)
    return list(zip(numbers, numbers, strict=True))


def _totals(source: Source, chunk: Chunk, row: int, columns: Columns) -> set[int]:
    """A row and its subtotals, if it sums up the source or its chunk, which may be one shard."""
    own = columns(chunk, slice(row, row + 1))
    summed = [at for at, cell in own.items() if is_numeral(as_text(cell)[0].as_py() or "")]

    def numbers(rows: Chunk) -> Floats:
        cells, matrix = columns(rows, slice(None)), np.zeros((len(summed), rows.n_rows))
        for values, at in zip(matrix, summed, strict=True):
            origin = Origin(source, at, Column("", "number"), Notes(), is_tolerant=True)
            with suppress(DecibanError):  # If the column is used, its own reading will tell.
                values[:] = np.nan_to_num(origin.cast(cells[at])).clip(-1e290, 1e290)
        return matrix

    def sums_up(matrices: Iterable[Floats]) -> bool:
        sums, terms = sum(np.array([m.sum(axis=1), (m != 0).sum(axis=1)]) for m in matrices)  # type: ignore[misc]
        equal = np.isclose(sums - total, total, rtol=_ROUNDING, atol=0) & (terms > 3) & (total != 0)
        # One sum alone counts only beside a cell that is no number, such as the row's name.
        fewest = max((total != 0).sum() / 2, 2 if len(summed) == len(own) else 1)
        return bool(equal.sum() >= fewest and (terms[equal] - 1).sum() >= _FEWEST_TERMS)

    here = numbers(chunk)
    total = here[:, row]
    subtotals = _subtotals(here, row)
    if sums_up([np.delete(here, subtotals, axis=1)]):
        return {row, *subtotals}
    towers = (np.abs(here) > np.abs(total)[:, None] / 1.5).sum(axis=1) == 1
    stands_out = 2 * towers.sum() >= max((total != 0).sum(), 1)
    return {row} if stands_out and sums_up(map(numbers, source.chunks())) else set()


def _subtotals(numbers: Floats, total: int) -> list[int]:
    """The rows that sum up those before them, or else those after, and together make a total."""
    thrice = np.isclose(numbers.sum(axis=1), 3 * numbers[:, total], rtol=_ROUNDING, atol=0)
    if not len(numbers := numbers[thrice & (numbers[:, total] != 0)]):
        return []
    rows = np.delete(np.arange(numbers.shape[1]), total).tolist()
    for order in rows, rows[::-1]:
        found, running = [], np.zeros(len(numbers))
        for row in order:
            if running.any() and np.allclose(numbers[:, row], running, rtol=_ROUNDING):
                found.append(row)
                running[:] = 0
            else:
                running += numbers[:, row]
        if not running.any():
            return found
    return []
