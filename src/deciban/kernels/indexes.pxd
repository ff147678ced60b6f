from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef struct Slot:
    uint64_t key
    int64_t number  # The id plus one, so that an empty slot has 0.


cdef class Slots:
    cdef object memory
    cdef Slot* at
    cdef uint64_t mask
    cdef Py_ssize_t size
    cdef int reserve(self, Py_ssize_t size) except -1
    cdef Slots copy(self)


cdef class WordIndex:
    # Word i is `letters[bounds[i] : bounds[i + 1]]`, in UTF-8.
    cdef uint8_t* letters
    cdef int64_t* bounds
    cdef Py_ssize_t size, most_words, most_letters
    cdef Slots slots
    cdef list spelled
    cdef int reserve(self, Py_ssize_t n_words, Py_ssize_t n_letters) except -1 nogil
    cdef int index_all(self) except -1
    cdef int number(self, WordIndex other, int32_t* ids, bint grow) except -1 nogil
