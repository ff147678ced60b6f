"""Named arrays on their way to and from a model file."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.kernels.arrays import Floats, Ints

Arrays: TypeAlias = dict[str, NDArray[Any] | list[str]]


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
        return dict(self._arrays)

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._arrays

    def floats(self, name: str, *shape: int | None) -> Floats:
        values = self._array(name, "f", shape)
        expect(np.isfinite(values).all(), f"{self._prefix + name!r} is not finite")
        return values

    def counts(self, name: str, *shape: int | None) -> Floats:
        values = self.floats(name, *shape)
        expect((values >= 0).all(), f"{self._prefix + name!r} has a negative count")
        return values

    def integers(self, name: str, *shape: int | None) -> Ints:
        return self._array(name, "i", shape)

    def strings(self, name: str) -> list[str]:
        values = self._arrays.get(self._prefix + name)
        expect(isinstance(values, list), f"{self._prefix + name!r} is missing")
        return list(values or ())

    def _array(self, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        values: Any = self._arrays.get(self._prefix + name)
        expect(
            isinstance(values, np.ndarray)
            and values.dtype.kind == kind
            and values.ndim == len(shape)
            and all(size in (None, found) for size, found in zip(shape, values.shape, strict=True)),
            f"{self._prefix + name!r} is missing or has the wrong shape",
        )
        return np.array(values)
