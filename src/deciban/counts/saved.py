"""Named arrays on their way to and from a model file."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats, Ints, from_strings

Arrays: TypeAlias = dict[str, NDArray[Any] | list[str] | pa.Array]


def expect(sound: object, problem: str) -> None:
    """Refuse saved data that could not have been written by `save`."""
    if not sound:
        raise DecibanError(problem)


class Saved:
    """Arrays read from a file, each checked as it is taken. None in a shape is any length."""

    def __init__(self, arrays: Mapping[str, Any], prefix: str = "") -> None:
        self._arrays, self._prefix = arrays, prefix

    def under(self, prefix: str) -> "Saved":
        """The arrays whose names start with `prefix`."""
        return Saved(self._arrays, self._prefix + prefix)

    def as_dict(self) -> Arrays:
        """Every array, unchecked, for a migration to rename."""
        return {
            name: array.astype(np.promote_types(array.dtype, np.int64))
            if isinstance(array, np.ndarray)
            else self.strings(name)
            for name, array in self._arrays.items()
        }

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._arrays

    def floats(self, name: str, *shape: int | None) -> Floats:
        values = self._array(name, "fiu", shape)
        is_finite = values.dtype.kind != "f" or np.isfinite(values).all()
        expect(is_finite, f"{self._prefix + name!r} is not finite")
        return values.astype(np.float64)

    def counts(self, name: str, *shape: int | None) -> Floats:
        lowest = self._array(name, "fiu", shape).min(initial=0)
        expect(not lowest < 0, f"{self._prefix + name!r} has a negative count")
        return self.floats(name, *shape)

    def integers(self, name: str, *shape: int | None) -> Ints:
        return self.narrow(name, *shape).astype(np.int64)

    def narrow(self, name: str, *shape: int | None) -> NDArray[Any]:
        """Integers of any width, as they were stored. They are not to be changed."""
        return self._array(name, "iu", shape)

    def texts(self, name: str) -> pa.Array:
        """`strings` as Arrow's large strings."""
        values = self._arrays.get(self._prefix + name)
        expect(isinstance(values, list | pa.Array), f"{self._prefix + name!r} is missing")
        return from_strings(values) if isinstance(values, list) else values

    def strings(self, name: str) -> list[str]:
        values = self._arrays.get(self._prefix + name)
        return list(values if isinstance(values, list) else self.texts(name).to_pylist())

    def _array(self, name: str, kinds: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        values: Any = self._arrays.get(self._prefix + name)
        expect(
            isinstance(values, np.ndarray)
            and values.dtype.kind in kinds
            and values.ndim == len(shape)
            and all(size in (None, found) for size, found in zip(shape, values.shape, strict=True)),
            f"{self._prefix + name!r} is missing or has the wrong shape",
        )
        return np.asarray(values)
