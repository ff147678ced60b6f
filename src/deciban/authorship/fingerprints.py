"""Noticing that a disputed text was trained on, without keeping the known texts."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from deciban.authorship.passages import Passages
from deciban.kernels.arrays import Ints

# Two works seldom share this many words in a row unless one copies the other.
_SHINGLE = 12
_BLOCK = 64
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Less than this is a quotation, and moves no verdict.
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Fingerprints:
    """One hash from each block of a known work, in order, with the `works` that they come from."""

    hashes: Ints
    works: Ints
    names: list[str]

    @classmethod
    def of(cls, passages: Passages, names: list[str]) -> "Fingerprints":
        """Of texts that are the works with these names."""
        kept = [
            np.minimum.reduceat(hashes, np.arange(0, len(hashes), _BLOCK))
            for hashes in _shingles(passages, len(names))
        ]
        hashes, first = np.unique(np.concatenate(kept), return_index=True)
        return cls(hashes, np.repeat(np.arange(len(kept)), list(map(len, kept)))[first], names)

    def sources(self, passages: Passages, n_texts: int) -> list[str | None]:
        """For each text that is in good part known, the work that it shares most with."""
        found: list[str | None] = [None] * n_texts
        if not len(self.hashes):
            return found
        for i, hashes in enumerate(_shingles(passages, n_texts)):
            places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
            shared = places[self.hashes[places] == hashes]
            if len(shared) * _BLOCK > _LEAST_SHARE * len(hashes):
                found[i] = self.names[np.bincount(self.works[shared]).argmax()]
        return found


def _shingles(passages: Passages, n_texts: int) -> Iterator[Ints]:
    """For each text, the hash of every run of words."""
    codes = np.array([zlib.crc32(word.encode()) for word in passages.words], np.uint64)
    edges = passages.starts[np.searchsorted(passages.owners, np.arange(n_texts + 1))]
    for start, end in pairwise(edges):
        ids = passages.ids[start:end]
        words = codes[ids[passages.is_word[ids] > 0]]
        hashes = np.zeros(max(len(words) - _SHINGLE + 1, 0), np.uint64)
        for offset in range(_SHINGLE):
            hashes += words[offset : offset + len(hashes)]
            hashes *= _MIXER
        yield hashes.view(np.int64)
