"""Exact ids for words and for runs of word ids, which is how n-grams get ids of their own.

Threads may share an index that no longer grows.
"""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport sqrt
from libc.stdlib cimport free, realloc
from libc.string cimport memcmp, memcpy

from deciban.kernels.compiled.common cimport Ids, Longs, prefetch, vectorised

import numpy as np
import pyarrow as pa

ctypedef fused offset:
    int32_t
    int64_t

cdef enum:
    # Keys are made for so many words at a time, which lets their slots be fetched early.
    BLOCK = 256
    # Tables up to the first size are kept emptier, since a collision is a mispredicted branch.
    # Those up to the second quadruple, since moving their keys costs more than the room does.
    SMALL = 4096
    LARGE = 262144
    # The top byte of a key that is a hash, and not the word itself. No UTF-8 holds it.
    HASHED = 0xFE

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL
cdef const char* PADDING = b"\0\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff"


cdef inline uint64_t home(uint64_t key, uint64_t mask) noexcept nogil:
    return ((key ^ (key >> 29)) * GOLDEN >> 32) & mask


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
    """A word of up to eight bytes is its own key, and a longer one is hashed."""
    cdef uint64_t key = packed(at, length, end)
    cdef int64_t k
    if length <= 8:
        return key
    for k in range(8, length, 8):
        key = ((key ^ (key >> 32)) * GOLDEN) ^ packed(at + k, length - k, end)
    return key * GOLDEN >> 8 | <uint64_t>HASHED << 56


cdef inline Slot* slot_of(WordIndex index, uint64_t key, const void* word, int64_t n) noexcept nogil:
    """The slot that holds a word of n bytes, or the empty one where it belongs."""
    cdef uint64_t place = home(key, index.mask)
    cdef int64_t* bounds
    while index.slots[place].number:
        if index.slots[place].key == key:
            bounds = index.bounds + index.slots[place].number - 1
            if key >> 56 != HASHED:
                break
            if bounds[1] - bounds[0] == n and not memcmp(index.letters + bounds[0], word, n):
                break
        place = (place + 1) & index.mask
    return index.slots + place


cdef inline int32_t id_of(
    WordIndex index, uint64_t key, const void* word, int64_t n, bint grow
) noexcept nogil:
    """A word's id, or -1. An index that may `grow` has been given room."""
    cdef void* earlier = <void*>index.earlier
    cdef Slot* slot
    if index.first:
        slot = slot_of(<WordIndex>earlier, key, word, n)
        if slot.number:
            return slot.number - 1
    slot = slot_of(index, key, word, n)
    if grow and not slot.number:
        append(index, word, n)
        slot[0] = Slot(key, index.size)
    return index.first + slot.number - 1 if slot.number else -1


cdef inline void append(WordList words, const void* word, int64_t n) noexcept nogil:
    memcpy(words.letters + words.bounds[words.size], word, n)
    words.bounds[words.size + 1] = words.bounds[words.size] + n
    words.size += 1


cdef int make_room(WordIndex index, Py_ssize_t n_words, Py_ssize_t n_letters) except -1 nogil:
    """`reserve`, in the table too."""
    cdef uint64_t size = index.size + n_words, mask = index.mask, old_mask = index.mask
    cdef Slot* old = index.slots
    index.reserve(n_words, n_letters)
    while mask < max(2 * size, min(8 * size + 15, <uint64_t>SMALL - 1)):
        mask = 4 * mask + 3 if mask < LARGE - 1 else 2 * mask + 1
    if mask > old_mask:
        with gil:
            # numpy asks the system for large pages, which a table read at random needs.
            memory = np.zeros(2 * (mask + 1), np.uint64)
            index.slots, index.mask = <Slot*><size_t>memory.__array_interface__["data"][0], mask
            enter(index, old, old_mask + 1 if old else 0, 0)
            index.memory = memory
    return 0


cdef void enter(WordIndex index, Slot* slots, size_t n_slots, int64_t shift) noexcept nogil:
    """Enter another table's keys, whose words lie `shift` places later here."""
    cdef size_t i, place
    for i in range(n_slots):
        if slots[i].number:
            place = home(slots[i].key, index.mask)
            while index.slots[place].number:
                place = (place + 1) & index.mask
            index.slots[place] = Slot(slots[i].key, slots[i].number + shift)


