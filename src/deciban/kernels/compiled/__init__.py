"""Numba versions of the kernels. Importing any of them imports Numba."""
