from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef struct Slot:
    uint64_t key
    int64_t number  # The word's place plus one, so that an empty slot has 0.


cdef class WordList:
    # Word i is `letters[bounds[i] : bounds[i + 1]]`, in UTF-8.
    cdef uint8_t* letters
    cdef int64_t* bounds
    cdef Py_ssize_t size, most_words, most_letters
    cdef list spelled
    cdef int reserve(self, Py_ssize_t n_words, Py_ssize_t n_letters) except -1 nogil


cdef class WordIndex(WordList):
    # An open-addressing table, which is at most half full.
    cdef Slot* slots
    cdef object memory
    cdef uint64_t mask
    # A fork shares the `first` ids with an `earlier` index, and holds only the later words.
    cdef WordIndex earlier
    cdef Py_ssize_t first
    cdef int number(self, WordList other, int32_t* ids, bint grow) except -1 nogil
