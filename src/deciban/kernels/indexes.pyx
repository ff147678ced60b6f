"""Exact ids for words and for pairs of ids, which is how n-grams get ids of their own.

An index builds its hash table when first searched, while it holds the interpreter's lock. So
threads may share an index that no longer grows.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from deciban.kernels.compiled.common cimport AHEAD, Ids, Longs, prefetch

import numpy as np
import pyarrow as pa

ctypedef fused offset:
    int32_t
    int64_t

cdef enum:
    # Keys are made for so many strings at a time, which lets their slots be fetched early.
    BLOCK = 1024
    # Smaller tables quadruple, since moving their keys costs more than the room does.
    LARGE = 262144

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL
cdef const char* PADDING = b"\0\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff"


cdef inline uint64_t home(uint64_t key, uint64_t mask) noexcept nogil:
    return ((key ^ (key >> 29)) * GOLDEN >> 32) & mask


@cython.final
cdef class Slots:
    """An open-addressing table from 64-bit keys to ids, which is at most half full."""

    cdef int reserve(self, Py_ssize_t size) except -1:
        cdef uint64_t i, slot, length = self.mask + 1 if self.at else 0, mask = self.mask
        while mask < 15 or mask < <uint64_t>(2 * size):
            mask = 4 * mask + 3 if mask < LARGE - 1 else 2 * mask + 1
        if mask == self.mask:
            return 0
        # numpy asks the system for large pages, which a table read at random needs.
        memory = np.zeros(2 * (mask + 1), np.uint64)
        cdef Slot* larger = <Slot*><size_t>memory.__array_interface__["data"][0]
        for i in range(length):
            prefetch(larger + home(self.at[min(i + 2 * AHEAD, self.mask)].key, mask))
            if self.at[i].number:
                slot = home(self.at[i].key, mask)
                while larger[slot].number:
                    slot = (slot + 1) & mask
                larger[slot] = self.at[i]
        self.memory, self.at, self.mask = memory, larger, mask
        return 0

    cdef Slots copy(self):
        cdef Slots twin = Slots()
        if self.at:
            twin.memory, twin.mask, twin.size = self.memory.copy(), self.mask, self.size
            twin.at = <Slot*><size_t>twin.memory.__array_interface__["data"][0]
        return twin


cdef inline uint64_t packed(const uint8_t* at, int64_t length, const uint8_t* end) noexcept nogil:
    """Up to eight bytes as one integer. Nothing is read from `end` on.

    The unused bytes are 0xFF, which no UTF-8 holds, so that "a" differs from "a" and a zero byte.
    """
    cdef uint64_t value = 0, unused
    cdef int64_t i
    if end - at >= 8:
        memcpy(&value, at, 8)
    else:
        for i in range(end - at):
            value |= <uint64_t>at[i] << 8 * i
    memcpy(&unused, PADDING + 8 - min(length, 8), 8)
    return value | unused


cdef inline uint64_t key_of(const uint8_t* at, int64_t length, const uint8_t* end) noexcept nogil:
    """A string of up to eight bytes is its own key, and a longer one is hashed."""
    cdef uint64_t key = packed(at, length, end)
    cdef int64_t k
    if length <= 8:
        return key
    for k in range(8, length, 8):
        key = ((key ^ (key >> 32)) * GOLDEN) ^ packed(at + k, length - k, end)
    # No UTF-8 holds 0xFE either, so a hash never equals a short string's key.
    return (key * GOLDEN | 0xFF) ^ 1


cdef inline Slot* word_slot(
    WordIndex index, uint64_t key, const uint8_t* at, int64_t length, const uint8_t* end
) noexcept nogil:
    """The slot that holds a word, or the empty one where it belongs."""
    cdef uint64_t mask = index.slots.mask, place = home(key, mask)
    cdef const uint8_t* known
    cdef const uint8_t* last
    cdef int64_t k
    cdef Slot* slot
    while True:
        slot, place = index.slots.at + place, (place + 1) & mask
        if not slot.number or (slot.key == key and length <= 8):
            return slot
        if slot.key == key and index.bounds[slot.number] - index.bounds[slot.number - 1] == length:
            known = index.letters + index.bounds[slot.number - 1]
            last = index.letters + index.most_letters
            for k in range(0, length, 8):
                if packed(known + k, length - k, last) != packed(at + k, length - k, end):
                    break
            else:
                return slot


cdef int number_words(
    WordIndex index, const uint8_t* data, const offset* bounds, int64_t n, int32_t* ids, bint grow
) except -1 nogil:
    """Fill `ids` for the n strings between `bounds`."""
    cdef uint64_t[BLOCK] keys
    cdef const uint8_t* end = data + bounds[n]
    cdef Py_ssize_t i, count, length
    cdef Slot* slot
    while n:
        count = min(n, BLOCK)
        for i in range(count):
            keys[i] = key_of(data + bounds[i], bounds[i + 1] - bounds[i], end)
        for i in range(count):
            prefetch(index.slots.at + home(keys[min(i + AHEAD, count - 1)], index.slots.mask))
            length = bounds[i + 1] - bounds[i]
            slot = word_slot(index, keys[i], data + bounds[i], length, end)
            ids[i] = slot.number - 1
            if grow and not slot.number:
                ids[i] = index.size
                append(index, data + bounds[i], length)
                slot.key, slot.number, index.slots.size = keys[i], index.size, index.size
                if <uint64_t>(2 * index.size) > index.slots.mask:
                    with gil:
                        index.slots.reserve(index.size)
        n, bounds, ids = n - count, bounds + count, ids + count
    return 0


cdef int append(WordIndex index, const uint8_t* word, Py_ssize_t length) except -1 nogil:
    index.reserve(1, length)
    memcpy(index.letters + index.bounds[index.size], word, length)
    index.bounds[index.size + 1] = index.bounds[index.size] + length
    index.size += 1
    return 0


cdef void* resized(void* memory, size_t n_bytes) except NULL nogil:
    memory = realloc(memory, n_bytes)
    if not memory:
        with gil:
            raise MemoryError()
    return memory


cdef inline bytes encoded(word):
    return word.encode("utf-8", "surrogatepass")


@cython.final
cdef class WordIndex:
    """Gives each distinct word the next free id, in order of arrival.

    Words become Python strings only when `words` is read. Those given to the constructor keep
    their places, even if one repeats.
    """

    def __cinit__(self):
        self.slots, self.spelled = Slots(), []
        self.most_words, self.most_letters = 16, 128
        self.bounds = <int64_t*>resized(NULL, 8 * (self.most_words + 1))
        self.letters = <uint8_t*>resized(NULL, self.most_letters)
        self.bounds[0] = 0

    def __init__(self, words=()):
        self.spelled = list(words)
        for word in self.spelled:
            data = encoded(word)
            append(self, data, len(data))

    def __dealloc__(self):
        free(self.letters)
        free(self.bounds)

    def __len__(self):
        return self.size

    def __reduce__(self):
        return WordIndex, (self.words,)

    def copy(self):
        cdef WordIndex twin = WordIndex()
        twin.reserve(self.size, self.bounds[self.size])
        memcpy(twin.letters, self.letters, self.bounds[self.size])
        memcpy(twin.bounds, self.bounds, 8 * (self.size + 1))
        twin.size, twin.slots, twin.spelled = self.size, self.slots.copy(), self.spelled.copy()
        return twin

    @property
    def words(self):
        cdef Py_ssize_t i
        cdef const char* word
        for i in range(len(self.spelled), self.size):
            word = <char*>self.letters + self.bounds[i]
            self.spelled.append(
                PyUnicode_DecodeUTF8(word, self.bounds[i + 1] - self.bounds[i], "surrogatepass")
            )
        return self.spelled

    def strings(self, kind):
        """The words as an Arrow array of either type of string."""
        bounds = np.frombuffer((<char*>self.bounds)[: 8 * (self.size + 1)], np.int64)
        bounds = bounds.astype(np.int32) if kind == pa.string() else bounds
        letters = (<char*>self.letters)[: self.bounds[self.size]]
        return pa.Array.from_buffers(kind, self.size, [None, *map(pa.py_buffer, (bounds, letters))])

    def ids(self, WordIndex other not None, *, bint grow):
        """The id here of each word of `other`: -1 for a new one, unless `grow` adds it."""
        ids = np.empty(other.size, np.int32)
        cdef int32_t[::1] found = ids
        if other.size:
            self.index_all()
            with nogil:
                self.number(other, &found[0], grow)
        return ids

    def few_ids(self, words):
        """`ids` for the words of one text, without numpy."""
        cdef int32_t found
        cdef int64_t[2] bounds
        self.index_all()
        ids = []
        for word in words:
            data = encoded(word)
            bounds[0], bounds[1] = 0, len(data)
            number_words[int64_t](self, <bytes>data, bounds, 1, &found, False)
            ids.append(found)
        return ids

    def learn(self, const uint8_t[::1] data, const offset[::1] offsets, int32_t[::1] ids):
        """Fill `ids` for the strings in Arrow's buffers, and add those that are new."""
        assert len(offsets) == len(ids) + 1 and offsets[len(ids)] <= len(data)
        cdef const uint8_t* letters = &data[0] if len(data) else self.letters
        if len(ids):
            self.index_all()
            with nogil:
                number_words(self, letters, &offsets[0], ids.shape[0], &ids[0], True)

    cdef int number(self, WordIndex other, int32_t* ids, bint grow) except -1 nogil:
        """`ids`, once `index_all` has been called."""
        return number_words(self, other.letters, other.bounds, other.size, ids, grow)

    cdef int reserve(self, Py_ssize_t n_words, Py_ssize_t n_letters) except -1 nogil:
        """Make room for so many more."""
        n_words, n_letters = self.size + n_words, self.bounds[self.size] + n_letters
        if n_words > self.most_words:
            n_words = max(n_words, 2 * self.most_words)
            self.bounds = <int64_t*>resized(self.bounds, 8 * (n_words + 1))
            self.most_words = n_words
        if n_letters > self.most_letters:
            n_letters = max(n_letters, 2 * self.most_letters)
            self.letters = <uint8_t*>resized(self.letters, n_letters)
            self.most_letters = n_letters
        return 0

    cdef int index_all(self) except -1:
        """Enter the words that the hash table lacks."""
        cdef const uint8_t* end = self.letters + self.bounds[self.size]
        cdef Py_ssize_t i, length
        cdef uint64_t key
        self.slots.reserve(self.size)
        for i in range(self.slots.size, self.size):
            length = self.bounds[i + 1] - self.bounds[i]
            key = key_of(self.letters + self.bounds[i], length, end)
            word_slot(self, key, self.letters + self.bounds[i], length, end)[0] = Slot(key, i + 1)
        self.slots.size = self.size
        return 0


