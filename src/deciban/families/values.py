"""Plain Python values as the one-column batch that a family reads, when it is used alone."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deciban.errors import DecibanError, DecibanTypeError
from deciban.kernels.arrays import Floats
from deciban.kernels.tokens import LATEST
from deciban.tables import Batch, Coded, Column, Notes, label_key
from deciban.tables.arrays import from_strings
from deciban.tables.kinds.vector import as_counts
from deciban.tables.labels import encode_labels
from deciban.tables.values import is_missing

NAME = "values"
#: Quoted, since numpy.random is slow to import.
Random: TypeAlias = "np.random.Generator"


class Values(NamedTuple):
    """`cells` is the batch's column, but with the levels of a category as they were given."""

    column: Column
    batch: Batch
    cells: Any
    is_single: bool

    def check_width(self, width: int) -> None:
        if self.column.width != width:
            raise DecibanError(
                f"The distribution has {width:,} entries, but a vector has {self.column.width:,}. "
                "Give vectors of its length."
            )

    def blanked(self, logs: Floats) -> Floats:
        """The log densities, with NaN for each missing text, which an empty one is too."""
        if self.column.width:
            return logs
        return np.where([bool(text) for text in self.cells.to_pylist()], logs, np.nan)


def read_values(values: Any, kinds: Sequence[str], weights: Any = None) -> Values:
    """One value, several, or a mapping from value to weight, as the first kind that suits them."""
    if isinstance(values, Mapping):
        if weights is not None:
            raise DecibanError("A mapping of values holds their weights. Give no others.")
        values, weights = list(values), list(values.values())
    if isinstance(values, Iterator | Set):
        values = list(values)
    is_single = isinstance(values, str) or not np.iterable(values)
    column, cells, is_one_vector = _typed([values] if is_single else values, kinds)
    held = cells
    if column.stored == "levels":
        held = cells.recode([label_key(level).strip() for level in cells.values])
    n_rows = cells.shape[0] if column.width else len(getattr(cells, "codes", cells))
    batch = Batch(n_rows, {NAME: held}, Coded(np.zeros(n_rows, np.int32), [0]))
    if weights is not None:
        amounts = _floats(weights, "The weights")
        if amounts.shape != (n_rows,) or not ((amounts >= 0) & (amounts < np.inf)).all():
            raise DecibanError(f"The weights do not fit. Give {n_rows:,} numbers of 0 or more.")
        batch = replace(batch, weights=amounts)
    return Values(column, batch, cells, is_single or is_one_vector)


def _typed(values: Any, kinds: Sequence[str]) -> tuple[Column, Any, bool]:
    if "category" in kinds:
        return Column(NAME, "category"), encode_labels(_listed(values)), False
    if "text" in kinds and not hasattr(values, "tocsr"):
        texts = [None if is_missing(cell) else cell for cell in _listed(values)]
        if all(isinstance(text, str | None) for text in texts):
            return Column(NAME, "text", tokeniser=LATEST), from_strings(texts), False
    numbers = values.tocsr() if hasattr(values, "tocsr") else _floats(values, "The values")
    scalar = [kind for kind in kinds if kind in ("number", "boolean")]
    if scalar and numbers.ndim == 1:
        return Column(NAME, scalar[0]), numbers, False
    if "vector" not in kinds or numbers.ndim > 2 or not numbers.shape[-1]:
        wanted = "a flat list of numbers" if scalar else " or ".join(f"{kind}s" for kind in kinds)
        raise DecibanTypeError(f"The values are numbers of shape {numbers.shape}. Give {wanted}.")
    notes = Notes()
    matrix = as_counts(numbers.reshape(-1, numbers.shape[-1]), "a vector", notes, 0)
    if notes.losses():
        raise DecibanError("A vector holds a missing or infinite entry. Mend it, or leave it out.")
    return Column(NAME, "vector", width=matrix.shape[1]), matrix, numbers.ndim == 1


def _listed(values: Any) -> list[Any]:
    return list(values.to_pylist() if hasattr(values, "to_pylist") else values)


def _floats(values: Any, what: str) -> Floats:
    try:
        plain = np.asarray(values)
        if plain.dtype.kind == "M":
            return np.asarray((plain - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        if plain.dtype == object and plain.ndim == 1:
            return np.array([np.nan if is_missing(cell) else cell for cell in plain], np.float64)
        return plain.astype(np.float64, casting="unsafe" if plain.dtype.kind != "c" else "safe")
    except (TypeError, ValueError, OverflowError) as error:
        raise DecibanTypeError(
            f"{what} are not all numbers, or lists of one length ({error}). Mend them."
        ) from error


def generator(random_state: Any) -> Random:
    """A generator from a seed, from another generator, or for None from the system."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    seed = isinstance(random_state, Integral) and int(random_state) >= 0
    if not (seed or random_state is None or isinstance(random_state, np.random.Generator)):
        raise DecibanError(f"random_state is {random_state!r}. Give a whole number of 0 or more.")
    return np.random.default_rng(random_state)
