"""Encoding each text once."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError
from deciban.progress import announce, shown_if_unheard

#: (texts, width). Encoders work in single precision, so more would only cost memory.
Vectors: TypeAlias = NDArray[np.float32]

#: The bytes of vectors that are kept during a fit or an evaluation, and at other times.
MOST_BYTES, RESTING_BYTES = 1 << 30, 64 << 20
#: The bar moves after about this many characters, which take a second or two.
_CHARACTERS_PER_STEP = 20_000
_FEW_TEXTS = 200


class Memory:
    """The unit vectors that an object's `encode` has given, by a digest of their texts."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.width: int | None = None
        self._known: dict[bytes, Vectors] = {}
        self._holders = 0
        # Users' encoders need not be safe on threads, and ours uses every core by itself.
        self._lock = threading.Lock()

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """The vector of each of one or more texts."""
        keys = [hashlib.blake2b(t.encode(errors="replace"), digest_size=16).digest() for t in texts]
        with self._lock:
            new = {key: t for key, t in zip(keys, texts, strict=True) if key not in self._known}
            try:
                with shown_if_unheard() if len(new) > _FEW_TEXTS else nullcontext():
                    for step in _steps(new):
                        found = self._encoded([new[key] for key in step])
                        self._known.update(zip(step, map(np.array, found), strict=True))
                return np.array([self._known[key] for key in keys])
            finally:
                self._trim()

    def _encoded(self, texts: list[str]) -> Vectors:
        given, name = self.source.encode(texts), type(self.source).__name__
        try:
            found = np.asarray(given, np.float64)
        except (TypeError, ValueError):
            found = np.zeros(0)
        width = self.width or (found.shape[1] if found.ndim == 2 else 0)
        if not width or found.shape != (len(texts), width) or not np.isfinite(found).all():
            raise DecibanError(
                f"{name}.encode must give one vector of {width or 'equally many'} finite numbers "
                f"for each text. For {len(texts):,} it gave something else, of shape {found.shape}."
            )
        self.width, lengths = width, np.linalg.norm(found, axis=1, keepdims=True)
        return np.asarray(found / np.where(lengths > 0, lengths, 1), np.float32)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep the vectors of all the texts that are met inside the block."""
        with self._lock:
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                self._trim()

    def _trim(self) -> None:
        room = (MOST_BYTES if self._holders else RESTING_BYTES) // (4 * (self.width or 1) + 200)
        # A pass starts again at its first rows, so while holding it is the last that go.
        order = reversed(self._known) if self._holders else iter(self._known)
        for key in list(islice(order, max(len(self._known) - room, 0))):
            del self._known[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.source,)


def _steps(texts: dict[bytes, str]) -> Iterator[list[bytes]]:
    """The keys in groups of texts of like length, with the progress between them."""
    total, done, size, step = sum(map(len, texts.values())), 0, 0, []
    for key in sorted(texts, key=lambda key: len(texts[key])):
        step.append(key)
        if (size := size + len(texts[key])) >= _CHARACTERS_PER_STEP:
            announce("Encoding", done / total)
            yield step
            done, size, step = done + size, 0, []
    if step:
        yield step
