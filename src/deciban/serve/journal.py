from deciban.serve.storage import Entry, Journal, journal_path  # noqa: F401  # moved
