from deciban.drift.references import g_test  # noqa: F401  # moved