cdef int extend(WordIndex index, WordIndex other) except -1:
    """Add the words that another index holds itself, all of which are new."""
    cdef Py_ssize_t i
    make_room(index, other.size, other.bounds[other.size])
    if index.size or index.mask != other.mask:
        enter(index, other.slots, other.mask + 1, index.size)
    else:
        memcpy(index.slots, other.slots, sizeof(Slot) * (other.mask + 1))
    for i in range(other.size):
        append(index, other.letters + other.bounds[i], other.bounds[i + 1] - other.bounds[i])
    return 0


cdef int number_words(
    WordIndex index, const uint8_t* data, const offset* bounds, int64_t n, int32_t* ids, bint grow
) except -1 nogil:
    """Fill `ids` for the n words between `bounds`."""
    cdef uint64_t[BLOCK] keys
    cdef const uint8_t* end = data + bounds[n]
    cdef Py_ssize_t i, count
    while n:
        count = min(n, BLOCK)
        if grow:
            make_room(index, count, bounds[count] - bounds[0])
        for i in range(count):
            keys[i] = key_of(data + bounds[i], bounds[i + 1] - bounds[i], end)
            prefetch(index.slots + home(keys[i], index.mask))
        for i in range(count):
            ids[i] = id_of(index, keys[i], data + bounds[i], bounds[i + 1] - bounds[i], grow)
        n, bounds, ids = n - count, bounds + count, ids + count
    return 0


cdef vectorised number_runs(
    WordIndex index, const int32_t* words, int order, int step, int n, int32_t* ids, bint grow
) noexcept nogil:
    """Fill those of a block of `ids` that are 0. A run of small ids is its own key."""
    cdef uint64_t[BLOCK] keys
    cdef Py_ssize_t i, k, bits = 63 // max(order, 2), length = 4 * order
    cdef const uint8_t* run
    for i in range(n):
        keys[i] = 0
    for k in range(order):
        for i in range(n):
            keys[i] = keys[i] << bits | words[i * step + k]
            ids[i] |= words[i * step + k]
    for i in range(n):
        if ids[i] >> bits > 0:
            run = <const uint8_t*>(words + i * step)
            keys[i] = key_of(run, length, run + length)
        prefetch(index.slots + home(keys[i], index.mask))
    for i in range(n):
        ids[i] = -1 if ids[i] < 0 else id_of(index, keys[i], words + i * step, length, grow)


cdef void* resized(void* memory, size_t n_bytes) except NULL nogil:
    memory = realloc(memory, n_bytes)
    if not memory:
        with gil:
            raise MemoryError()
    return memory


cdef class WordList:
    """Words in UTF-8, which become Python strings only when `words` is read."""

    def __cinit__(self):
        self.spelled, self.most_words, self.most_letters = [], 16, 128
        self.bounds = <int64_t*>resized(NULL, 8 * (self.most_words + 1))
        self.letters = <uint8_t*>resized(NULL, self.most_letters)
        self.bounds[0] = 0

    def __init__(self, words=()):
        self.spelled = list(words)
        for word in self.spelled:
            data = word.encode("utf-8", "surrogatepass")
            self.reserve(1, len(data))
            append(self, <const char*>data, len(data))

    def __dealloc__(self):
        free(self.letters)
        free(self.bounds)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.letters, self.bounds[self.size], True, flags)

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

    cdef int reserve(self, Py_ssize_t n_words, Py_ssize_t n_letters) except -1 nogil:
        """Make room for so many more."""
        n_words, n_letters = self.size + n_words, self.bounds[self.size] + n_letters
        if n_words > self.most_words:
            self.bounds = <int64_t*>resized(self.bounds, 8 * (2 * n_words + 1))
            self.most_words = 2 * n_words
        if n_letters > self.most_letters:
            self.letters = <uint8_t*>resized(self.letters, 2 * n_letters)
            self.most_letters = 2 * n_letters
        return 0


