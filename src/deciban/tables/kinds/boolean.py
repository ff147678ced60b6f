"""True and false."""

import math

from deciban.tables.kinds.base import Kind


class Boolean(Kind):
    name, stored, family = "boolean", "numbers", "bernoulli"
    binary = True

    def value(self, number: float) -> bool | None:
        return None if math.isnan(number) else bool(number)
