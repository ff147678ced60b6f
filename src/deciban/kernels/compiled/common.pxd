"""The types of arrays, and hints to the compiler and the processor that change no result."""

from libc.stdint cimport int32_t, int64_t

ctypedef const int32_t[::1] Ids
ctypedef const int64_t[::1] Longs
ctypedef const double[::1] Values
ctypedef const double[:, ::1] Table

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address)
    #endif
    #if defined(DISPATCH) && defined(__clang__)
    #define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
    #elif defined(DISPATCH)
    #define VECTORISED __attribute__((flatten, target_clones("avx512f", "avx2", "default")))
    #else
    #define VECTORISED
    #endif
    """
    # Starts to load an address, which need not be valid.
    void prefetch(const void* address) noexcept nogil

    # Stands for `void`. The function is compiled for each width of vector register, and the
    # widest that the processor has is chosen at import.
    ctypedef void vectorised "VECTORISED void"

    # Memory that no other argument reaches, so that a loop over it needs no test for overlap.
    ctypedef double* apart "double* __restrict"

cdef enum:
    # How many items ahead a loop asks for what it will look up.
    AHEAD = 16