cdef class WordIndex(WordList):
    """Gives each distinct word the next free id, in order of arrival.

    Those given to the constructor keep their places, even if one repeats.
    """

    def __init__(self, words=()):
        cdef Py_ssize_t i, length
        super().__init__(words)
        make_room(self, 0, 0)
        for i in range(self.size):
            word, length = self.letters + self.bounds[i], self.bounds[i + 1] - self.bounds[i]
            key = key_of(word, length, word + length)
            slot_of(self, key, word, length)[0] = Slot(key, i + 1)

    def __len__(self):
        return self.first + self.size

    def __reduce__(self):
        return WordIndex, (self.words,)

    @property
    def words(self):
        own = WordList.words.__get__(self)
        return self.earlier.words + own if self.first else own

    def copy(self):
        """An index with the same ids that shares nothing."""
        twin = self.earlier.copy() if self.first else type(self)()
        extend(twin, self)
        return twin

    def fork(self, n_coming):
        """An index with the same ids, which may grow by so many while this one is read."""
        cdef WordIndex twin = type(self)(), shared = self.earlier if self.first else self
        # Each fork copies what is recent, and each copy all the rest. The root balances them.
        if not len(self) - len(shared) + n_coming < 8 * sqrt(len(shared)) < len(shared):
            return self.copy()
        twin.earlier, twin.first = shared, len(shared)
        if self.first:
            extend(twin, self)
        return twin

    def strings(self, kind):
        """The words as an Arrow array of either type of string."""
        if self.first:
            return self.copy().strings(kind)
        bounds = np.frombuffer((<char*>self.bounds)[: 8 * (self.size + 1)], np.int64)
        bounds = bounds.astype(np.int32) if kind == pa.string() else bounds
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(bytes(self))]
        return pa.Array.from_buffers(kind, self.size, buffers)

    def ids(self, WordList other not None, bint grow=False):
        """The id here of each word of `other`: -1 for a new one, unless `grow` adds it."""
        if isinstance(other, WordIndex) and (<WordIndex>other).first:
            other = other.copy()
        ids = np.empty(other.size, np.int32)
        cdef int32_t[::1] found = ids
        if other.size:
            with nogil:
                self.number(other, &found[0], grow)
        return ids

    def learn(self, const uint8_t[::1] data, const offset[::1] offsets, int32_t[::1] ids):
        """Fill `ids` for the strings in Arrow's buffers, and add those that are new."""
        assert len(offsets) == len(ids) + 1 and offsets[len(ids)] <= len(data)
        cdef const uint8_t* letters = &data[0] if len(data) else <const uint8_t*>PADDING
        if len(ids):
            with nogil:
                number_words(self, letters, &offsets[0], ids.shape[0], &ids[0], True)

    cdef int number(self, WordList other, int32_t* ids, bint grow) except -1 nogil:
        return number_words(self, other.letters, other.bounds, other.size, ids, grow)


cdef class RunIndex(WordIndex):
    """An index whose words are the bytes of runs of word ids, all of one length, their `order`."""

    def runs(self, order, ids):
        """The word ids of some runs: (ids, order)."""
        runs = np.frombuffer(self, np.int32)
        if self.first:
            runs = np.concatenate([np.frombuffer(self.earlier, np.int32), runs])
        return np.array(runs.reshape(-1, order)[ids])

    def run_ids(self, Ids words, int order, Longs starts, int step, bint grow):
        """The id of the run at every `step`th word. None holds a -1, or crosses one of `starts`."""
        ids = np.zeros(words.shape[0] // step, np.int32)
        cdef int32_t[::1] found = ids
        cdef Py_ssize_t i, k, count, n = max(words.shape[0] + step - order, 0) // step
        with nogil:
            if grow and step > 1:  # Runs that do not overlap are a list, and mostly distinct.
                make_room(self, max(n - self.size, 0), 0)
            found[n:] = -1
            for k in range(0 if starts is None else starts.shape[0]):
                for i in range(max(starts[k] + 1 - order, 0), min(starts[k], n)):
                    found[i] = -1
            for k in range((n + BLOCK - 1) // BLOCK):
                i, count = k * BLOCK, min(n - k * BLOCK, BLOCK)
                if grow:
                    make_room(self, count, 4 * order * count)
                number_runs(self, &words[i * step], order, step, count, &found[i], grow)
        return ids
