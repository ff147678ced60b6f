"""What a model knows of its encoder, how it finds it again, and encoding each text once."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deciban.errors import DecibanError, DecibanTypeError
from deciban.kernels.arrays import Floats
from deciban.progress import announce, shown_if_unheard

#: (texts, width). Encoders work in single precision, so more would only cost memory.
Vectors: TypeAlias = NDArray[np.float32]

#: The bytes of vectors that are kept during a fit or an evaluation, and at other times.
MOST_BYTES, RESTING_BYTES = 1 << 30, 64 << 20
#: The bar moves after about this many characters, which take a second or two.
_CHARACTERS_PER_STEP = 20_000
_FEW_TEXTS = 200
#: How the name of a user's own object starts.
_OWN = "an object of class "
#: An object has no files, so the vector of this text is its fingerprint.
_PROBE = "Which of these 3 orders was paid for twice?"
#: The same network gives slightly different numbers on other hardware.
_PROBE_SLACK = 0.02
#: The default encoder has a token for more than this share of the words of even untidy English.
_WHOLE_SHARE = 0.6
#: English that is full of jargon still has these words, at several times this share.
_COMMON_WORDS, _COMMON_SHARE = {"the", "and", "of", "with", "for", "not", "this", "that"}, 0.03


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
        from hashlib import blake2b  # Every command imports this module, and few need it.

        keys = [blake2b(t.encode(errors="replace"), digest_size=16).digest() for t in texts]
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


@dataclass(frozen=True)
class Encoder:
    """The record of an encoder, which is all that a model file holds of it.

    The encoder itself is opened when the first text comes, and must then have this fingerprint.
    """

    name: str = field(compare=False)
    revision: str = field(compare=False)
    fingerprint: str

    @classmethod
    def of(cls, meaning: Any) -> "Encoder":
        """The encoder that `meaning` asks for: True, a name on the hub, a folder or an object."""
        if isinstance(meaning, Encoder):
            return meaning
        if isinstance(meaning, str) and meaning.startswith(_OWN):
            raise _not_held(meaning)
        if isinstance(meaning, bool | np.bool_ | str | os.PathLike):
            return _opened(None if isinstance(meaning, bool | np.bool_) else os.fspath(meaning))
        if isinstance(meaning, type) or not callable(getattr(meaning, "encode", None)):
            raise DecibanTypeError(
                f"meaning is {meaning!r}. Give True, the name of an encoder on the hub, a folder, "
                "or an object whose encode method turns a list of texts into an array."
            )
        own = cls(_OWN + type(meaning).__name__, "", "")._using(Memory(meaning))
        probe = own.if_known([_PROBE])
        marks = [] if probe is None else probe[0] @ _directions(probe.shape[1])
        return cls(own.name, "", " ".join(f"{x:.3f}" for x in marks))._using(own._memory)

    def _using(self, memory: Memory) -> Self:
        vars(self)["_memory"] = memory
        return self

    @property
    def is_own(self) -> bool:
        """Whether it is a user's object, which no file can hold."""
        return self.name.startswith(_OWN)

    @cached_property
    def _memory(self) -> Memory:
        if self.is_own:
            raise _not_held(self.name)
        return _opened(self.name, self.revision, self)._memory

    def found_in(self, other: "Encoder") -> "Encoder":
        """This encoder, under the name of another that must be the same one."""
        if other != self and not other.is_own:  # An older record covers fewer of the same files.
            other = _opened(other.name, other.revision, self)
        self._check_same(other)
        return Encoder(other.name, other.revision, self.fingerprint)._using(other._memory)

    def _check_same(self, other: "Encoder") -> None:
        """Refuse another encoder in place of this one: its vectors would mean something else."""
        same = self == other
        if self.is_own and other.is_own:
            ours, theirs = (np.array(e.fingerprint.split(), float) for e in (self, other))
            same = len(ours) == len(theirs) and np.allclose(ours, theirs, 0, _PROBE_SLACK)
        if not same:
            raise DecibanError(
                f"The encoder has changed: {other.name!r} does not have the fingerprint of the one "
                f"that the model was trained with, {self.name!r}. Restore that, or train again."
            )

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """The unit vector of each of one or more texts."""
        return self._memory.vectors(texts)

    def if_known(self, texts: Sequence[str]) -> Vectors | None:
        """`vectors` for texts that are not the user's, which a table of vectors may well lack."""
        try:
            return self.vectors(texts)
        except LookupError:
            return None

    def unsuited(self, texts: Iterable[str]) -> str | None:
        """Why the default encoder should not read these texts, if they are not in English."""
        from deciban.encoders.transformer import DEFAULT, MULTILINGUAL

        if self.name != DEFAULT:
            return None
        words = [word for text in texts for word in re.findall(r"[^\W\d_]+", text[:500])]
        words = words[:: len(words) // 2000 + 1]
        n_whole = sum(word.isascii() and len(self._memory.source.ids(word)) == 1 for word in words)
        n_common = sum(word.lower() in _COMMON_WORDS for word in words)
        if n_whole >= _WHOLE_SHARE * len(words) or n_common >= _COMMON_SHARE * len(words):
            return None
        return (
            f"the default encoder is for English, and knows {n_whole / len(words):.0%} of the "
            f"words. For other languages, use --encoder {MULTILINGUAL} (meaning= in Python)"
        )

    def holding(self) -> AbstractContextManager[None]:
        """A block within which no text is encoded twice."""
        return self._memory.holding()

    @property
    def has_words(self) -> bool:
        """Whether `by_word` can take its vectors apart."""
        return not self.is_own and bool(self._memory.source.has_words)

    def by_word(self, text: str, split: Callable[[str], list[str]]) -> tuple[list[str], Floats]:
        """The words that `split` finds in a text, and each one's part of its vector."""
        return self._memory.source.by_word(text, split)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        """An object travels with its record. Files are opened again wherever it arrives."""
        return {k: v for k, v in vars(self).items() if k != "_memory" or self.is_own}

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _not_held(name: str) -> DecibanError:
    return DecibanError(
        f"The model's encoder is {name}, which a model file cannot hold. "
        "Open it in Python, with deciban.load(path, meaning=encoder)."
    )


def _opened(name: str | None, revision: str = "", recorded: Encoder | None = None) -> Encoder:
    """The encoder of that name, or the default. It is not run unless it is the `recorded` one."""
    from deciban.encoders.transformer import DEFAULT, Transformer, find

    fingerprint = recorded.fingerprint if recorded else ""
    files = find(DEFAULT if name is None else name, revision, fingerprint)
    found = Encoder(files.name, files.revision, files.fingerprint)
    (recorded or found)._check_same(found)
    return found._using(_shared_memory(Transformer, files))


@lru_cache(maxsize=2)
def _shared_memory(source: type, files: object) -> Memory:
    return Memory(source(files))


def _directions(width: int) -> Floats:
    """Eight fixed directions, on which a unit vector gives numbers of about 1."""
    return np.cos(np.outer(np.arange(1, width + 1) ** 2, np.arange(1, 9)))
