from deciban.forms.lookup import joined, with_own_effects  # noqa: F401  # moved
