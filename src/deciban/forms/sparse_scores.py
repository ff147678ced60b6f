from deciban.forms.token_sum import SparseScores as SparseScores  # moved
