from contextlib import nullcontext as as_one_of  # noqa: F401
