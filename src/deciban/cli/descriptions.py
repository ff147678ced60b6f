"""The file of --descriptions."""

from deciban.errors import DecibanError, listing
from deciban.tables import read
from deciban.tables.strings import as_text


def read_descriptions(path: str) -> dict[str, str | None]:
    """Each class's text, from a table of a column of classes and maybe one of descriptions."""
    table = read(path).to_arrow()
    if table.num_columns > 2 or not table.num_rows:
        raise DecibanError(
            f"--descriptions takes a table with a header, and a row for each class: its name, and "
            f"maybe a text that describes it. {path!r} has {table.num_rows:,} rows of "
            f"{listing(table.column_names)}."
        )
    classes, *texts = (as_text(column.combine_chunks()).to_pylist() for column in table.columns)
    found: dict[str, str | None] = {}
    for label, text in zip(classes, texts[0] if texts else [None] * len(classes), strict=True):
        if not (label := (label or "").strip()):
            if text and text.strip():
                raise DecibanError(f"A description in {path!r} has no class. Give it one.")
        elif found.setdefault(label, text) != text:
            raise DecibanError(f"{path!r} describes {label!r} twice. Join the texts in one row.")
    return found
