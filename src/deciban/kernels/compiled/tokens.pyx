"""Cutting UTF-8 into tokens. Bytes that are no UTF-8 are read as U+FFFD, and never overrun."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from deciban.kernels.indexes cimport WordIndex, WordList

import numpy as np

cpdef enum Role:
    GAP = 0
    IN_RUN = 1
    ALONE = 2

cdef enum:
    N_POINTS = 0x110000
    REPLACEMENT = 0xFFFD
    # Tokens are numbered when there are about so many, while they are still in the cache.
    BLOCK = 8192


cdef struct Traits:
    uint32_t lower
    uint8_t role
    uint8_t is_unusual
    uint8_t is_known


cdef inline uint32_t decoded(const uint8_t[::1] data, int64_t* at, int64_t end) noexcept nogil:
    """The code point that starts at a byte above ASCII. It moves `at` past that."""
    cdef int64_t k, i = at[0], more = 1 + (data[i] >= 0xE0) + (data[i] >= 0xF0)
    cdef uint32_t point = data[i] & (0x3F >> more)
    if data[i] < 0xC0 or i + more >= end:
        at[0] = i + 1
        return REPLACEMENT
    for k in range(more):
        point = point << 6 | data[i + 1 + k] & 0x3F
    at[0] = i + 1 + more
    return point if point < N_POINTS else REPLACEMENT


cdef inline int64_t written(uint32_t point, uint8_t* letters, int64_t at) noexcept nogil:
    """Write a code point as UTF-8, and return where it ends."""
    cdef int k, more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    letters[at] = (0xFF80 >> more if more else 0) | point >> 6 * more
    for k in range(more):
        letters[at + 1 + k] = 0x80 | (point >> 6 * (more - 1 - k)) & 0x3F
    return at + 1 + more


def joined_strings(cells):
    """The UTF-8 of some strings end to end, and their offsets. None is an empty string."""
    # Asked for its UTF-8, a string beyond ASCII would keep a copy for the rest of its life.
    cdef list parts = [x if x is None or x.isascii() else x.encode(errors="replace") for x in cells]
    cdef int64_t[::1] offsets = np.zeros(len(parts) + 1, np.int64)
    cdef Py_ssize_t i, length
    cdef const char* letters
    for i, part in enumerate(parts):
        offsets[i + 1] = offsets[i] + (0 if part is None else len(part))
    cdef uint8_t[::1] data = np.empty(offsets[len(parts)], np.uint8)
    for i, part in enumerate(parts):
        if offsets[i + 1] > offsets[i]:
            if type(part) is bytes:
                letters = part
            else:
                letters = PyUnicode_AsUTF8AndSize(part, &length)
            memcpy(&data[offsets[i]], letters, offsets[i + 1] - offsets[i])
    return data.base, offsets.base


@cython.final
cdef class Cutter:
    """Lower-cases and cuts texts.

    `describe(character)` gives its lower case, that one's role, and whether a text that holds it
    must first go through `prepare(text)`. It is asked once for each character that turns up.
    With `keeps_gaps`, a run of gaps is a token, spelled as one space.
    """

    cdef Traits* traits
    cdef object describe, prepare
    cdef bint keeps_gaps

    def __cinit__(self, describe, prepare, bint keeps_gaps):
        self.describe, self.prepare, self.keeps_gaps = describe, prepare, keeps_gaps
        self.traits = <Traits*>calloc(N_POINTS, sizeof(Traits))
        if not self.traits:
            raise MemoryError()
        for point in range(0x80):
            self.meet(point)

    def __dealloc__(self):
        free(self.traits)

    def tokens(self, text):
        """The tokens of one text."""
        cdef const uint8_t[::1] data = text.encode("utf-8", "replace")
        cdef WordList tokens = WordList.__new__(WordList)
        if not self.cut(data, 0, len(data), tokens, False):
            self.cut_prepared(data, tokens)
        return tokens

    def split(self, const uint8_t[::1] data, const int64_t[::1] offsets):
        """The distinct tokens of the texts in Arrow's buffers, their ids, and where texts start."""
        cdef Py_ssize_t text = 0, n_texts = len(offsets) - 1, done = 0
        assert offsets[n_texts] <= len(data)
        cdef WordIndex index = WordIndex()
        cdef WordList tokens = WordList()
        cdef int64_t[::1] starts = np.zeros(n_texts + 1, np.int64)
        cdef int32_t[::1] ids = np.empty(offsets[n_texts] - offsets[0] + 1, np.int32)
        with nogil:
            while text < n_texts:
                if not self.cut(data, offsets[text], offsets[text + 1], tokens, False):
                    with gil:
                        self.cut_prepared(data[offsets[text] : offsets[text + 1]], tokens)
                        PyErr_CheckSignals()
                text += 1
                starts[text] = done + tokens.size
                if tokens.size >= BLOCK or text == n_texts:
                    if done + tokens.size >= ids.shape[0]:  # Preparing can lengthen a text.
                        with gil:
                            ids = np.resize(ids.base, 2 * (done + tokens.size))
                    index.number(tokens, &ids[done], True)
                    done, tokens.size = done + tokens.size, 0
        return index, ids.base[:done], starts.base

    cdef int meet(self, uint32_t point) except -1:
        lower, role, is_unusual = self.describe(chr(point))
        self.traits[point].lower, self.traits[point].role = ord(" " if role == GAP else lower), role
        self.traits[point].is_unusual = is_unusual
        self.traits[point].is_known = True
        return 0

    cdef int cut_prepared(self, const uint8_t[::1] data, WordList tokens) except -1:
        data = self.prepare(bytes(data).decode("utf-8", "replace")).encode()
        return self.cut(data, 0, len(data), tokens, True)

    cdef int cut(
        self, const uint8_t[::1] data, int64_t i, int64_t end, WordList tokens, bint is_prepared
    ) except -1 nogil:
        """Append a text's tokens. Returns 0, and appends none, if it must be prepared first."""
        # Lower case can be longer than upper, and a stray byte becomes three.
        tokens.reserve(end - i + 1, 3 * (end - i) + 1)
        cdef uint8_t* letters = tokens.letters
        cdef int64_t* bounds = tokens.bounds
        cdef const Traits* traits = self.traits
        cdef int64_t count = tokens.size, at = bounds[count], after
        cdef uint32_t point, role, previous = ALONE
        cdef bint keeps_gaps = self.keeps_gaps
        while i < end:
            point = data[i]
            bounds[count] = at
            if point < 0x80 and not keeps_gaps:
                # No branch on the role: word ends are what a processor cannot predict.
                role = traits[point].role
                letters[at] = traits[point].lower
                at, i = at + (role != GAP), i + 1
                count += role > (previous & IN_RUN)
            elif point < 0x80:
                role = traits[point].role
                letters[at] = traits[point].lower
                at, i = at + (role | previous != GAP), i + 1
                count += role | previous != GAP
            else:
                after = i
                point = decoded(data, &after, end)
                if not traits[point].is_known:
                    with gil:
                        self.meet(point)
                if traits[point].is_unusual and not is_prepared:
                    return 0
                i, role = after, traits[point].role
                if role != GAP or (keeps_gaps and previous != GAP):
                    at = written(traits[point].lower, letters, at)
                    count += keeps_gaps or role > (previous & IN_RUN)
            previous = role
        bounds[count], tokens.size = at, count
        return 1
