from deciban.kernels.indexes import WordIndex  # noqa: F401  # moved