cdef inline int64_t pair_key(int64_t left, int64_t right) noexcept nogil:
    """Negative if either half is."""
    return <int64_t>(<uint64_t>left << 32) | right


cdef inline Slot* pair_slot(Slots slots, uint64_t key) noexcept nogil:
    """The slot that holds a key, or the empty one where it belongs."""
    cdef uint64_t place = home(key, slots.mask)
    while slots.at[place].key != key and slots.at[place].number:
        place = (place + 1) & slots.mask
    return slots.at + place


@cython.final
cdef class PairIndex:
    """Gives each distinct pair of ids the next free id, in order of arrival."""

    cdef object keys
    cdef Py_ssize_t size
    cdef Slots slots

    def __cinit__(self, keys=None):
        self.keys = np.array(() if keys is None else keys, np.int64)
        self.size, self.slots = len(self.keys), Slots()

    def __len__(self):
        return self.size

    def __reduce__(self):
        return PairIndex, (self.keys[: self.size],)

    def copy(self):
        cdef PairIndex twin = PairIndex(self.keys[: self.size])
        twin.slots = self.slots.copy()
        return twin

    def then(self, PairIndex other not None):
        """These pairs, followed by others."""
        return PairIndex(np.concatenate([self.keys[: self.size], other.keys[: other.size]]))

    def pairs(self, ids=slice(None)):
        """The left and right halves of the pairs with these ids."""
        keys = self.keys[: self.size][ids]
        return keys >> 32, keys & 0xFFFFFFFF

    def ids(self, left, right, *, bint grow):
        """Each pair's id: -1 where either half is -1, or the pair is new and `grow` is off."""
        cdef Ids a = np.ascontiguousarray(left, np.int32)
        cdef Ids b = np.ascontiguousarray(right, np.int32)
        assert len(a) == len(b)
        ids = np.empty(len(a), np.int32)
        cdef int32_t[::1] found = ids
        cdef int64_t[::1] keys
        cdef Py_ssize_t i = 0, coming, n = len(a)
        cdef int64_t key
        cdef Slot* slot
        self.index_all()
        while i < n:
            if grow:
                self.slots.reserve(self.size + 1)
                if <uint64_t>len(self.keys) < self.slots.mask // 2:
                    self.keys = np.pad(self.keys, (0, self.slots.mask // 2 - len(self.keys)))
                keys = self.keys
            with nogil:
                while i < n and not (grow and <uint64_t>self.size >= self.slots.mask // 2):
                    coming = min(i + AHEAD, n - 1)
                    prefetch(self.slots.at + home(pair_key(a[coming], b[coming]), self.slots.mask))
                    key = pair_key(a[i], b[i])
                    slot = pair_slot(self.slots, key)
                    if grow and key >= 0 and not slot.number:
                        keys[self.size] = key
                        self.size = self.slots.size = self.size + 1
                        slot[0] = Slot(key, self.size)
                    found[i] = slot.number - 1
                    i += 1
        return ids

    def few_ids(self, left, right):
        """`ids` for the pairs of one text, without numpy."""
        self.index_all()
        return [pair_slot(self.slots, pair_key(a, b)).number - 1 for a, b in zip(left, right)]

    cdef int index_all(self) except -1:
        """Enter the pairs that the hash table lacks."""
        cdef Longs keys
        cdef Py_ssize_t i
        self.slots.reserve(self.size)
        if self.slots.size < self.size:
            keys = self.keys
            for i in range(self.slots.size, self.size):
                prefetch(self.slots.at + home(keys[min(i + AHEAD, self.size - 1)], self.slots.mask))
                pair_slot(self.slots, keys[i])[0] = Slot(keys[i], i + 1)
            self.slots.size = self.size
        return 0
