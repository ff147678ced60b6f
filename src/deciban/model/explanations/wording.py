# ruff: noqa
from deciban.display.wording import amount  # noqa: F401, I001  # moved
from deciban.display.wording import odds  # noqa: F401, I001  # moved
from deciban.display.wording import percent  # noqa: F401, I001  # moved
from deciban.display.wording import pushed  # noqa: F401, I001  # moved
from deciban.display.wording import shortened  # noqa: F401, I001  # moved
from deciban.display.wording import signed  # noqa: F401, I001  # moved
from deciban.display.wording import spelled  # noqa: F401, I001  # moved
from deciban.display.wording import title  # noqa: F401, I001  # moved
