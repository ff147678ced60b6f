from deciban.forms.token_sum import SparseScores  # noqa: F401  # moved
