"""Whole texts and vectors under one table of tokens, for the families that are used alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from deciban.counts import Tokeniser
from deciban.errors import DecibanError
from deciban.families.options import Table
from deciban.families.values import Values
from deciban.forms import TokenSum
from deciban.kernels.arrays import Floats
from deciban.tables import Column

# Sampled vectors that are wider than this come as a sparse matrix.
_WIDEST_DENSE = 4096


def check_width(values: Values, width: int) -> None:
    if values.column.width != width:
        raise DecibanError(
            f"The distribution has {width:,} entries, but a vector has {values.column.width:,}. "
            "Give vectors of its length."
        )


def tables(
    column: Column, forms: Sequence[TokenSum], probabilities: list[Floats]
) -> Iterator[Table]:
    """For each class, the probabilities of the forms' known tokens, by spelling or by position."""
    stacked = np.concatenate(probabilities)
    if not len(stacked):
        return
    if column.width:
        whole = np.zeros((column.width, stacked.shape[1]))
        whole[forms[0].known_ids()] = stacked
        yield from (tuple(own.tolist()) for own in whole.T)
        return
    tokens = [token for f in forms for token in f.measure.spell(f.counted, f.known_ids())]
    # Sorted, so that samples do not depend on the order in which words were learned.
    order = sorted(range(len(tokens)), key=tokens.__getitem__)
    tokens = [tokens[i] for i in order]
    yield from (dict(zip(tokens, own[order].tolist(), strict=True)) for own in stacked.T)


def as_array(table: Any) -> Floats:
    return np.array(list(table.values() if isinstance(table, dict) else table))


def bags(values: Values, table: Any, tokeniser: Tokeniser, orders: tuple[int, int]) -> Any:
    """How often each token of the table is in each row, and last how many others are: CSR."""
    from scipy import sparse

    if not isinstance(table, dict):
        check_width(values, len(table))
        cells = values.cells
        shape = cells.shape[0], len(table) + 1
        matrix = sparse.csr_array((cells.data, cells.indices, cells.indptr), shape, float, True)
        matrix.eliminate_zeros()
        return matrix
    texts, places = values.cells.to_pylist(), _places(table, tokeniser)
    found: Counter[tuple[int, int]] = Counter()
    for row, text in enumerate(texts):
        words = tokeniser.words(text or "")
        for order in range(orders[0], orders[1] + 1):
            runs = zip(*(words[k:] for k in range(order)), strict=False)
            found.update((row, places.get(tokeniser.joiner.join(run), len(table))) for run in runs)
    where = np.array(list(found), np.intp).reshape(-1, 2).T
    return sparse.csr_array((list(found.values()), where), (len(texts), len(table) + 1), float)


def _places(table: dict[Any, float], tokeniser: Tokeniser) -> dict[str, int]:
    """The position of each token, spelled as the tokeniser would find it in a text."""
    places: dict[str, int] = {}
    for at, token in enumerate(map(str, table)):
        words = tokeniser.words(token) if tokeniser.pattern is None else [tokeniser.folded(token)]
        if places.setdefault(tokeniser.joiner.join(words), at) != at:
            raise DecibanError(f"{token!r} is the same token as an earlier one. Give it once.")
    return places


def missing(values: Values) -> Any:
    """Whether each row is a missing text, which an empty one is too."""
    if values.column.width:
        return np.zeros(values.batch.n_rows, bool)
    return np.array([not text for text in values.cells.to_pylist()], bool)


def rows_of(drawn: Sequence[Any], table: Any, tokeniser: Tokeniser) -> Any:
    """Each row's tokens, given by position in the table, as texts or as a matrix of counts."""
    if isinstance(table, dict):
        tokens = list(map(str, table))
        return [tokeniser.joiner.join([tokens[i] for i in row]) for row in drawn]
    from scipy import sparse

    starts = np.cumsum([0, *map(len, drawn)])
    ids = np.concatenate([np.zeros(0, np.intp), *(np.asarray(row, np.intp) for row in drawn)])
    matrix = sparse.csr_array((np.ones(len(ids), np.int64), ids, starts), (len(drawn), len(table)))
    matrix.sum_duplicates()
    return matrix.toarray() if is_narrow(table) else matrix


def is_narrow(table: Any) -> bool:
    return isinstance(table, tuple) and len(table) <= _WIDEST_DENSE
