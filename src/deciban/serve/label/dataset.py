from deciban.serve.label.labels import Dataset  # noqa: F401  # moved
