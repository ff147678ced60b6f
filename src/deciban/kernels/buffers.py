from deciban.kernels.arrays import bitmap, string_bytes  # noqa: F401  # moved
