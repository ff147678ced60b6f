from deciban.display.html import render, write_page  # noqa: F401  # moved
