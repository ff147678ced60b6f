"""The stated limits. Each is far above real use, and past one the input is refused."""

from deciban.errors import DecibanError

MAX_CELL_CHARACTERS = 50_000_000
MAX_COLUMNS = 100_000
MAX_CLASSES = 10_000
MAX_JSON_DEPTH = 32
MAX_MAIL_BYTES = 50_000_000
MAX_MAIL_DEPTH = 32
MAX_MAIL_LINES = 1_000_000
MAX_MAIL_PARTS = 1_000
MAX_WORKBOOK_BYTES = 1024**3
MAX_WORKBOOK_CELLS = 50_000_000
MAX_MODEL_BYTES = 4 * 1024**3


def cell_too_long(place: str) -> DecibanError:
    return DecibanError(
        f"A cell or row at {place} is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look there for a quote that is never closed."
    )
