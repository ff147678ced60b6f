from deciban.kernels.codes import cell_sums  # noqa: F401  # moved
