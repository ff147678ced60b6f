from deciban.kernels.indexes import PairIndex  # noqa: F401  # moved
