from deciban.kernels.tokens import (  # noqa: F401  # moved
    CLUSTER,
    CLUSTER_CLASSES,
    COMPATIBLE,
    INVISIBLE,
    UNSPACED,
)
