"""The stated limits. Each is far above real use, and past one the input is refused."""

MAX_CELL_CHARACTERS = 50_000_000
MAX_COLUMNS = 100_000
MAX_CLASSES = 10_000
MAX_JSON_DEPTH = 32
MAX_WORKBOOK_BYTES = 2 * 1024**3
MAX_WORKBOOK_CELLS = 100_000_000
MAX_MODEL_BYTES = 4 * 1024**3
