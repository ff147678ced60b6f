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
#: A file may always unpack to this, however small it is.
UNPACKED_ALLOWANCE = 50_000_000
MAX_MODEL_BYTES = 4 * 1024**3
#: A word or level that fewer rows or keys hold could point to a person, and so is not shown.
FEWEST_HOLDERS = 5


def cell_too_long(place: str) -> DecibanError:
    return DecibanError(
        f"A cell or row at {place} is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or look there for a quote that is never closed."
    )


def check_unpacked(size: float, packed: int, ratio: int, name: str) -> None:
    """Refuse a small file that stands for far more text than it is worth the time to read."""
    if size > max(UNPACKED_ALLOWANCE, ratio * packed):
        raise DecibanError(
            f"The file {name} has {packed:,} bytes, but unpacks to {int(size):,} or more, and the "
            f"limit is {ratio:,} times its size. Shorten the cells that repeat, or save it as CSV."
        )
